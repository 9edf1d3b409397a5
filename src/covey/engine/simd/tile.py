"""The register tile: dot products of 16 rows with a few others, at the processor's peak rate.

The 16 rows form a *panel*, stored word by word, so that one load fetches a word of each. The
other rows lend one word at a time to every lane, and the sums stay in registers throughout. A
word is a float, two int16 values or four bytes. The loop is generated here once, for every kind
of word and every host.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from covey.engine.simd.host import FEATURES
from covey.engine.simd.vectors import (
    I32,
    LANES,
    Vector,
    ask_for,
    broadcast,
    call,
    instruction,
    lesser,
    shuffle,
    suffix,
)

_WORDS = ir.VectorType(I32, LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
# How many words ahead of the loop a panel is fetched from memory.
_LEAD = 64

_REGISTER_WORDS = 16 if "avx512bw" in FEATURES else 8 if "avx2" in FEATURES else 4
_VNNI = "avx512vnni" in FEATURES or ("avxvnni" in FEATURES and _REGISTER_WORDS == 8)
_X86 = "ssse3" in FEATURES
_MULTIPLY_BYTES, _MULTIPLY_SHORTS = {
    4: ("ssse3.pmadd.ub.sw.128", "sse2.pmadd.wd"),
    8: ("avx2.pmadd.ub.sw", "avx2.pmadd.wd"),
    16: ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"),
}[_REGISTER_WORDS]

# Rows to a tile: enough sums in flight to hide the latency, and few enough for the registers.
HEIGHT = 8 if _REGISTER_WORDS == 16 else 4
# x86 multiplies unsigned bytes by signed ones, so a panel's bytes are stored plus 128.
BYTE_SHIFT = 128 if _X86 else 0
# Without VNNI two products of bytes meet in 16 bits, which 2 * 255 * 63 fits.
POINT_LEVELS = 63 if _X86 and not _VNNI else 127
#: Without VNNI, those 16 bits go on to sum a *run* of this many words, which saves a third or more
#: of the instructions. Each half of the words has its own sum. `RUN_LENGTHS` caps the length of a
#: half's 16 levels, in a point and in a panel, so that their product fits. The shift may make the
#: sum wrap around, which does no harm: after its words, a point has one for each run that cancels
#: the shift, from `without_shift`.
RUN = 8 if _X86 and not _VNNI else 0
RUN_LENGTHS = 128, 255
FAST_BYTES = _X86 or "dotprod" in FEATURES
FAST_SHORTS = _X86


def _float_step(builder: Any, sums: Any, lanes: Any, word: Any) -> Any:
    return call(builder, f"llvm.fmuladd.{suffix(sums.type)}", sums.type, lanes, word, sums)


def _least_step(builder: Any, sums: Any, lanes: Any, word: Any) -> Any:
    return builder.fadd(sums, lesser(builder, lanes, word))


def _by_registers(step: Callable[..., Any], builder: Any, *operands: Any) -> Any:
    parts = [
        step(builder, *(shuffle(builder, v, v, range(at, at + _REGISTER_WORDS)) for v in operands))
        for at in range(0, LANES, _REGISTER_WORDS)
    ]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
    return parts[0]


def _split(builder: Any, words: Any, bits: int) -> Any:
    return builder.bitcast(words, ir.VectorType(ir.IntType(bits), words.type.count * 32 // bits))


def _run_step(builder: Any, sums: Any, lanes: Any, word: Any) -> Any:
    """Add the products of the bytes in each half of a word to that half of the sums."""
    shorts, octets = _split(builder, sums, 16), (_split(builder, v, 8) for v in (lanes, word))
    products = call(builder, f"llvm.x86.{_MULTIPLY_BYTES}", shorts.type, *octets)
    return builder.bitcast(builder.add(shorts, products), sums.type)


def _register_step(bits: int, builder: Any, sums: Any, lanes: Any, word: Any) -> Any:
    """Add the products of the integers in each word of one register."""
    count, each = _REGISTER_WORDS, 32 // bits
    first, second = _split(builder, lanes, bits), _split(builder, word, bits)
    if _VNNI:
        name = f"llvm.x86.avx512.{'vpdpbusd' if bits == 8 else 'vpdpwssd'}.{32 * count}"
        operands = (first, second) if binding.llvm_version_info >= (22,) else (lanes, word)
        return call(builder, name, sums.type, sums, *operands)
    if _X86:
        return builder.add(
            sums, call(builder, f"llvm.x86.{_MULTIPLY_SHORTS}", sums.type, first, second)
        )
    if "dotprod" in FEATURES and bits == 8:
        # LLVM's intrinsic would abort on a processor whose name it does not know.
        binding.initialize_native_asmparser()
        code = ".arch_extension dotprod\\0Asdot $0.4s, $2.16b, $3.16b"
        kind = ir.FunctionType(sums.type, [sums.type, first.type, second.type])
        return builder.asm(kind, code, "=w,0,w,w", [sums, first, second], side_effect=False)
    wide = ir.VectorType(I32, each * count)
    products = builder.mul(builder.sext(first, wide), builder.sext(second, wide))
    for part in range(each):
        sums = builder.add(
            sums, shuffle(builder, products, products, range(part, wide.count, each))
        )
    return sums


_short_step = functools.partial(_by_registers, functools.partial(_register_step, 16))
_byte_step = functools.partial(_by_registers, functools.partial(_register_step, 8))


def _widened(builder: Any, lanes: Any) -> list[Any]:
    """Words of four unsigned bytes, as two words of two int16 values."""
    octets = builder.bitcast(lanes, ir.VectorType(ir.IntType(8), 4 * LANES))
    zero = octets.type.count
    halves = (
        [i for at in range(first, zero, 4) for i in (at, zero, at + 1, zero)] for first in (0, 2)
    )
    return [
        builder.bitcast(shuffle(builder, octets, octets.type(None), half), _WORDS)
        for half in halves
    ]


class _Words(NamedTuple):
    """A kind of word: its type, how a product is added, and whether a panel's are widened first."""

    vector: Any
    step: Callable[..., Any]
    widen: bool = False


