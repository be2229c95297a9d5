"""Parquet files with embedded media: labels are read at once, media cell by cell when they are needed."""

import functools
import io
import threading
from collections import OrderedDict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from embench.data.folder import Folder
from embench.data.records import Record
from embench.errors import InputError, ItemError
from embench.types import Media

_BATCH_ROWS = 8
# Shared by all files, so that memory is bounded however many there are. Threads ask slightly out of order.
_KEPT_BYTES, _KEPT_BATCHES, _KEPT_CURSORS = 128 << 20, 32, 12
_batches: "OrderedDict[tuple[Cells, int, int], Any]" = OrderedDict()
_cursors: "OrderedDict[Cells, tuple[int, int, Iterator[Any]]]" = OrderedDict()
_reading = threading.Lock()


@contextmanager
def _checked(path: Path, fault: type[InputError] = InputError) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise fault(f"{path}: not a readable Parquet file ({str(error).splitlines()[0]})") from None


def _open(path: Path) -> Any:
    return pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16)


def column_types(path: Path) -> dict[str, Any]:
    with _checked(path):
        return {field.name: field.type for field in pq.read_schema(path)}


def holds_media(kind: Any) -> bool:
    """Whether a column of this type holds embedded files."""
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or "bytes: " in str(kind))


def parquet_records(path: Path, without: Collection[str] = ()) -> Iterator[Record]:
    """The rows, less the columns named."""
    with _checked(path), _open(path) as file:
        columns = [name for name in file.schema_arrow.names if name not in without]
        rows = (
            row for batch in file.iter_batches(256, columns=columns, use_threads=False) for row in batch.to_pylist()
        )
        for at, row in enumerate(rows):
            yield Record(row, f"{path}, row {at + 1}")


class Cells:
    """One media column of one file. Reading in order of rows is fastest."""

    def __init__(self, path: Path, column: str, folder: Folder | None = None) -> None:
        self.path, self.column, self.folder = path, column, folder
        with _checked(path), _open(path) as file:
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        self._places = [(group, row) for group, size in enumerate(sizes) for row in range(size)]

    def _batch(self, group: int, number: int) -> Any:
        if (self, group, number) not in _batches:
            cursor = _cursors.pop(self, None)
            if cursor is None or cursor[0] != group or cursor[1] > number:
                cursor = group, 0, _open(self.path).iter_batches(_BATCH_ROWS, [group], [self.column], use_threads=False)
            for at in range(cursor[1], number + 1):
                _batches[self, group, at] = next(cursor[2]).column(0)
                _batches.move_to_end((self, group, at))
                while (
                    len(_batches) > _KEPT_BATCHES
                    or sum(each.nbytes for each in [*_batches.values()][:-1]) > _KEPT_BYTES
                ):
                    _batches.popitem(last=False)
            _cursors[self] = group, number + 1, cursor[2]
            if len(_cursors) > _KEPT_CURSORS:
                _cursors.popitem(last=False)
        return _batches[self, group, number]

    def _cell(self, row: int) -> Any:
        group, place = self._places[row]
        with _reading, _checked(self.path, ItemError):
            return self._batch(group, place // _BATCH_ROWS)[place % _BATCH_ROWS].as_py()

    def _open(self, row: int, name: str) -> IO[bytes]:
        cell = self._cell(row)
        data, path = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (cell, None)
        if data:
            return io.BytesIO(data)
        if path and self.folder:
            return self.folder.open(self.folder.name(path, where=f"{self.path}, row {row + 1}"))
        raise ItemError(f"{name}: {self.path} does not hold this file")

    def head(self, row: int) -> bytes | None:
        """The first bytes of a cell's file, or None if the cell is null."""
        if self._cell(row) is None:
            return None
        with self._open(row, f"row {row + 1}") as file:
            return file.read(16)

    def media(self, row: int, name: str) -> Media:
        return Media(name, functools.partial(self._open, row, name))
