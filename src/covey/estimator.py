"""What every estimator shares: scikit-learn's conventions, without importing it."""

import copy
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from covey import dask_input
from covey.engine.blocks import Blocks
from covey.errors import InputError, NotFittedError
from covey.validation import as_blocks, column_names


def _defaults(estimator: type) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(estimator).parameters.items()}


class Estimator:
    """Settings are the constructor's arguments, kept as given and checked by `fit`."""

    _kind: str | None = None
    n_features_in_: int
    feature_names_in_: np.ndarray

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _defaults(type(self))}

    def set_params(self, **settings: Any) -> Self:
        known = _defaults(type(self))
        for name, value in settings.items():
            if name not in known:
                raise InputError(
                    f'{type(self).__name__} has no setting "{name}". It has {", ".join(known)}.'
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
            target_tags=utils.TargetTags(required=supervised),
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

    def _input_names(self, given: Sequence[str] | None = None) -> list[str]:
        self._check_fitted()
        made_up = [f"x{j}" for j in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", made_up) if given is None else given)
        if len(names) != len(made_up):
            raise InputError(
                f"input_features should have length equal to the {len(made_up)} columns of X."
            )
        return names

    def _check_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _portable(self) -> Self:
        """A copy to answer with in another process, which a later `fit` does not change."""
        return copy.copy(self)

    def _in_order(self, X: Any) -> Any:
        """A frame's columns are matched by name to those given to `fit`."""
        self._check_fitted()
        names, wanted = column_names(X), list(getattr(self, "feature_names_in_", ()))
        if names and wanted and names != wanted:
            if missing := [name for name in wanted if name not in names]:
                raise InputError(f"X lacks columns that fit was given: {missing}. Add them.")
            return X[wanted]
        return X

    def _like_training(self, X: Any, *, unit: bool = False, **beside: Any) -> Blocks:
        """Check new rows against those given to `fit`."""
        data = as_blocks(self._in_order(X), unit=unit, **beside)
        if data.width != self.n_features_in_:
            raise InputError(
                f"X has {data.width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Give it the columns that fit had."
            )
        return data


Fitted = TypeVar("Fitted", bound=Estimator)


def by_rows(method: Callable[[Fitted, Any], np.ndarray]) -> Callable[[Fitted, Any], Any]:
    """Marks a method that treats each row on its own, so that it is lazy for Dask's rows."""

    @functools.wraps(method)
    def answer(self: Fitted, X: Any) -> Any:
        if not dask_input.is_dask(X):
            return method(self, X)
        return dask_input.lazily(getattr(self._portable(), method.__name__), self._in_order(X))

    return answer


def float_type(X: Any) -> type[np.floating[Any]]:
    """What transformed rows are given in: float32 for float32, and otherwise float64."""
    return np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64