_RUNS = _Words(_WORDS, functools.partial(_by_registers, _run_step))


def _tile(
    builder: Any, kind: _Words, panel: Any, rows: Any, stride: int, size: Any, starts: Any = None
) -> list[Any]:
    """Emit the loop over a panel's `size` words. The words of `rows` lie `stride` apart."""
    panel = builder.bitcast(panel, ir.VectorType(kind.vector.element, LANES).as_pointer())
    rows = [builder.bitcast(row, kind.vector.element.as_pointer()) for row in rows]
    sums = [cgutils.alloca_once_value(builder, v) for v in starts or [kind.vector(None)] * HEIGHT]
    with cgutils.for_range(builder, size) as loop:
        address = builder.gep(panel, [loop.index])
        if stride == 1:
            ask_for(builder, builder.gep(address, [I32(_LEAD)]))
        loaded = builder.load(builder.bitcast(address, kind.vector.as_pointer()), align=1)
        parts = _widened(builder, loaded) if kind.widen else [loaded]
        for offset, lanes in enumerate(parts):
            place = builder.add(
                builder.mul(loop.index, size.type(stride * len(parts))), size.type(offset)
            )
            for row, slot in zip(rows, sums, strict=True):
                word = broadcast(builder, builder.load(builder.gep(row, [place])))
                word = shuffle(builder, word, word, range(kind.vector.count))
                builder.store(kind.step(builder, builder.load(slot), lanes, word), slot)
    return [builder.load(slot) for slot in sums]


def _word_of_each(builder: Any, rows: Any, place: Any) -> list[Any]:
    words = (builder.gep(builder.bitcast(row, I32.as_pointer()), [place]) for row in rows)
    return [broadcast(builder, builder.load(word)) for word in words]


def _opaque(builder: Any, value: Any) -> Any:
    """The same value, about which LLVM may assume nothing. It takes no instruction."""
    binding.initialize_native_asmparser()
    kind = ir.FunctionType(value.type, [value.type])
    return builder.asm(kind, "", "=r,0", [value], side_effect=False)


def _tile_of_runs(builder: Any, panel: Any, rows: Any, size: Any) -> list[Any]:
    """The totals stay in memory and a run is not unrolled, so its own sums fit the registers."""
    room = _opaque(builder, cgutils.alloca_once(builder, _WORDS, HEIGHT))
    sums = [builder.gep(room, [I32(i)]) for i in range(HEIGHT)]
    for slot in sums:
        builder.store(_WORDS(None), slot)
    run, ones = size.type(RUN), _WORDS([0x10001] * LANES)
    with cgutils.for_range_slice(builder, size.type(0), size, run) as (first, number):
        left = builder.sub(size, first)
        found = _tile(
            builder,
            _RUNS,
            builder.gep(panel, [builder.mul(first, size.type(LANES))]),
            [builder.gep(row, [first]) for row in rows],
            1,
            _opaque(builder, builder.select(builder.icmp_signed("<", left, run), left, run)),
            _word_of_each(builder, rows, builder.add(size, number)),
        )
        for slot, halves in zip(sums, found, strict=True):
            builder.store(_short_step(builder, builder.load(slot), halves, ones), slot)
    return [builder.load(slot) for slot in sums]


