"""What is done to a file's features before a model sees them: filling in, scaling and PCA.

Columns with real names are measurements in mixed units, and are standardised. Pixels, embeddings
and coordinates share one unit and are left alone, unless they are few and differ a hundredfold.
"""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.base.settings import one_of
from covey.base.validation import as_blocks
from covey.engine.linalg.factors import spans
from covey.engine.rows import as_rows
from covey.prepare.dataset import Dataset
from covey.prepare.matching import Schema
from covey.prepare.workers import shared
from covey.reduce.pca import PCA
from covey.reduce.scaler import StandardScaler
from covey.runtime import spill
from covey.runtime.errors import InputError
from covey.runtime.wording import counted, percent, series

FEW_COLUMNS = 40
UNEQUAL_SPREADS = 100
_NUMBERED = 0.9


@dataclass(frozen=True)
class Preparation:
    """`fill` holds the columns' means if missing cells are filled. `reason` is for the scaling."""

    schema: Schema
    fill: np.ndarray | None
    scaler: StandardScaler | None
    reason: str
    pca: PCA | None

    @staticmethod
    def split_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """A job's options for `fit`, and the rest."""
        own: dict[str, Any] = {
            name: options[name] for name in ("scale", "missing", "pca", "whiten") if name in options
        }
        return own, {name: value for name, value in options.items() if name not in own}

    @classmethod
    def fit(
        cls,
        data: Dataset,
        scale: bool | None = None,
        missing: str = "skip",
        pca: float | None = None,
        whiten: bool = False,
        rows: np.ndarray | None = None,
    ) -> "Preparation":
        """Learn from the data's `rows`, or from all of them."""
        if not data.X.shape[1]:
            raise InputError(
                f"{data.name} has no columns of numbers to use. {_left_out(data)} "
                "Name some with --columns, or check --delimiter and --decimal."
            )
        X = data.X if rows is None else spill.taken(data.X, rows)
        fill = _means(data, X) if one_of(missing, "--missing", ("skip", "mean")) == "mean" else None
        plain = cls(Schema.of(data), fill, None, "", None)
        usable = plain.usable(data)
        X = plain.transform(spill.subset(X, usable if rows is None else spill.taken(usable, rows)))
        if not len(X):
            raise InputError(
                f"Every row of {data.name} has a missing value. Fill them with --missing mean, "
                "or leave the emptiest columns out with --exclude."
            )
        scale, reason = _decide(data, X) if scale is None else (scale, "as asked")
        scaler, projection = _scaler(data, X) if scale else None, None
        if pca or whiten:
            projection = PCA(pca or None, whiten).fit(shared(scaler._transform(X) if scaler else X))
        return cls(plain.schema, fill, scaler, reason, projection)

    def usable(self, data: Dataset) -> np.ndarray:
        """Which rows a model can take: the complete ones, or all if cells are filled."""
        floats = data.X.dtype.kind == "f"
        if floats and not data.columns:
            as_blocks(self._filled(data.X), data.name)
        if self.fill is not None or not floats or not data.columns:
            return spill.full(len(data), True, bool)
        return spill.mapped(lambda rows: gap_counts(rows) == 0, data.X)

    def prepared(self, data: Dataset, usable: np.ndarray) -> np.ndarray:
        return self.transform(spill.subset(data.X, usable))

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Usable rows, as the model sees them."""
        X = as_rows(self._filled(X)).values
        for step in self.scaler, self.pca:
            X = step._transform(X) if step and len(X) else X
        return X

    def restore(self, Z: np.ndarray) -> np.ndarray:
        """The model's rows in the file's own units."""
        for step in self.pca, self.scaler:
            Z = step.inverse_transform(Z) if step else Z
        return Z

    def describe(self, data: Dataset) -> list[str]:
        """What was used, what was not, and what was done to it."""
        if data.image_shape:
            used = f"Used the pixels of each {' × '.join(map(str, data.image_shape[:2]))} picture."
        elif data.columns and (data.headed or data.left_out):
            used = f"Used: {series(data.columns)}."
        else:
            used = f"Used {counted(data.X.shape[1], 'column')}."
        done = "Standardised" if self.scaler else "Not scaled"
        other = "--no-scale" if self.scaler else "--scale"
        scaling = (
            f"{done}, as asked."
            if self.reason == "as asked"
            else f"{done}: {self.reason} ({other} overrules)."
        )
        encoded = [f"One-hot encoded: {series(list(data.categories))}."] * bool(data.categories)
        filled = (
            []
            if self.fill is None
            else [
                f"Filled {counted(int(spill.mapped(gap_counts, data.X).sum()), 'missing cell')}"
                " with column means."
            ]
        )
        lines = [*data.notes, used, *filter(None, [_left_out(data)]), *encoded, *filled, scaling]
        if self.pca:
            kept = percent(self.pca.explained_variance_ratio_.sum(), 1)
            lines.append(
                "Projected on"
                f" {counted(self.pca.n_components_, 'whitened ' * self.pca.whiten + 'component')},"
                f" with {kept} of the variance."
            )
        return lines

    def to_dict(self, data: Dataset) -> dict[str, object]:
        return {
            "rows": len(data),
            "features": data.X.shape[1],
            "feature_names": data.feature_names,
            "left_out": data.left_out,
            "scaled": self.scaler is not None,
            "pca": self.pca.n_components_ if self.pca else 0,
            "notes": data.notes,
        }

    def _filled(self, X: np.ndarray) -> np.ndarray:
        if self.fill is None or X.dtype.kind != "f":
            return X
        fill = self.fill.astype(X.dtype)
        return spill.mapped(lambda rows: np.where(np.isnan(rows), fill, rows), X)


def gap_counts(X: np.ndarray) -> np.ndarray:
    gaps = np.isnan(X)
    return gaps.sum(axis=1) if gaps.any() else np.zeros(len(X), np.int64)


def _left_out(data: Dataset) -> str:
    reasons: dict[str, list[str]] = {}
    for name, why in data.left_out.items():
        reasons.setdefault(why, []).append(name)
    listed = "; ".join(f"{series(names)} ({why})" for why, names in reasons.items())
    return listed and f"Not used: {listed}."


def _means(data: Dataset, X: np.ndarray) -> np.ndarray:
    totals, counts = np.zeros((2, X.shape[1]))
    for span in spans(len(X), 16):
        present = ~np.isnan(X[span])
        totals += X[span].sum(axis=0, dtype=np.float64, where=present)
        counts += present.sum(axis=0)
    empty = counts == 0
    if empty.any():
        name = data.feature_names[int(empty.argmax())]
        raise InputError(
            f'{data.name}, column "{name}" is empty, and has no mean. Leave it out with --exclude.'
        )
    return totals / counts


def _decide(data: Dataset, X: np.ndarray) -> tuple[bool, str]:
    if data.image_shape:
        return False, "pixels share one unit"
    names = data.columns or data.feature_names
    stems = Counter(re.sub(r"[0-9]+(\.[0-9]+)?", "#", name.casefold()) for name in names)
    stem, count = stems.most_common(1)[0]
    if "#" not in stem or count < _NUMBERED * len(names):
        return True, "named columns are measurements in mixed units"
    kind = "numbered" if data.headed else "unnamed"
    if len(names) <= FEW_COLUMNS:
        spreads = np.sqrt(StandardScaler().fit(X).var_)
        if spreads.any() and spreads.max() >= UNEQUAL_SPREADS * spreads[spreads > 0].min():
            return True, "the columns' spreads differ more than a hundredfold"
    return False, f"{kind} columns are taken to share one unit"


def _scaler(data: Dataset, X: np.ndarray) -> StandardScaler:
    """One-hot columns stay 0 or 1: standardised, a rare value would outweigh everything."""
    scaler = StandardScaler().fit(X)
    if data.categories:
        widths = [len(data.categories.get(name, "1")) for name in data.columns]
        scaler.scale_[np.repeat([name in data.categories for name in data.columns], widths)] = 1
    return scaler
