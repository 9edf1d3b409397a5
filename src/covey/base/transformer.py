"""What estimators with a `transform` share: the names of their columns, and frames as output."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.conversion import as_numbers, is_sparse
from covey.base.dask_input import is_dask
from covey.base.estimator import Estimator
from covey.base.settings import one_of
from covey.base.state import Saved
from covey.engine.rows import as_rows
from covey.runtime.errors import InputError


@dataclass(frozen=True)
class _Converted:
    """A frame's values, laid out once for both `fit` and `transform`."""

    values: np.ndarray
    columns: Any
    dtypes: Any

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self.values


class Transformer(Estimator, ABC):
    """An estimator that makes new columns of its input's."""

    _saved: tuple[str | Saved, ...] = (Saved("output", attribute="_sklearn_output_config"),)

    def transform(self, X: ArrayLike) -> Any:
        """The new columns: an array, or the frame that `set_output` asked for."""
        return self._as_output(self._transform(X), X)

    def _as_output(self, rows: np.ndarray, X: Any) -> Any:
        kind = self._output_kind()
        if kind == "default" or is_dask(rows):
            return rows
        if is_sparse(rows):
            raise InputError(
                f"The result is sparse, which a {kind} frame cannot hold. Call"
                ' set_output(transform="default").'
            )
        names = list(self.get_feature_names_out())
        if kind == "polars":
            import polars

            return polars.from_numpy(rows, names, orient="row")
        import pandas

        index = X.index if isinstance(X, pandas.DataFrame) else None
        return pandas.DataFrame(rows, index, names, copy=False)

    def fit_transform(self, X: Any, y: Any = None, **settings: Any) -> Any:
        """`fit`, and then `transform` the same rows."""
        rows = X
        if hasattr(X, "columns") and not is_dask(X):
            rows = _Converted(as_rows(as_numbers(X, "X")).values, X.columns, X.dtypes)
        return self._as_output(self.fit(rows, y, **settings)._transform(rows), X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have `transform` give a `"pandas"` or `"polars"` frame, or by `"default"` an array."""
        if transform is not None:
            kind = one_of(transform, "transform", ("default", "pandas", "polars"))
            # Under this name, scikit-learn's `clone` hands it on.
            self._sklearn_output_config = {"transform": kind}
        return self

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """A name for each column that `transform` gives."""
        return np.array(self._names_out(self._input_names(input_features)), object)

    def _output_kind(self) -> str:
        if hasattr(self, "_sklearn_output_config"):
            return self._sklearn_output_config["transform"]
        peer = sys.modules.get("sklearn")
        return peer.get_config()["transform_output"] if peer else "default"

    def _numbered(self, count: int) -> list[str]:
        return [f"{type(self).__name__.lower()}{number}" for number in range(count)]

    @abstractmethod
    def fit(self, X: ArrayLike, y: Any) -> Self: ...

    @abstractmethod
    def _transform(self, X: Any) -> np.ndarray: ...

    @abstractmethod
    def _names_out(self, names: list[str]) -> list[str]: ...


def transformed(estimator: Transformer, X: Any) -> np.ndarray:
    """`transform` as an array, whatever output has been set."""
    return estimator._transform(X)


def output_names(estimator: Transformer, names: list[str]) -> list[str]:
    """The names of the columns that `transform` gives, if its input had these."""
    return estimator._names_out(names)
