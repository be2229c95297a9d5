"""MeasureBench: reading instruments. Its totals are means over rows, by split, instrument type and design."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from embench.benchmarks.base import Benchmark, OfficialRule
from embench.benchmarks.measurebench.release import MeasureBenchRelease
from embench.benchmarks.published import published_table
from embench.benchmarks.result_files import Answered, by_task, only_run
from embench.config import Scoring, Settings
from embench.data.records import fold
from embench.kinds import Grade
from embench.kinds.reading import label_of, verdict_values
from embench.metrics.interval_match.official_rule import Verdict, official_reading, official_span, official_verdict
from embench.types import Item, Reply, Score

_PUBLISHED = """
scope          | metric     | Gemini-2.5-Pro | Qwen3-VL-235B | GPT-5 | Qwen2.5-VL-7B
real_world     | accuracy   | 30.2           | 22.6          | 19.8  | 14.6
real_world     | number_acc | 30.7           | 23.0          | 19.9  | 15.0
real_world     | unit_acc   | 96.2           | 95.7          | 96.0  | 93.4
synthetic_test | accuracy   | 26.3           | 19.0          | 16.9  | 10.9
synthetic_test | number_acc | 26.8           | 19.6          | 17.5  | 11.5
synthetic_test | unit_acc   | 93.1           | 94.4          | 94.3  | 88.5
"""
# The authors name a result file MODEL_real.json or MODEL_syth.json, spelled so.
_FILE_ENDINGS = {"real_world": "_real", "synthetic_test": "_syth"}


class MeasureBenchReading(OfficialRule):
    def grade(self, item: Item, reply: Reply, scoring: Scoring) -> Grade:
        label = label_of(item)
        if label is None:
            return Grade(None, verdict_values(Verdict.miss(has_unit=False)), {"raised": True})
        verdict = official_verdict(reply.text, label)
        facts = {"raised": verdict.raised, "official_span": official_span(reply.text, label)}
        return Grade(official_reading(reply.text, label), verdict_values(verdict), facts)


class MeasureBench(Benchmark):
    release = MeasureBenchRelease()
    builder_path = "embench.loading_scripts.measurebench:MeasureBench"
    # No limit of the publisher's is known, and the prompt lets a model reason before it answers.
    max_new_tokens = 2048
    official_rules = {"reading": MeasureBenchReading()}
    published_columns, published = published_table(_PUBLISHED)
    id_fields = ("question_id",)
    reply_fields = ("answer",)

    def scopes(self, row: Mapping[str, Any]) -> list[str]:
        groups = [f"{column}/{row[column]}" for column in ("design", "image_type") if row[column]]
        return ["overall", row["task"], *groups, *(f"{row['task']}/{group}" for group in groups)]

    def departures(self, settings: Settings, scoring: Scoring, scores: Sequence[Score]) -> list[str]:
        raised = sum(bool(score.facts.get("raised")) for score in scores)
        if not raised:
            return []
        return [f"{raised} rows on which the authors' evaluator would raise an error are scored wrong"]

    def task_in_name(self, path: Path) -> str | None:
        name = fold(path.stem)
        for task, ending in _FILE_ENDINGS.items():
            if name.endswith(ending):
                return task
        named = [task for task in self.release.tasks if task in name or task == fold(path.parent.name)]
        return named[0] if len(named) == 1 else None

    def prediction_files(self, answered: Answered, model: str, settings: Settings) -> dict[str, str]:
        files = {}
        for task, pairs in by_task(only_run(answered)).items():
            records = [{"question_id": item["question_id"], "answer": reply.text} for item, reply in pairs]
            files[f"{model}{_FILE_ENDINGS[task]}.json"] = json.dumps(records, indent=2) + "\n"
        return files
