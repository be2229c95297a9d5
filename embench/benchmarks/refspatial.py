"""RefSpatial-Bench: pointing to an object or a free place that a phrase refers to in several steps."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from embench.benchmarks.pointing import PointingBenchmark, PointsRule, is_usual, shards_with
from embench.benchmarks.published import published_table
from embench.data.folder import Folder
from embench.data.records import Record, as_text, fold
from embench.data.table_release import TableRelease, picture_in
from embench.errors import RowError, listing
from embench.kinds.geometry import axes_sentence, closing_sentence
from embench.metrics.points_in_mask.publishers import PUBLISHERS
from embench.types import Item, Row

_PUBLISHED = """
scope   | metric | Qwen3-VL-8B | RoboBrain-32B-2.0 | Gemini Robotics-ER 1.5 | Gemini 2.5 Pro | GPT-4o
overall | score  | 54.2        | 54.00             | 48.5                   | 38.16          | 8.78
"""
# The form that each of the publisher's readers can read, by the scale that chooses it.
_FORMS = {
    "unit": "Give one or more points as a list: [({0}, {1}), ...].",
    "pixel": "Give one or more points as a list of whole numbers: [({0}, {1}), ...].",
    "percent": 'Give one or more points as a list in one tag: <points x1="..." y1="..." x2="..." y2="...">.',
    "permille": 'Give one or more points as a JSON list in a fenced code block: [{{"point": [{0}, {1}]}}, ...].',
}


class RefSpatialRelease(TableRelease):
    name = "refspatial"
    title = "RefSpatial-Bench"
    repo = "BAAI/RefSpatial-Bench"
    licence = "Apache-2.0"
    licence_id = "apache-2.0"
    terms = "Apache-2.0."
    citation = "RoboRefer, arXiv:2506.04308"
    sizes = {("location",): 100, ("placement",): 100, ("unseen",): 77}
    keeps_mask_files = True
    picture_columns = ("image", "mask")
    marks = ("prompt", "rgb_path")

    def patterns(self, task: str) -> list[str]:
        return [f"data/{task}*.parquet"]

    def _split_of(self, folder: Folder, file: str) -> str | None:
        """The split that a file, or else the folder that holds it, is named for."""
        path = folder.root / file
        first_words = [re.split(r"[_.]", fold(name))[0] for name in (path.name, path.parent.name)]
        return next((word for word in first_words if word in self.tasks), None)

    def tables(self, folder: Folder) -> list[str]:
        """Each split's Parquet shards, or else its question.json."""
        lists = [name for name in folder.files("question.json") if not name.lower().endswith(".parquet")]
        shards = shards_with(folder, ("prompt", "image", "mask"), is_only_form=not lists)
        in_shards = {self._split_of(folder, name) for name in shards}
        return shards + [name for name in lists if self._split_of(folder, name) not in in_shards]

    def records(self, folder: Folder, file: str) -> Iterator[Record | RowError]:
        split = self._split_of(folder, file)
        for record in super().records(folder, file):
            if isinstance(record, Record):
                # The paths in a question.json start from its own folder.
                record["folder"] = posixpath.dirname(file) if "rgb_path" in record else ""
                if split:
                    record["split"] = split
            yield record

    def task_of(self, record: Record, file: str) -> str:
        if not record.get("split"):
            raise record.error(f"neither its file nor its folder is named for a split: {listing(self.tasks)}")
        return record.text("split")

    def id_of(self, record: Record, task: str) -> str:
        return f"{task}/{record.text('id')}"

    def row(self, folder: Folder, record: Record, task: str) -> Row:
        step = as_text(record.get("step"))
        return {
            "kind": "points",
            "question": record.text("prompt"),
            "reference": PUBLISHERS[self.name].goal().as_reference(),
            "image": picture_in(folder, record, "rgb_path", "image", base=record["folder"]),
            "mask": picture_in(folder, record, "mask_path", "mask", base=record["folder"]),
            "object": as_text(record.get("object")),
            "suffix": as_text(record.get("suffix")),
            "step": int(step) if step.isdecimal() and len(step) < 10 else None,
        }


class RefSpatial(PointingBenchmark):
    release = RefSpatialRelease()
    builder_path = "embench.loading_scripts.refspatial:RefSpatial"
    official_rules = {"points": PointsRule("refspatial")}
    averages = {"overall": ("location", "placement"), "pooled": ()}
    main_scopes = ("location", "placement", "unseen", "pooled")
    published_columns, published = published_table(_PUBLISHED)
    published_note = "figures second-hand, from the reports of Qwen3-VL, RoboBrain 2.0 and Gemini Robotics 1.5"

    def format_request(self, item: Item, variables: Mapping[str, Any]) -> str:
        if item["suffix"] and is_usual(variables["coordinates"], variables["axis_order"], variables["cot"]):
            return str(item["suffix"])
        form = _FORMS[variables["coordinates"]].format(*variables["axis_order"])
        return "\n".join([form, axes_sentence(variables), closing_sentence(variables, "list")])
