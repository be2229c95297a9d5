"""Rows that are not as their file's layout says. Each is set aside or scored as its publisher would, and is named."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from embench.data.records import Record, as_text
from embench.errors import MAX_BAD_ROWS, InputError, RowError, counted, listing, shortened
from embench.types import Row

log = logging.getLogger("embench")
AnyRow = TypeVar("AnyRow", bound=Mapping[str, Any])
# The cause for a row that is sound, but that the user has chosen to leave out.
BY_REQUEST = "by --set-aside"


@dataclass(frozen=True)
class OddRow:
    """What a summary says about one odd row. Built datasets and run folders store these.

    Args:
        task: The row's task, or "" if that is not known.
        name: The item's id, or else the row's place.
        cause: What is odd about it, and what is done about that if it is still scored.
        is_scored: False if the row is set aside.
    """

    task: str
    name: str
    cause: str
    is_scored: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.cause})"


def published_counts(usable: Mapping[str, int], odd_rows: Iterable[OddRow]) -> dict[str, int]:
    """How many rows each task's file has, given how many of them can be used."""
    unusable = Counter(row.task for row in odd_rows if not row.is_scored and row.cause != BY_REQUEST)
    return {task: count + unusable[task] for task, count in usable.items()}


def by_cause(rows: Iterable[OddRow]) -> dict[str, list[OddRow]]:
    groups: dict[str, list[OddRow]] = {}
    for row in rows:
        groups.setdefault(row.cause, []).append(row)
    return groups


def in_words(rows: Iterable[OddRow]) -> str:
    """The first few causes, each once, after the first few of its rows."""
    groups = [f"{listing((row.name for row in own), 3)} ({cause})" for cause, own in by_cause(rows).items()]
    return "; ".join(groups[:3]) + ("; and others" if groups[3:] else "")


def warn_of(title: str, odd_rows: Sequence[OddRow]) -> None:
    """Says at once which rows are odd, so that a user can mend them before paying for a run."""
    for is_scored, what in ((False, "set aside"), (True, "odd, but scored")):
        rows = [row for row in odd_rows if row.is_scored == is_scored]
        if rows:
            log.warning("%s: %s %s: %s", title, counted(len(rows), "row is", "rows are"), what, in_words(rows))


def _name_of(task: str, number: int, id: str) -> str:
    return shortened(id, 200) or f"{task}, record {number}"


def read_rows(
    task: str, records: Iterable[Record | RowError], id_of: Callable[[Record], str], row_of: Callable[[Record], Row]
) -> Iterator[Row | OddRow]:
    """A task's rows, and what is odd about any of them. If none can be read, the file is at fault and is refused.

    Args:
        task: The task's name.
        records: Its records, with an error in the place of each value that is not one.
        id_of: Gives a record's item id.
        row_of: Gives a record's row. It raises RowError to set the row aside, and calls `record.note` to keep it.
    """
    first_error = None
    has_rows = False
    id = ""
    number = 0
    for number, record in enumerate(records, 1):
        id = ""
        try:
            if isinstance(record, RowError):
                raise record
            id = id_of(record)
            row = row_of(record)
        except RowError as error:
            first_error = first_error or error
            yield OddRow(task, _name_of(task, number, id), error.cause)
            if number >= MAX_BAD_ROWS and not has_rows:
                break
            continue
        has_rows = True
        for note in record.notes:
            yield OddRow(task, _name_of(task, number, id), note, is_scored=True)
        yield row

    if first_error and not has_rows:
        if number > 1:
            raise InputError(f"{first_error}. Other rows cannot be read either")
        if not id:
            raise first_error


def without_repeats(task: str, rows: Iterable[AnyRow | OddRow]) -> Iterator[AnyRow | OddRow]:
    """The rows, with each that repeats an earlier one's id set aside."""
    seen = set()
    for row in rows:
        if isinstance(row, OddRow):
            yield row
        elif row["id"] in seen:
            yield OddRow(
                task, shortened(str(row["id"]), 200), "an earlier row has the same id, and only that one is scored"
            )
        else:
            seen.add(row["id"])
            yield row


def question_of(record: Record) -> str:
    """A record's question. No publisher's scorer reads it, so a row whose question is blank is kept."""
    if as_text(record[record.key("question")]):
        return record.text("question")
    record.note("its question is blank")
    return ""
