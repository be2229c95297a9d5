"""CV-Bench: counting, relations, depth and distance. Its total weighs the 2D and the 3D questions alike."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from embench.benchmarks.base import OfficialRule
from embench.benchmarks.choice_release import ChoiceRelease, picture_cluster
from embench.benchmarks.listed_options import ListedOptionsBenchmark, prompt_columns
from embench.benchmarks.published import published_table
from embench.config import Scoring
from embench.data.folder import Folder
from embench.data.records import Record, as_text, fold
from embench.data.table_release import picture_in
from embench.errors import RowError, listing, quoted
from embench.kinds import Grade
from embench.types import Item, Reply, Row

_PUBLISHED = """
scope   | metric | MiMo-Embodied | GPT-5 | RoboBrain-7B-2.0 | Gemini Robotics-ER 1.5 | GPT-4o
overall | score  | 88.82         | 86.1  | 85.75            | 84.3                   | 78.63
"""
_SOURCES = ("ade20k", "coco", "omni3d")
# The text up to the last "answer is", then up to the last "answer:" in the rest, then white space and parentheses.
_BEFORE_THE_LETTER = re.compile(r"(?ai:.*answer is)?(?ai:.*answer:)?\s*\(*", re.DOTALL)


class CvBenchRelease(ChoiceRelease):
    name = "cvbench"
    title = "CV-Bench"
    repo = "nyu-visionx/CV-Bench"
    licence = "Apache-2.0"
    licence_id = "apache-2.0"
    terms = "Apache-2.0, by its card. The pictures come from ADE20K, COCO and Omni3D, which have terms of their own."
    citation = "CV-Bench, arXiv:2406.16860"
    sizes = {("count",): 788, ("relation",): 650, ("depth",): 600, ("distance",): 600}
    own_columns = ("task", "source", "choices", "answer")
    own_stems = ("test_2d", "test_3d")
    picture_columns = ("image",)

    def patterns(self, task: str) -> list[str]:
        return ["test_2d.parquet" if task in ("count", "relation") else "test_3d.parquet"]

    def records(self, folder: Folder, file: str) -> Iterator[Record | RowError]:
        for record in super().records(folder, file):
            # The JSON Lines form names each picture, from its own folder.
            if isinstance(record, Record) and not record.get("image") and as_text(record.get("filename")):
                record["image"] = posixpath.join(posixpath.dirname(file), as_text(record["filename"]))
            yield record

    def task_of(self, record: Record, file: str) -> str:
        return record.text("task")

    def id_of(self, record: Record, task: str) -> str:
        # A task is all 2D or all 3D, so this is unique even if each of the two files counts from 0.
        return f"{task}/{record.text('idx')}"

    def row(self, folder: Folder, record: Record, task: str) -> Row:
        source = fold(record.text("source"))
        if source not in _SOURCES:
            raise record.error(f"its source, {quoted(record['source'])}, is none of {listing(_SOURCES)}")
        picture = picture_in(folder, record, "image")
        # Questions on one photo have different boxes drawn on it, so their pictures' bytes differ.
        photo = as_text(record.get("source_filename"))
        return {
            **prompt_columns(record),
            "cluster": f"{source}/{photo}" if photo else picture_cluster([picture]),
            "image": picture,
            "idx": record.text("idx"),
            "source": source,
        }


class CvBenchRule(OfficialRule):
    """The first character after the last marker must be the letter, so "Based on..." is B.

    The publisher also trims punctuation from the reply's end, which cannot change a first character that is a letter.
    """

    def grade(self, item: Item, reply: Reply, scoring: Scoring) -> Grade:
        before = _BEFORE_THE_LETTER.match(reply.text)
        assert before
        at = before.end()
        answer = reply.text[at : at + 1]
        is_right = answer.lower() == item.reference.lower()
        span = [at, at + 1] if answer else None
        return Grade(answer.upper() or None, {"accuracy": float(is_right)}, {"official_span": span})


class CvBench(ListedOptionsBenchmark):
    release = CvBenchRelease()
    builder_path = "embench.loading_scripts.cvbench:CvBench"
    adds_request = True
    official_rules = {"choice": CvBenchRule()}
    averages = {"2d": ("ade20k", "coco"), "3d": ("omni3d",), "overall": ("2d", "3d")}
    main_scopes = ("2d", "3d")
    published_columns, published = published_table(_PUBLISHED)
    published_note = (
        "figures from MiMo-Embodied's README and, second-hand, the reports of Gemini Robotics 1.5 and RoboBrain 2.0"
    )
    id_fields = ("idx",)

    def groups(self, row: Mapping[str, Any]) -> list[str]:
        return [row["source"]]
