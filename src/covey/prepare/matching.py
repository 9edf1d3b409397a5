"""Reading new rows with the features that a model was fitted on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from covey.prepare import features
from covey.prepare.dataset import Dataset
from covey.prepare.reader import ReadOptions, assemble, columns_of, load_any
from covey.reading.formats import Array
from covey.reading.table import Table
from covey.reading.text.cells import type_columns
from covey.runtime.errors import InputError


@dataclass(frozen=True)
class Schema:
    """The features of a data set, and where in its file they were.

    `columns` are at `positions` among `width` columns. `named` says whether to go by the names.
    """

    columns: list[str]
    positions: list[int]
    width: int
    named: bool
    categories: dict[str, list[str]]
    image_shape: tuple[int, ...] | None
    decimal: str | None

    @classmethod
    def of(cls, data: Dataset) -> "Schema":
        places = {name: i for i, name in enumerate(data.source_columns)}
        columns = data.columns or data.feature_names
        positions = [places[name] for name in columns]
        return cls(
            columns,
            positions,
            len(places),
            data.headed,
            data.categories,
            data.image_shape,
            data.decimal,
        )

    @property
    def feature_names(self) -> list[str]:
        return features.feature_names(self.columns, self.categories)


def read_like(source: Any, schema: Schema, options: ReadOptions) -> Dataset:
    """Read `source` with the schema's features: by name if both have names, or else by place."""
    if isinstance(source, Dataset):
        rows = source.table if source.columns else source.X
        data = read_like(rows, replace(schema, named=schema.named and source.headed), ReadOptions())
        return replace(
            data, name=source.name, table=source.table, targets=source.targets, paths=source.paths
        )
    shape, options = schema.image_shape, replace(options, decimal=options.decimal or schema.decimal)
    loaded = load_any(source, replace(options, size=shape and shape[:2]))
    if isinstance(loaded, Array):
        if loaded.listing and shape:
            loaded = replace(loaded, values=_with_channels(loaded.values, shape))
        data = assemble(
            loaded, source, replace(options, columns=None, exclude=None, image_shape=None)
        )
        positions = _by_place(schema, data.name, data.X.shape[1])
        if schema.categories:
            raise InputError(
                f"{data.name} is an array, and the model needs text columns. Give it a table."
            )
        X = data.X if positions == list(range(data.X.shape[1])) else columns_of(data.X, positions)
    else:
        typed = type_columns(loaded, options.decimal)
        data = assemble(
            loaded,
            source,
            replace(options, columns=None, exclude=typed.frame.columns, image_shape=None),
            typed,
        )
        columns = _matched(schema, loaded, typed.frame.columns, data.targets.columns)
        categories = {}
        for name, wanted in zip(columns, schema.columns, strict=True):
            if wanted in schema.categories:
                categories[name] = schema.categories[wanted]
            elif name in typed.faults or (
                typed.frame[name].dtype == pl.String and name not in typed.codes
            ):
                word = features.tidy_text(typed.frame[name]).is_not_null().arg_max() or 0
                problem = (
                    typed.faults.get(name)
                    or typed.doubts.get(name)
                    or f"{loaded.cell(word, name)}: this is not a number"
                )
                raise InputError(f"{problem}. The model needs numbers in this column.")
        frame = typed.frame.with_columns(
            typed.codes[n] for n in columns if n in typed.codes and n not in categories
        )
        X = features.to_matrix(loaded, frame, columns, categories)
        data = replace(data, columns=columns, left_out={})
    return replace(data, X=X, feature_names=schema.feature_names, image_shape=shape)


def _matched(schema: Schema, table: Table, names: list[str], targets: list[str]) -> list[str]:
    if not (schema.named and table.headed):
        if len(names) != schema.width:
            names = [name for name in names if name not in targets]
        if table.headed or schema.named:
            table.notes.append("Columns were matched by position, as only one side has names.")
        return [names[i] for i in _by_place(schema, table.name, len(names))]
    known = {features.folded(name): name for name in names} | {name: name for name in names}
    found = [known.get(name) or known.get(features.folded(name), "") for name in schema.columns]
    if missing := [
        f'"{name}"' for name, match in zip(schema.columns, found, strict=True) if not match
    ]:
        raise InputError(
            f"{table.name} lacks columns that the model needs: {features.listed(missing)}. Add"
            " them."
        )
    return found


def _by_place(schema: Schema, name: str, width: int) -> list[int]:
    """Either all of the fitted file's columns are there, or its features alone, in their order."""
    if width == schema.width:
        return schema.positions
    if width == len(schema.positions):
        ranks: list[int] = np.argsort(np.argsort(schema.positions)).tolist()
        return ranks
    either = (
        ""
        if schema.width == len(schema.positions)
        else f", or all {schema.width:,} columns that it was fitted on"
    )
    raise InputError(
        f"{name} has {width:,} columns, and there are no names to match them by. "
        f"The model needs its {len(schema.positions):,} features{either}."
    )


def _with_channels(pictures: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Grey pictures for a model of grey ones, and colour for colour."""
    if shape[2:] == (3,):
        return pictures if pictures.ndim == 4 else np.stack([pictures] * 3, axis=3)
    return (
        pictures
        if pictures.ndim == 3
        else (pictures @ [0.299, 0.587, 0.114]).round().astype(np.uint8)
    )
