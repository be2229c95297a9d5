"""Keeps the pictures that a label file holds as base64 in a temporary file, so that memory does not hold them all."""

import functools
import io
import tempfile
import threading
import weakref
from typing import IO

import xxhash

from embench.types import Media


class Spool:
    """Its file has no name, and is gone once none of its pictures is in use."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as its pictures do
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._by_digest: dict[bytes, Media] = {}

    def add(self, name: str, data: bytes) -> Media:
        """The same bytes always give the same object, so that the questions on one picture can be grouped."""
        digest = xxhash.xxh3_128_digest(data)
        if digest not in self._by_digest:
            with self._lock:
                start = self._file.seek(0, io.SEEK_END)
                self._file.write(data)
            media = Media(name, functools.partial(self._open, start, len(data)))
            media.remember_digest(data)
            self._by_digest[digest] = media
        return self._by_digest[digest]

    def _open(self, start: int, size: int) -> IO[bytes]:
        with self._lock:
            self._file.seek(start)
            return io.BytesIO(self._file.read(size))
