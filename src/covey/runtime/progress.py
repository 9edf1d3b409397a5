"""How long work tells its caller where it is."""

from collections.abc import Callable

#: Called with the stage in words, the steps done, and how many there will be if that is known.
Progress = Callable[[str, int, int | None], None]


def silent(stage: str, done: int, total: int | None) -> None:
    """The callback that shows nothing."""
