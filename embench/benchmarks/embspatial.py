"""EmbSpatial-Bench: six relations between objects, as an agent in a room sees them. Its total is the accuracy."""

import base64
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from embench.benchmarks.choice_release import ChoiceRelease, picture_cluster
from embench.benchmarks.leaderboard import LeaderboardBenchmark
from embench.benchmarks.published import published_table
from embench.config import Scoring, Settings
from embench.data.folder import Folder
from embench.data.odd_rows import OddRow, question_of
from embench.data.records import Record, as_text, fold
from embench.data.release import lettered
from embench.data.spool import Spool
from embench.errors import RowError, listing, quoted
from embench.types import Media, Row, Score

_PUBLISHED = """
scope   | metric | GPT-5 | Qwen3-VL-8B | Gemini Robotics-ER 1.5 | RoboBrain-7B-2.0 | GPT-4o
overall | score  | 81.5  | 78.5        | 78.4                   | 76.32            | 71.92
"""
_DISTANCES = ("close", "far")


def _numbered(id: str, seen: Counter[str]) -> str:
    """The id, with "#2" added if this is its second time, and so on."""
    seen[id] += 1
    return id if seen[id] == 1 else f"{id}#{seen[id]}"


def _take_picture(record: Record, spool: Spool, name: str) -> Media | None:
    """The record's picture, embedded or in base64. Its text is taken out of the record, which is kept in memory."""
    for cell in [record.pop("image", None), record.pop("image_base64", None)]:
        if isinstance(cell, Media):
            return cell
        if isinstance(cell, str) and cell:
            without_prefix = cell.rpartition("base64,")[2]
            with suppress(ValueError):
                return spool.add(name, base64.b64decode(without_prefix))
    return None


class EmbSpatialRelease(ChoiceRelease):
    name = "embspatial"
    title = "EmbSpatial-Bench"
    repo = "Phineas476/EmbSpatial-Bench"
    licence = "CC BY 4.0"
    licence_id = "cc-by-4.0"
    terms = "CC BY 4.0. The pictures come from Matterport3D, AI2-THOR and ScanNet, which have terms of their own."
    citation = "EmbSpatial-Bench, arXiv:2406.05756"
    sizes = {("close",): 612, ("far",): 594, ("above",): 596, ("under",): 602, ("left",): 616, ("right",): 620}
    own_columns = ("relation", "answer_options", "answer")
    own_stems = ("embspatial_bench",)
    other_splits = ("train", "val", "validation", "sft")
    picture_columns = ("image",)

    def patterns(self, task: str) -> list[str]:
        # The second is for copies, such as FlagEval's.
        return ["embspatial_bench.json", "*test*.parquet"]

    def records(self, folder: Folder, file: str) -> Iterator[Record | RowError]:
        spool = Spool()
        for number, record in enumerate(super().records(folder, file), 1):
            if isinstance(record, Record):
                record["image"] = _take_picture(record, spool, f"{file}, record {number}, image")
            yield record

    def rows(self, folder: Folder, task: str, files: Sequence[str]) -> Iterator[Row | OddRow]:
        # The ids are not known to be unique, and the publisher scores every question.
        seen: Counter[str] = Counter()
        for row in super().rows(folder, task, files):
            if not isinstance(row, OddRow):
                row["id"] = _numbered(row["id"], seen)
            yield row

    def task_of(self, record: Record, file: str) -> str:
        return record.text("relation")

    def id_of(self, record: Record, task: str) -> str:
        return f"{task}/{record.text('question_id')}"

    def row(self, folder: Folder, record: Record, task: str) -> Row:
        if not record["image"]:
            raise record.error(f"it has no picture in 'image' or 'image_base64'; its keys are {listing(record, 12)}")
        choices = lettered(record, record.literal(record.key("answer_options")))
        letters_by_index = {str(ascii_uppercase.index(letter)): letter for letter in choices["letters"]}
        answer = record.text("answer")
        if answer not in letters_by_index:
            raise record.error(f"'answer' must be the index of an option, counting from 0, not {quoted(answer)}")
        source = as_text(record.get("data_source"))
        scene = as_text(record.get("scene_id"))
        return {
            "kind": "choice",
            "question": question_of(record),
            "cluster": f"{source}/{scene}" if scene else picture_cluster([record["image"]]),
            **choices,
            "reference": letters_by_index[answer],
            "image": record["image"],
            "question_id": record.text("question_id"),
            "data_source": source,
        }


class EmbSpatial(LeaderboardBenchmark):
    """The authors published no scorer, so both protocols read letters as for any choice."""

    release = EmbSpatialRelease()
    builder_path = "embench.loading_scripts.embspatial:EmbSpatial"
    main_scopes = ("distance", "direction")
    published_columns, published = published_table(_PUBLISHED)
    published_note = "figures second-hand, from the reports of Gemini Robotics 1.5, Qwen3-VL and RoboBrain 2.0"
    id_fields = ("question_id",)

    def groups(self, row: Mapping[str, Any]) -> list[str]:
        return ["distance" if row["task"] in _DISTANCES else "direction"]

    def departures(self, settings: Settings, scoring: Scoring, scores: Sequence[Score]) -> list[str]:
        return ["letters read by embench, because the authors published no scorer"]

    def prediction_records(self, path: Path) -> Iterator[Record]:
        """A record may give its `relation`. Where that and `question_id` repeat, only the order tells them apart."""
        seen: Counter[str] = Counter()
        for record in super().prediction_records(path):
            if "id" not in record and "relation" in record:
                record["id"] = _numbered(f"{fold(record['relation'])}/{record.text('question_id')}", seen)
            yield record
