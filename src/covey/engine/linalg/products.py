"""Matrix products of centred rows on the register tile, with no centred copy of the whole."""

from functools import partial
from typing import Any

import numpy as np

from covey.engine.rows import Rows, as_rows, read
from covey.engine.simd import tile
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline, kernel
from covey.engine.simd.team import Team, shared
from covey.engine.simd.tile import HEIGHT
from covey.engine.simd.vectors import LANES
from covey.runtime.spans import span_rows, spans
from covey.runtime.threads import map_ranges, thread_count

# A panel of this many bytes, and the one that it meets, fit the first-level cache. Panels are
# one row shorter, so that they do not all fall into the same sets of it.
_PANEL_BYTES = 2**14
_LINE_BYTES = 2**19
_PRODUCTS_A_CALL = 2**31
# So few would leave most of the tile's lanes idle.
_FEW_DIRECTIONS = 2


def centred_products(rows: Rows, first: np.ndarray, sums: np.ndarray, single: bool) -> np.ndarray:
    """CᵀC for the rows less their mean. `sums` are of the rows less `first`, both padded.

    Bytes are multiplied as int16, two rows to a word, and are summed exactly.
    """
    count, width = rows.values.shape
    whole = tile.FAST_SHORTS and rows.values.dtype == np.uint8 and not rows.unit
    dtype = np.dtype(np.int32 if whole else np.float32 if single else np.float64)
    shape = len(first) // LANES, _PANEL_BYTES // LANES // dtype.itemsize - 1, LANES
    products = v.aligned((len(first), len(first)), np.float64)
    products.fill(0)
    centre = np.array([first, sums / count])
    step = 2 * shape[1] * max(1, _PRODUCTS_A_CALL // (2 * shape[1] * width**2))
    shares = min(thread_count(), shape[0] // 4 or 1)

    def task(span: slice, start: int, stop: int) -> None:
        # Threads take bands of the triangle that have equal areas.
        band = tuple(round(shape[0] * (at / shares) ** 0.5) for at in (start, stop))
        _sum_products(rows.take(span), centre, whole, v.aligned(shape, dtype), products, band)

    for start in range(0, count, step):
        cost = min(step, count) * width**2 / 50 / shares
        map_ranges(partial(task, slice(start, start + step)), shares, cost, per_thread=1)
    out = np.empty((width, width))
    _finish(products, sums + count * first if whole else 0 * sums, count if whole else 1, out)
    return out


@kernel
def _sum_products(
    rows: Rows,
    centre: np.ndarray,
    paired: bool,
    panels: np.ndarray,
    products: np.ndarray,
    band: tuple[int, int],
) -> None:
    each, stop = 2 if paired else 1, len(rows.values)
    for top in range(0, stop, each * panels.shape[1]):
        depth = min(panels.shape[1], (stop - top + each - 1) // each)
        for word in range(depth):
            i = top + each * word
            for p in range(band[1]):
                v.prefetch(rows.values, (i + 4, p * LANES))
                values = read(rows, i, p * LANES)
                if not paired:
                    values = (values - v.load(centre, (0, p * LANES))) - v.load(
                        centre, (1, p * LANES)
                    )
                elif i + 1 < stop:
                    values = values + read(rows, i + 1, p * LANES) * 2**16
                v.store(panels, (p, word), v.convert(values, panels.dtype))
        _add_products(panels, depth, products, band, rows.values.shape[1])


@inline
def _add_products(
    panels: np.ndarray, depth: int, products: np.ndarray, band: tuple[int, int], width: int
) -> None:
    """Add to the blocks on and below the diagonal."""
    for q in range(band[0], band[1]):
        for p in range(q + 1):
            for lane in range(0, min(LANES, width - q * LANES), HEIGHT):
                for s in range(HEIGHT):
                    v.prefetch(products, (q * LANES + lane + s, p * LANES))
                wanted = lane + HEIGHT if p == q else LANES
                sums = tile.column_products(panels[p, :depth], panels[q], lane, wanted)
                for s in range(HEIGHT):
                    place = q * LANES + lane + s, p * LANES
                    v.store(
                        products, place, v.load(products, place) + v.convert(sums[s], np.float64)
                    )


@kernel
def _finish(products: np.ndarray, sums: np.ndarray, count: int, out: np.ndarray) -> None:
    """Centre the lower triangle, in an order that is exact for whole numbers, and mirror it."""
    for top in range(0, len(out), 8):
        for j in range(top, len(out)):
            for i in range(top, min(top + 8, j + 1)):
                out[i, j] = out[j, i] = (count * products[j, i] - sums[i] * sums[j]) / count


def project(rows: Rows, centre: np.ndarray, directions: np.ndarray, out: np.ndarray) -> None:
    """Set the C-ordered `out` to `(rows - centre) @ directions.T`, multiplying in `out`'s type."""
    count, width = directions.shape
    if not len(centre) == width == rows.values.shape[1]:
        raise ValueError("The rows, the centre and the directions differ in width.")
    origin = np.concatenate([centre, np.zeros(-width % LANES)])
    if count <= _FEW_DIRECTIONS:
        lines = np.zeros((count, len(origin)))
        lines[:, :width] = directions
        Team(len(out), rows.cost).run(_project_on_few, rows, origin, lines, out)
        return
    panels = panels_of(as_rows(np.asarray(directions, np.float64)), np.zeros(width), out.dtype)
    team = Team(len(out), rows.cost + 0.2 * width * len(panels))
    team.run(_project, rows, origin, panels, line_room(team.size, width, out.dtype), out)


def panels_of(rows: Rows, centre: np.ndarray, dtype: Any) -> np.ndarray:
    """The rows less the centre, 16 to a panel. Spare lanes hold zeros."""
    count, width = rows.values.shape
    panels = v.aligned((-(-count // LANES), width, LANES), dtype)

    def task(start: int, stop: int) -> None:
        for span in spans(stop - start, 8 * LANES * width, _LINE_BYTES):
            first, end = start + span.start, start + span.stop
            padded = np.zeros(((end - first) * LANES, width))
            part = rows.take(slice(first * LANES, end * LANES)).to_float64()
            np.subtract(part, centre, out=padded[: len(part)])
            panels[first:end] = padded.reshape(-1, LANES, width).transpose(0, 2, 1)

    map_ranges(task, len(panels), LANES * width)
    return panels


def line_room(seats: int, width: int, dtype: Any) -> np.ndarray:
    """For each seat, the rows that meet the panels at once: whole tiles, which stay in cache."""
    count = HEIGHT * span_rows(8 * HEIGHT * max(width, 2**13 // HEIGHT), _LINE_BYTES)
    lines = v.aligned((seats, count, width + -width % LANES), dtype)
    lines.fill(0)
    return lines


@inline
def centred_lines(rows: Rows, top: int, count: int, origin: np.ndarray, lines: np.ndarray) -> None:
    """Set `count` lines to the rows from `top` on, less the padded `origin`."""
    for i in range(count):
        for column in range(0, len(origin), LANES):
            v.prefetch(rows.values, (top + i + 2, column))
            moved = read(rows, top + i, column) - v.load(origin, column)
            v.store(lines, (i, column), v.convert(moved, lines.dtype))


@shared
def _project(
    rows: Rows,
    origin: np.ndarray,
    panels: np.ndarray,
    all_lines: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    lines = all_lines[seat]
    for top in range(start, stop, len(lines)):
        count = min(len(lines), stop - top)
        centred_lines(rows, top, count, origin, lines)
        for p in range(len(panels)):
            for first in range(0, count, HEIGHT):
                sums = tile.row_products(panels[p], lines, first, out.shape[1] - p * LANES)
                for s in range(HEIGHT):
                    if first + s < count:
                        v.store_first(
                            out, (top + first + s, p * LANES), sums[s], out.shape[1] - p * LANES
                        )


@shared
def _project_on_few(
    rows: Rows,
    origin: np.ndarray,
    lines: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    lead = 1 + 256 // len(origin)
    for i in range(start, stop):
        for line in range(len(lines)):
            sums = v.splat(0.0)
            for column in range(0, len(origin), LANES):
                v.prefetch(rows.values, (i + lead, column))
                moved = read(rows, i, column) - v.load(origin, column)
                sums = v.multiply_add(moved, v.load(lines, (line, column)), sums)
            out[i, line] = v.total(sums)


def correlate(rows: Rows, centre: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`(rows - centre).T @ others`."""
    origin = np.concatenate([centre, np.zeros(-len(centre) % LANES)])
    sums = np.zeros((others.shape[1], len(origin)))
    _correlate(rows, origin, others, sums)
    return sums[:, : len(centre)].T


@kernel
def _correlate(rows: Rows, origin: np.ndarray, others: np.ndarray, sums: np.ndarray) -> None:
    last = len(others) - 1
    if rows.values.shape[1] == others.shape[1] == 1 and not rows.factors.size:
        products = v.splat(0.0)  # The column itself lies across the lanes.
        for i in range(0, len(others), LANES):
            own = v.convert(v.load_first(rows.values, i, min(LANES, len(others) - i)), np.float64)
            other = v.load_first(others, i, min(LANES, len(others) - i))
            products = v.multiply_add(own - origin[0], other, products)
        sums[0, 0] = v.total(products)
        return
    for i in range(0, len(others), 2):
        after = min(i + 1, last)
        for column in range(0, len(origin), LANES):
            v.prefetch(rows.values, (i + 8, column))
            v.prefetch(rows.values, (i + 9, column))
            one = read(rows, i, column) - v.load(origin, column)
            other = (read(rows, after, column) - v.load(origin, column)) * (after - i)
            for t in range(others.shape[1]):
                added = v.multiply_add(one, others[i, t], v.load(sums, (t, column)))
                v.store(sums, (t, column), v.multiply_add(other, others[after, t], added))
