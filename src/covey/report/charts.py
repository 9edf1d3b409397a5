"""Charts as geometry for the page's SVG. Nothing here knows what the numbers mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covey.report.rows import Members, Rows
from covey.runtime.wording import number

WIDTH, HEIGHT = 440, 330
LEFT, RIGHT, TOP, BOTTOM = 66, 426, 12, 284
_SQUARE = 5
# Okabe and Ito's colours and some of Paul Tol's. Their green and pink look alike without red or
# green vision, so the pink comes late.
COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#882255", "#56b4e9", "#d55e00",
    "#332288", "#999933", "#cc79a7", "#777777",
)  # fmt: skip


def colour(group: int) -> str:
    return COLOURS[group % len(COLOURS)]


class Mark(NamedTuple):
    """An SVG path of the style `dots`, `line`, `dashed` or `bars`. Dots may stand for `rows`."""

    style: str
    colour: str
    path: str
    rows: Rows | None = None


class Pin(NamedTuple):
    """A ring round a point, with its text at the offset `dx`, `dy`."""

    x: float
    y: float
    dx: float
    dy: float
    text: str
    colour: str
    members: Members | None


class Key(NamedTuple):
    """An entry of a legend."""

    name: str
    colour: str
    members: Members | None = None


class Axis:
    """Maps values onto a span of the picture, with round ticks."""

    def __init__(
        self, title: str, values: ArrayLike, span: tuple[int, int], whole: bool, log: bool = False
    ) -> None:
        self.title, self._span, self._log = title, span, log
        known = self._scaled(values)
        known = known[np.isfinite(known)]
        low, high = (known.min(), known.max()) if known.size else (0.0, 1.0)
        room = 0.04 * (high - low) if high - low > 1e-12 * abs(high) else 0.1 * abs(high) or 1.0
        self._low, self._high = low - room, high + room
        rough = max((self._high - self._low) / 5, whole or log)
        power = 10.0 ** math.floor(math.log10(rough))
        step = power * next(
            multiple for multiple in (1, 2, 5, 10) if multiple * power >= 0.8 * rough
        )
        ticks = np.arange(math.ceil(self._low / step), math.floor(self._high / step) + 1) * step
        digits = 2 + max(0, math.floor(math.log10(max(abs(self._low), abs(self._high)) / step)))
        values = 10**ticks if log else ticks
        self.ticks = list(zip(self.place(values), (_tick(v, digits) for v in values), strict=True))

    def place(self, values: ArrayLike) -> np.ndarray:
        share = (self._scaled(values) - self._low) / (self._high - self._low)
        placed = self._span[0] + np.clip(share, -1, 2) * (self._span[1] - self._span[0])
        return np.asarray(np.round(placed, 1))

    def _scaled(self, values: ArrayLike) -> np.ndarray:
        array = np.asarray(values, np.float64)
        return np.log10(np.where(array > 0, array, np.nan)) if self._log else array


def _tick(value: float, digits: int) -> str:
    for size, letter in (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e4, "k"):
        if size <= abs(value) < 1e15 and digits < 6:
            return number(value / (1e3 if letter == "k" else size), digits) + letter
    return number(value, digits)


@dataclass
class Plot:
    """Two axes, and what is drawn on them. Each method adds to it and returns it."""

    kind: ClassVar[str] = "plot"
    caption: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    pins: list[Pin] = field(default_factory=list)
    legend: list[Key] = field(default_factory=list)
    is_map: bool = False
    # How much is drawn in each square of `_SQUARE` pixels, for keeping text off it.
    _ink: np.ndarray = field(
        default_factory=lambda: np.zeros((WIDTH // _SQUARE, HEIGHT // _SQUARE))
    )

    @classmethod
    def over(
        cls,
        caption: str,
        x: tuple[str, ArrayLike],
        y: tuple[str, ArrayLike],
        log: bool = False,
    ) -> "Plot":
        """Axes with these titles that cover these values. Whole numbers get whole ticks."""
        across, up = (np.asarray(values).dtype.kind in "iu" for _, values in (x, y))
        return cls(caption, Axis(*x, (LEFT, RIGHT), across), Axis(*y, (BOTTOM, TOP), up, log))

    def dots(
        self, x: ArrayLike, y: ArrayLike, groups: np.ndarray | None = None, rows: Rows | None = None
    ) -> "Plot":
        across, up = self.x.place(x), self.y.place(y)
        self.marks += dot_marks(across, up, groups, rows)
        self._add_ink(across, up)
        return self

    def line(
        self, x: ArrayLike, y: ArrayLike, group: int = 0, name: str = "", dashed: bool = False
    ) -> "Plot":
        points = np.c_[self.x.place(x), self.y.place(y)]
        points = points[np.isfinite(points).all(axis=1)]
        points = (
            points[np.unique(np.linspace(0, len(points) - 1, 800).astype(int))]
            if len(points)
            else points
        )
        path = "M" + "L".join(f"{a:g} {b:g}" for a, b in points.tolist()) + "h0"
        if len(points):
            self.marks.append(Mark("dashed" if dashed else "line", colour(group), path))
            self._add_ink(*np.linspace(points[:-1], points[1:], 20).reshape(-1, 2).T)
        if len(points) <= 25 and not dashed:
            self.marks += dot_marks(points[:, 0], points[:, 1], np.full(len(points), group))
        if name:
            self.legend.append(Key(name, colour(group)))
        return self

    def bars(self, edges: ArrayLike, lows: ArrayLike, highs: ArrayLike, group: int = 0) -> "Plot":
        sides, bottoms, tops = self.x.place(edges), self.y.place(lows), self.y.place(highs)
        boxes = zip(sides[:-1], sides[1:], bottoms, tops, strict=True)
        path = "".join(
            f"M{a:g} {low:g}V{high:g}H{b:g}V{low:g}z" for a, b, low, high in boxes if low != high
        )
        self.marks.append(Mark("bars", colour(group), path))
        return self

    def pin(
        self, x: float, y: float, text: str, group: int = 0, members: Members | None = None
    ) -> "Plot":
        """Ring a point. The text goes to the nearest place where it covers least."""
        across, up = float(self.x.place(x)), float(self.y.place(y))
        if not math.isfinite(across + up):
            return self
        half = 4 * len(text) + 2
        reach, angle = np.meshgrid(np.arange(17, 200, 12), np.arange(12) * np.pi / 6)
        dx = np.round((reach + half - 6) * np.sin(angle)).ravel()
        dy = np.round(-reach * np.cos(angle)).ravel()
        edges = across + dx - half, across + dx + half, up + dy - 6, up + dy + 6
        outside = (edges[0] < LEFT) | (edges[1] > WIDTH) | (edges[2] < 0) | (edges[3] > BOTTOM)
        left, right, top, bottom = (
            (edge // _SQUARE + side % 2).clip(0, self._ink.shape[side // 2]).astype(int)
            for side, edge in enumerate(edges)
        )
        sums = np.pad(self._ink.cumsum(axis=0).cumsum(axis=1), (1, 0))
        covered = sums[right, bottom] - sums[left, bottom] - sums[right, top] + sums[left, top]
        best = (covered + np.hypot(dx, dy) / 40 + 1e9 * outside).argmin()
        self._ink[left[best] : right[best], top[best] : bottom[best]] += 50
        self.pins.append(
            Pin(across, up, int(dx[best]), int(dy[best]), text, colour(group), members)
        )
        return self

    def key(self, names: Sequence[str], members: Sequence[Members | None] = ()) -> "Plot":
        self.legend += legend(names, members)
        return self

    def _add_ink(self, x: np.ndarray, y: np.ndarray) -> None:
        shown = np.isfinite(x + y)
        bounds = (0, WIDTH), (0, HEIGHT)
        self._ink += np.histogram2d(x[shown], y[shown], self._ink.shape, bounds)[0]


def legend(names: Sequence[str], members: Sequence[Members | None] = ()) -> list[Key]:
    """Names for the groups, if each has a colour of its own."""
    if len(names) > len(COLOURS):
        return []
    lists = members or [None] * len(names)
    return [Key(name, colour(group), lists[group]) for group, name in enumerate(names)]


def dot_marks(
    x: np.ndarray, y: np.ndarray, groups: np.ndarray | None, rows: Rows | None = None
) -> list[Mark]:
    shades = np.zeros(len(x), int) if groups is None else groups % len(COLOURS)
    points, marks = np.c_[x, y], []
    for shade in np.unique(shades).tolist():
        own = np.isfinite(x + y) & (shades == shade)
        path = "".join(f"M{a:g} {b:g}h0" for a, b in points[own].tolist())
        marks.append(Mark("dots", colour(shade), path, rows and rows.book.at(rows.numbers[own])))
    return marks


@dataclass(frozen=True)
class Cloud:
    """Points in three dimensions, which the page draws and lets the reader turn."""

    kind: ClassVar[str] = "cloud"
    caption: str
    scene: dict[str, object]
    titles: Sequence[str]
    rows: Rows | None

    @classmethod
    def of(
        cls,
        caption: str,
        titles: Sequence[str],
        points: np.ndarray,
        groups: np.ndarray,
        pins: np.ndarray,
        rows: Rows | None = None,
    ) -> "Cloud":
        everything = np.concatenate([points, pins])
        low, high = everything.min(axis=0), everything.max(axis=0)

        def cubed(values: np.ndarray) -> list[list[int]]:
            shares = (values - (low + high) / 2) / np.where(high > low, high - low, 1)
            return np.round(1000 * shares).astype(int).tolist()

        scene = {"points": cubed(points), "groups": groups.tolist(), "pins": cubed(pins)}
        return cls(caption, scene | {"colours": COLOURS}, titles, rows)
