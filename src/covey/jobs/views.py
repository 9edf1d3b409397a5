"""Looking at rows: a sample of them in two and three dimensions, and as pictures."""

from collections.abc import Sequence

import numpy as np

from covey.files.dataset import Dataset
from covey.report.charts import Cloud, Plot
from covey.report.page import Part
from covey.report.wording import percent

SHOWN_ROWS = 3000
MOST_PINS = 60


def shown_rows(count: int, most: int = SHOWN_ROWS) -> np.ndarray:
    """All rows, or a seeded sample of them, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def sample_note(shown: int, count: int) -> str:
    return f" A sample of {shown:,} of the {count:,} rows is shown." if shown < count else ""


def row_name(data: Dataset, row: int) -> str:
    return (
        str(data.table[int(row), "file"])
        if "file" in data.table.columns and not data.columns
        else str(row)
    )


def main_directions(rows: np.ndarray, pins: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Rows and pins along the rows' three leading principal components, with the axes' titles."""
    mean = rows.mean(axis=0, dtype=np.float64)
    centred = rows - mean
    basis = np.random.default_rng(0).normal(size=(rows.shape[1], min(12, rows.shape[1])))
    for _ in range(5):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    variances, turns = np.linalg.eigh((centred @ basis).T @ (centred @ basis))
    axes = basis @ turns[:, :-4:-1]
    shares = variances[:-4:-1].clip(0) / (np.square(centred).sum() or 1)
    titles = [f"direction {i} ({percent(share)})" for i, share in enumerate(shares, 1)]
    return centred @ axes, (pins - mean) @ axes, titles


def views(
    caption: str,
    titles: Sequence[str],
    points: np.ndarray,
    groups: np.ndarray,
    pins: np.ndarray,
    names: Sequence[str],
) -> list[Part]:
    """A flat view, and a solid one if there are three axes. Group i's pin is `pins[i]`."""
    pins = pins[: len(pins) * (len(pins) <= MOST_PINS)]
    if points.shape[1] == 1:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(points))
        points, pins = np.c_[points, groups + jitter], np.c_[pins, np.arange(len(pins))]
        titles = [titles[0], "group"]
    both = np.concatenate([points, pins])
    flat = Plot.over(caption, (titles[0], both[:, 0]), (titles[1], both[:, 1]))
    flat.dots(points[:, 0], points[:, 1], groups)
    for group, pin in enumerate(pins):
        flat.pin(pin[0], pin[1], names[group][:16], group)
    if points.shape[1] < 3:
        return [flat]
    short = [name[:16] for name in names]
    return [
        flat,
        Cloud.of("The same in 3-D.", titles[:3], points[:, :3], groups, pins[:, :3], short),
    ]
