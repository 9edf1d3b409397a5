"""The five Triton kernels, and the bound by which they screen in float16.

Rows are moved to one origin and scaled by a power of two. A row u is stored as û in float16, and
e = |u - û| is measured, so clamping and flushing need no case of their own. With r = |u| + e,

    2 |u·v - û·v̂|  ≤  2 e_u r_v + 2 r_u e_v  ≤  (e_u² / λ + λ r_u²) + (e_v² / λ + λ r_v²)

for any λ > 0. Tensor cores multiply float16 exactly and add in float32, truncating where IEEE
rounds (Fasi, Higham, Mikaitis and Pranesh 2021). That, the last addition and the bits lent to an
index stay under g (r_u² + r_v²). So with slop = e² / λ + (λ + g) r² for each row, the score

    s = (|v|² - slop_v) - 2 û·v̂   gives   |u|² + s - slop_u  ≤  D  ≤  |u|² + s + slop_u + 2 slop_v.

The bound separates, so the tile adds one number for each point and nothing for each pair.

A kernel's `frame` is the origin followed by the scale. D is the width, and W the padded width.
These bodies have run on a GPU, which Triton's interpreter cannot stand in for: it does not round
as tensor cores do. Run tests/gpu on a card after any change to them.
"""

import triton
import triton.language as tl

HUGE = tl.constexpr(2.0**120)


