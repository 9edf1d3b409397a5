"""Kernels run by several threads, none of which returns to Python between pieces or passes.

The caller writes a kernel's address and arguments into a *job*, and deals ranges of pieces to the
*seats* of a board. Each thread takes pieces from the front of its own range, so that it meets the
same rows in each pass, and then from the back of the others'. A worker with nothing to do watches
its seat for about a millisecond, so the next pass need not wake it.

The caller waits only for pieces that have been begun, never for a worker to arrive, and a waiting
thread gives its core to any other that wants it. On a busy machine the caller thus does the work
itself. It returns to Python about every 20 ms, so Ctrl-C is prompt.
"""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from covey.engine.simd import atomics
from covey.engine.simd.compiler import call_inline, inline, kernel
from covey.engine.simd.vectors import address, aligned, instruction
from covey.runtime import threads

PIECES_PER_THREAD = 24
# In nanoseconds. Below this, claiming a piece and starting on it would be much of its time.
_SHORTEST_PIECE = 8_000
# How often an idle worker gives way before it sleeps, and how often the caller pauses for the last
# pieces before it starts to give way.
_YIELDS, _PAUSES = 4000, 4000

# A board has a row for each seat, one that counts finished pieces, and one for the current pass.
_SEATS = 1024
_FINISHED, _CURRENT = _SEATS, _SEATS + 1
# A seat's word holds its next piece, the end of its pieces and the team's size, in these bits each.
_BITS = 20
_FIELD = 2**_BITS - 1
# A job has the address of a function, and then that function's arguments.
_JOB_WORDS, _ARGUMENTS = 512, 2
_NO_JOB = np.empty(0, np.int64)
_ONCE = np.zeros(1, np.int64)

_WORD = ir.IntType(64)
_PIECE = ir.FunctionType(ir.VoidType(), [_WORD.as_pointer(), _WORD, _WORD, _WORD])


class Team:
    """The threads that `count` items are worth, if each takes `cost` nanoseconds.

    There are `size` of them. Their seats, from 0 up, pick each one's scratch memory.
    """

    def __init__(self, count: int, cost: float) -> None:
        self.count, self.cost = count, cost
        self.size = 1 if threads.in_task() else _threads_worth(count, cost, _SEATS)
        if self.size > 1:
            self.size = min(self.size, threads.thread_count())

    def run(
        self, function: Callable[..., Any], *args: Any, per_thread: int = PIECES_PER_THREAD
    ) -> None:
        """Call a `shared` function over ranges that cover the items.

        The ranges depend on the cost and on the threads, so results must not depend on them.
        """
        if self.size == 1 and self.count * self.cost <= threads.LONGEST_CHUNK:
            function(_NO_JOB, 0, self.count, args)
        else:
            run_passes([Pass(self, function, *args, per_thread=per_thread)])


class Pass:
    """A `shared` function with its arguments, which can be run again as their contents change."""

    def __init__(
        self,
        team: Team,
        function: Callable[..., Any],
        *args: Any,
        per_thread: int = PIECES_PER_THREAD,
    ) -> None:
        self.count, self._seats, self._per_thread = team.count, team.size, per_thread
        self._function, self._args, self._address = function, args, 0
        self.expect(team.cost)

    def expect(self, cost: float) -> None:
        """Revise an item's nanoseconds. Only as many threads as that is worth will take part."""
        self.size = size = _threads_worth(self.count, cost, self._seats)
        self.duration = self.count * cost / size
        self._pieces = size * max(1, min(self._per_thread, int(self.duration / _SHORTEST_PIECE)))

    def alone(self, start: int, stop: int) -> None:
        self._function(_NO_JOB, start, stop, self._args)

    def posted(self, start: int, stop: int) -> tuple[int, ...]:
        """What `_lead` needs to know to do these items."""
        if not self._address:
            self._job = np.empty(_JOB_WORDS, np.int64)
            self._function(self._job, 0, 0, self._args)
            self._address = address(self._job)
        return self._address, start, stop - start, min(self._pieces, stop - start), self.size


