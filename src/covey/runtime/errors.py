"""What Covey raises and warns of. Each message names the cause and the way out."""

import functools
import sys
from typing import Any


class InputError(ValueError):
    """The data, a file or a setting cannot be used as it is."""


class ResourceError(InputError):
    """The disk or the cluster has failed the work. The data is not at fault."""


class NotNumbersError(InputError, TypeError):
    """Something that is not a number stands where one belongs."""


class NotFittedError(InputError, AttributeError):
    """An estimator was used before `fit`."""


class ConvergenceWarning(UserWarning):
    """A fit ended with less than was asked of it."""


class DependenceWarning(UserWarning):
    """Some columns are combinations of others, so their coefficients are not unique."""


class DataConversionWarning(UserWarning):
    """Input was given another shape than it had."""


def familiar(kind: type[Exception], message: str) -> Any:
    """An error or warning that is also scikit-learn's of that name, if that is in use."""
    peer = getattr(sys.modules.get("sklearn.exceptions"), kind.__name__, None)
    return (_both(kind.__name__, peer) if peer else kind)(message)


@functools.cache
def _both(name: str, peer: type) -> type:
    kind = globals()[name]
    pickled = {"__reduce__": lambda self: (familiar, (kind, *self.args)), "__module__": __name__}
    return type(name, (kind, peer), pickled)
