"""Records from JSON, JSON Lines and CSV files. Every reader of users' files starts here."""

import ast
import json
import math
import unicodedata
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from embench.data.csv_table import csv_rows
from embench.data.json_stream import json_values
from embench.data.text import first_character, fold, read_text
from embench.errors import RowError, listing

__all__ = ["Record", "as_text", "csv_records", "fold", "json_records", "json_values", "read_records", "read_text"]

_MAX_LITERAL_CHARS = 100_000
_LITERAL_PARSERS: tuple[Callable[[str], Any], ...] = (json.loads, ast.literal_eval)


def as_text(value: object) -> str:
    """An id or label as text: null and NaN (a data frame's null) are blank, and both 7 and 7.0 are "7"."""
    if value is None:
        return ""
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        if value.is_integer():
            return str(int(value))
    # JSON can hold half a surrogate pair, but Parquet and tokenizers cannot, so it becomes "?".
    text = str(value).encode(errors="replace").decode()
    return unicodedata.normalize("NFC", text).strip()


class Record(dict[str, Any]):
    """An object or row from a file. Its keys are folded, and `where` names its file and line for messages."""

    def __init__(self, value: object, where: str) -> None:
        self.where = where
        if not isinstance(value, dict):
            raise self.error(f"expected an object with named fields, found {str(value)[:60]!r}")
        super().__init__((fold(key), field) for key, field in value.items())
        if len(self) < len(value):
            raise self.error(f"two keys differ only in case or spacing: {listing(value, 12)}")

    def error(self, cause: str) -> RowError:
        return RowError(self.where, cause)

    def key(self, *names: str) -> str:
        """The first of `names` that the record has."""
        for name in names:
            if name in self:
                return name
        wanted = " or ".join(repr(name) for name in names)
        raise self.error(f"it has no {wanted}; its keys are {listing(self, 12)}")

    def text(self, *names: str) -> str:
        """The text of a required field, which must not be blank."""
        name = self.key(*names)
        value = self[name]
        if isinstance(value, list | dict) or not as_text(value):
            raise self.error(f"{name!r} must be text or a number, not {str(value)[:60]!r}")
        return as_text(value)

    def literal(self, name: str) -> Any:
        """A field that may be a string holding JSON or a Python literal. It is parsed, never evaluated."""
        value = self.get(name)
        if not isinstance(value, str) or not value.strip():
            return value or None
        if len(value) >= _MAX_LITERAL_CHARS:
            raise self.error(f"{name!r} is over the limit of {_MAX_LITERAL_CHARS:,} characters")
        for parse in _LITERAL_PARSERS:
            try:
                return parse(value.strip())
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
        raise self.error(f"{name!r} is neither JSON nor a plain Python literal: {value[:80]!r}")


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict)


def json_records(path: Path, marks: Collection[str], id_key: str = "id") -> Iterator[Record]:
    """The records of a JSON file. They may also be in a wrapper (`{"data": [...]}`), or be keyed by their ids.

    Args:
        path: A file of JSON or JSON Lines.
        marks: Folded keys. An object that has any of them is a record, and not a wrapper.
        id_key: The key under which a record gets its id, when the file keys records by id.
    """
    for value, where in json_values(path):
        outer = Record(value, where)
        if any(mark in outer for mark in marks):
            yield outer
            continue
        wrapped_lists = [field for field in outer.values() if _is_list_of_objects(field)]
        is_keyed_by_id = len(outer) > 0 and all(isinstance(field, dict) for field in outer.values())
        if len(wrapped_lists) == 1:
            for number, inner in enumerate(wrapped_lists[0], 1):
                yield Record(inner, f"{path}, item {number}")
        elif is_keyed_by_id:
            for key, inner in value.items():
                record = Record(inner, f"{path}, item {key}")
                record.setdefault(id_key, key)
                yield record
        else:
            yield outer


def csv_records(path: Path, marks: Collection[str]) -> Iterator[Record]:
    """The rows of a CSV file. Its header must name at least one of `marks`."""
    for row, where in csv_rows(path, marks):
        yield Record(row, where)


def read_records(path: Path, marks: Collection[str]) -> Iterator[Record]:
    """The records of a JSON, JSON Lines or CSV file.

    Args:
        path: The file. It is read as JSON if its name or its first character says so, and otherwise as CSV.
        marks: Folded keys or column names, of which a record has at least one.
    """
    starts_like_json = first_character(path) in ("[", "{", "")
    if starts_like_json or path.suffix.lower().startswith(".json"):
        return json_records(path, marks)
    return csv_records(path, marks)