def run_passes(passes: Sequence[Pass]) -> None:
    """Run each pass when the one before has finished. Short ones take one call from Python."""
    duration, alone = 0.0, True
    for each in passes:
        duration, alone = duration + each.duration, alone and each.size == 1
    if duration <= threads.LONGEST_CHUNK:
        if alone:
            for each in passes:
                each.alone(0, each.count)
        else:
            _run([(each, 0, each.count) for each in passes])
        return
    for each in passes:
        count = each.count
        rounds = min(count // each.size, 1 + int(each.duration / threads.LONGEST_CHUNK))
        for at in range(rounds):
            _run([(each, count * at // rounds, count * (at + 1) // rounds)])


def repeats_in_a_call(passes: Sequence[Pass]) -> int:
    """How often these passes can be run before it is time to return to Python."""
    return int(threads.LONGEST_CHUNK / (100 + sum([each.duration for each in passes])))


def repeat_passes(passes: Sequence[Pass], go_on: np.ndarray) -> None:
    """Run the passes, and again for as long as they leave `go_on[0]` above 0, without the GIL."""
    plan = np.array([each.posted(0, each.count) for each in passes], np.int64)
    size = max([each.size for each in passes])
    if size == 1 or (board := _board()).taken.locked():
        _repeat_alone(plan, go_on)
        return
    with board.taken:
        board.lead(plan, size, go_on)


def _run(ranges: list[tuple[Pass, int, int]]) -> None:
    size = max([each.size for each, _, _ in ranges])
    if size == 1 or (board := _board()).taken.locked():  # Another caller may have the workers.
        for each, start, stop in ranges:
            each.alone(start, stop)
        return
    plan = np.array([each.posted(start, stop) for each, start, stop in ranges], np.int64)
    with board.taken:
        board.lead(plan, size, _ONCE)


def _threads_worth(count: int, cost: float, most: int) -> int:
    # A worker that is awake costs next to nothing, so less work is worth sharing than in Python.
    return max(1, min(most, count, int(4 * count * cost / threads.WORTH_SHARING)))


def shared(function: Callable[..., None]) -> Callable[..., Any]:
    """Compile `function(*args, start, stop, seat)` as a kernel for `Team.run` or a `Pass`.

    It does the items from `start` to `stop`. No two calls with one `seat` run at the same time.
    """

    @instruction
    def launch(_: Any, job: Any, start: Any, stop: Any, args: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            if context.get_abi_sizeof(values[3].type) > 8 * (_JOB_WORDS - _ARGUMENTS):
                raise TypeError(f"{function.__qualname__} has too many arguments for a job.")
            piece = _piece(context, builder.module, function, args)
            words = context.make_array(job)(context, builder, values[0])
            with builder.if_else(cgutils.is_null(builder, words.nitems)) as (alone, posted):
                with alone:
                    held = cgutils.alloca_once_value(builder, values[3])
                    held = builder.bitcast(held, _WORD.as_pointer())
                    builder.call(piece, [held, values[1], values[2], _WORD(0)])
                with posted:
                    builder.store(builder.ptrtoint(piece, _WORD), words.data)
                    place = builder.gep(words.data, [_WORD(_ARGUMENTS)])
                    builder.store(values[3], builder.bitcast(place, values[3].type.as_pointer()))

        return types.none(job, types.int64, types.int64, args), emit

    def run_or_post(job: np.ndarray, start: int, stop: int, args: Any) -> None:
        launch(job, start, stop, args)

    run_or_post.__module__, run_or_post.__qualname__ = function.__module__, function.__qualname__
    return kernel(run_or_post)


def _piece(context: Any, module: Any, function: Callable[..., None], kinds: Any) -> Any:
    """Emit a C function that finds `function`'s arguments in memory, and calls it for a range."""
    piece = ir.Function(module, _PIECE, "piece")
    piece.linkage = "internal"
    piece.attributes.add("noinline")
    builder = ir.IRBuilder(piece.append_basic_block())
    held = builder.bitcast(piece.args[0], context.get_value_type(kinds).as_pointer())
    args = [*cgutils.unpack_tuple(builder, builder.load(held), len(kinds)), *piece.args[1:]]
    call_inline(context, builder, function, [*kinds, *[types.int64] * 3], args)
    builder.ret_void()
    return piece


class _Board:
    """What the threads of this process share. One caller at a time has `taken` it."""

    def __init__(self) -> None:
        self.words = aligned((_CURRENT + 1, 16), np.int64)
        self.words.fill(0)
        self.taken = threading.Lock()
        self._recalls = np.frombuffer(threads.recalls, np.int64).reshape(1, 1)
        self._awake: set[int] = set()
        self._size = 0
        # Compile both now, so that no worker waits for the compiler.
        _serve(self.words, self._recalls, 0, 0)
        _lead(self.words, np.empty((0, 5), np.int64), _ONCE)

    def lead(self, plan: np.ndarray, size: int, go_on: np.ndarray) -> None:
        """Do the passes that have been posted, with up to `size` threads."""
        try:
            self._size = size
            for seat in range(1, size):
                if seat not in self._awake:
                    self._awake.add(seat)
                    threads.submit(functools.partial(self._attend, seat))
            _lead(self.words, plan, go_on)
        finally:
            self._size = 0

    def _attend(self, seat: int) -> None:
        _serve(self.words, self._recalls, seat, _YIELDS)
        while seat < self._size:  # A pass that began as this worker left has counted on it.
            _serve(self.words, self._recalls, seat, _YIELDS)
        self._awake.discard(seat)


_board = functools.cache(_Board)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_board.cache_clear)


@kernel
def _repeat_alone(plan: np.ndarray, go_on: np.ndarray) -> None:
    step = 0
    while step < len(plan):
        _call(plan[step, 0], 0, plan[step, 2], 0)
        step = _next_step(plan, step, go_on)


@inline
def _next_step(plan: np.ndarray, step: int, go_on: np.ndarray) -> int:
    return 0 if step + 1 == len(plan) and go_on[0] > 0 else step + 1


@kernel
def _lead(board: np.ndarray, plan: np.ndarray, go_on: np.ndarray) -> None:
    step = 0
    while step < len(plan):
        for field in range(4):
            board[_CURRENT, field] = plan[step, field]
        pieces, size = plan[step, 3], plan[step, 4]
        atomics.write(board, _FINISHED, 0)
        for seat in range(size):
            first, end = pieces * seat // size, pieces * (seat + 1) // size
            atomics.write(board, seat, first | end << _BITS | size << 2 * _BITS)
        _take_pieces(board, 0, size)
        waited = 0
        while atomics.read(board, _FINISHED) < pieces:
            if waited < _PAUSES:
                atomics.pause()
            else:
                atomics.give_way()
            waited += 1
        step = _next_step(plan, step, go_on)


@kernel
def _serve(board: np.ndarray, recalls: np.ndarray, seat: int, patience: int) -> None:
    idle, recalled = 0, atomics.read(recalls, 0)
    while idle < patience:
        word = atomics.read(board, seat)
        if word & _FIELD < word >> _BITS & _FIELD:
            _take_pieces(board, seat, word >> 2 * _BITS)
            idle = 0
        elif atomics.read(recalls, 0) != recalled:
            return
        else:
            atomics.give_way()
            idle += 1


@inline
def _take_pieces(board: np.ndarray, seat: int, size: int) -> None:
    """The job is read only once a piece is claimed, as it cannot change until that is finished.

    A thread may have been held up since an earlier pass, so each claim checks the team's size.
    """
    step = 0
    while step < size:
        owner = (seat + step) % size
        word = atomics.read(board, owner)
        first, end = word & _FIELD, word >> _BITS & _FIELD
        if first >= end or seat >= word >> 2 * _BITS:
            step += 1
        elif atomics.replace(board, owner, word, word - (1 << _BITS) if step else word + 1):
            piece = end - 1 if step else first
            start, count, pieces = board[_CURRENT, 1], board[_CURRENT, 2], board[_CURRENT, 3]
            stop = start + count * (piece + 1) // pieces
            _call(board[_CURRENT, 0], start + count * piece // pieces, stop, seat)
            atomics.add(board, _FINISHED, 1)


@instruction
def _call(_: Any, job: Any, start: Any, stop: Any, seat: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        words = builder.inttoptr(args[0], _WORD.as_pointer())
        piece = builder.inttoptr(builder.load(words), _PIECE.as_pointer())
        builder.call(piece, [builder.gep(words, [_WORD(_ARGUMENTS)]), *args[1:]])

    return types.none(*[types.int64] * 4), emit
