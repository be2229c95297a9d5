"""RoboSpatial-Home: pointing to free space in rooms, and yes-or-no questions on what fits and what lies where."""

import re
from collections.abc import Mapping
from typing import Any

from embench.benchmarks.base import OfficialRule
from embench.benchmarks.pointing import PointingBenchmark, PointsRule, shards_with
from embench.benchmarks.published import published_table
from embench.config import Scoring
from embench.data.folder import Folder
from embench.data.records import Record, fold
from embench.data.table_release import TableRelease, picture_in
from embench.errors import quoted
from embench.kinds import Grade
from embench.metrics.points_in_mask.publishers import PUBLISHERS
from embench.types import Item, Reply, Row

_PUBLISHED = """
scope   | metric | Qwen3-VL-235B Thinking | RoboBrain2.5-8B | GPT-5 | GPT-4o
overall | score  | 73.9                   | 73.0            | 52.5  | 45.3
"""
_YES_NO_SPLITS = ("compatibility", "configuration")


class RoboSpatialRelease(TableRelease):
    name = "robospatial"
    title = "RoboSpatial-Home"
    repo = "chanhee-luke/RoboSpatial-Home"
    licence = "Apache-2.0"
    licence_id = "apache-2.0"
    terms = "Apache-2.0."
    citation = "RoboSpatial, arXiv:2411.16537"
    sizes = {("context",): 122, ("compatibility",): 105, ("configuration",): 123}
    keeps_mask_files = True
    picture_columns = ("img", "mask")

    def patterns(self, task: str) -> list[str]:
        return [f"data/{task}*.parquet"]

    def tables(self, folder: Folder) -> list[str]:
        return shards_with(folder, ("question", "answer", "img"))

    def task_of(self, record: Record, file: str) -> str:
        in_path = [word for word in re.split(r"[/_.]", fold(file)) if word in self.tasks]
        return in_path[-1] if in_path and not record.get("category") else record.text("category")

    def id_of(self, record: Record, task: str) -> str:
        return f"{task}/{record.id}"

    def row(self, folder: Folder, record: Record, task: str) -> Row:
        answer = record.text("answer")
        row = {"question": record.text("question"), "image": picture_in(folder, record, "img"), "answer": answer}
        if answer.lower() in ("yes", "no"):
            return row | {"kind": "yes_no", "reference": answer.lower(), "mask": None}
        if task in _YES_NO_SPLITS:
            raise record.error(f"its answer must be Yes or No, not {quoted(answer)}")
        if not record.get("mask"):
            raise record.error("it has no 'mask', which the publisher's rule has needed since May 2026")
        reference = PUBLISHERS[self.name].goal().as_reference()
        return row | {"kind": "points", "reference": reference, "mask": picture_in(folder, record, "mask")}


class StartsWithLabel(OfficialRule):
    """The reply need only start with the label, so "Not sure" passes for no."""

    def grade(self, item: Item, reply: Reply, scoring: Scoring) -> Grade:
        said = reply.text.lstrip()
        answer = next((word for word in ("yes", "no") if said.lower().startswith(word)), None)
        start = len(reply.text) - len(said)
        span = [start, start + len(answer)] if answer else None
        return Grade(answer, {"accuracy": float(answer == item.reference)}, {"official_span": span})


class RoboSpatial(PointingBenchmark):
    release = RoboSpatialRelease()
    builder_path = "embench.loading_scripts.robospatial:RoboSpatial"
    official_rules = {"points": PointsRule("robospatial"), "yes_no": StartsWithLabel()}
    averages = {"overall": ("context", *_YES_NO_SPLITS), "pooled": ()}
    main_scopes = ("context", *_YES_NO_SPLITS, "pooled")
    published_columns, published = published_table(_PUBLISHED)
    published_note = "figures from the authors' leaderboard"

    def groups(self, row: Mapping[str, Any]) -> list[str]:
        return ["pointing" if row["kind"] == "points" else "yes_no"]
