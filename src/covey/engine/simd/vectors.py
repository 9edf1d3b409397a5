"""Vectors of 16 numbers, as values inside kernels.

A `Vector` is an LLVM vector, which the compiler splits into the host's registers: one for
float32 under AVX-512, two under AVX2, four under NEON. Arithmetic and comparisons are the usual
operators, and a scalar operand stands for 16 copies of itself. Nothing is reordered or fused
unless `multiply_add` asks for it, so a sum written with these has the same bits on every host.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from covey.engine.simd.host import FEATURES
from covey.runtime import spill

LANES = 16
#: The `bits` of a mask that holds in every lane.
ALL_LANES = 2**LANES - 1
I32 = ir.IntType(32)
_CACHE_LINE = 64
#: Whether loading or storing some of the lanes is as quick as all of them.
FAST_MASKS = "avx512bw" in FEATURES


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@extending.register_model(Vector)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a function of kernels that is written in LLVM's instructions."""
    declared: Callable[..., Any] = extending.intrinsic(definition)
    return declared


def aligned(shape: tuple[int, ...], dtype: Any = np.float32, many: bool = False) -> np.ndarray:
    """An uninitialised array that starts on a cache line, so that no vector straddles two."""
    buffer = spill.empty(math.prod(shape) + _CACHE_LINE, dtype, many)
    return np.ndarray(shape, dtype, buffer, -address(buffer) % _CACHE_LINE)


def address(array: np.ndarray) -> int:
    """Where a writable array starts. This is several times quicker than `array.ctypes.data`."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data))


def call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Emit a call to an LLVM intrinsic."""
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def suffix(kind: Any) -> str:
    """How an overloaded intrinsic's name spells a vector type."""
    return f"v{kind.count}{kind.element.intrinsic_name}"


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """Emit the vector of the chosen lanes of two vectors laid end to end."""
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(lanes))


def broadcast(builder: Any, scalar: Any) -> Any:
    """Emit a vector of copies of a scalar."""
    one = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, I32(0))
    return shuffle(builder, one, one, [0] * LANES)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, dtype: Any) -> Any:
    if isinstance(kind, Vector):
        return value
    return broadcast(builder, context.cast(builder, value, kind, dtype))


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    dtype = next(kind.dtype for kind in kinds if isinstance(kind, Vector))
    return [_as_vector(context, builder, *pair, dtype) for pair in zip(values, kinds, strict=True)]


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, args[0])
    if isinstance(index_kind, types.BaseTuple):
        pairs = zip(cgutils.unpack_tuple(builder, args[1]), index_kind, strict=True)
    else:
        pairs = zip([args[1]], [index_kind], strict=True)
    index = [context.cast(builder, value, given, types.intp) for value, given in pairs]
    index += [context.get_constant(types.intp, 0)] * (kind.ndim - len(index))
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, context.get_value_type(Vector(kind.dtype)).as_pointer())


@instruction
def load(_: Any, array: Any, index: Any) -> Any:
    """The 16 items from `array[index]` on. Missing trailing indices are 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1)

    return Vector(array.dtype)(array, index), emit


def _first_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    limit = _as_vector(context, builder, value, kind, types.int32)
    return builder.icmp_signed("<", limit.type(list(range(LANES))), limit)


def _unless_whole(builder: Any, count: Any) -> Any:
    """Emit a branch around a masked load or store, where that is slow."""
    short = builder.icmp_signed("<", count, count.type(LANES))
    return builder.if_else(cgutils.true_bit if FAST_MASKS else short)


@instruction
def load_first(_: Any, array: Any, index: Any, count: Any) -> Any:
    """As `load`, but lanes from `count` on are 0, and their memory is not touched."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        pointer = _address(context, builder, signature, args)
        name, slot = f"llvm.masked.load.{suffix(kind)}.p0", cgutils.alloca_once(builder, kind)
        with _unless_whole(builder, args[2]) as (short, whole):
            with short:
                wanted = _first_lanes(context, builder, args[2], count)
                builder.store(call(builder, name, kind, pointer, I32(1), wanted, kind(None)), slot)
            with whole:
                builder.store(builder.load(pointer, align=1), slot)
        return builder.load(slot)

    return Vector(array.dtype)(array, index, count), emit


@instruction
def store_first(_: Any, array: Any, index: Any, vector: Any, count: Any) -> Any:
    """As `store`, for the lanes before `count` alone."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _address(context, builder, signature, args)
        name = f"llvm.masked.store.{suffix(args[2].type)}.p0"
        with _unless_whole(builder, args[3]) as (short, whole):
            with short:
                wanted = _first_lanes(context, builder, args[3], count)
                call(builder, name, ir.VoidType(), args[2], pointer, I32(1), wanted)
            with whole:
                builder.store(args[2], pointer, align=1)

    return types.none(array, index, vector, count), emit


@instruction
def keep_first(_: Any, vector: Any, count: Any) -> Any:
    """The lanes before `count`, and zeros after them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wanted = _first_lanes(context, builder, args[1], count)
        return builder.select(wanted, args[0], args[0].type(None))

    return vector(vector, count), emit


