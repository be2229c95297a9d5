"""Records from JSON, JSON Lines and CSV, as people really save them. Every reader of users' text goes through here."""

import ast
import csv
import io
import itertools
import json
import logging
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, Any

from embench.errors import MAX_JSON_DEPTH, MAX_RECORD_CHARS, InputError, listing, repeated

log = logging.getLogger("embench")
_BLOCK = 1 << 20
_GAP = re.compile(r"[\s,\ufeff\x1a]*+")
_TITLE_ROWS = 30


def fold(name: object) -> str:
    """A key, column or task name, without its letter case, spacing and accents' composition."""
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFKC", str(name)).strip("\ufeff\u200b \t\r\n").casefold())


def as_text(value: object) -> str:
    """An id or label as text: null and NaN (a data frame's null) are blank, and 7 and 7.0 are "7"."""
    if isinstance(value, float):
        value = int(value) if value.is_integer() else None if math.isnan(value) else value
    # Half a surrogate pair, which JSON can hold, is not text that Parquet or a tokenizer can.
    return "" if value is None else unicodedata.normalize("NFC", str(value).encode(errors="replace").decode()).strip()


class Record(dict[str, Any]):
    """An object from a file, with folded keys, that knows where it came from."""

    def __init__(self, value: object, where: str) -> None:
        self.where = where
        if not isinstance(value, dict):
            raise self.error(f"expected an object with named fields, found {str(value)[:60]!r}")
        super().__init__((fold(key), each) for key, each in value.items())
        if len(self) < len(value):
            raise self.error(f"two keys differ only in case or spacing: {listing(value, 12)}")

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.where}: {cause}")

    def key(self, *names: str) -> str:
        """The first of `names` that the record has."""
        for name in names:
            if name in self:
                return name
        raise self.error(f"it has no {' or '.join(map(repr, names))}; its keys are {listing(self, 12)}")

    def text(self, *names: str) -> str:
        """A field that must be there, as a piece of text that is not blank."""
        name = self.key(*names)
        if isinstance(self[name], list | dict) or not as_text(self[name]):
            raise self.error(f"{name!r} must be text or a number, not {str(self[name])[:60]!r}")
        return as_text(self[name])

    def literal(self, name: str) -> Any:
        """A field that may be a string holding JSON or a Python literal. It is parsed, never evaluated."""
        value = self.get(name)
        if not isinstance(value, str) or not value.strip():
            return value or None
        parsers: tuple[Callable[[str], Any], ...] = (json.loads, ast.literal_eval)
        for parse in parsers if len(value) < 100_000 else ():
            try:
                return parse(value.strip())
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
        raise self.error(f"{name!r} is neither JSON nor a plain Python literal: {value[:80]!r}")


