"""A user's own benchmark: JSON Lines, CSV or Parquet beside its media. docs/own-benchmark.md describes the columns."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from embench.data.folder import Folder
from embench.data.odd_rows import OddRow
from embench.data.parquet import Cells, column_types, holds_media, parquet_records
from embench.data.records import Record, as_text, fold, records_or_errors
from embench.data.release import Release, by_clip
from embench.errors import MAX_BAD_ROWS, InputError, RowError, listing, quoted, shortened, unknown
from embench.kinds import KINDS, get_kind
from embench.media.pictures import is_animated
from embench.types import MEDIA_COLUMNS, Media, Row

ROLES = (
    *("id", "question", "media", *MEDIA_COLUMNS, "kind", "task", "cluster"),
    *("answer", "answer_index", "options", "low", "high", "tolerance", "unit"),
)
_OTHER_NAMES = {"media": "file_name", "options": "choices", "unit": "units", "answer": "reference"}
_TABLES = (".csv", ".tsv", ".jsonl", ".json", ".parquet")
_CLIPS = (
    ".mp4",
    ".mov",
    ".m4v",
    ".mkv",
    ".webm",
    ".avi",
    ".mpg",
    ".mpeg",
    ".ts",
    ".m2ts",
    ".mts",
    ".flv",
    ".ogv",
    ".wmv",
)


class TableRelease(Release):
    def __init__(self, name: str, columns: dict[str, str], kind: str | None) -> None:
        self.name = self.title = name
        self.kind = fold(kind) if kind else None
        self.columns = {fold(role): fold(column) for role, column in columns.items()}
        for role in self.columns:
            if role not in ROLES:
                raise unknown("role of --column", role, ROLES)
        if self.kind and self.kind not in KINDS:
            raise unknown("value of --kind", self.kind, KINDS.names())
        self._rows: dict[str, list[Row]] = {}
        self._set_aside: list[OddRow] = []

    def label_files(self, folder: Folder) -> dict[str, list[str]]:
        tables = _table_files(folder)
        rows = self._usable_rows(folder, tables)
        if not rows:
            raise InputError(
                f"{folder.root}: no rows in a CSV, JSON Lines or Parquet file; it holds {folder.contents()}"
            )
        self._rows = {}
        for row in rows:
            self._rows.setdefault(row["task"], []).append(row)
        if len({row["id"] for row in rows}) < len(rows):  # The table counts its ids within each task.
            for row in rows:
                row["id"] = f"{row['task']}/{row['id']}"
        return dict.fromkeys(self._rows, tables)

    def rows(self, folder: Folder, task: str, files: Sequence[str]) -> Iterator[Row | OddRow]:
        return by_clip([*self._set_aside, *self._rows[task]])

    def _usable_rows(self, folder: Folder, tables: Sequence[str]) -> list[Row]:
        """The rows that can be read. The rest are set aside, unless they show that the whole table is misread."""
        rows: dict[tuple[str, str], Row] = {}
        errors = []
        usable_indices, unusable_indices = set(), set()
        self._set_aside = []
        records = ((name, record) for name in tables for record in self._records(folder, name))
        for number, (name, record) in enumerate(records, 1):
            id = f"row {number}"
            index = ""
            try:
                if isinstance(record, RowError):
                    raise record
                record = self._by_role(record)
                index = as_text(record.get("answer_index"))
                id = record.text("id") if "id" in record else str(number)
                row = {"id": id} | self._row(folder, posixpath.dirname(name), record)
                if rows.setdefault((row["task"], id), row) is not row:
                    raise record.error(f"an earlier row has the id {quoted(id)} too")
                usable_indices.add(index)
            except RowError as error:
                errors.append(error)
                unusable_indices.add(index)
                place = error.where.removeprefix(f"{folder.root}{os.sep}")
                self._set_aside.append(OddRow("", shortened(id, 200), f"{place}: {error.cause}"))
                if len(errors) > len(rows) + MAX_BAD_ROWS:
                    break

        # If the table counts its options from 1, only the rows that name the last one fail, and the rest are misread.
        may_count_from_one = "0" not in usable_indices and any(map(str.isdecimal, unusable_indices - usable_indices))
        if len(errors) > len(rows) or may_count_from_one:
            others = ". Other rows cannot be read either" if len(errors) > 1 else ""
            raise InputError(f"{errors[0]}{others}")
        return list(rows.values())

    def _records(self, folder: Folder, name: str) -> Iterator[Record | RowError]:
        path = folder.path(name)
        if not name.lower().endswith(".parquet"):
            yield from records_or_errors(path, [self.columns.get(role, role) for role in ROLES])
            return
        columns = [column for column, kind in column_types(path).items() if holds_media(kind)]
        embedded = {fold(column): Cells(path, column, folder) for column in columns}
        for at, record in enumerate(parquet_records(path, without=columns)):
            for column, cells in embedded.items():
                head = cells.head(at)
                record[column] = None
                if head is not None:
                    record[column] = cells.media(at, f"{name}, row {at + 1}, {column}{_suffix(head)}")
            yield record

    def _by_role(self, record: Record) -> Record:
        """The record with each column under the name of its role."""
        for role, column in self.columns.items():
            if column not in record:
                raise record.error(f"--column {role}={column}: no such column; there are {listing(record, 12)}")
        mapped = {role: record[column] for role, column in self.columns.items()}
        unmapped = {column: value for column, value in record.items() if column not in self.columns.values()}
        by_other_names = {role: unmapped[name] for role, name in _OTHER_NAMES.items() if name in unmapped}
        return Record(by_other_names | unmapped | mapped, record.where)

    def _row(self, folder: Folder, base: str, record: Record) -> Row:
        if "question" not in record:
            raise record.error(f"no 'question' column among {listing(record, 12)}; name it with --column question=NAME")
        media = _media(folder, base, record)
        shown = media["video"] or media["image"]
        if not shown:
            raise record.error("it names no picture or clip")
        kind = fold(as_text(record.get("kind"))) or self.kind or _evident_kind(record)
        try:
            answer_kind = get_kind(kind)
        except InputError as error:
            raise record.error(str(error)) from None
        task = as_text(record.get("task")) or kind
        if task == "overall":
            raise record.error("'overall' names the total, so it cannot name a task")
        return {
            "task": task,
            "kind": kind,
            "question": record.text("question"),
            "cluster": as_text(record.get("cluster")) or shown.name,
            **media,
            **answer_kind.from_table(record, media),
        }


def _table_files(folder: Folder) -> list[str]:
    """The one table in the folder, or its Parquet shards."""
    names = folder.files(*_TABLES, depth=0) or folder.files(*_TABLES, depth=2)
    names = [name for name in names if not re.search(r"dataset_infos?\.json|embench\.json", name)]
    shards = [name for name in folder.files(".parquet") if re.search(r"-\d{5}", name)]
    names = names or shards
    # A dataset on the Hub keeps its splits side by side; the test split is the benchmark.
    names = [name for name in names if re.search(r"(?:^|/)test\b", name)] or names
    without_numbers = {re.sub(r"[-_]?\d+", "", name) for name in names}
    if len(without_numbers) > 1 or (len(names) > 1 and not shards):
        raise InputError(f"{folder.root} holds several tables ({listing(names)}); give the path of the one to run")
    return names


def _is_clip(media: Media) -> bool:
    suffix = PurePosixPath(media.name).suffix.lower()
    return suffix in _CLIPS or (suffix not in (".jpg", ".jpeg") and is_animated(media))


def _media(folder: Folder, base: str, record: Record) -> dict[str, Media | None]:
    """A row's `image`, `video` and `mask`. A file in the column `media` goes into one of the first two."""
    if not any(column in record for column in ("media", "image", "video")):
        raise record.error(
            f"no 'image', 'video' or 'media' column among {listing(record, 12)}; use --column media=NAME"
        )
    media: dict[str, Media | None] = dict.fromkeys(MEDIA_COLUMNS)
    for column in ("media", *MEDIA_COLUMNS):
        value = record.get(column)
        if isinstance(value, list | dict | int | float) and as_text(value):
            raise record.error(f"{column!r} must be one file's path, not {quoted(value)}")
        if isinstance(value, str | float):  # NaN is a data frame's null.
            path = value.strip() if isinstance(value, str) else ""
            value = folder.media(path, base, record.where) if path else None
        if not value:
            continue
        if column == "media":
            column = "video" if _is_clip(value) else "image"
        media[column] = value
    return media


def _suffix(head: bytes) -> str:
    """What an embedded file's name would end in, if its first bytes show it to be a clip."""
    is_mp4 = head[4:8] == b"ftyp" and head[8:12] != b"avif"
    is_matroska = head.startswith(b"\x1aE\xdf\xa3")
    is_avi = head[8:11] == b"AVI"
    return ".mp4" if is_mp4 or is_matroska or is_avi else ""


def _evident_kind(record: Record) -> str:
    if record.get("options") or record.get("a") or record.get("option_a"):
        return "choice"
    if any(as_text(record.get(column)) for column in ("low", "tolerance", "unit")):
        return "reading"
    kinds = "|".join(KINDS.names())
    raise record.error(f"cannot tell the kind of answer from {listing(record, 12)}; add --kind {kinds}")
