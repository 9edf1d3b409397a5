"""Pictures compared by what they show, through the vectors of a pretrained model."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from covey.prepare.columns import Columns
from covey.prepare.dataset import Dataset, Work
from covey.prepare.embedding import EmbeddingModel
from covey.prepare.encoder import Encoder, Request
from covey.prepare.options import Preparing
from covey.reading.formats import Array, read_album, read_table
from covey.reading.options import ReadOptions
from covey.reading.source import path_of
from covey.reading.table import Table
from covey.runtime import spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError

if TYPE_CHECKING:
    from covey.reading.album import Album


@dataclass(frozen=True)
class Photos(Encoder):
    """It takes the whole of each picture, whatever its size.

    Unless they came `from_files`, `columns` are pixels, by which new rows are matched and shaped.
    """

    model: EmbeddingModel
    width: int
    from_files: bool
    pretrained = True

    @classmethod
    def own_source(
        cls, source: Any, reading: ReadOptions, options: Preparing, work: Work
    ) -> Array | None:
        if not (options.embeds and (album := read_album(source, reading))):
            return None
        return _embedded(album, source, EmbeddingModel.for_pictures(options.model, work), work)

    def own_source_again(
        self, source: Any, reading: ReadOptions, work: Work
    ) -> Dataset | Table | Array | None:
        if album := read_album(source, reading):
            return _embedded(album, source, self.model, work)
        if not self.from_files:
            return None
        return source if isinstance(source, Dataset) else read_table(source, reading)

    @classmethod
    def claims(cls, rows: Columns, names: list[str], request: Request) -> list[str]:
        return rows.data.chosen if request.options.embeds and _are_pictures(rows.data) else []

    @classmethod
    def fit(cls, rows: Columns, names: list[str], request: Request) -> list[Self]:
        model = EmbeddingModel.for_pictures(request.options.model, rows.data.work)
        width = _vectors(model, rows.data).shape[1]
        return [cls(names, model, width, from_files=rows.data.originals is not None)]

    @property
    def feature_names(self) -> list[str]:
        return [f"picture:{i + 1}" for i in range(self.width)]

    @property
    def sources(self) -> list[str]:
        return ["picture"] * self.width

    @property
    def numeric_columns(self) -> list[str]:
        return self.columns

    def gap_counts(self, rows: Columns) -> None:
        return None

    def encode(self, rows: Columns) -> np.ndarray:
        return spill.taken(_vectors(self.model, rows.data), rows.rows)

    def used(self) -> str:
        return f"Compared the pictures by what they show, with {self.model}."

    @classmethod
    def describe(cls, encoders: list[Self]) -> list[str]:
        return []


def _are_pictures(data: Dataset) -> bool:
    return bool(data.originals or data.image_shape)


def _embedded(
    album: "Album", path: str | os.PathLike[str], model: EmbeddingModel, work: Work
) -> Array:
    """An album's vectors in place of its pixels, so that a photo in the cache is never decoded."""
    from covey.pretrained.pictures import AlbumPictures

    found = model.embedder(work).pictures(AlbumPictures(album), work.progress)
    album = album.without(found.damaged)
    vectors = spill.subset(found.vectors, ~np.isnan(found.vectors[:, 0]))
    model.remember(album, "", work, lambda: vectors)
    return Array(album.name, vectors, album.listing, paths=(path_of(Path(path)),), originals=album)


def _vectors(model: EmbeddingModel, data: Dataset) -> np.ndarray:
    """For all the rows. They were read as pixels, unless `_embedded` has seen them."""
    from covey.pretrained.pictures import AlbumPictures, ListedPictures, Pictures

    def embed() -> np.ndarray:
        pictures: Pictures
        if data.originals:
            pictures = AlbumPictures(data.originals)
        elif data.image_shape:
            pictures = ListedPictures(data.numbers(data.chosen).reshape(-1, *data.image_shape))
        else:
            raise InputError(
                f"{data.name} holds no pictures, which the model was fitted on with"
                f" {argument('embed', True)}. Give it a folder, a zip or a file of pictures."
            )
        found = model.embedder(data.work).pictures(pictures, data.work.progress)
        if found.damaged:
            raise InputError(f"{data.name}: {found.damaged[min(found.damaged)]}")
        return found.vectors

    return model.remember(data.originals or data.source, "", data.work, embed)
