"""Where2Place: pointing to several spots in a free area that is named by its relation to other things."""

import posixpath
from collections.abc import Iterator

from embench.benchmarks.pointing import PointingBenchmark, PointsRule, shards_with
from embench.benchmarks.published import published_table
from embench.data.folder import Folder
from embench.data.records import Record
from embench.data.table_release import TableRelease, picture_in
from embench.errors import RowError
from embench.metrics.points_in_mask.publishers import PUBLISHERS
from embench.types import Row

_PUBLISHED = """
scope   | metric | RoboBrain-7B-2.0 | Gemini Robotics-ER 1.5 | RoboPoint | GPT-4o
overall | score  | 63.59            | 59.0                   | 46.77     | 29.06
"""
_QUESTIONS = "point_questions.jsonl"


class Where2PlaceRelease(TableRelease):
    name = "where2place"
    title = "Where2Place"
    repo = "wentao-yuan/where2place"
    licence = "Apache-2.0"
    licence_id = "apache-2.0"
    terms = "Apache-2.0, as reported second-hand: check the publisher's card."
    citation = "RoboPoint, arXiv:2406.10721"
    sizes = {("seen",): 70, ("unseen",): 30}
    keeps_mask_files = True
    picture_columns = ("image", "mask")
    marks = ("question_id", "text")

    def patterns(self, task: str) -> list[str]:
        return [_QUESTIONS, "data/test-*.parquet"]

    def tables(self, folder: Folder) -> list[str]:
        """The authors' list of questions, or else the shards of FlagEval's copy."""
        lists = [name for name in folder.files(_QUESTIONS) if not name.lower().endswith(".parquet")]
        return lists[:1] or shards_with(folder, ("question_id", "question", "image", "mask"))

    def records(self, folder: Folder, file: str) -> Iterator[Record | RowError]:
        """The authors' questions name only a picture's file. A mask is numbered by its question's line."""
        base = posixpath.dirname(file)
        for number, record in enumerate(super().records(folder, file)):
            if isinstance(record, Record) and not file.lower().endswith(".parquet"):
                record["pictures"] = posixpath.join(base, "images")
                record["mask"] = posixpath.join(base, f"masks/{number:02}.jpg")
            yield record

    def task_of(self, record: Record, file: str) -> str:
        return record.text("category", "question_type")

    def id_of(self, record: Record, task: str) -> str:
        return f"{task}/{record.text('question_id')}"

    def row(self, folder: Folder, record: Record, task: str) -> Row:
        return {
            "kind": "points",
            "question": record.text("text", "question"),
            "reference": PUBLISHERS[self.name].goal().as_reference(),
            "image": picture_in(folder, record, "image", base=record.get("pictures", "")),
            "mask": picture_in(folder, record, "mask"),
            "question_id": record.text("question_id"),
        }


class Where2Place(PointingBenchmark):
    release = Where2PlaceRelease()
    builder_path = "embench.loading_scripts.where2place:Where2Place"
    official_rules = {"points": PointsRule("where2place")}
    main_scopes = ("seen", "unseen")
    published_columns, published = published_table(_PUBLISHED)
    published_note = (
        "figures second-hand, from that paper and the reports of Gemini Robotics 1.5 and of RoboBrain 2.0, "
        "which leaves out some questions"
    )
