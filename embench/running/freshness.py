"""Whether a command would only repeat the one that finished a run, so that it need check and score nothing again.

A stamp beside the results is a digest of them and of all that they were made from. If anything differs, even
embench's own code, the run is scored again. What a plug-in reads or imports cannot be known, so its runs get no stamp.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from embench.errors import ItemError
from embench.running.plan import Job
from embench.store.digests import files_of
from embench.store.folder import RESULTS, STAMP
from embench.store.records import RunRecord
from embench.support.code_digest import code_digest
from embench.support.files import write_atomically
from embench.types import Item, Media, describe_part, digest_of


def _file_digest(media: Media | None) -> str | None:
    try:
        return media.digest() if media else None
    except ItemError:
        return None


def _files_digest(paths: Iterable[Path]) -> str:
    return digest_of([(path.name, _file_digest(Media.of(path))) for path in paths])


# It is taken as the code is loaded, because the files may be changed during a long run.
_CODE = code_digest()


def _plain(value: Any) -> Any:
    """What stands in a digest for a value that JSON cannot hold."""
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())]
    return value.name if isinstance(value, Media) else repr(value)


def _items_digest(items: Iterable[Item]) -> str:
    """A digest of the items' parts and columns, and of the files that scoring reads: masks, and their pictures."""
    state = xxhash.xxh3_128()
    for item in items:
        parts = [describe_part(part) for part in item.parts]
        files = [_file_digest(item.mask), _file_digest(item.picture)] if item.mask else []
        state.update(json.dumps([parts, dict(item), files], default=_plain).encode())
    return state.hexdigest()


def _stamp(job: Job, items_digest: str, shown_files: Sequence[Mapping[str, str | None]]) -> str:
    """`shown_files` has, for each item, the digests of the pictures and clips that the model is shown."""
    folder = job.folder
    stored = [folder.path / name for name in ("run.json", *RESULTS)]
    stored += [path for journal in folder.journals for path in journal.files()]
    asking = [job.record().model_dump(), job.template.digest]
    data = [items_digest, shown_files]
    return digest_of([_CODE, asking, data, _files_digest(stored)])


def is_up_to_date(job: Job) -> bool:
    """Whether the job's folder already holds just what the job would leave in it."""
    path = job.folder.path / STAMP
    if not job.is_all_built_in or not path.is_file():
        return False
    shown_files = []
    for item in job.selection.items:
        files = files_of(item) if job.shows_media else {}
        shown_files.append({name: _file_digest(media) for name, media in files.items()})
    return path.read_bytes() == _stamp(job, _items_digest(job.selection.items), shown_files).encode()


@contextmanager
def stamping(job: Job, run: RunRecord) -> Iterator[None]:
    """Stamps the results that the block writes, unless another try could complete them."""
    # It is taken first, so that a mask which is changed during the scoring does not pass for the one that was scored.
    items_digest = _items_digest(job.selection.items) if job.is_all_built_in else None
    yield
    if items_digest is None or not job.folder.read_summary()["complete"]:
        return
    # The replies say which files they were shown, so rank 0 need not read those that other ranks have read.
    replies = job.folder.replies_in_use(run)
    shown_files = []
    for item in job.selection.items:
        reply = next(iter(replies[item.id].values()))
        shown_files.append({name: digest for name, digest in reply.media.items() if name != "mask"})
    write_atomically(job.folder.path / STAMP, _stamp(job, items_digest, shown_files))
