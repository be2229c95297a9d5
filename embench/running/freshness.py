"""Whether a finished run's results are still what scoring would write, so that resuming it need not score again.

A stamp beside the results is a digest of them and of all that they were made from. If anything differs, even
embench's own code, the run is scored again. What a plug-in reads or imports cannot be known, so its runs get no stamp.
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

import embench.metrics
from embench.errors import ItemError
from embench.running.plan import Job
from embench.store.folder import RESULTS, STAMP
from embench.store.records import RunRecord
from embench.support.files import write_atomically
from embench.types import Item, Media, digest_of


def _file_digest(media: Media | None) -> str | None:
    try:
        return media.digest() if media else None
    except ItemError:
        return None


def _files_digest(paths: Iterable[Path]) -> str:
    return digest_of([(path.name, _file_digest(Media.of(path))) for path in paths])


def _code_digest() -> str:
    # In a checkout, metrics/ lies beside the package.
    folders = dict.fromkeys([embench.__path__[0], *embench.metrics.__path__])
    paths = [path for folder in folders for path in Path(folder).rglob("*.*") if path.suffix != ".pyc"]
    return _files_digest(sorted(paths))


# It is taken as the code is loaded, because the files may be changed during a long run.
_CODE = _code_digest()


def _plain(value: Any) -> Any:
    """What stands in a digest for a value that JSON cannot hold."""
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())]
    return value.name if isinstance(value, Media) else repr(value)


def _items_digest(items: Iterable[Item]) -> str:
    """A digest of every column of the items, and of the files that scoring reads: masks, and their pictures."""
    state = xxhash.xxh3_128()
    for item in items:
        files = [_file_digest(item.mask), _file_digest(item.picture)] if item.mask else []
        state.update(json.dumps([dict(item), files], default=_plain).encode())
    return state.hexdigest()


class Stamp:
    """The stamp for a job's items, as they are now."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.path = job.folder.path / STAMP
        self._items = _items_digest(job.selection.items) if job.is_all_built_in else None

    def _value(self, run: RunRecord) -> str:
        folder = self.job.folder
        files = [folder.path / name for name in ("run.json", *RESULTS)]
        files += [path for journal in folder.journals for path in journal.files()]
        return digest_of([_CODE, sys.version, self._items, run.model_dump(), _files_digest(files)])

    def holds(self, run: RunRecord) -> bool:
        """Whether the folder's results are those that scoring under `run` would write."""
        if self._items is None or not self.path.is_file():
            return False
        return self.path.read_bytes() == self._value(run).encode()

    def write(self, run: RunRecord) -> None:
        """Stamps the results that have just been written, unless another try could complete them."""
        if self._items is not None and self.job.folder.read_summary()["complete"]:
            write_atomically(self.path, self._value(run))
