"""What threads need inside kernels to work together: atomic words, and ways to wait.

A word is the first item of one row of a matrix of int64, so each can have its own cache line.
"""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from covey.engine.simd.host import ARM, X86
from covey.engine.simd.vectors import I32, call, instruction


def _word(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    words = context.make_array(signature.args[0])(context, builder, args[0])
    index = [args[1], args[1].type(0)]
    return cgutils.get_item_pointer(context, builder, signature.args[0], words, index)


@instruction
def read(_: Any, words: Any, row: Any) -> Any:
    """A word. What was written before it was set can be seen after this."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_word(context, builder, signature, args), "acquire", 8)

    return types.int64(words, types.intp), emit


@instruction
def write(_: Any, words: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[2], _word(context, builder, signature, args), "release", 8)

    return types.none(words, types.intp, types.int64), emit


@instruction
def add(_: Any, words: Any, row: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.atomic_rmw("add", _word(context, builder, signature, args), args[2], "acq_rel")

    return types.none(words, types.intp, types.int64), emit


@instruction
def replace(_: Any, words: Any, row: Any, expected: Any, value: Any) -> Any:
    """Set a word to `value` if it is still `expected`, and say whether it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = _word(context, builder, signature, args)
        return builder.extract_value(builder.cmpxchg(word, *args[2:], "acq_rel", "acquire"), 1)

    return types.boolean(words, types.intp, types.int64, types.int64), emit


@instruction
def pause(_: Any) -> Any:
    """Idle for some tens of nanoseconds, and keep the core."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if ARM:
            call(builder, "llvm.aarch64.isb", ir.VoidType(), I32(15))
        elif X86:
            call(builder, "llvm.x86.sse2.pause", ir.VoidType())

    return types.none(), emit


@instruction
def give_way(_: Any) -> Any:
    """Hand the core to any other thread that is waiting for one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", I32)

    return types.none(), emit
