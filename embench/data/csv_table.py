"""Reads CSV as spreadsheets save it: with any usual delimiter, and with title rows above the header."""

import csv
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from embench.data.text import decode_file, fold
from embench.errors import MAX_RECORD_CHARS, InputError, listing

_DELIMITERS = ",;\t|"
# The header is looked for in this many lines at the top.
_HEADER_SEARCH_LINES = 30
_MAX_CELLS = 100_000
# A line with its ending. `str.splitlines` would also split at form feeds and other characters that a cell may hold.
_LINE = re.compile(r"[^\r\n]*+(?:\r\n|\r|\n)|[^\r\n]+")


@dataclass(frozen=True)
class _Header:
    """A line that could be the header, if it is split at `delimiter`."""

    lines_above: int
    delimiter: str
    columns: int
    known_columns: int

    def rank(self) -> tuple[int, bool, int, int]:
        """Prefers more known columns, then a row of cells to a title, then the earlier line, then more columns."""
        has_several_cells = self.columns > 1
        return self.known_columns, has_several_cells, -self.lines_above, self.columns


def _find_header(path: Path, lines: list[str], known: Collection[str]) -> _Header:
    candidates = []
    for lines_above, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            cells = line[:10_000].split(delimiter)
            names = {fold(cell.strip().strip('"')) for cell in cells}
            names.discard("")
            known_names = names.intersection(known)
            if known_names:
                candidates.append(_Header(lines_above, delimiter, len(names), len(known_names)))
    if not candidates:
        first_line = next((line.strip() for line in lines if line.strip()), "")
        raise InputError(
            f"{path}: no header row names any of {listing(known, 8)}; the file starts {first_line[:120]!r}"
        )
    return max(candidates, key=_Header.rank)


def _column_names(cells: list[str], where: str) -> list[str]:
    """The header's folded names. A column without a name has ""."""
    _check_width(cells, where)
    names = [fold(cell) for cell in cells]
    named = [name for name in names if name]
    if len(set(named)) < len(named):
        raise InputError(f"{where}: a column name appears twice: {listing(named, 12)}")
    return names


def _is_blank(cells: list[str]) -> bool:
    return not any(cell.strip() for cell in cells)


def _lines(path: Path, text: str) -> Iterator[str]:
    for number, line in enumerate(_LINE.finditer(text), 1):
        if line.end() - line.start() > MAX_RECORD_CHARS:
            raise InputError(f"{path}, line {number}: a row is over the limit of {MAX_RECORD_CHARS:,} characters")
        yield line.group()


def _check_width(cells: list[str], where: str) -> None:
    if len(cells) > _MAX_CELLS:
        raise InputError(f"{where}: a row is over the limit of {_MAX_CELLS:,} cells")


def _is_padded(text: str, header: str, delimiter: str) -> bool:
    """Whether spaces after the delimiter are only layout. If not, they start a cell, and can change a reply's score."""
    space_before_quote = re.search(f'{re.escape(delimiter)} +"[^"]', text)
    return f"{delimiter} " in header or space_before_quote is not None


def csv_rows(path: Path, known: Collection[str]) -> Iterator[tuple[dict[str, str], str]]:
    """The rows of a CSV file, each with its file and line. The header must name at least one `known` column."""
    csv.field_size_limit(MAX_RECORD_CHARS)
    text = decode_file(path)
    lines = _lines(path, text)
    unended_line = None if text.endswith(("\r", "\n")) else sum(1 for _ in _LINE.finditer(text))
    top = list(itertools.islice(lines, _HEADER_SEARCH_LINES))
    header = _find_header(path, top, known)
    table = itertools.chain(top[header.lines_above :], lines)
    is_padded = _is_padded(text, top[header.lines_above], header.delimiter)
    reader = csv.reader(table, delimiter=header.delimiter, skipinitialspace=is_padded, strict=True)
    try:
        names = _column_names(next(reader), f"{path}, line {header.lines_above + 1}")
        width = 1 + max(index for index, name in enumerate(names) if name)
        # Some programs leave out a row's last cells if they are empty, so a short row alone does not show a cut.
        fewest_cells = width
        for cells in reader:
            where = f"{path}, line {header.lines_above + reader.line_num}"
            _check_width(cells, where)
            repeats_header = [fold(cell[:100]) for cell in cells] == names
            if _is_blank(cells) or repeats_header:
                continue
            if not _is_blank(cells[width:]):
                raise InputError(
                    f"{where}: more cells than columns; put quotes around text that holds {header.delimiter!r}"
                )
            if len(cells) < fewest_cells and header.lines_above + reader.line_num == unended_line:
                raise InputError(
                    f"{where}: the file is cut off in this row, after {len(cells)} of {width} cells. "
                    "If the row is whole, end it with a line break"
                )
            fewest_cells = min(fewest_cells, len(cells))
            pairs = itertools.zip_longest(names, cells, fillvalue="")
            yield {name: cell.replace("\r\n", "\n") for name, cell in pairs if name}, where
    except csv.Error as error:
        cause = f"not valid CSV ({error})"
        if "field limit" in str(error):
            cause = f"a cell is over the limit of {MAX_RECORD_CHARS:,} characters"
        elif "end of data" in str(error):
            cause = "not valid CSV: it ends inside quotes, so it is cut off or a quote is not closed"
        raise InputError(f"{path}, line {header.lines_above + reader.line_num}: {cause}") from None
