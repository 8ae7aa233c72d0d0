"""Embeddings noted as they are made, so that a long extraction goes on after a kill."""

import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError

_COMMIT_SECONDS = 1


class Journal:
    """Whatever was noted under another `signature` is dropped."""

    def __init__(self, path: str | Path, signature: str) -> None:
        self._path = Path(path)
        self._signature = signature
        self._committed = time.monotonic()
        try:
            self._db = sqlite3.connect(path)
            tables = {name for (name,) in self._db.execute("SELECT name FROM sqlite_master")}
            if tables - {"embeddings"}:
                raise InputError(f"{path} is a database, but not a journal")
            if tables and self._db.execute("SELECT signature FROM embeddings").fetchone() != (signature,):
                self._db.execute("DROP TABLE embeddings")
            self._db.execute(
                "CREATE TABLE IF NOT EXISTS embeddings (key, signature, length, seconds, vector, bands, frames, chance)"
            )
            self._db.commit()
        except sqlite3.Error as error:
            raise InputError(f"{path}: {error}") from None

    def keys(self) -> set[str]:
        return {key for (key,) in self._db.execute("SELECT key FROM embeddings")}

    def entries(self) -> Iterator[tuple[str, float, Embedding]]:
        """(key, the segment's length, its embedding)"""
        for key, _, length, seconds, vector, bands, frames, chance in self._db.execute("SELECT * FROM embeddings"):
            fingerprint = np.frombuffer(frames, np.float32).reshape(-1, bands) if bands else None
            yield key, length, Embedding(np.frombuffer(vector, np.float32), seconds, fingerprint, chance)

    def add(self, key: str, length: float, embedding: Embedding) -> None:
        frames = np.zeros((0, 0)) if embedding.fingerprint is None else embedding.fingerprint
        vector, fingerprint = (x.astype(np.float32).tobytes() for x in (embedding.vector, frames))
        row = key, self._signature, length, embedding.seconds, vector, frames.shape[1], fingerprint
        try:
            self._db.execute("INSERT INTO embeddings VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, embedding.second_voice))
            if time.monotonic() > self._committed + _COMMIT_SECONDS:
                self._db.commit()
                self._committed = time.monotonic()
        except sqlite3.Error as error:
            raise InputError(f"{self._path}: {error}") from None

    def remove(self) -> None:
        self._db.close()
        self._path.unlink()
