"""Where rows come from: a release or a built dataset, on disk or on the Hub. All give the same rows."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from embench.data import download
from embench.data.folder import Folder
from embench.data.missing_shards import missing_shards
from embench.data.odd_rows import OddRow, without_repeats
from embench.data.release import Release
from embench.errors import InputError, listing, unknown
from embench.support.files import read_versioned
from embench.types import MEDIA_COLUMNS, Item, Media, Row, listed_pictures

log = logging.getLogger("embench")
FORMAT = 1
MANIFEST = "embench.json"
# Stored run folders hold digests of these columns: changing the list would make them all look stale.
_FINGERPRINTED = ("id", "question", "options", "letters", "reference", "episode", "fps")


def fingerprint(items: Iterable[Item]) -> str:
    """A digest of a task's questions and labels, whatever their order or the form that they came in."""
    digests = []
    for item in items:
        try:
            line = json.dumps([item.get(column) for column in _FINGERPRINTED], sort_keys=True)
        except TypeError as error:
            raise InputError(f"{item.id}: JSON must be able to hold its reference ({error})") from None
        digests.append(xxhash.xxh3_128_digest(line.encode()))
    return xxhash.xxh3_64_hexdigest(b"".join(sorted(digests)))


def _files_of(row: Row) -> list[Media | None]:
    return [row.get(column) for column in MEDIA_COLUMNS] + listed_pictures(row)


def is_hub_id(data: str | Path) -> bool:
    """Whether this names a dataset on the Hub. It does not if its first part is a folder here."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(data))) and not Path(data).parent.exists()


class Source:
    """A publisher's release. With `repo`, the folder is a snapshot of the Hub, fetched as it is needed."""

    def __init__(self, release: Release, folder: Folder, named: Sequence[str], repo: str | None = None) -> None:
        self.release, self.folder, self.repo = release, folder, repo
        # For each task whose rows have been read: those that are set aside, or are scored in spite of a fault.
        self.odd_rows: dict[str, list[OddRow]] = {}
        self.files = self._label_files()
        if not self.files:
            raise InputError(
                f"{folder.root} is neither a release of {release.title} nor a built dataset: "
                f"no file holds any of its tasks. It holds {folder.contents()}"
            )
        for task in named:
            if task in release.tasks and task not in self.files:
                raise InputError(f"{folder.root} does not hold {task}; it holds {listing(self.files, 20)}")
            if task not in self.files:
                raise unknown("task", task, self.files)
        default = [task for task in self.files if task not in release.on_request] or list(self.files)
        self.tasks = [task for task in self.files if task in (named or default)]

    def _label_files(self) -> dict[str, list[str]]:
        return self.release.label_files(self.folder)

    def _rows(self, task: str) -> Iterator[Row | Item | OddRow]:
        return self.release.rows(self.folder, task, self.files[task])

    def missing_shards(self, tasks: Sequence[str]) -> list[str]:
        """The absent files that may hold more rows of these tasks."""
        return missing_shards(self.folder, dict.fromkeys(file for task in tasks for file in self.files[task]))

    def rows(self, task: str) -> Iterator[Row]:
        """A task's rows, for a builder."""
        return (dict(row) for row in self._usable_rows(task))

    def items(self, task: str) -> Iterator[Item]:
        for row in self._usable_rows(task):
            try:
                yield Item.of(row)
            except KeyError as error:
                raise InputError(f"{self.release.name}: the row {row['id']!r} has no column {error}") from None

    def _usable_rows(self, task: str) -> Iterator[Row | Item]:
        odd_rows = []
        for row in without_repeats(task, self._rows(task)):
            if isinstance(row, OddRow):
                odd_rows.append(row)
            else:
                yield row
        self.odd_rows[task] = odd_rows

    def fetch(self, media: Iterable[Media | None]) -> None:
        if self.repo:
            download.fetch(self.repo, self.folder.root, (each.file for each in media if each and each.file))

    def fetch_all(self) -> None:
        """Downloads every medium of the chosen tasks. Of a local copy, a wrong checksum is only a warning."""
        if self.repo:
            self.fetch(media for task in self.tasks for row in self.rows(task) for media in _files_of(row))
            return
        names = set()
        for task in self.tasks:
            names.update(self.files[task])
            # A task's videos share an archive, so the first one names it.
            video = next(self.rows(task), {}).get("video")
            if video and video.file:
                names.add(video.file)
        for _, message in download.mismatches(self.folder.root, names):
            log.warning(message)

    def origin(self) -> dict[str, Any]:
        """How to find the same data again."""
        if self.repo:
            return {"repo": self.repo, "revision": self.folder.root.name}
        return {"path": str(self.folder.root / (self.folder.only or ""))}


