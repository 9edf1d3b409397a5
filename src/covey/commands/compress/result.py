"""What `covey compress` did with each picture."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from covey.report.page import Report
from covey.runtime.wording import counted, percent, series

# As a source this is standard input, and as a target standard output.
STANDARD = Path("-")


@dataclass(frozen=True)
class Outcome:
    """`status` is `compressed`; `kept`, for a PNG's own pixels; `skipped`; or `failed`."""

    source: Path
    target: Path
    status: str
    before: int = 0
    after: int = 0
    colors: int = 0
    psnr: float = math.inf
    message: str = ""

    @property
    def is_written(self) -> bool:
        return self.status in ("compressed", "kept")

    def figures(self) -> str:
        """The sizes, the colours and the error of a picture that was compressed."""
        error = "lossless" if math.isinf(self.psnr) else f"{self.psnr:.1f} dB"
        return (
            f"{_change(self.before, self.after)} ({self.before:,} to {self.after:,} bytes),"
            f" {counted(self.colors, 'colour')}, {error}"
        )

    def __str__(self) -> str:
        if self.status != "compressed":
            return self.message
        return f"{self.source} -> {self.target}: {self.figures()}"


@dataclass(frozen=True)
class Compression:
    """What became of each picture. The files are written already.

    Attributes:
        outcomes: One for each picture.
        passed_over: The files in the given folders that are not pictures of a kind Covey reads.
    """

    outcomes: list[Outcome]
    passed_over: list[Path]
    _draw: Callable[["Compression"], Report] = field(repr=False, compare=False)

    @property
    def written(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.is_written]

    def headline(self) -> str:
        written, pictures = self.written, counted(len(self.outcomes), "picture")
        if not written:
            return f"Nothing was written for {pictures}."
        before, after = sum(o.before for o in written), sum(o.after for o in written)
        if len(written) < len(self.outcomes):
            pictures = f"{len(written):,} of {pictures}"
        change = _change(before, after).capitalize()
        return f"{change}: {pictures} went from {before:,} to {after:,} bytes."

    def notes(self) -> list[str]:
        """What else there is to know of the whole run."""
        if not self.passed_over:
            return []
        names = series([path.name for path in self.passed_over], most=5)
        return [f"Passed over {counted(len(self.passed_over), 'file')} of other kinds: {names}."]

    def to_dict(self) -> dict[str, Any]:
        def entry(outcome: Outcome) -> dict[str, Any]:
            psnr = outcome.psnr if math.isfinite(outcome.psnr) else None
            return vars(outcome) | {
                "source": str(outcome.source),
                "target": str(outcome.target),
                "psnr": psnr,
            }

        return {
            "pictures": [entry(outcome) for outcome in self.outcomes],
            "written": len(self.written),
            "passed_over": [str(path) for path in self.passed_over],
        }

    def report(self) -> Report:
        return self._draw(self)


def _change(before: int, after: int) -> str:
    if after == before:
        return "no smaller"
    if after >= 2 * before:
        return f"{after / before:.1f} times as large"
    return f"{percent(abs(1 - after / before))} {'smaller' if after < before else 'larger'}"
