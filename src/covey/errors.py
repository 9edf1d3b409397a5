"""What Covey raises and warns of. Each message names the cause and the way out."""


class InputError(ValueError):
    """The data, a file or a setting cannot be used as it is."""


class ResourceError(InputError):
    """The disk or the cluster has failed the work. The data is not at fault."""


class NotFittedError(InputError, AttributeError):
    """An estimator was used before `fit`."""


class ConvergenceWarning(UserWarning):
    """A fit ended with less than was asked of it."""


class DependenceWarning(UserWarning):
    """Some columns are combinations of others, so their coefficients are not unique."""
