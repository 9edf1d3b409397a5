"""Merging results for ranges of rows in an order that no thread, block or machine changes.

The ranges depend on the width alone, and are merged as the leaves of a binary tree. A block hands
on only the largest subtrees that lie inside it, so at most twice the logarithm of its ranges.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

from covey.runtime.threads import map_ranges, thread_count

T = TypeVar("T")

_HELD_BYTES = 2**25
_PER_THREAD = 12


class Node(NamedTuple, Generic[T]):
    """The merged results of `size` ranges, from the `first` on."""

    first: int
    size: int
    value: T


def fold_ranges(
    result: Callable[[int], T], numbers: range, merge: Callable[[T, T], T], cost: float, size: int
) -> list[Node[T]]:
    """The subtrees of these ranges. One result takes `cost` nanoseconds and `size` bytes."""
    threads, stack = thread_count(), list[Node[T]]()
    held = threads * max(1, _HELD_BYTES // (max(size, 1024) * threads))

    def subtrees(some: range, start: int, stop: int) -> list[Node[T]]:
        own: list[Node[T]] = []
        for number in some[start:stop]:
            _push(own, Node(number, 1, result(number)), merge)
        return own

    for start in range(0, len(numbers), held):
        some = numbers[start : start + held]
        for nodes in map_ranges(functools.partial(subtrees, some), len(some), cost, _PER_THREAD):
            for node in nodes:
                _push(stack, node, merge)
    return stack


def combined(blocks: Iterable[list[Node[T]]], merge: Callable[[T, T], T]) -> T:
    stack: list[Node[T]] = []
    for nodes in blocks:
        for node in nodes:
            _push(stack, node, merge)
    return functools.reduce(merge, (node.value for node in stack))


def _push(stack: list[Node[T]], node: Node[T], merge: Callable[[T, T], T]) -> None:
    while stack and stack[-1].size == node.size and stack[-1].first % (2 * node.size) == 0:
        left = stack.pop()
        node = Node(left.first, 2 * node.size, merge(left.value, node.value))
    stack.append(node)