class Built(Source):
    """A dataset that `embench build` wrote."""

    def _label_files(self) -> dict[str, list[str]]:
        manifest = read_versioned(self.folder.root / MANIFEST, FORMAT)
        if manifest["benchmark"] != self.release.name:
            raise InputError(f"{self.folder.root} is a build of {manifest['benchmark']}, not of {self.release.name}")
        self._media: dict[str, Media] = {}
        self._entries = manifest["tasks"]
        return {task: entry["files"] for task, entry in manifest["tasks"].items()}

    def missing_shards(self, tasks: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(file for task in tasks for file in self._entries[task].get("missing_shards", ())))

    def _rows(self, task: str) -> Iterator[Row | OddRow]:
        from embench.data.parquet import Cells, column_types, parquet_records

        for odd_row in self._entries[task].get("odd_rows", ()):
            yield OddRow(**odd_row)
        for path in (self.folder.path(self.folder.name(name)) for name in self.files[task]):
            columns = column_types(path)
            cells = {column: Cells(path, column) for column in columns if column in MEDIA_COLUMNS}
            lists = {"images": Cells(path, "images")} if "image_places" in columns else {}
            for at, record in enumerate(parquet_records(path, without=cells | lists)):
                row = {key: np.array(value) if key.startswith("dense_") else value for key, value in record.items()}
                for column in cells:
                    name: Any = row.pop(f"{column}_name")
                    row[column] = None
                    if name:  # One object for each file, so that its questions can be grouped.
                        row[column] = self._media.setdefault(f"{column} {name}", cells[column].media(at, name))
                if lists:
                    names: Any = row.pop("images_name")
                    row["images"] = [lists["images"].media(at, name, element) for element, name in enumerate(names)]
                yield row


def _from_hub(release: Release, repo: str, named: Sequence[str], revision: str | None) -> Source:
    if release.restricted:
        log.warning("%s's terms: %s", release.title, release.terms)
    labels = [pattern for task in named or release.usual_tasks for pattern in release.patterns(task)] or ["*"]
    if repo != release.repo:  # Another repository may hold a built dataset.
        root = download.snapshot(repo, [MANIFEST], revision)
        if (root / MANIFEST).exists():
            built = Built(release, Folder(root), named, repo)
            download.fetch(repo, root, (name for task in built.tasks for name in built.files[task]))
            return built
    root = download.snapshot(repo, labels, revision)
    if not root.exists():
        raise InputError(f"{repo} on the Hub holds none of {listing(labels)}; give a local copy with --data")
    source = Source(release, Folder(root), named, repo)
    download.verify(root, (name for task in source.tasks for name in source.files[task]))
    return source


def open_source(release: Release, data: str | Path | None, named: Sequence[str], revision: str | None = None) -> Source:
    """The data that `--data` names, or the publisher's on the Hub, for the tasks named (by default, all)."""
    for task in named:
        if release.tasks and task not in release.tasks:
            raise unknown(f"task of {release.name}", task, release.tasks)
    if data is None and not release.repo:
        raise InputError(f"{release.name} is not on the Hub; give its folder with --data")
    path = Path(data or "").expanduser()
    if data is None or (not path.exists() and is_hub_id(data)):
        return _from_hub(release, str(data or release.repo), named, revision)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    # A ROOT of built datasets, or a folder of releases, serves several benchmarks at once.
    inner = (path / "embench" / release.name, path / release.name)
    path = next((each for each in inner if each.is_dir() and release.tasks), path)
    if (path / MANIFEST).exists():
        return Built(release, Folder(path), named)
    return Source(release, Folder(path), named)
