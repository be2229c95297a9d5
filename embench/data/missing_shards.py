"""Finds the shards that a release lacks, by names such as test-00000-of-00002.parquet."""

import posixpath
import re
from collections.abc import Iterable

from embench.data.folder import Folder

_SHARD = re.compile(r"(.*-)(\d{1,5})-of-(\d{1,5})\b")


def missing_shards(folder: Folder, files: Iterable[str]) -> list[str]:
    """The shards that belong with these files, but are not in the folder."""
    missing = []
    for file in files:
        shard = _SHARD.match(file)
        if not shard:
            continue
        stem, number, total = shard.groups()
        suffix = posixpath.splitext(file)[1]
        others = (_SHARD.match(name) for name in folder.files(suffix.lower(), depth=file.count("/") + 1))
        present = {int(other[2]) for other in others if other and (other[1], other[3]) == (stem, total)}
        first = 1 if int(total) in present else 0  # Some writers count from 1.
        absent = [each for each in range(first, first + int(total)) if each not in present]
        missing += [f"{stem}{each:0{len(number)}}-of-{total}{suffix}" for each in absent]
    return list(dict.fromkeys(missing))
