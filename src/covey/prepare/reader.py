"""`read`: any file that Covey knows, as features, targets and the columns beside them."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from covey.base.conversion import as_numbers, is_picture_shape
from covey.prepare import features, targets
from covey.prepare.dataset import Dataset, Work
from covey.prepare.options import Choosing, Preparing
from covey.reading.formats import Array, read_table
from covey.reading.options import ReadOptions, Shape, parse_shape
from covey.reading.table import Table
from covey.runtime import limits
from covey.runtime.arguments import argument, with_groups
from covey.runtime.devices import check_device
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent


@with_groups
def read(source: Any, *, target: Any = None, choosing: Choosing, reading: ReadOptions) -> Dataset:
    """Read a file, a folder of pictures or `"-"` for standard input; or wrap a frame or an array.

    `target` is the column that holds the answers, or a file of them. The other options are those
    of the commands, and each is worked out from the file unless it is given.
    """
    data = read_dataset(source, target, choosing, reading)
    # Made now, so that a bad cell is reported here.
    _ = data.X
    return data


def read_dataset(
    source: Any,
    target: Any,
    choosing: Choosing,
    reading: ReadOptions,
    preparing: Preparing | None = None,
    progress: Progress = silent,
) -> Dataset:
    """`read`, for the commands. They may never need `X`, so it is not made yet."""
    preparing = preparing or Preparing()
    check_device(preparing.device)
    work = Work(progress, preparing.device, preparing.embed)
    progress("Reading", 0, None)
    if isinstance(source, Dataset):
        if target is not None or choosing != Choosing() or reading != ReadOptions():
            raise InputError(f"{source.name} has been read already. Give these options to read.")
        return source.worked_on(work)
    found: Table | Array | None = None
    if preparing.embeds:
        from covey.prepare.plan import KINDS  # It loads the compiler, which reading does without.

        own = (kind.own_source(source, reading, preparing, work) for kind in KINDS)
        found = next(filter(None, own), None)
    found = found or read_table(source, reading)
    data = as_dataset(found, target, choosing, reading).worked_on(work)
    _ = data.table  # Made now, as the text of a large file may have to be read again.
    return data


def as_dataset(
    source: Table | Array, target: Any, choosing: Choosing, reading: ReadOptions
) -> Dataset:
    """Choose the features and the targets of what was read."""
    if isinstance(target, list | tuple) and len(target) == 1:
        target = target[0]
    labels = _target_file(source, target, reading)
    inside = None if labels else target
    if isinstance(source, Table):
        data = _from_table(source, inside, choosing)
    else:
        data = _from_array(source, inside, choosing)
    if labels:
        column, paths = targets.read_labels(*labels, data)
        data = replace(data, targets=column.to_frame(), paths=tuple({*data.paths, *paths}))
    if choosing.image_shape is not None:
        data = replace(data, image_shape=_image_shape(data, choosing.image_shape))
    return data


def _target_file(
    source: Table | Array, target: Any, reading: ReadOptions
) -> tuple[Path, ReadOptions] | None:
    """The file of labels that `target` names, if any. A column of the same name comes first."""
    if isinstance(source, Array) and str(target) in source.beside:
        return source.paths[0], ReadOptions(key=str(target))
    if isinstance(target, str):
        names = source.frame.columns if isinstance(source, Table) else ["class"]
        endings = ".gz", ".csv", ".npy", ".txt"
        is_path = os.path.isfile(target) or "/" in target or target.lower().endswith(endings)
        if not is_path or target.isdecimal() or features.ColumnFinder(names)(target):
            return None
    elif not isinstance(target, os.PathLike):
        return None
    return Path(target), ReadOptions(encoding=reading.encoding)


def _from_table(table: Table, target: Any, choosing: Choosing) -> Dataset:
    names = table.frame.columns
    asked = features.find_columns(choosing.columns, names, table.name, "columns")
    answers = features.find_columns(target, names, table.name, "target")
    excluded = features.find_columns(choosing.exclude, names, table.name, "exclude")
    set_aside = dict.fromkeys(excluded, features.EXCLUDED) | dict.fromkeys(answers, features.TARGET)
    chosen, left_out = features.choose_features(table, asked, set_aside)
    notes = [
        f"{doubt}." if name in table.undecided else f"{doubt}, so the column is text."
        for name, doubt in table.doubts.items()
        if name not in set_aside and (not asked or name in asked)
    ]
    notes += [f"{table.faults[n]}, so the target is text." for n in answers if n in table.faults]
    return Dataset(
        table,
        names,
        chosen,
        asked=bool(asked),
        left_out=left_out,
        targets=pl.DataFrame([targets.target_column(table, name) for name in answers]),
        notes=table.notes + notes,
        paths=table.paths,
    )


def _from_array(array: Array, target: Any, choosing: Choosing) -> Dataset:
    array = replace(array, values=as_numbers(array.values, array.name))
    shape = array.values.shape[1:]
    limits.refuse_above(math.prod(shape), limits.MOST_COLUMNS, array.name, "columns", "Use fewer.")
    pictures = is_picture_shape(shape)
    names = [f"{'pixel' if pictures else 'column'}{i + 1}" for i in range(math.prod(shape))]
    data, answers = Dataset(array, names, names, paths=array.paths), []
    if array.listing:
        own = array.listing.frame
        wanted = features.find_columns(target, own.columns, array.name, "target")
        data = replace(data, targets=own.select(wanted or own.columns[1:]))
    elif answers := features.find_columns(target, names, array.name, "target"):
        columns = {name: targets.as_labels(data.numbers([name])[:, 0]) for name in answers}
        data = replace(data, targets=pl.DataFrame(columns))
    dropped = {*answers, *features.find_columns(choosing.exclude, names, array.name, "exclude")}
    kept = features.find_columns(choosing.columns, names, array.name, "columns") or names
    kept = [name for name in kept if name not in dropped]
    return replace(
        data,
        chosen=kept,
        image_shape=shape if pictures and kept == names else None,
        notes=list(array.notes),
    )


def _image_shape(data: Dataset, given: Shape) -> tuple[int, ...]:
    shape = parse_shape(given, "image_shape")
    pixels, width = math.prod(shape), len(data.feature_names)
    if len(shape) == 2 and width == 3 * pixels:
        return (*shape, 3)
    if width != pixels:
        advice = "Check the shape."
        if width > pixels:
            advice = f"If one is a label, name it with {argument('target')}."
        raise InputError(
            f"{argument('image_shape')} makes {pixels:,} values a row, but {data.name} has"
            f" {width:,} features. {advice}"
        )
    return shape
