"""From texts or pictures to vectors, with as little of the model's work as possible.

Each item is known by the SHA-256 of its content. Equal items are embedded once, those in the cache
not at all, and the network is loaded only if any are left. Items go through in windows, so memory
holds little but the vectors.
"""

import contextlib
import contextvars
import functools
import hashlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from PIL import Image

from covey.pretrained.cache import VectorCache
from covey.pretrained.hub import ModelFiles
from covey.pretrained.pictures import Pictures
from covey.runtime import spill
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.threads import map_items, thread_count

if TYPE_CHECKING:
    from covey.pretrained.networks import PictureNetwork, TextNetwork

Batch = TypeVar("Batch")
#: The vectors of some items, by their places.
Vectors = dict[int, np.ndarray]

_WINDOW = 2**14
# An interrupted run loses no more of its work than this.
_SECONDS_BETWEEN_WRITES = 1


@dataclass(frozen=True)
class Embedded:
    """`vectors` has a unit row for each item, and NaN for one that is missing or `damaged`."""

    vectors: np.ndarray
    damaged: dict[int, str]


class Embedder:
    """A model, loaded when it is first needed, and its cache."""

    def __init__(self, files: ModelFiles, device: str = "cpu") -> None:
        self.files, self.device = files, device
        self._cache = VectorCache(files)

    def texts(self, texts: Sequence[str | None], progress: Progress = silent) -> np.ndarray:
        def keys(places: range) -> list[bytes | None]:
            some = texts[places.start : places.stop]
            return [None if text is None else _key(b"text", _utf8(text)) for text in some]

        def compute(places: list[int]) -> Iterator[Vectors]:
            network = self._text_network

            def run(batch: tuple[list[int], np.ndarray]) -> Vectors:
                members, tokens = batch
                return dict(zip([places[i] for i in members], network(tokens), strict=True))

            batches = network.batches([_utf8(texts[place] or "").decode() for place in places])
            return _in_parallel(run, batches)

        return self._gather(len(texts), keys, compute, "Embedding texts", progress)

    def pictures(self, pictures: Pictures, progress: Progress = silent) -> Embedded:
        damaged: dict[int, str] = {}

        @contextlib.contextmanager
        def passing_over(place: int) -> Iterator[None]:
            try:
                yield
            except InputError as error:
                damaged[place] = str(error)

        def key(place: int) -> bytes | None:
            with passing_over(place):
                return _key(b"picture", pictures.content(place))
            return None

        def decoded(place: int, side: int) -> Image.Image | None:
            with passing_over(place):
                return pictures.decode(place, side)
            return None

        def compute(places: list[int]) -> Iterator[Vectors]:
            # Damaged files are never in the cache, and should not have the network loaded anew.
            places = list(itertools.dropwhile(lambda place: decoded(place, 1) is None, places))
            if not places:
                return
            network = self._picture_network

            def run(batch: list[int]) -> Vectors:
                pixels = {
                    place: network.pixels(picture)
                    for place in batch
                    if (picture := decoded(place, network.side)) is not None
                }
                if not pixels:
                    return {}
                return dict(zip(pixels, network(list(pixels.values())), strict=True))

            size = network.batch_size
            yield from _in_parallel(
                run, [places[i : i + size] for i in range(0, len(places), size)]
            )

        vectors = self._gather(
            len(pictures),
            lambda places: map_items(key, places, 1e5),
            compute,
            "Embedding pictures",
            progress,
        )
        # Of equal files only the first was decoded, and each of them is to be named.
        for place in range(len(vectors)):
            if place not in damaged and np.isnan(vectors[place, :1]).all():
                decoded(place, 1)
        return Embedded(vectors, dict(sorted(damaged.items())))

    def _gather(
        self,
        count: int,
        keys_of: Callable[[range], list[bytes | None]],
        compute: Callable[[list[int]], Iterator[Vectors]],
        stage: str,
        progress: Progress,
    ) -> np.ndarray:
        """A row for each item. With no vector at all, their width is unknown, and so is 0."""
        rows = np.empty((count, 0), np.float32)
        for start in range(0, count, _WINDOW):
            progress(stage, start, count)
            window = range(start, min(start + _WINDOW, count))
            keys = dict(zip(window, keys_of(window), strict=True))
            places = {key: place for place, key in reversed(keys.items()) if key}
            known = self._cache.read(list(places))
            if wanted := sorted(place for key, place in places.items() if key not in known):
                done = window.stop - len(wanted)
                with self._saving() as save:
                    for vectors in compute(wanted):
                        fresh = {keys[place] or b"": vector for place, vector in vectors.items()}
                        save(fresh)
                        known |= fresh
                        progress(stage, done := done + len(fresh), count)
            if known and not rows.shape[1]:
                rows = spill.full((count, len(next(iter(known.values())))), np.nan, np.float32)
            for place, key in keys.items():
                if key in known:
                    rows[place] = known[key]
        return rows

    @contextlib.contextmanager
    def _saving(self) -> Iterator[Callable[[dict[bytes, np.ndarray]], None]]:
        unsaved: dict[bytes, np.ndarray] = {}
        written_at = time.monotonic()

        def save(vectors: dict[bytes, np.ndarray]) -> None:
            nonlocal written_at
            unsaved.update(vectors)
            if time.monotonic() - written_at > _SECONDS_BETWEEN_WRITES:
                self._cache.write(unsaved)
                unsaved.clear()
                written_at = time.monotonic()

        try:
            yield save
        finally:
            self._cache.write(unsaved)

    @functools.cached_property
    def _text_network(self) -> "TextNetwork":
        from covey.pretrained.networks import TextNetwork

        return TextNetwork(self.files, self.device)

    @functools.cached_property
    def _picture_network(self) -> "PictureNetwork":
        from covey.pretrained.networks import PictureNetwork

        return PictureNetwork(self.files, self.device)


def _in_parallel(run: Callable[[Batch], Vectors], batches: Iterable[Batch]) -> Iterator[Vectors]:
    """The caller stays free to save and show progress. If it stops, so does the work."""
    from covey.pretrained.networks import one_thread_per_batch

    context = contextvars.copy_context()
    with one_thread_per_batch(), ThreadPoolExecutor(thread_count()) as pool:
        yield from pool.map(lambda batch: context.copy().run(run, batch), batches)


def _utf8(text: str) -> bytes:
    """A Python string can hold half a surrogate pair, which no tokenizer takes."""
    return text.encode(errors="replace")


def _key(kind: bytes, content: bytes) -> bytes:
    digest = hashlib.sha256(kind)
    digest.update(content)
    return digest.digest()