@triton.jit
def pack(x, frame, order, words, bias, margin, count, factor, D: tl.constexpr, W: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * 16 + tl.arange(0, 16)
    real = i < count
    source = i if order is None else tl.load(order + i, real, 0)
    scale = tl.load(frame + D)
    squares, errors = tl.zeros((16, 32), tl.float64), tl.zeros((16, 32), tl.float64)
    for first in range(0, W, 32):
        c = first + tl.arange(0, 32)
        inside = real[:, None] & (c < D)[None, :]
        u = tl.load(x + source[:, None] * D + c[None, :], inside, 0).to(tl.float64)
        u = tl.where(inside, (u - tl.load(frame + c, c < D, 0)[None, :]) * scale, 0.0)
        word = tl.minimum(tl.maximum(u, -16384.0), 16384.0).to(tl.float32)
        word = tl.where(tl.abs(word) < 2.0**-14, 0.0, word).to(tl.float16).to(tl.float32)
        squares += u * u
        errors += (u - word.to(tl.float64)) * (u - word.to(tl.float64))
        tl.store(words + i[:, None] * W + c[None, :], (word * factor).to(tl.float16))
    square, error = tl.sum(squares, 1), tl.sum(errors, 1)
    reach = tl.sqrt(square) + tl.sqrt(error)
    rounding: tl.constexpr = 2.0**-12 + 2.0**-14 + (W + 64) * 2.0**-22
    slop = (error * 2.0**12 + rounding * reach * reach + 2.0**-60) * (1 + 2.0**-10)
    near = slop < 2.0**100
    tl.store(bias + i, tl.where(real, tl.where(near, square - slop, -HUGE), HUGE).to(tl.float32))
    tl.store(margin + i, tl.where(near, 2 * slop, float("inf")).to(tl.float32))


@triton.jit
def best_two(
    queries, points, bias, firsts, seconds, places, count, tiles, span,
    W: tl.constexpr, STEP: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    blocks, spans = tl.cdiv(count, BLOCK), tl.cdiv(tiles, span)
    part = tl.program_id(0) // blocks
    i = (tl.program_id(0) % blocks).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    lane, c = tl.arange(0, 128), tl.arange(0, STEP)
    mine = queries + i[:, None] * W + c[None, :]
    if STEP == W:
        held = tl.load(mine)
    first, second = tl.full((BLOCK,), HUGE, tl.float32), tl.full((BLOCK,), HUGE, tl.float32)
    home = tl.zeros((BLOCK,), tl.int32)
    for tile in range(part * span, tl.minimum(part * span + span, tiles)):
        j = tile * 128 + lane
        theirs = points + j.to(tl.int64)[None, :] * W + c[:, None]
        if STEP == W:
            scores = tl.dot(held, tl.load(theirs))
        else:
            scores = tl.zeros((BLOCK, 128), tl.float32)
            for at in range(0, W, STEP):
                scores = tl.dot(tl.load(mine + at), tl.load(theirs + at), scores)
        scores += tl.load(bias + j)[None, :]
        # The lane rides in the low bits, so one minimum gives both the score and its place.
        scores = ((scores.to(tl.int32, bitcast=True) & -128) | lane[None, :]).to(
            tl.float32, bitcast=True
        )
        least = tl.min(scores, 1)
        runner = tl.min(tl.where(scores == least[:, None], HUGE, scores), 1)
        second = tl.minimum(tl.minimum(second, runner), tl.maximum(first, least))
        home = tl.where(least < first, tile, home)
        first = tl.minimum(first, least)
    out = i * spans + part
    tl.store(firsts + out, first, i < count)
    tl.store(seconds + out, second, i < count)
    tl.store(places + out, home * 128 + (first.to(tl.int32, bitcast=True) & 127), i < count)


@triton.jit
def _distances(a, b, wanted, PAIRS: tl.constexpr, D: tl.constexpr):
    """Squared distances between the rows at a and b, summed in the processor's order."""
    sums = tl.zeros((PAIRS, 16), tl.float64)
    for first in tl.range(0, D // 16 * 16, 16, loop_unroll_factor=8):
        c = (first + tl.arange(0, 16))[None, :]
        gap = tl.load(a[:, None] + c, wanted[:, None], 0).to(tl.float64)
        gap -= tl.load(b[:, None] + c, wanted[:, None], 0).to(tl.float64)
        sums += gap * gap
    eight = tl.sum(tl.reshape(sums, (PAIRS, 2, 8)), 1)
    four = tl.sum(tl.reshape(eight, (PAIRS, 2, 4)), 1)
    total = tl.sum(tl.sum(tl.reshape(four, (PAIRS, 2, 2)), 1), 1)
    for last in range(D // 16 * 16, D):
        rest = tl.load(a + last, wanted, 0).to(tl.float64) - tl.load(b + last, wanted, 0).to(
            tl.float64
        )
        total += rest * rest
    return total


@triton.jit
def measure(x, y, rows, columns, out, count, D: tl.constexpr):
    p = tl.program_id(0).to(tl.int64) * 32 + tl.arange(0, 32)
    a, b = x + tl.load(rows + p, p < count, 0) * D, y + tl.load(columns + p, p < count, 0) * D
    tl.store(out + p, _distances(a, b, p < count, 32, D), p < count)


@triton.jit
def settle(
    x, y, queries, points, bias, listed, limits, labels, count, total,
    D: tl.constexpr, W: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """Screen the doubtful rows again, and measure each point that is in the running."""
    i = tl.load(listed + tl.minimum(tl.program_id(0) * 16 + tl.arange(0, 16), count - 1))
    limit, lane, c = tl.load(limits + i), tl.arange(0, 128), tl.arange(0, STEP)
    least, label = tl.full((16,), float("inf"), tl.float64), tl.zeros((16,), tl.int32)
    for first in range(0, total, 128):
        j = first + lane
        scores = tl.zeros((16, 128), tl.float32)
        for at in range(0, W, STEP):
            mine = tl.load(queries + i[:, None] * W + at + c[None, :])
            scores = tl.dot(
                mine, tl.load(points + j.to(tl.int64)[None, :] * W + at + c[:, None]), scores
            )
        running = (scores + tl.load(bias + j)[None, :] <= limit[:, None]) & (j < total)[None, :]
        waiting = tl.where(running, j[None, :], total)
        turn = tl.min(waiting, 1)
        while tl.min(turn) < total:
            distance = _distances(x + i * D, y + turn.to(tl.int64) * D, turn < total, 16, D)
            better = (turn < total) & (distance < least)
            least, label = tl.where(better, distance, least), tl.where(better, turn, label)
            turn = tl.min(tl.where(waiting > turn[:, None], waiting, total), 1)
    tl.store(labels + i, label)


@triton.jit
def move(x, moved, old, new, splitters, limbs, count, D: tl.constexpr, LIMBS: tl.constexpr):
    m = tl.program_id(0).to(tl.int64) * 8 + tl.arange(0, 8)
    i = tl.load(moved + m, m < count, 0)
    left, joined = tl.load(old + i).to(tl.int64), tl.load(new + i).to(tl.int64)
    c = (tl.program_id(1) * 64 + tl.arange(0, 64))[None, :]
    inside = (m < count)[:, None] & (c <= D)
    value = tl.load(x + i[:, None] * D + c, inside & (c < D), 1).to(tl.float64)
    for limb in tl.static_range(LIMBS):
        part = value
        if limb < LIMBS - 1:
            splitter = tl.load(splitters + limb)
            part = (value + splitter) - splitter
            value -= part
        place, some = limbs + limb * (D + 1) + c, inside & (part != 0)
        tl.atomic_add(place + joined[:, None] * (LIMBS * (D + 1)), part, some, "relaxed")
        tl.atomic_add(
            place + left[:, None] * (LIMBS * (D + 1)), -part, some & (left >= 0)[:, None], "relaxed"
        )
