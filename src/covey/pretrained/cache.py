"""The vectors that a model has given, kept between runs under the SHA-256 of their content.

Each model has one SQLite file, which only its owner can read, as a vector gives away much of its
text. A cache that cannot be read or written costs time, and nothing more.
"""

import contextlib
import hashlib
import sqlite3
from collections.abc import Iterator, Sequence

import numpy as np

from covey.pretrained.hub import ModelFiles
from covey.runtime.cache import cache_root

# Raise this when a change to decoding or pooling gives the same content another vector.
VERSION = 1
_KEYS_PER_QUERY = 500


class VectorCache:
    def __init__(self, model: ModelFiles) -> None:
        name = hashlib.sha256(repr((VERSION, model.name, model.revision)).encode()).hexdigest()
        self.path = cache_root() / "embeddings" / f"{name[:32]}.sqlite"

    def read(self, keys: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        """The vectors of those keys that are known."""
        found = {}
        with contextlib.suppress(OSError, sqlite3.Error), self._database() as database:
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                query = f"SELECT * FROM vectors WHERE key IN ({','.join('?' * len(some))})"
                for key, vector in database.execute(query, some):
                    found[key] = np.frombuffer(vector, "<f4")
        return found

    def write(self, vectors: dict[bytes, np.ndarray]) -> None:
        if not vectors:
            return
        rows = [(key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
        with contextlib.suppress(OSError, sqlite3.Error), self._database() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    @contextlib.contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """One transaction. A damaged file is removed, so that the next one starts afresh."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)  # SQLite gives its journal the same mode.
        try:
            with contextlib.closing(sqlite3.connect(self.path)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)")
                yield database
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self.path.unlink(missing_ok=True)
            raise
