"""BEAR: pointing, boxes, trajectories, and spatial and task reasoning."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from embench.benchmarks.base import Benchmark
from embench.benchmarks.bear.official import BearBox, BearPoint
from embench.benchmarks.bear.release import CATEGORIES, VIDEO_ONLY_TASKS, BearRelease, file_stem, records
from embench.benchmarks.bear.totals import METRICS, BearTotals
from embench.benchmarks.published import published_table
from embench.benchmarks.result_files import Answered, publisher_id
from embench.benchmarks.totals import Totaller
from embench.config import Scoring, Settings
from embench.data.records import Record, fold
from embench.errors import InputError
from embench.types import MEDIA_COLUMNS, Clip, Item, Picture, Score

_PUBLISHED = """
scope                         | metric           | Human | GPT-5 | Gemini-2.5-Pro | GPT-4o | Qwen2.5-VL-7B
general_object_pointing       | accuracy         | 95.5  | 70.00 | 55.00          | 40.59  | 6.18
spatial_relationship_pointing | accuracy         | 92    | 63.69 | 42.48          | 27.12  | 1.63
semantic_part_pointing        | accuracy         | 93.5  | 54.90 | 55.41          | 34.39  | 0.96
general_object_bbox           | iou              | 0.830 | 0.411 | 0.144          | 0.227  | 0.007
spatial_relationship_bbox     | iou              | 0.770 | 0.326 | 0.103          | 0.118  | 0.003
semantic_part_bbox            | iou              | 0.820 | 0.352 | 0.177          | 0.202  | 0.009
next_action_prediction        | accuracy         | 92    | 61.00 | 49.00          | 46.00  | 32.33
task_progress_reasoning       | accuracy         | 87.5  | 59.67 | 52.00          | 43.67  | 40.67
gripper_trajectory            | accuracy         | 96.5  | 66.99 | 66.67          | 41.99  | 54.49
human_hand_trajectory         | accuracy         | 94    | 67.34 | 65.99          | 35.35  | 48.15
object_trajectory             | accuracy         | 89    | 49.67 | 48.33          | 30.67  | 30.00
object_localization           | accuracy         | 94.5  | 72.31 | 64.50          | 60.91  | 38.44
path_planning                 | accuracy         | 83.5  | 50.24 | 40.10          | 33.33  | 31.40
relative_direction            | accuracy         | 88.5  | 47.00 | 44.00          | 31.00  | 21.00
long_horizon                  | episode_accuracy | 92.5  | 40.00 | 31.43          | 31.43  | 22.86
"""


class Bear(Benchmark):
    release = BearRelease()
    builder_path = "embench.loading_scripts.bear:Bear"
    frames = 16
    official_rules = {"point": BearPoint(), "box": BearBox()}
    metrics = METRICS
    headline = "score"
    main_scopes = tuple(CATEGORIES)
    published_columns, published = published_table(_PUBLISHED, as_printed=["iou"])
    id_fields = ("idx",)
    reply_fields = ("direct_reply", "cot_reply")

    def media(self, row: Mapping[str, Any], settings: Settings) -> tuple[Picture | Clip, ...]:
        if row["task"] in VIDEO_ONLY_TASKS and row.get("video"):
            return (self.clip(row, settings),)
        return super().media(row, settings)

    def scopes(self, row: Mapping[str, Any]) -> list[str]:
        return list(dict.fromkeys(["overall", row["category"], row["task"]]))

    def totals(self, scores: Sequence[Score], protocol: str) -> Totaller:
        return BearTotals(scores, protocol)

    def departures(self, settings: Settings, scoring: Scoring, scores: Sequence[Score]) -> list[str]:
        has_letters = any(score.facts["kind"] == "choice" for score in scores)
        if scoring.judge_all or not has_letters:
            return []
        if scoring.judge:
            return ["letters read by rules first, not all by a judge"]
        return ["letters read by rules, not by a judge"]

    def prediction_records(self, path: Path) -> Iterator[Record]:
        first = next(super().prediction_records(path), None)
        is_plain = first is None or "text" in first or path.suffix.lower() not in (".json", ".jsonl")
        if is_plain:
            yield from super().prediction_records(path)
            return
        for key, record in records(path):
            record["id"] = key
            yield record

    def reply_field(self, record: Record, prompt: str) -> str:
        return record.key("text", f"{prompt}_reply")

    def task_in_name(self, path: Path) -> str | None:
        name = fold(path.stem)
        return next((task for task in self.release.tasks if task in name or file_stem(task) in name), None)

    def prediction_files(self, answered: Answered, model: str, settings: Settings) -> dict[str, str]:
        files: dict[str, dict[str, dict[str, Any]]] = {}
        for prompt, pairs in answered.items():
            for item, reply in sorted(pairs, key=lambda pair: _repeat_number(pair[0])):
                name = f"{item['category']}/final_{model}_evaluate_{file_stem(item.task)}.json"
                record = files.setdefault(name, {}).setdefault(item.id, _input_record(item))
                if record["options"] and record["options"] != item.options:
                    raise InputError(f"the runs showed the options of {item.id} in different orders; write them apart")
                record[f"{prompt}_reply"] = reply.text
        return {name: json.dumps(list(by_id.values()), indent=2) + "\n" for name, by_id in files.items()}


def _repeat_number(item: Item) -> int:
    """2 for the second item with its `idx`, and so on. Only their order in a file tells such items apart."""
    repeat = re.search(r"#(\d+)$", item.id)
    return int(repeat[1]) if repeat else 1


def _input_record(item: Item) -> dict[str, Any]:
    """The item as the release's own file has it."""
    record = {
        "idx": publisher_id(item["idx"]),
        "category": item["publisher_category"],
        "question": item.question,
        "options": dict(item.options) or "",
        "gt": item.reference or "",
    }
    for column in MEDIA_COLUMNS:
        record[column] = _path_from_category(item[column].name, item["category"]) if item[column] else ""
    if item["episode"]:
        record["episode"] = item["episode"]
    return record


def _path_from_category(name: str, category: str) -> str:
    """A path from the release's root, as a path from the category's folder, where the task's file lies."""
    whole, found, inside = f"/{name}".partition(f"/{category}/")
    return inside if found else posixpath.relpath(whole, "/")
