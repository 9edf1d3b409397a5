"""What a model file holds of an object. Each class declares it, so private names may change.

A frozen dataclass declares its fields. An estimator declares its constructor's arguments, and lists
what it learns in `_saved`. Whatever a file lacks takes its default, so a setting can be added
without a new format. A class whose state has changed otherwise has the class method
`_upgraded(state, version)`, which turns the state in an older format into today's.
"""

import copy
import dataclasses
import inspect
from typing import Any

from covey.runtime.errors import InputError

_UNSET: Any = object()


@dataclasses.dataclass(frozen=True)
class Saved:
    """A fitted attribute: its `name` in the file and, if that differs, its `attribute`.

    It is saved if it is set. Without a `default`, it stays unset when a file lacks it.
    """

    name: str
    default: Any = _UNSET
    attribute: str = ""


def state_of(model: object) -> dict[str, Any]:
    """The declared state, by its names in a file."""
    state = {name: getattr(model, name) for name in _arguments(type(model))}
    for name, saved in _learnt(type(model)).items():
        if (value := getattr(model, saved.attribute or name, _UNSET)) is not _UNSET:
            state[name] = value
    return state


def restored(kind: type, state: dict[str, Any]) -> Any:
    """An object of this class with this state."""
    arguments, learnt = _arguments(kind), _learnt(kind)
    if unknown := state.keys() - arguments - learnt.keys():
        raise InputError(
            f'The model\'s {kind.__name__} has "{min(unknown)}", which this Covey does not know.'
            " Upgrade Covey."
        )
    model = kind(**{name: state[name] for name in arguments if name in state})
    for name, saved in learnt.items():
        if name in state:
            setattr(model, saved.attribute or name, state[name])
        elif saved.default is not _UNSET and "n_features_in_" in state:
            setattr(model, saved.attribute or name, copy.copy(saved.default))
    return model


def _arguments(kind: type) -> list[str]:
    """`device` is left out, so that a model opens on any machine."""
    return [name for name in inspect.signature(kind).parameters if name != "device"]


def _learnt(kind: type) -> dict[str, Saved]:
    listed = (entry for base in reversed(kind.__mro__) for entry in vars(base).get("_saved", ()))
    entries = (Saved(entry) if isinstance(entry, str) else entry for entry in listed)
    return {entry.name: entry for entry in entries}
