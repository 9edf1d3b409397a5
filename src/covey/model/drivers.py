"""Which of a file's columns move a model's answers most.

A column's effect is the mean squared change in the answers when it alone takes another row's value.
That describes the model, and is no proof of a cause.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from covey.runtime.wording import percent, series

MOST_COLUMNS = 200
# About this many changed rows are answered in all.
_ANSWERED, _FEWEST_ROWS = 1600, 16
_LEAST_NAMED, _MOST_NAMED = 0.02, 8


@dataclass(frozen=True)
class Driver:
    """The shares of all the columns add up to 1."""

    column: str
    share: float


def ranked(effects: dict[str, float]) -> list[Driver]:
    """Nothing if there is only one column, or none has an effect."""
    total = sum(effects.values())
    if len(effects) < 2 or not 0 < total < np.inf:
        return []
    drivers = [Driver(name, float(effect / total)) for name, effect in effects.items()]
    return sorted(drivers, key=lambda driver: -driver.share)


def by_swapping(
    answer: Callable[[np.ndarray, np.ndarray], np.ndarray],
    X: np.ndarray,
    donors: np.ndarray,
    sources: list[str],
) -> list[Driver]:
    """`answer(rows, places)` gives a row of numbers for each changed copy of `X[places]`."""
    columns, rng = list(dict.fromkeys(sources)), np.random.default_rng(0)
    if not 2 <= len(columns) <= MOST_COLUMNS:
        return []
    count = max(_FEWEST_ROWS, _ANSWERED // len(columns))
    places = rng.integers(len(X), size=count)
    rows, others = X[places], donors[rng.integers(len(donors), size=count)]
    changed = [np.where(np.array(sources) == name, others, rows) for name in columns]
    found = answer(np.concatenate([rows, *changed]), np.tile(places, 1 + len(columns)))
    found = found.reshape(1 + len(columns), -1)
    return ranked(dict(zip(columns, np.square(found[1:] - found[0]).sum(axis=1), strict=True)))


def drivers_in_words(drivers: list[Driver]) -> list[str]:
    named = [f"{d.column} ({percent(d.share)})" for d in drivers if d.share >= _LEAST_NAMED]
    return [f"What moves the answers most: {series(named[:_MOST_NAMED])}."] if named else []
