"""Double-double arithmetic (Dekker 1971): a number as a float64, and what that float64 misses."""

from typing import Any

from numba import types

from covey.engine.simd.compiler import inline
from covey.engine.simd.vectors import call, instruction

Doubled = tuple[float, float]


@instruction
def _fused(_: Any, first: Any, second: Any, third: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call(builder, "llvm.fma.f64", args[0].type, *args)

    return types.float64(types.float64, types.float64, types.float64), emit


@inline
def two_sum(a: Any, b: Any) -> Any:
    """A sum and its rounding error (Knuth), for numbers or vectors."""
    both = a + b
    virtual = both - a
    return both, (a - (both - virtual)) + (b - virtual)


@inline
def add(a: Doubled, b: Doubled) -> Doubled:
    high, low = two_sum(a[0], b[0])
    return two_sum(high, low + (a[1] + b[1]))


@inline
def multiply(a: Doubled, b: Doubled) -> Doubled:
    high = a[0] * b[0]
    return high, _fused(a[0], b[0], -high) + (a[0] * b[1] + a[1] * b[0])
