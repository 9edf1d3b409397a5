"""`covey.embed`: the vectors of texts or pictures, as a matrix."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from covey.pretrained.embedder import Embedder
from covey.pretrained.hub import ENGLISH_MODEL, PICTURE_MODEL, find_model
from covey.pretrained.pictures import AlbumPictures, ListedPictures, Pictures
from covey.reading.formats import read_album
from covey.reading.pictures import SUFFIXES
from covey.runtime.devices import check_device
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted, series


def embed(
    items: Iterable[Any] | str | os.PathLike[str],
    model: str | os.PathLike[str] | None = None,
    *,
    revision: str | None = None,
    device: str = "cpu",
    progress: Progress = silent,
) -> np.ndarray:
    """A float32 row of unit length for each text or picture, from a pretrained model.

    The model is downloaded on first use, and the vectors are kept for next time. A missing text
    gets a row of NaN. So does a damaged picture, with a warning that names it.

    Args:
        items: A list or column of texts; a list of pictures, as paths, Pillow images or arrays; or
            the path of a folder or zip of pictures, whose rows come in the order of `covey.read`.
        model: A name on the Hugging Face hub, or a folder. By default all-MiniLM-L6-v2 for texts,
            which knows English, and dinov2-small for pictures.
        revision: A commit of that model. By default the one on this machine, or else the newest.
        device: `"cuda"` runs the model on a GPU.
    """
    device, given = check_device(device), _recognised(items)
    default = ENGLISH_MODEL if isinstance(given, list) else PICTURE_MODEL
    embedder = Embedder(find_model(model or default, revision, progress=progress), device)
    if isinstance(given, list):
        return embedder.texts(given, progress)
    found = embedder.pictures(given, progress)
    errors = list(found.damaged.values())
    if len(errors) == len(given):
        raise InputError(errors[0])
    if errors:
        rows = series(list(map(str, found.damaged)))
        warnings.warn(
            f"{counted(len(errors), 'picture')} could not be read, which leaves NaN in"
            f" {'row' if len(errors) == 1 else 'rows'} {rows}. {' '.join(errors[:5])}",
            stacklevel=2,
        )
    return found.vectors


def _recognised(items: Any) -> list[str | None] | Pictures:
    if isinstance(items, str | os.PathLike):
        if not os.path.exists(items) or (album := read_album(items)) is None:
            raise InputError(
                f'"{str(items)[:80]}" is no folder, zip or file of pictures. To embed one text, put'
                " it in a list."
            )
        return AlbumPictures(album)
    if isinstance(items, np.ndarray) and items.ndim > 2 and len(items):
        return ListedPictures(items)
    if hasattr(items, "columns") or not isinstance(items, Iterable):
        raise InputError("embed takes a list of texts or pictures, or one column of a frame.")
    items = list(items)
    present = [item for item in items if not _is_missing(item)]
    if not present:
        raise InputError("There is nothing to embed. Give at least one text or picture.")
    # Strings that end like file names are still texts, if none of them names a file.
    if all(map(_is_picture, present)) and any(
        not isinstance(item, str) or os.path.isfile(item) for item in present
    ):
        return ListedPictures(items)
    for item in present:
        if not isinstance(item, str):
            raise InputError(
                f"embed takes either texts or pictures, and was given a {type(item).__name__} among"
                " them. A picture is a path, a Pillow image or an array of two or three dimensions."
            )
    return [item if isinstance(item, str) else None for item in items]


def _is_missing(item: Any) -> bool:
    """None, NaN, or the NA of pandas."""
    return item is None or type(item).__name__ == "NAType" or (type(item) is float and item != item)


def _is_picture(item: Any) -> bool:
    if isinstance(item, str):
        return Path(item).suffix.lower() in SUFFIXES
    return isinstance(item, os.PathLike | Image.Image) or np.ndim(item) > 1