@instruction
def without_shift(_: Any, sums: Any, words: Any) -> Any:
    """Take from each half of `sums` what the shift adds to its products with these words."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shorts, octets = _split(builder, args[0], 16), _split(builder, args[1], 8)
        for first in 0, 1:
            levels = shuffle(builder, octets, octets, range(first, 4 * LANES, 2))
            shift = shorts.type([BYTE_SHIFT] * 2 * LANES)
            shorts = builder.sub(shorts, builder.mul(builder.sext(levels, shorts.type), shift))
        return builder.bitcast(shorts, args[0].type)

    return sums(sums, words), emit


def _double_tile(builder: Any, panel: Any, wanted: Any, *rest: Any) -> list[Any]:
    """Emit a `_tile` of doubles, which leaves out the upper 8 lanes unless more are `wanted`."""
    half = _Words(ir.VectorType(_DOUBLES.element, LANES // 2), _float_step)
    start = builder.bitcast(panel, half.vector.as_pointer())
    both, zero = builder.icmp_signed(">", wanted, wanted.type(8)), half.vector(None)
    if _REGISTER_WORDS < 16:
        # The sums of 16 doubles would not fit the registers, so each half has a turn of its own.
        room = cgutils.alloca_once(builder, half.vector, 2 * HEIGHT)
        for row in range(HEIGHT):
            builder.store(zero, builder.gep(room, [I32(2 * row + 1)]), align=8)
        turns = _opaque(builder, builder.select(both, wanted.type(2), wanted.type(1)))
        with cgutils.for_range(builder, turns) as turn:
            own = builder.gep(room, [turn.index])
            for row, sums in enumerate(
                _tile(builder, half, builder.gep(start, [turn.index]), *rest)
            ):
                builder.store(sums, builder.gep(own, [I32(2 * row)]), align=8)
        room = builder.bitcast(room, _DOUBLES.as_pointer())
        return [builder.load(builder.gep(room, [I32(row)]), align=8) for row in range(HEIGHT)]
    slots = [cgutils.alloca_once(builder, _DOUBLES) for _ in range(HEIGHT)]
    with builder.if_else(both) as (whole, lower):
        with whole:
            sums = _tile(builder, half._replace(vector=_DOUBLES), start, *rest)
            for slot, found in zip(slots, sums, strict=True):
                builder.store(found, slot)
        with lower:
            for slot, low in zip(slots, _tile(builder, half, start, *rest), strict=True):
                builder.store(shuffle(builder, low, zero, range(LANES)), slot)
    return [builder.load(slot) for slot in slots]


def _arrays(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    pairs = zip(signature.args, args, strict=True)
    return [context.make_array(k)(context, builder, v) for k, v in pairs if hasattr(k, "ndim")]


def _screen_tile(kind: _Words) -> Callable[..., Any]:
    def definition(_: Any, panel: Any, points: Any, ids: Any, skipped: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            lanes, words, listed = _arrays(context, builder, signature, args)
            width, skip = builder.extract_value(words.shape, 1), args[3]
            rows = []
            for i in range(HEIGHT):
                j = builder.zext(builder.load(builder.gep(listed.data, [I32(i)])), width.type)
                rows.append(builder.gep(words.data, [builder.add(builder.mul(j, width), skip)]))
            start = builder.gep(lanes.data, [builder.mul(skip, skip.type(LANES))])
            size = builder.sub(builder.extract_value(lanes.shape, 0), skip)
            if kind is _RUNS:
                sums = _tile_of_runs(builder, start, rows, size)
            else:
                starts = _word_of_each(builder, rows, I32(-1)) if kind.vector == _WORDS else None
                sums = _tile(builder, kind, start, rows, 1, size, starts)
            if kind.vector == _WORDS:
                sums = [builder.sitofp(whole, _FLOATS) for whole in sums]
            return context.make_tuple(builder, signature.return_type, sums)

        return types.UniTuple(Vector(types.float32), HEIGHT)(panel, points, ids, types.intp), emit

    return instruction(definition)


# `(panel, points, ids, skipped)` gives the panel's products with `points[ids[:HEIGHT]]`, past the
# first `skipped` words. A product of integers starts from the point's last skipped word.
float_products = _screen_tile(_Words(_FLOATS, _float_step))
least_sums = _screen_tile(_Words(_FLOATS, _least_step))
short_products = _screen_tile(_Words(_WORDS, _short_step))
pixel_products = _screen_tile(_Words(_WORDS, _short_step, widen=True))
byte_products = _screen_tile(_RUNS if RUN else _Words(_WORDS, _byte_step))


def _matrix_tile(by_column: bool) -> Callable[..., Any]:
    def definition(_: Any, panel: Any, other: Any, first: Any, wanted: Any) -> Any:
        vector = Vector(panel.dtype)
        step = _short_step if panel.dtype == types.int32 else _float_step

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            lanes, words = _arrays(context, builder, signature, args)
            size, width = (
                builder.extract_value(lanes.shape, 0),
                builder.extract_value(words.shape, 1),
            )
            places = [builder.add(args[2], size.type(i)) for i in range(HEIGHT)]
            rows = [
                builder.gep(words.data, [i if by_column else builder.mul(i, width)]) for i in places
            ]
            kind = _Words(context.get_value_type(vector), step)
            loop = rows, LANES if by_column else 1, size
            if kind.vector == _DOUBLES:
                sums = _double_tile(builder, lanes.data, args[3], *loop)
            else:
                sums = _tile(builder, kind, lanes.data, *loop)
            return context.make_tuple(builder, signature.return_type, sums)

        return types.UniTuple(vector, HEIGHT)(panel, other, types.intp, types.intp), emit

    return instruction(definition)


# `(panel, other, first, wanted)` gives a panel's products with `HEIGHT` columns of another panel,
# or rows of a matrix, from `first` on. Lanes from `wanted` on may be left 0. Words are floats, or
# pairs of int16 in an array of int32.
column_products, row_products = _matrix_tile(by_column=True), _matrix_tile(by_column=False)
