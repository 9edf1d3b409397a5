"""The pretrained model that an encoder was fitted with, and its vectors for a file's rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from covey.prepare.dataset import Work
from covey.pretrained.hub import ENGLISH_MODEL, MULTILINGUAL_MODEL, PICTURE_MODEL, find_model
from covey.runtime.devices import check_device
from covey.text.language import is_english

if TYPE_CHECKING:
    from covey.pretrained.embedder import Embedder


@dataclass(frozen=True)
class EmbeddingModel:
    """All that a saved model keeps of it: see `ModelFiles`."""

    name: str
    revision: str

    @classmethod
    def for_texts(cls, name: str | None, sample: pl.Series, work: Work) -> Self:
        return cls._found(
            name or (ENGLISH_MODEL if is_english(sample) else MULTILINGUAL_MODEL), work
        )

    @classmethod
    def for_pictures(cls, name: str | None, work: Work) -> Self:
        return cls._found(name or PICTURE_MODEL, work)

    @classmethod
    def _found(cls, name: str, work: Work) -> Self:
        files = work.once(
            ("model", name), lambda: find_model(name, fetch=work.fetch, progress=work.progress)
        )
        return cls(files.name, files.revision)

    def __str__(self) -> str:
        return f"{self.name} at {self.revision[:7]}"

    def embedder(self, work: Work) -> "Embedder":
        # This loads Pillow and SQLite, which the commands otherwise do without.
        from covey.pretrained.embedder import Embedder

        def make() -> Embedder:
            files = find_model(self.name, self.revision, fetch=work.fetch, progress=work.progress)
            return Embedder(files, check_device(work.device))

        return work.once(self, make)

    def remember(
        self, source: object, column: str, work: Work, embed: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """The vectors of all of a source's rows, as a job may ask for many samples of them."""
        # The source is kept beside its vectors, so that no other object can take its id.
        return work.once((self, id(source), column), lambda: (embed(), source))[0]