@instruction
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write 16 items from `array[index]` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = _as_vector(context, builder, args[2], value, array.dtype)
        builder.store(vector, _address(context, builder, signature, args), align=1)

    return types.none(array, index, value), emit


def ask_for(builder: Any, pointer: Any) -> None:
    """Emit a request for a cache line. Any address is harmless."""
    line = builder.bitcast(pointer, cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(2), I32(1))


@instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for what `load` would read. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        for offset in range(0, LANES * array.dtype.bitwidth // 8, _CACHE_LINE):
            ask_for(builder, builder.gep(start, [I32(offset)]))

    return types.none(array, index), emit


@instruction
def prefetch_item(_: Any, array: Any, index: Any) -> Any:
    """Ask for the one cache line that holds `array[index]`. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        ask_for(builder, _address(context, builder, signature, args))

    return types.none(array, index), emit


@instruction
def append_where(_: Any, array: Any, count: Any, first: Any, mask: Any) -> Any:
    """Write `first + lane` for each lane of `mask` from `array[count]` on. Returns the new count.

    All 16 places may be written to.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = _as_vector(context, builder, args[2], first, types.int32)
        place = builder.bitcast(_address(context, builder, signature, args), I32.as_pointer())
        chosen = builder.zext(builder.bitcast(args[3], ir.IntType(LANES)), args[1].type)
        # Only AVX-512 has an instruction for this. Elsewhere LLVM's `compress` is slow, and
        # LLVM 22 miscompiles it for SVE.
        if "avx512f" in FEATURES:
            kind = start.type
            numbers = builder.add(start, kind(list(range(LANES))))
            name = f"llvm.experimental.vector.compress.{suffix(kind)}"
            kept = call(builder, name, kind, numbers, args[3], kind(None))
            builder.store(kept, builder.bitcast(place, kind.as_pointer()), align=1)
        else:
            _append_by_table(builder, place, start, chosen)
        return builder.add(args[1], builder.ctpop(chosen))

    return types.intp(array, types.intp, first, mask), emit


def _append_by_table(builder: Any, place: Any, start: Any, chosen: Any) -> None:
    """Emit `append_where` for eight lanes at a time, from a table of each byte's set bits."""
    places = [[bit for bit in range(8) if byte >> bit & 1] for byte in range(256)]
    listed = bytearray(b"".join(bytes(row).ljust(8, b"\0") for row in places))
    table = cgutils.make_bytearray(listed)
    table = builder.module.globals.get("set_bits") or cgutils.global_constant(
        builder, "set_bits", table
    )
    table = builder.bitcast(table, ir.VectorType(ir.IntType(8), 8).as_pointer())
    start = shuffle(builder, start, start, range(8))
    for half in 0, 8:
        byte = builder.and_(builder.lshr(chosen, chosen.type(half)), chosen.type(255))
        lanes = builder.zext(builder.load(builder.gep(table, [byte]), align=1), start.type)
        numbers = builder.add(builder.add(start, start.type([half] * 8)), lanes)
        builder.store(numbers, builder.bitcast(place, start.type.as_pointer()), align=1)
        place = builder.gep(place, [builder.ctpop(byte)])


@instruction
def splat(_: Any, value: Any) -> Any:
    """16 copies of a number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return broadcast(builder, args[0])

    return Vector(types.unliteral(value))(value), emit


@instruction
def lane_numbers(_: Any) -> Any:
    """0 to 15, as int32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.VectorType(I32, LANES)(list(range(LANES)))

    return Vector(types.int32)(), emit


@instruction
def lane(_: Any, vector: Any, place: Any) -> Any:
    """One of a vector's numbers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return vector.dtype(vector, place), emit


@instruction
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """The same numbers in another type, such as `np.float64`. Integers may only get narrower."""
    source, target = vector.dtype, dtype.dtype

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if source == target:
            return args[0]
        if isinstance(source, types.Integer) and isinstance(target, types.Integer):
            how = "trunc"
        elif isinstance(source, types.Integer):
            how = "sitofp" if source.signed else "uitofp"
        elif isinstance(target, types.Integer):
            how = "fptosi"
        else:
            how = "fpext" if target.bitwidth > source.bitwidth else "fptrunc"
        return getattr(builder, how)(args[0], context.get_value_type(signature.return_type))

    return Vector(target)(vector, dtype), emit


@instruction
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where `mask` holds, and `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], *_operands(context, builder, signature.args[1:], args[1:]))

    return otherwise(mask, chosen, otherwise), emit


@instruction
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), emit


@instruction
def lowest_bit(_: Any, value: Any) -> Any:
    """The place of a non-zero integer's lowest set bit. `x &= x - 1` clears it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@instruction
def bit_count(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


def lesser(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def _greater(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _unary(name: str) -> Callable[..., Any]:
    def definition(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return call(builder, f"llvm.{name}.{suffix(args[0].type)}", args[0].type, args[0])

        return vector(vector), emit

    return instruction(definition)


def _binary(combine: Callable[..., Any]) -> Callable[..., Any]:
    def definition(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return combine(builder, *_operands(context, builder, signature.args, args))

        return first(first, second), emit

    return instruction(definition)


def _ternary(name: str) -> Callable[..., Any]:
    def definition(_: Any, first: Any, second: Any, third: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = _operands(context, builder, signature.args, args)
            kind = operands[0].type
            return call(builder, f"llvm.{name}.{suffix(kind)}", kind, *operands)

        return first(first, second, third), emit

    return instruction(definition)


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def definition(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while (half := value.type.count // 2) > 0:
                low, high = (shuffle(builder, value, value, range(s, s + half)) for s in (0, half))
                value = combine(builder, low, high)
            return builder.extract_element(value, I32(0))

        return vector.dtype(vector), emit

    return instruction(definition)


absolute, root, nearest_integer = _unary("fabs"), _unary("sqrt"), _unary("rint")
# `a * b + c`. The first rounds once where the host can, and the second always does.
multiply_add, fused_multiply_add = _ternary("fmuladd"), _ternary("fma")
minimum, maximum = _binary(lesser), _binary(_greater)
total, least, greatest = map(_reduction, (ir.IRBuilder.fadd, lesser, _greater))


def _exchanged(builder: Any, first: Any, second: Any, half: int) -> tuple[Any, Any]:
    """Emit a step of a transposition: the two swap every other run of `half` lanes."""
    lows = [i + LANES - half if i & half else i for i in range(LANES)]
    highs = [i + half for i in lows]
    return shuffle(builder, first, second, lows), shuffle(builder, first, second, highs)


def _load_square(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    start = _address(context, builder, signature, args)
    return [builder.load(builder.gep(start, [I32(i)]), align=1) for i in range(LANES)]


@instruction
def least_excess(_: Any, array: Any, first: Any, base: Any) -> Any:
    """Lane i holds `least(load(array, first + i) - base)`, at four operations a row."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows = [builder.fsub(r, args[2]) for r in _load_square(context, builder, signature, args)]
        while (half := len(rows) // 2) > 0:
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [lesser(builder, *_exchanged(builder, *pair, half)) for pair in pairs]
        return rows[0]

    return base(array, first, base), emit


@instruction
def transpose(_: Any, array: Any, index: Any) -> Any:
    """Transpose in place the 16 rows from `array[index]` on. The array has 16 columns."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        rows = _load_square(context, builder, signature, args)
        for half in 8, 4, 2, 1:
            for i in (i for i in range(LANES) if not i & half):
                rows[i], rows[i + half] = _exchanged(builder, rows[i], rows[i + half], half)
        start = _address(context, builder, signature, args)
        for i, row in enumerate(rows):
            builder.store(row, builder.gep(start, [I32(i)]), align=1)

    return types.none(array, index), emit


@instruction
def shift_in(_: Any, words: Any, values: Any, bits: Any) -> Any:
    """Shift float32 `words` down by 8, 16 or 32 bits, and put the int32 `values` at their top."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = _as_vector(context, builder, args[2], bits, types.int32)
        one, all_bits = count.type([1] * LANES), count.type([32] * LANES)
        # LLVM leaves a shift by all 32 bits undefined.
        kept = builder.lshr(builder.bitcast(args[0], count.type), builder.sub(count, one))
        added = builder.shl(args[1], builder.sub(all_bits, count))
        return builder.bitcast(builder.or_(builder.lshr(kept, one), added), args[0].type)

    return words(words, values, bits), emit


def _overload(function: Any, combine: Callable[..., Any], dtype: Any = None) -> None:
    def result_type(first: Any, second: Any) -> Any:
        if isinstance(first, Vector) and (second == first or isinstance(second, types.Number)):
            return Vector(dtype or first.dtype)
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return combine(builder, *_operands(context, builder, signature.args, args))

    extending.type_callable(function)(lambda _: result_type)
    for second in (Vector, types.Number):
        extending.lower_builtin(function, Vector, second)(emit)


def _comparison(symbol: str) -> Callable[..., Any]:
    def compare(builder: Any, first: Any, second: Any) -> Any:
        if isinstance(first.type.element, ir.IntType):
            return builder.icmp_signed(symbol, first, second)
        return builder.fcmp_ordered(symbol, first, second)

    return compare


_overload(operator.add, ir.IRBuilder.fadd)
_overload(operator.sub, ir.IRBuilder.fsub)
_overload(operator.mul, ir.IRBuilder.fmul)
_overload(operator.truediv, ir.IRBuilder.fdiv)
_overload(operator.lt, _comparison("<"), types.boolean)
_overload(operator.le, _comparison("<="), types.boolean)
_overload(operator.ne, _comparison("!="), types.boolean)
