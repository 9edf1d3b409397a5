"""A scan that spares most pairs: by skipping groups of points, and by screening heads first.

Queries are sorted by their nearest group, so that the 16 of a panel are alike. A panel visits its
nearest groups first, which brings its limits close to their final values. It skips any group that
the triangle inequality rules out:

    d(q, x) ≥ d(q, centre) - radius.

Within a group it screens the short heads of `leading`, if there are any, and only the points that
pass go on to the screen of `scan`. With heads, the groups are of heads too. The allowance for
their rounding is at most the two rows' margins, so a group is visited if

    d(q, centre) ≤ √(limit + margin_q) + radius + √(the greatest margin in the group).
"""

from typing import Any, NamedTuple

import numpy as np

from covey.engine.rows import Rows
from covey.engine.search import candidates, heap, packing, screen
from covey.engine.search.candidates import OWN_ORDER, STRETCH, Candidates, Sides
from covey.engine.search.groups import Groups, choose_centres, grouped
from covey.engine.search.heap import Limit, Neighbours
from covey.engine.search.leading import Leading
from covey.engine.search.packing import MARGIN, Points
from covey.engine.search.scan import Scan
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline, kernel
from covey.engine.simd.vectors import LANES
from covey.runtime import spill
from covey.runtime.threads import map_ranges

FIRST_GROUPS = 6
_GUARD = 1 + 2.0**-20
_NO_HEADS = np.empty((0, 0), np.float32)


class _Route(NamedTuple):
    """Scratch for choosing groups. `wanted[g, p]` says that panel p has yet to visit group g."""

    ids: np.ndarray
    bounds: np.ndarray
    nearest: np.ndarray
    scores: np.ndarray
    wanted: np.ndarray

    @classmethod
    def of(cls, groups: int, panels: int) -> "_Route":
        first = min(FIRST_GROUPS, groups)
        return cls(
            np.arange(groups + LANES, dtype=np.int32),
            v.aligned((groups + LANES, LANES)),
            np.empty(first, np.int32),
            np.empty(first, np.float32),
            np.empty((groups, panels), np.bool_),
        )


