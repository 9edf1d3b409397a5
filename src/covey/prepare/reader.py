"""`read`: any file that Covey knows, as features, targets and the columns beside them."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.base.conversion import as_numbers
from covey.prepare import features
from covey.prepare.dataset import Dataset
from covey.reading import options
from covey.reading.formats import Array, from_memory, load
from covey.reading.options import parse_shape
from covey.reading.table import Table
from covey.reading.text.cells import Typed, type_columns, without_nan
from covey.runtime import chunks, spill
from covey.runtime.errors import InputError


@dataclass(frozen=True)
class ReadOptions(options.ReadOptions):
    columns: options.Names | None = None
    exclude: options.Names | None = None
    target: Any = None
    image_shape: options.Shape | None = None

    def for_another_file(self, target: Any = None) -> "ReadOptions":
        return ReadOptions(**vars(super().for_another_file()), target=target)


def read(source: Any, **options: Any) -> Dataset:
    """Read a file, a folder of pictures or `"-"` for standard input; or wrap a frame or an array.

    The options are those of the commands: `columns`, `exclude`, `target`, `delimiter`, `decimal`,
    `header`, `encoding`, `sheet`, `key`, `size` and `image_shape`.
    """
    if isinstance(source, Dataset):
        if any(value is not None for value in options.values()):
            raise InputError(f"{source.name} has been read already. Give these options to read.")
        return source
    given = ReadOptions(**options)
    return assemble(load_any(source, given), source, given)


def load_any(source: Any, options: ReadOptions) -> Table | Array:
    if isinstance(source, str | os.PathLike):
        return load(Path(source), options)
    return from_memory(source, "the data")


def assemble(
    loaded: Table | Array, source: Any, options: ReadOptions, typed: Typed | None = None
) -> Dataset:
    """Choose the features and the targets of what was loaded from `source`."""
    if isinstance(options.target, list | tuple) and len(options.target) == 1:
        options = replace(options, target=options.target[0])
    paths = [Path(source)] if isinstance(source, str | os.PathLike) else []
    target_file = _target_file(loaded, options)
    inside = replace(options, target=None) if target_file else options
    if isinstance(loaded, Table):
        data = _from_table(loaded, typed or type_columns(loaded, options.decimal), inside)
    elif str(options.target) in loaded.beside:
        data = _from_array(loaded, replace(options, target=None))
        data = _with_labels(data, paths[0], ReadOptions(key=str(options.target)))
    else:
        data = _from_array(loaded, inside)
    if target_file:
        data = _with_labels(data, target_file, ReadOptions(encoding=options.encoding))
        paths.append(target_file)
    if options.image_shape is not None:
        data = replace(data, image_shape=_image_shape(data, options))
    return replace(data, paths=tuple(paths))


def _target_file(loaded: Table | Array, options: ReadOptions) -> Path | None:
    """A column of the same name comes before a file."""
    target = options.target
    if isinstance(target, os.PathLike):
        return Path(target)
    names = loaded.frame.columns if isinstance(loaded, Table) else [*loaded.beside, "class"]
    if not isinstance(target, str) or features.folded(target) in map(features.folded, names):
        return None
    is_path = (
        os.path.isfile(target)
        or "/" in target
        or target.lower().endswith((".gz", ".csv", ".npy", ".txt"))
    )
    return Path(target) if is_path and not target.isdecimal() else None


def _from_table(table: Table, typed: Typed, options: ReadOptions) -> Dataset:
    names = typed.frame.columns
    asked = features.find_columns(options.columns, names, table.name, "--columns")
    targets = features.find_columns(options.target, names, table.name, "--target")
    set_aside = dict.fromkeys(
        features.find_columns(options.exclude, names, table.name, "--exclude"), "excluded"
    )
    set_aside |= dict.fromkeys(targets, "the target")
    columns, left_out = features.choose_features(table, typed, asked, set_aside)
    frame = typed.frame.with_columns(typed.codes[name] for name in columns if name in typed.codes)
    schema = frame.schema
    categories = {
        n: features.categories_of(frame[n], table.name) for n in columns if schema[n] == pl.String
    }
    return Dataset(
        name=table.name,
        X=features.to_matrix(table, frame, columns, categories),
        feature_names=features.feature_names(columns, categories),
        table=typed.frame,
        targets=_targets(table, typed, targets),
        source_columns=names,
        columns=columns,
        categories=categories,
        left_out=left_out,
        headed=table.headed,
        decimal=options.decimal,
        notes=table.notes,
        place=table.place,
    )


def _targets(table: Table, typed: Typed, names: list[str]) -> pl.DataFrame:
    table.notes += [
        f"{typed.faults[name]}, so the target is text." for name in names if name in typed.faults
    ]
    return pl.DataFrame([features.tidy_text(typed.frame[name]) for name in names])


def _from_array(array: Array, options: ReadOptions) -> Dataset:
    values = as_numbers(array.values, array.name)
    pictures = values.ndim == 3 or (values.ndim == 4 and values.shape[3] in (1, 3, 4))
    X = values.reshape(len(values), math.prod(values.shape[1:]))
    names = [f"{'pixel' if pictures else 'column'}{i}" for i in range(1, X.shape[1] + 1)]
    own = array.listing.frame if array.listing else pl.DataFrame({"row": spill.numbers(len(X))})
    if array.listing:
        chosen = (
            features.find_columns(options.target, own.columns, array.name, "--target")
            or own.columns[1:]
        )
        targets, chosen = own.select(chosen), []
    else:
        chosen = features.find_columns(options.target, names, array.name, "--target")
        targets = pl.DataFrame({name: _labels(X[:, names.index(name)]) for name in chosen})
    dropped = {*chosen, *features.find_columns(options.exclude, names, array.name, "--exclude")}
    kept = features.find_columns(options.columns, names, array.name, "--columns") or names
    kept = [name for name in kept if name not in dropped]
    if kept != names:
        positions = {name: i for i, name in enumerate(names)}
        X, pictures = columns_of(X, [positions[name] for name in kept]), False
    return Dataset(
        name=array.name,
        X=X,
        feature_names=kept,
        source_columns=names,
        table=own,
        image_shape=values.shape[1:] if pictures else None,
        targets=targets,
        notes=array.listing.notes if array.listing else [],
    )


def columns_of(X: np.ndarray, positions: list[int]) -> np.ndarray:
    return spill.mapped(lambda rows: rows.take(positions, axis=1), X)


def _labels(values: np.ndarray) -> pl.Series:
    if values.dtype.kind in "SUb":
        return pl.Series(values.astype(str))
    numbers = without_nan(pl.Series(spill.copy(values, np.float64)))
    if not chunks.every(lambda part: (part == part.floor()) & (part.abs() < 2.0**63), numbers):
        return numbers
    return chunks.mapped(lambda part: part.cast(pl.Int64), numbers)


def _with_labels(data: Dataset, path: Path, options: ReadOptions) -> Dataset:
    """Add a file of one label a row as the target."""
    loaded = load(path, options)
    if isinstance(loaded, Table) and loaded.headed and loaded.frame.height == len(data) - 1:
        loaded = load(path, replace(options, header="no"))
    if isinstance(loaded, Table):
        frame = type_columns(loaded, None).frame
        labels = features.tidy_text(frame[:, 0]) if frame.width == 1 else None
        name = frame.columns[0] if loaded.headed else "target"
    else:
        single = loaded.values.size == len(loaded.values)
        labels, name = _labels(loaded.values.ravel()) if single else None, options.key or "target"
    if labels is None or len(labels) != len(data):
        found = "several columns" if labels is None else f"{len(labels):,} labels"
        raise InputError(
            f"{loaded.name} has {found}. As --target it needs one label for each of the "
            f"{len(data):,} rows of {data.name}."
        )
    return replace(data, targets=labels.alias(name).to_frame())


def _image_shape(data: Dataset, options: ReadOptions) -> tuple[int, ...]:
    assert options.image_shape is not None
    shape = parse_shape(options.image_shape, "--image-shape")
    pixels, width = math.prod(shape), data.X.shape[1]
    if len(shape) == 2 and width == 3 * pixels:
        return (*shape, 3)
    if width != pixels:
        advice = (
            "If one is a label, name it with --target." if width > pixels else "Check the shape."
        )
        raise InputError(
            f"--image-shape makes {pixels:,} values a row, but {data.name} has {width:,} features."
            f" {advice}"
        )
    return shape


def with_text_columns(data: Dataset, most: int) -> Dataset:
    """Also one-hot encode the text columns that have a few values, each of them in several rows."""
    texts = [
        features.tidy_text(data.table[name]) for name, why in data.left_out.items() if why == "text"
    ]
    few = [
        c
        for c in texts
        if 1 < len(chunks.distinct(c, most)) <= min(most, len(c) / 3)
        and 2 * c.null_count() < len(c)
    ]
    if not few:
        return data
    added = {column.name: features.categories_of(column, data.name) for column in few}
    encoded = features.to_matrix(
        Table(data.name, data.table, data.headed), data.table, list(added), added
    )
    return replace(
        data,
        X=spill.mapped(lambda *sides: np.hstack(sides), data.X, encoded),
        feature_names=data.feature_names + features.feature_names(list(added), added),
        columns=data.columns + list(added),
        categories=data.categories | added,
        left_out={name: why for name, why in data.left_out.items() if name not in added},
    )
