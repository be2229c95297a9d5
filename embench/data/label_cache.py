"""Keeps what has been read from a large label file, so that the next command need not parse it again.

An entry is its values, one after another, and then a digest of those and of all that they were made from: the label
file's bytes and embench's source. So one comparison finds an entry that is stale, incomplete or damaged. Whatever goes
wrong with the cache, the label file is simply read.
"""

import marshal
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import xxhash

from embench.support.code_digest import code_digest
from embench.support.files import home

# A smaller file is parsed in a tenth of a second.
_LEAST_BYTES = 2 << 20
_KEPT_ENTRIES = 24
_DIGEST_BYTES = 16
_BLOCK_BYTES = 1 << 20


def _add_bytes(state: xxhash.xxh3_128, file: IO[bytes], count: int) -> None:
    for start in range(0, count, _BLOCK_BYTES):
        state.update(file.read(min(_BLOCK_BYTES, count - start)))


def _origin_digest(path: Path) -> bytes:
    """A digest of all that a file's values are made from. They may quote its path."""
    state = xxhash.xxh3_128(code_digest().encode() + os.fsencode(path))
    with path.open("rb") as file:
        _add_bytes(state, file, os.fstat(file.fileno()).st_size)
    return state.digest()


def _open_if_valid(entry: Path, origin: bytes) -> IO[bytes] | None:
    with suppress(OSError):
        file = entry.open("rb")
        state = xxhash.xxh3_128(origin)
        _add_bytes(state, file, os.fstat(file.fileno()).st_size - _DIGEST_BYTES)
        if file.read() == state.digest():
            file.seek(0)
            return file
        file.close()
    return None


def _stored_values(file: IO[bytes]) -> Iterator[Any]:
    with file:
        end = os.fstat(file.fileno()).st_size - _DIGEST_BYTES
        while file.tell() < end:
            size = int.from_bytes(file.read(8))
            yield marshal.loads(file.read(size))


def _remove_oldest(folder: Path) -> None:
    newest_first = sorted(folder.iterdir(), key=os.path.getmtime, reverse=True)
    for path in newest_first[_KEPT_ENTRIES:]:
        path.unlink()


def _storing(values: Iterator[Any], path: Path, entry: Path, origin: bytes) -> Iterator[Any]:
    """Passes the values on, and stores them if they are read to their end."""
    draft = entry.with_name(f"{entry.name}.{uuid.uuid4().hex}.tmp")
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("wb", buffering=0)
    except OSError:
        yield from values
        return

    state = xxhash.xxh3_128(origin)
    try:
        for value in values:
            data = marshal.dumps(value)
            sized = len(data).to_bytes(8) + data
            state.update(sized)
            with suppress(OSError):  # On a full disk the entry is incomplete, which its digest shows.
                file.write(sized)
            yield value
        with suppress(OSError):
            file.write(state.digest())
            file.close()
            if _origin_digest(path) == origin:  # The file has not changed while it was read.
                draft.replace(entry)
                _remove_oldest(entry.parent)
    finally:
        with suppress(OSError):
            file.close()
            draft.unlink()


def cached(path: Path, release: Path, read: Callable[[], Iterator[Any]]) -> Iterator[Any]:
    """What `read` yields, one value at a time.

    Args:
        path: The label file. The values must depend on nothing else.
        release: The folder that holds it. Nothing is written there, even if $EMBENCH_HOME lies inside it.
        read: Parses the file into plain values: numbers, text, bytes, and lists and dicts of those.
    """
    try:
        folder = home() / ".labels"
        if path.stat().st_size < _LEAST_BYTES or folder.resolve().is_relative_to(release.resolve()):
            return read()
        origin = _origin_digest(path)
    except (OSError, RuntimeError):  # RuntimeError means that the user has no home folder.
        return read()
    entry = folder / xxhash.xxh3_64_hexdigest(os.fsencode(path))
    file = _open_if_valid(entry, origin)
    if file:
        return _stored_values(file)
    return _storing(read(), path, entry, origin)