class Pruned:
    """For squared distances, between rows none of which is a unit row of zeros.

    `share` estimates the work of a search against that of a plain scan. The attribute `scan` has
    the points packed group by group, and can replace the one that was given.
    """

    def __init__(self, scan: Scan, leading: Leading | None, groups: int, share: float = 1) -> None:
        self._leading, self._share = leading, share
        coarse = self._coarse(scan.points)
        self._precision = leading.precision if leading else scan.precision.finest_quick()
        self._centres = choose_centres(coarse, groups)
        self._packed_centres = packing.pack_points(self._centres, self._precision)
        order, starts, radii = grouped(coarse, self._centres)
        self.scan, self._heads = scan.reordered(order), _NO_HEADS
        radii = radii * self._precision.scale
        if leading:
            self._heads = spill.taken(packing.pack_points(coarse, self._precision), order)
            used = np.flatnonzero(np.diff(starts))
            radii[used] += np.sqrt(np.maximum.reduceat(self._heads[:, MARGIN], starts[used]))
        with np.errstate(over="ignore"):
            self._groups = Groups(order, starts, (radii * _GUARD + 2.0**-50).astype(np.float32))

    def search(self, queries: Rows, k: int, limit: Limit) -> Neighbours:
        scan, coarse = self.scan, self._coarse(queries)
        same = queries is scan.points
        order = self._groups.order if same else grouped(coarse, self._centres).order
        found = heap.empty(len(order), k, limit)

        def task(start: int, stop: int) -> None:
            for rows in scan.batches(start, stop, k):
                self._search(queries, coarse, order[rows], found)

        cost = self._share * len(scan.points.values) * scan.precision.pair_cost
        map_ranges(task, -(-len(order) // LANES), cost + LANES * (2 + k) * queries.cost)
        return found

    def _coarse(self, rows: Rows) -> Rows:
        return self._leading.heads(rows) if self._leading else rows

    def _search(self, queries: Rows, coarse: Rows, order: np.ndarray, found: Neighbours) -> None:
        scan, precision, k = self.scan, self._precision, found.indices.shape[1]
        sides, panels = scan.sides(queries, order), packing.pack_panels(coarse, precision, order)
        screened, checks = _search(
            sides,
            Sides(precision, panels, self._packed_centres, OWN_ORDER),
            self._heads,
            self._groups,
            queries,
            scan.points,
            found,
            len(order),
            Candidates.of(sides.panels, k),
            _Route.of(len(self._packed_centres), len(panels.ids)),
        )
        # Points that are fetched here and there take about three times as long as in a scan.
        pairs = 3 * LANES * screened + len(scan.points.values)
        scan.adapt(
            sides.precision, pairs, checks - len(order) * 2 * candidates.unavoidable(k, 8 * k)
        )


@kernel
def _search(
    sides: Sides,
    centres: Sides,
    heads: Points,
    groups: Groups,
    queries: Rows,
    points: Rows,
    found: Neighbours,
    count: int,
    state: Candidates,
    route: _Route,
) -> tuple[int, int]:
    """Returns how many points the panels screened in full, and how many checks were made."""
    candidates.begin(sides, found, state, count)
    (group_count, panel_count), first_count = route.wanted.shape, len(route.nearest)
    early, screened, checks = panel_count * first_count, 0, 0
    # One loop makes both kinds of visit, so that the code of a visit is compiled once.
    p, g, queued = 0, 0, 0
    for step in range(early + group_count * panel_count):
        rank, wanted = -1, True
        if step < early:
            p, rank = divmod(step, first_count)
            if rank == 0:
                _find_nearest(centres, p, route)
            g = route.nearest[rank]
            wanted = _within_reach(_own_reach(centres, p, state), groups, g, route)
        else:
            p, g = (0, 0) if step == early else (p + 1, g) if p + 1 < panel_count else (0, g + 1)
            if not route.wanted[g, p]:
                continue
        for start in range(groups.starts[g], groups.starts[g + 1] if wanted else 0, STRETCH):
            size = min(STRETCH, groups.starts[g + 1] - start)
            for s in range(size):
                state.ids[s] = start + s
            if heads.size:
                size = _keep_passing(centres, p, heads, sides.points, state, size)
            if size:
                queued, screened = candidates.add(sides, p, state, size, queued), screened + size
                if candidates.crowded(state, queued):
                    checks += candidates.measure(sides, queries, points, found, state, queued)
                    queued = 0
        if rank == first_count - 1:
            _choose_others(_own_reach(centres, p, state), groups, p, route)
    checks += candidates.measure(sides, queries, points, found, state, queued)
    for place in range(count):
        heap.sort(found, np.int64(sides.panels.ids[place // LANES, place % LANES]))
    return screened, checks


@inline
def _find_nearest(centres: Sides, p: int, route: _Route) -> None:
    """List the groups that are nearest to one of the panel's queries, or come closest to it."""
    count, nearest, scores = len(centres.points), route.nearest, route.scores
    screen.lower_bounds(
        centres.precision, centres.panels.words[p], centres.points, route.ids, count, route.bounds
    )
    best = v.load(route.bounds, 0)
    for g in range(count):
        best = v.minimum(v.load(route.bounds, g), best)
    for g in range(count):
        excess, rank = v.load(route.bounds, g) - best, min(g, len(scores) - 1)
        if rank == g or v.bits(excess < scores[rank]):
            score = v.least(excess)
            while rank and score < scores[rank - 1]:
                scores[rank], nearest[rank] = scores[rank - 1], nearest[rank - 1]
                rank -= 1
            scores[rank], nearest[rank] = score, g


@inline
def _own_reach(centres: Sides, p: int, state: Candidates) -> Any:
    return v.root(v.load(state.limits, p) + v.load(centres.panels.words, (p, MARGIN))) * _GUARD


@inline
def _within_reach(own: Any, groups: Groups, g: int, route: _Route) -> Any:
    reach = own + groups.radii[g]
    return v.bits(v.load(route.bounds, g) <= reach * reach) != 0


@inline
def _choose_others(own: Any, groups: Groups, p: int, route: _Route) -> None:
    for g in range(len(groups.radii)):
        route.wanted[g, p] = _within_reach(own, groups, g, route)
    for g in route.nearest:
        route.wanted[g, p] = False


@inline
def _keep_passing(
    coarse: Sides, p: int, heads: Points, packed: Points, state: Candidates, size: int
) -> int:
    """Shorten the list to the points whose heads are within some query's limit."""
    ids, limit, kept = state.ids, v.load(state.limits, p), 0
    screen.lower_bounds(coarse.precision, coarse.panels.words[p], heads, ids, size, state.bounds)
    for s in range(size):
        ids[kept] = ids[s]
        kept += v.bits(v.load(state.bounds, s) <= limit) != 0
    for s in range(kept):
        for word in range(0, packed.shape[1], LANES):
            v.prefetch(packed, (ids[s], word))
    return kept
