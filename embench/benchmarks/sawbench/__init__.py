"""SAW-Bench: questions on egocentric video. Its total is the accuracy over all questions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from embench.benchmarks.base import Benchmark
from embench.benchmarks.published import published_table
from embench.benchmarks.result_files import Answered, by_task, json_lines, only_run, publisher_id
from embench.benchmarks.sawbench.release import SawBenchRelease
from embench.config import Scoring, Settings
from embench.data.records import fold
from embench.types import Item, Reply, Score

_PUBLISHED = """
scope        | metric   | Human | Gemini 3 Flash | GPT-5.2 | Qwen2.5-VL 7B | Blind (GPT-5.2) | Socratic (GPT-5.2)
overall      | accuracy | 91.55 | 53.89          | 41.04   | 31.48         | 31.34           | 31.34
localization | accuracy | 94.00 | 48.50          | 45.50   | 38.50         | 38.00           | 40.50
direction    | accuracy | 89.39 | 41.13          | 25.78   | 19.06         | 23.02           | 20.62
shape        | accuracy | 97.62 | 64.84          | 50.55   | 43.59         | 36.63           | 41.58
revplan      | accuracy | 93.01 | 61.57          | 44.98   | 26.20         | 24.02           | 24.02
memory       | accuracy | 88.50 | 66.00          | 63.00   | 38.00         | 38.00           | 32.00
affordance   | accuracy | 79.01 | 70.99          | 62.96   | 49.38         | 54.32           | 50.62
"""


class SawBench(Benchmark):
    release = SawBenchRelease()
    builder_path = "embench.loading_scripts.sawbench:SawBench"
    fps = 2.0
    video_note = "The video is filmed from your own point of view."
    # The authors also read letters by rules and then by a judge, so both protocols grade alike.
    official_rules = {}
    published_columns, published = published_table(_PUBLISHED)
    id_fields = ("question_id", "qid")
    reply_fields = ("response", "model_response", "model_answer", "output")

    def departures(self, settings: Settings, scoring: Scoring, scores: Sequence[Score]) -> list[str]:
        if scoring.judge_all:
            return ["every letter read by a judge, not by rules first"]
        return [] if scoring.judge else ["letters read by rules alone, with no judge for the rest"]

    def task_in_name(self, path: Path) -> str | None:
        names = (fold(name) for name in (path.parent.parent.name, path.parent.name, path.stem))
        return next((name for name in names if name in self.release.tasks), None)

    def prediction_files(self, answered: Answered, model: str, settings: Settings) -> dict[str, str]:
        sampling = f"{settings.frames}_frames" if settings.frames else f"{settings.fps or self.fps:g}"
        files = {}
        for task, pairs in by_task(only_run(answered)).items():
            records = [_record(item, reply) for item, reply in pairs]
            files[f"results/{task}/{sampling}/{model}.jsonl"] = json_lines(records)
        return files


def _record(item: Item, reply: Reply) -> dict[str, Any]:
    """A line of a result file. `index2ans` and `gt` give the options and the right letter as they were shown."""
    return {
        "id": publisher_id(item["question_id"]),
        "response": reply.text,
        "index2ans": dict(item.options),
        "gt": item.reference,
    }