def open_text(path: Path) -> IO[str]:
    """A text file in UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    head = file.read(4)
    file.seek(0)
    if head in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0") or head[:2] == b"\x1f\x8b":
        file.close()
        raise InputError(f"{path}: this is a workbook or an archive; unpack it, or save it as CSV (UTF-8)")
    return io.TextIOWrapper(file, json.detect_encoding(head), newline="")


def read_text(path: Path) -> str:
    """A small text file, whole."""
    try:
        with open_text(path) as file:
            return file.read().replace("\r\n", "\n")
    except UnicodeError:
        raise _not_unicode(path) from None


def _not_unicode(path: Path) -> InputError:
    return InputError(f"{path}: the text is neither UTF-8 nor UTF-16; save it as UTF-8")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError(f"the key {repeated(key for key, _ in pairs)[0]!r} appears twice in one object")
    return value


def _check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_JSON_DEPTH):
        inner = (each for held in level for each in (held.values() if type(held) is dict else held))
        if not (level := [each for each in inner if type(each) is dict or type(each) is list]):
            return
    raise RecursionError


def json_values(path: Path) -> Iterator[tuple[Any, str]]:
    """The elements of a JSON list, or the values of JSON Lines, one at a time and each with its place.

    This streams with the standard decoder, not ijson, which stops at the NaN that Python writes into label files.
    """
    decoder = json.JSONDecoder(object_pairs_hook=_unique)
    buffer, at, line, in_list, ended = "", 0, 1, False, False
    with open_text(path) as file:
        while True:
            start = gap.end() if (gap := _GAP.match(buffer, at)) else at
            line, at = line + buffer.count("\n", at, start), start
            try:
                if buffer.startswith("]" if in_list else "[", at):
                    in_list, at = not in_list, at + 1
                    continue
                if at == len(buffer) and ended:
                    if in_list:
                        raise InputError(f"{path}, line {line}: the file ends before its list does")
                    return
                try:
                    value, end = decoder.raw_decode(buffer, at)
                except json.JSONDecodeError as error:
                    # Only a fault at the buffer's end can be mended by reading more.
                    if ended or (error.pos < len(buffer) - 16 and not error.msg.startswith("Unterminated")):
                        line += buffer.count("\n", at, error.pos)
                        raise ValueError(error.msg.removesuffix(" at").removesuffix(" starting")) from None
                    if len(buffer) - at > MAX_RECORD_CHARS:
                        raise ValueError(f"a record is over the limit of {MAX_RECORD_CHARS:,} characters") from None
                    more = file.read(min(max(_BLOCK, len(buffer) - at), MAX_RECORD_CHARS // 4))
                    buffer, at, ended = buffer[at:] + more, 0, not more
                    continue
                _check_depth(value)
            except UnicodeError:
                raise _not_unicode(path) from None
            except RecursionError:
                raise InputError(f"{path}, line {line}: JSON nested past the limit of {MAX_JSON_DEPTH}") from None
            except InputError:
                raise
            except ValueError as error:
                raise InputError(f"{path}, line {line}: not valid JSON ({error})") from None
            yield value, f"{path}, line {line}"
            line, at = line + buffer.count("\n", at, end), end


def json_records(path: Path, marks: Collection[str], id_key: str = "id") -> Iterator[Record]:
    """The records of a JSON file. A record has one of the keys `marks`.

    Records may also stand under a wrapper (`{"data": [...]}`) or be keyed by their ids, which become `id_key`.
    """
    for value, where in json_values(path):
        outer = Record(value, where)
        lists = [each for each in outer.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
        if any(mark in outer for mark in marks):
            yield outer
        elif len(lists) == 1:
            yield from (Record(each, f"{path}, item {at + 1}") for at, each in enumerate(lists[0]))
        elif outer and all(isinstance(each, dict) for each in outer.values()):
            for key, each in value.items():
                record = Record(each, f"{path}, item {key}")
                record.setdefault(id_key, key)
                yield record
        else:
            yield outer


def _spreadsheet_text(path: Path) -> IO[str]:
    with open_text(path) as file:
        try:
            while file.read(_BLOCK):
                pass
        except UnicodeError:
            log.warning("%s is not UTF-8; reading it as Windows-1252. If accents look wrong, save it as UTF-8", path)
            return path.open(encoding="cp1252", errors="replace", newline="")
    return open_text(path)


def _header(path: Path, lines: list[str], marks: Collection[str]) -> tuple[int, str]:
    """The header's line and delimiter: where the most columns stand, one of them among `marks`."""
    found = []
    for at, line in enumerate(lines):
        for delimiter in ",;\t|":
            cells = {fold(cell.strip().strip('"')) for cell in line[:10_000].split(delimiter)} - {""}
            if cells & set(marks):
                found.append((len(cells & set(marks)), len(cells), -at, delimiter))
    if not found:
        first = next((line.strip()[:120] for line in lines if line.strip()), "")
        raise InputError(f"{path}: no header row names any of {listing(marks, 8)}; the file starts {first!r}")
    _, _, at, delimiter = max(found, key=lambda each: (each[0], each[1] > 1, each[2], each[1]))
    return -at, delimiter


def csv_records(path: Path, marks: Collection[str]) -> Iterator[Record]:
    """The rows of a CSV file with any delimiter, below any title rows. The header names at least one of `marks`."""
    csv.field_size_limit(MAX_RECORD_CHARS)
    with _spreadsheet_text(path) as file:
        top = list(itertools.islice(file, _TITLE_ROWS))
        skipped, delimiter = _header(path, top, marks)
        reader = csv.reader(
            itertools.chain(top[skipped:], file), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        try:
            header = [fold(cell) for cell in next(reader)]
            named = [name for name in header if name]
            if len(set(named)) < len(named):
                raise InputError(f"{path}, line {skipped + 1}: a column name appears twice: {listing(named, 12)}")
            width = max(at for at, name in enumerate(header) if name) + 1
            for cells in reader:
                where = f"{path}, line {skipped + reader.line_num}"
                if not "".join(cells).strip() or [fold(cell[:100]) for cell in cells] == header:
                    continue
                if "".join(cells[width:]).strip():
                    raise InputError(
                        f"{where}: more cells than columns; put quotes round text that holds {delimiter!r}"
                    )
                row = itertools.zip_longest(header, cells, fillvalue="")
                yield Record({name: cell.replace("\r\n", "\n") for name, cell in row if name}, where)
        except csv.Error as error:
            raise InputError(f"{path}, line {skipped + reader.line_num}: not valid CSV ({error})") from None


def read_records(path: Path, marks: Collection[str]) -> Iterator[Record]:
    """The records of a JSON, JSON Lines or CSV file, told apart by what it holds."""
    with open_text(path) as file:
        file.reconfigure(errors="replace")  # type: ignore[attr-defined]
        first = file.read(4096).lstrip("\ufeff \t\r\n")[:1]
    is_table = first not in ("[", "{", "") and not path.suffix.lower().startswith(".json")
    return csv_records(path, marks) if is_table else json_records(path, marks)
