"""MeasureBench: Parquet shards with embedded pictures, named by split."""

import functools
import json
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from embench.data.folder import Folder
from embench.data.odd_rows import OddRow, question_of, read_rows
from embench.data.parquet import Cells, column_types, parquet_records
from embench.data.records import Record, as_text, fold
from embench.data.release import Release
from embench.errors import InputError, listing, quoted
from embench.metrics.interval_match.careful_rule import parse_label
from embench.types import Row


def _as_json(value: object) -> str:
    """A field as JSON text. A string is taken to be JSON already."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def _meta_info(value: object) -> list[dict[str, str]]:
    """The publisher's notes as a list of keys and values, because their keys vary from row to row."""
    notes = value if isinstance(value, dict) else {"text": value}
    return [{"key": str(key), "value": _as_json(note)} for key, note in notes.items() if note is not None]


def _is_label(reference: str) -> bool:
    try:
        parse_label(reference)
    except ValueError:
        return False
    return True


def _is_shard_of(task: str, name: str) -> bool:
    path = PurePosixPath(name)
    return fold(path.name).startswith(task) or fold(path.parent.name) == task


def _records(folder: Folder, files: Sequence[str]) -> Iterator[Record]:
    """The shards' rows. The `image` of each is a function that gives its picture, given a name for it."""
    for name in files:
        path = folder.path(name)
        columns = {fold(column): column for column in column_types(path)}
        if "image" not in columns:
            raise InputError(f"{path}: it has no 'image' column; its columns are {listing(columns, 12)}")
        pictures = Cells(path, columns["image"], folder)
        for index, record in enumerate(parquet_records(path, without=[columns["image"]])):
            record["image"] = functools.partial(pictures.media, index)
            yield record


class MeasureBenchRelease(Release):
    name = "measurebench"
    title = "MeasureBench"
    repo = "FlagEval/MeasureBench"
    licence = "CC BY-SA 4.0"
    licence_id = "cc-by-sa-4.0"
    terms = (
        "CC BY-SA 4.0, as reported second-hand: check the publisher's card. Share adaptations under the same licence."
    )
    citation = "MeasureBench, arXiv:2510.26865"
    sizes = {("real_world",): 1272, ("synthetic_test",): 1170}

    def patterns(self, task: str) -> list[str]:
        return [f"data/{task}*.parquet"]

    def label_files(self, folder: Folder) -> dict[str, list[str]]:
        names = folder.files(".parquet")
        found = {}
        for task in self.tasks:
            shards = [name for name in names if _is_shard_of(task, name)]
            if shards:
                found[task] = shards
        return found

    def rows(self, folder: Folder, task: str, files: Sequence[str]) -> Iterator[Row | OddRow]:
        row_of = functools.partial(self._row, task)
        records = _records(folder, files)
        rows = list(read_rows(task, records, lambda record: f"{task}/{record.text('question_id')}", row_of))
        labels = [row["reference"] for row in rows if isinstance(row, dict)]
        if len(labels) > 1 and not any(map(_is_label, labels)):
            raise InputError(
                f'{folder.path(files[0])}: no evaluator_kwargs is like {{"interval": [low, high], "units": [...]}}; '
                f"the first is {quoted(labels[0])}"
            )
        return iter(rows)

    def _row(self, task: str, record: Record) -> Row:
        question_id = record.text("question_id")
        item_id = f"{task}/{question_id}"
        record.where += f" ({question_id})"
        reference = _as_json(record[record.key("evaluator_kwargs")])
        if not _is_label(reference):  # The authors' code would raise, and such a row counts as wrong.
            record.note(f"its label {quoted(reference)} gives no interval, so no reply is right")
        return {
            "id": item_id,
            "task": task,
            "kind": "reading",
            "question": question_of(record),
            "cluster": item_id,
            "reference": reference,
            "image": record["image"](item_id),
            "question_id": question_id,
            "image_type": as_text(record.get("image_type")),
            "design": as_text(record.get("design")).lower(),
            "evaluator": as_text(record.get("evaluator")),
            "evaluator_kwargs": reference,
            "meta_info": _meta_info(record.get("meta_info")),
        }
