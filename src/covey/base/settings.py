"""Input validation for settings: counts, numbers, choices and seeds."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from covey.runtime.errors import InputError
from covey.runtime.threads import thread_count


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} is {value!r}. It must be a whole number, {least} or more.")
    return int(value)


def finite_number(value: Any, name: str, least: float = 0) -> float:
    if not isinstance(value, numbers.Real) or not (math.isfinite(value) and float(value) >= least):
        bound = f", {least:g} or more" if math.isfinite(least) else ""
        raise InputError(f"{name} is {value!r}. It must be a number{bound}.")
    return float(value)


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(f'"{choice}"' for choice in choices)
        raise InputError(f"{name} is {value!r}. Choose from {listed}.")
    return value


def as_seed(random_state: Any) -> int:
    """A seed from a whole number, a NumPy generator, or None for a fresh one."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return whole_number(random_state, "random_state", least=0)


def as_threads(n_jobs: Any) -> int:
    """As in joblib, -1 is every core, and -2 all but one."""
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, int | np.integer) or not n_jobs:
        raise InputError(f"n_jobs is {n_jobs!r}. Give a number of threads, or -1 for all.")
    return int(n_jobs) if n_jobs > 0 else max(1, thread_count() + 1 + int(n_jobs))
