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
FAST_BYTES = _X86 or "dotprod" in FEATURES
FAST_SHORTS = _X86


def _float_step(builder: Any, sums: Any, lanes: Any, word: Any) -> Any:
    return call(builder, f"llvm.fmuladd.{suffix(sums.type)}", sums.type, lanes, word, sums)


def _least_step(builder: Any, sums: Any, lanes: Any, word: Any) -> Any:
    return builder.fadd(sums, lesser(builder, lanes, word))


def _integer_step(bits: int, builder: Any, *operands: Any) -> Any:
    parts = [
        _register_step(
            bits,
            builder,
            *(shuffle(builder, v, v, range(at, at + _REGISTER_WORDS)) for v in operands),
        )
        for at in range(0, LANES, _REGISTER_WORDS)
    ]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
    return parts[0]


def _register_step(bits: int, builder: Any, sums: Any, lanes: Any, word: Any) -> Any:
    """Add the products of the integers in each word of one register."""
    count, each = _REGISTER_WORDS, 32 // bits
    first, second = (
        builder.bitcast(v, ir.VectorType(ir.IntType(bits), each * count)) for v in (lanes, word)
    )
    if _VNNI:
        name = f"llvm.x86.avx512.{'vpdpbusd' if bits == 8 else 'vpdpwssd'}.{32 * count}"
        operands = (first, second) if binding.llvm_version_info >= (22,) else (lanes, word)
        return call(builder, name, sums.type, sums, *operands)
    if _X86:
        if bits == 8:
            shorts = ir.VectorType(ir.IntType(16), 2 * count)
            first = call(builder, f"llvm.x86.{_MULTIPLY_BYTES}", shorts, first, second)
            second = shorts([1] * shorts.count)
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


def _tile(builder: Any, kind: _Words, panel: Any, rows: Any, stride: int, size: Any) -> list[Any]:
    """Emit the loop over a panel's `size` words. The words of `rows` lie `stride` apart."""
    if kind.vector == _DOUBLES and _REGISTER_WORDS < 16:
        # The sums of 16 doubles would not fit the registers, so each half has a loop of its own.
        half = kind._replace(vector=ir.VectorType(_DOUBLES.element, LANES // 2))
        start = builder.bitcast(panel, half.vector.as_pointer())
        starts = start, builder.gep(start, [I32(1)])
        low, high = (_tile(builder, half, at, rows, stride, size) for at in starts)
        return [shuffle(builder, a, b, range(LANES)) for a, b in zip(low, high, strict=True)]
    panel = builder.bitcast(panel, ir.VectorType(kind.vector.element, LANES).as_pointer())
    rows = [builder.bitcast(row, kind.vector.element.as_pointer()) for row in rows]
    sums = [cgutils.alloca_once_value(builder, kind.vector(None)) for _ in rows]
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
            sums = _tile(builder, kind, start, rows, 1, size)
            for i, row in enumerate(rows if kind.vector == _WORDS else ()):
                excess = builder.load(
                    builder.gep(builder.bitcast(row, I32.as_pointer()), [I32(-1)])
                )
                sums[i] = builder.sitofp(builder.sub(sums[i], broadcast(builder, excess)), _FLOATS)
            return context.make_tuple(builder, signature.return_type, sums)

        return types.UniTuple(Vector(types.float32), HEIGHT)(panel, points, ids, types.intp), emit

    return instruction(definition)


# `(panel, points, ids, skipped)` gives the panel's products with `points[ids[:HEIGHT]]`, past the
# first `skipped` words. From a product of integers, the point's last skipped word is subtracted.
float_products = _screen_tile(_Words(_FLOATS, _float_step))
least_sums = _screen_tile(_Words(_FLOATS, _least_step))
short_products = _screen_tile(_Words(_WORDS, functools.partial(_integer_step, 16)))
pixel_products = _screen_tile(_Words(_WORDS, functools.partial(_integer_step, 16), widen=True))
byte_products = _screen_tile(_Words(_WORDS, functools.partial(_integer_step, 8)))


def _matrix_tile(by_column: bool) -> Callable[..., Any]:
    def definition(_: Any, panel: Any, other: Any, first: Any) -> Any:
        vector = Vector(panel.dtype)
        step = functools.partial(_integer_step, 16) if panel.dtype == types.int32 else _float_step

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
            sums = _tile(builder, kind, lanes.data, rows, LANES if by_column else 1, size)
            return context.make_tuple(builder, signature.return_type, sums)

        return types.UniTuple(vector, HEIGHT)(panel, other, types.intp), emit

    return instruction(definition)


# `(panel, other, first)` gives a panel's products with `HEIGHT` columns of another panel, or
# rows of a matrix, from `first` on. Words are floats, or pairs of int16 in an array of int32.
column_products, row_products = _matrix_tile(by_column=True), _matrix_tile(by_column=False)
