"""What every estimator shares: scikit-learn's conventions, without importing it."""

import copy
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar, cast

import numpy as np

from covey.base import dask_input
from covey.base.conversion import column_labels, column_names, in_order
from covey.base.settings import as_threads
from covey.base.state import Saved
from covey.base.validation import as_blocks
from covey.engine.blocks.local import Blocks
from covey.runtime.errors import InputError, NotFittedError, familiar
from covey.runtime.threads import at_most


def _defaults(estimator: type) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(estimator).parameters.items()}


class Estimator:
    """Settings are the constructor's arguments, kept as given and checked by `fit`."""

    _kind: str | None = None
    _saved: tuple[str | Saved, ...] = (
        "n_features_in_",
        "feature_names_in_",
        Saved("column_labels", [], "_labels_in"),
    )
    n_features_in_: int
    feature_names_in_: np.ndarray

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings. With `deep`, those of an estimator among them too, as `name__setting`."""
        settings = {name: getattr(self, name) for name in _defaults(type(self))}
        return settings | {
            f"{name}__{inner}": value
            for name, part in settings.items()
            if deep and isinstance(part, Estimator)
            for inner, value in part.get_params().items()
        }

    def set_params(self, **settings: Any) -> Self:
        """Change settings. They are checked, and take effect, at the next `fit`."""
        known = _defaults(type(self))
        for key, value in sorted(settings.items()):
            name, _, inner = key.partition("__")
            if inner and isinstance(part := getattr(self, name, None), Estimator):
                part.set_params(**{inner: value})
                continue
            if key not in known:
                raise InputError(
                    f'{type(self).__name__} has no setting "{key}". It has {", ".join(known)}.'
                )
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        changed = [
            f"{name}={getattr(self, name)!r}"
            for name, default in _defaults(type(self)).items()
            if repr(getattr(self, name)) != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so it is there to import.
        from sklearn import utils

        supervised = self._kind in ("classifier", "regressor")
        return utils.Tags(
            estimator_type=self._kind,
            target_tags=utils.TargetTags(supervised, multi_output=self._kind == "regressor"),
            input_tags=utils.InputTags(sparse=True),
            transformer_tags=utils.TransformerTags() if hasattr(self, "transform") else None,
            classifier_tags=utils.ClassifierTags() if self._kind == "classifier" else None,
            regressor_tags=utils.RegressorTags() if self._kind == "regressor" else None,
        )

    def _remember_columns(self, X: Any, width: int) -> None:
        """Call last in `fit`: this is what marks the estimator as fitted."""
        self.n_features_in_ = width
        vars(self).pop("feature_names_in_", None)
        if names := column_names(X):
            self.feature_names_in_ = np.array(names, dtype=object)
        self._labels_in = [] if names else column_labels(X)

    def _input_names(self, given: Sequence[str] | None = None) -> list[str]:
        self._check_fitted()
        made_up = [f"x{j}" for j in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", made_up) if given is None else given)
        if len(names) != len(made_up):
            raise InputError(
                f"input_features should have length equal to the {len(made_up)} columns of X."
            )
        if hasattr(self, "feature_names_in_") and names != list(self.feature_names_in_):
            raise InputError("input_features is not equal to feature_names_in_. Leave it out.")
        return names

    def _check_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):
            raise familiar(
                NotFittedError, f"This {type(self).__name__} is not fitted yet. Call fit first."
            )

    def _portable(self) -> Self:
        return copy.copy(self)

    def _in_order(self, X: Any) -> Any:
        """A frame's columns are matched by name to those given to `fit`."""
        self._check_fitted()
        if not hasattr(X, "columns"):
            return X
        return in_order(X, list(getattr(self, "feature_names_in_", self._labels_in)))

    def _read(self, X: Any, **how: Any) -> Blocks:
        """Check rows, for the back end that this estimator works on."""
        return as_blocks(X, **how)

    def _like_training(self, X: Any, **how: Any) -> Blocks:
        """Check new rows against those given to `fit`."""
        data = self._read(self._in_order(X), **how)
        if data.width != self.n_features_in_:
            raise InputError(
                f"X has {data.width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Give it the columns that fit had."
            )
        return data


Method = TypeVar("Method", bound=Callable[..., Any])
Fitted = TypeVar("Fitted", bound=Estimator)


def check_fitted(estimator: Estimator) -> None:
    """Raise `NotFittedError` unless `fit` has been called."""
    estimator._check_fitted()


def portable(estimator: Fitted) -> Fitted:
    """A copy to answer with in another process, which a later `fit` does not change."""
    return estimator._portable()


def by_rows(method: Callable[[Fitted, Any], np.ndarray]) -> Callable[[Fitted, Any], Any]:
    """Marks a method that treats each row on its own, so that it is lazy for Dask's rows."""

    @functools.wraps(method)
    def answer(self: Fitted, X: Any) -> Any:
        if not dask_input.is_dask(X):
            return method(self, X)
        return dask_input.lazily(getattr(self._portable(), method.__name__), self._in_order(X))

    return answer


def row_by_row(function: Callable[[Any], np.ndarray], X: Any) -> Any:
    """As `by_rows`, for rows that are not like those given to `fit`."""
    return dask_input.lazily(function, X) if dask_input.is_dask(X) else function(X)


def with_n_jobs(method: Method) -> Method:
    """Marks a method whose threads the setting `n_jobs` caps."""

    @functools.wraps(method)
    def capped(self: Any, *arguments: Any, **settings: Any) -> Any:
        if self.n_jobs is None:
            return method(self, *arguments, **settings)
        with at_most(as_threads(self.n_jobs)):
            return method(self, *arguments, **settings)

    return cast(Method, capped)


def float_type(X: Any) -> type[np.floating[Any]]:
    """What transformed rows are given in: float32 for float32, and otherwise float64."""
    kinds = getattr(X, "dtypes", ()) if hasattr(X, "columns") else [getattr(X, "dtype", None)]
    return (
        np.float32
        if {str(kind).lower().removeprefix("torch.") for kind in set(kinds)} == {"float32"}
        else np.float64
    )
