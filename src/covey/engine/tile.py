"""The register tile: dot products of 16 rows with a few others, at the processor's peak rate.

The 16 rows form a *panel*, stored word by word, so that one load fetches a word of each. The
other rows lend one word at a time to every lane, and the sums stay in registers throughout. A
word is a float, or four int8 values. The loop is generated here once, for every kind of word
and every host.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from covey.engine.vectors import I32, LANES, Vector, broadcast, call, instruction, shuffle, suffix

_WORDS = ir.VectorType(I32, LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


def _features() -> set[str]:
    listed = numba.config.CPU_FEATURES
    if listed is None:
        listed = binding.get_host_cpu_features().flatten()
    found = {name[1:] for name in listed.split(",") if name.startswith("+")}
    return found if numba.config.ENABLE_AVX else {name for name in found if "avx" not in name}


_HOST = _features()
_REGISTER_WORDS = 16 if "avx512bw" in _HOST else 8 if "avx2" in _HOST else 4
_VNNI = "avx512vnni" in _HOST or ("avxvnni" in _HOST and _REGISTER_WORDS == 8)
_X86 = "ssse3" in _HOST

# Rows to a tile: enough sums in flight to hide the latency, and few enough for the registers.
HEIGHT = 8 if _REGISTER_WORDS == 16 else 4
# x86 multiplies unsigned bytes by signed ones, so a panel's bytes are stored plus 128.
PANEL_SHIFT = 128 if _X86 else 0
PANEL_LEVELS = 127
# Without VNNI two products meet in 16 bits, which 2 * 255 * 63 fits.
POINT_LEVELS = 63 if _X86 and not _VNNI else 127
FAST_BYTES = _X86 or "dotprod" in _HOST


def _float_step(builder: Any, sums: Any, lanes: Any, word: Any) -> Any:
    return call(builder, f"llvm.fmuladd.{suffix(sums.type)}", sums.type, lanes, word, sums)


def _byte_step(builder: Any, sums: Any, lanes: Any, word: Any) -> Any:
    parts = [
        _register_step(
            builder,
            *(shuffle(builder, v, v, range(at, at + _REGISTER_WORDS)) for v in (sums, lanes, word)),
        )
        for at in range(0, LANES, _REGISTER_WORDS)
    ]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
    return parts[0]


def _register_step(builder: Any, sums: Any, lanes: Any, word: Any) -> Any:
    """Add the four products of bytes in each word of one register."""
    count = sums.type.count
    octets = ir.VectorType(ir.IntType(8), 4 * count)
    first, second = builder.bitcast(lanes, octets), builder.bitcast(word, octets)
    if _VNNI:
        operands = (first, second) if binding.llvm_version_info >= (22,) else (lanes, word)
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * count}", sums.type, sums, *operands)
    if _X86:
        multiply, widen = {
            4: ("ssse3.pmadd.ub.sw.128", "sse2.pmadd.wd"),
            8: ("avx2.pmadd.ub.sw", "avx2.pmadd.wd"),
            16: ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"),
        }[count]
        halves = ir.VectorType(ir.IntType(16), 2 * count)
        pairs = call(builder, f"llvm.x86.{multiply}", halves, first, second)
        ones = halves([1] * halves.count)
        return builder.add(sums, call(builder, f"llvm.x86.{widen}", sums.type, pairs, ones))
    if "dotprod" in _HOST:
        return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, first, second)
    wide = ir.VectorType(I32, 4 * count)
    products = builder.mul(builder.sext(first, wide), builder.sext(second, wide))
    for byte in range(4):
        sums = builder.add(sums, shuffle(builder, products, products, range(byte, 4 * count, 4)))
    return sums


def _tile(
    builder: Any, step: Callable[..., Any], kind: Any, panel: Any, rows: Any, stride: int, size: Any
) -> list[Any]:
    """Emit the loop over `size` words. Each of `rows` points at words that lie `stride` apart."""
    panel = builder.bitcast(panel, kind.as_pointer())
    rows = [builder.bitcast(row, kind.element.as_pointer()) for row in rows]
    sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in rows]
    with cgutils.for_range(builder, size) as loop:
        lanes = builder.load(builder.gep(panel, [loop.index]), align=1)
        place = builder.mul(loop.index, size.type(stride))
        for row, slot in zip(rows, sums, strict=True):
            word = broadcast(builder, builder.load(builder.gep(row, [place])))
            builder.store(step(builder, builder.load(slot), lanes, word), slot)
    return [builder.load(slot) for slot in sums]


def _arrays(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    pairs = zip(signature.args, args, strict=True)
    return [context.make_array(k)(context, builder, v) for k, v in pairs if hasattr(k, "ndim")]


def _screen_tile(quantised: bool) -> Callable[..., Any]:
    def definition(_: Any, panel: Any, points: Any, ids: Any, shifts: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            lanes, words, listed, excess = _arrays(context, builder, signature, args)
            size = builder.extract_value(words.shape, 1)
            chosen = [builder.load(builder.gep(listed.data, [I32(i)])) for i in range(HEIGHT)]
            chosen = [builder.sext(j, size.type) for j in chosen]
            rows = [builder.gep(words.data, [builder.mul(j, size)]) for j in chosen]
            if quantised:
                sums = _tile(builder, _byte_step, _WORDS, lanes.data, rows, 1, size)
                for i, j in enumerate(chosen):
                    extra = broadcast(builder, builder.load(builder.gep(excess.data, [j])))
                    sums[i] = builder.sitofp(builder.sub(sums[i], extra), _FLOATS)
            else:
                sums = _tile(builder, _float_step, _FLOATS, lanes.data, rows, 1, size)
            return context.make_tuple(builder, signature.return_type, sums)

        return types.UniTuple(Vector(types.float32), HEIGHT)(panel, points, ids, shifts), emit

    return instruction(definition)


# `(panel, points, ids, shifts)` gives the panel's products with `points[ids[:HEIGHT]]`.
# For bytes, `shifts[j]` is what `PANEL_SHIFT` adds to a product with point j.
float_products, byte_products = _screen_tile(quantised=False), _screen_tile(quantised=True)


@instruction
def panel_products(_: Any, panel: Any, other: Any, first: Any) -> Any:
    """The products of one panel of floats with `HEIGHT` lanes of another, from lane `first` on."""
    vector = Vector(panel.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, words = _arrays(context, builder, signature, args)
        start = builder.gep(words.data, [args[2]])
        rows = [builder.gep(start, [I32(i)]) for i in range(HEIGHT)]
        kind, size = context.get_value_type(vector), builder.extract_value(lanes.shape, 0)
        sums = _tile(builder, _float_step, kind, lanes.data, rows, LANES, size)
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(vector, HEIGHT)(panel, other, first), emit
