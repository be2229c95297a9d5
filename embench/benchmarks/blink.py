"""BLINK: fourteen tasks of perception, on one to four pictures. Its total is the unweighted mean of the tasks."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from embench.benchmarks.base import OfficialRule
from embench.benchmarks.choice_release import ChoiceRelease, picture_cluster
from embench.benchmarks.listed_options import ListedOptionsBenchmark, prompt_columns
from embench.benchmarks.published import published_table
from embench.config import Scoring, Settings
from embench.data.folder import Folder
from embench.data.json_stream import json_members
from embench.data.records import Record, as_text, only_records, record_or_error
from embench.data.table_release import picture_in, task_name
from embench.kinds import Grade
from embench.parsing.choice import choice_evidence
from embench.parsing.evidence import Evidence, Rule
from embench.parsing.reply_text import is_cut_off
from embench.types import Item, Part, Reply, Row, Score, Text

_PUBLISHED = """
scope   | metric | Human | GPT-4o | Claude 3 Opus
overall | score  | 95.7  | 60.0   | 44.1
"""
# The publisher's configurations, with the sizes of their `val` splits.
_SIZES = {
    "Art_Style": 117,
    "Counting": 120,
    "Forensic_Detection": 132,
    "Functional_Correspondence": 130,
    "IQ_Test": 150,
    "Jigsaw": 150,
    "Multi-view_Reasoning": 133,
    "Object_Localization": 122,
    "Relative_Depth": 124,
    "Relative_Reflectance": 134,
    "Semantic_Correspondence": 139,
    "Spatial_Relation": 143,
    "Visual_Correspondence": 172,
    "Visual_Similarity": 135,
}
_CONFIGS = {task_name(config): config for config in _SIZES}
_DEPTH_AND_RELATION = ("relative_depth", "spatial_relation")
_EMBODIED = (*_DEPTH_AND_RELATION, "counting", "multi_view_reasoning", "visual_correspondence")
# These tasks' pictures often show people, about whom some models decline to speak.
_TASKS_WITH_PEOPLE = ("art_style", "forensic_detection", "jigsaw")
_NOBODY_TO_IDENTIFY = "This question does not ask you to identify anyone in the pictures.\n"


class BlinkRelease(ChoiceRelease):
    name = "blink"
    title = "BLINK"
    repo = "BLINK-Benchmark/BLINK"
    licence = "Apache-2.0"
    licence_id = "apache-2.0"
    terms = "Apache-2.0, by its authors' repository: check the dataset's card too."
    citation = "BLINK, arXiv:2404.12390"
    sizes = {(task,): _SIZES[config] for task, config in _CONFIGS.items()}
    own_columns = ("idx", "choices", "answer", "image_1")
    picture_columns = ("image_1", "image_2", "image_3", "image_4")
    # The test split's answers are hidden.
    other_splits = ("train", "test")

    def patterns(self, task: str) -> list[str]:
        return [f"*{_CONFIGS[task]}*val*.parquet", f"*val*{_CONFIGS[task]}*.parquet"]

    def is_other_split(self, file: str) -> bool:
        return super().is_other_split(re.sub(r"(?i)iq[_ -]test", "", file))

    def task_of(self, record: Record, file: str) -> str:
        in_id = re.sub(r"^[a-z]+_|_\d+$", "", as_text(record.get("idx")))
        for label in (in_id, posixpath.basename(posixpath.dirname(file))):
            if task_name(label) in _CONFIGS:
                return label
        return record.text("sub_task")

    def id_of(self, record: Record, task: str) -> str:
        return f"{task}/{record.text('idx')}"

    def row(self, folder: Folder, record: Record, task: str) -> Row:
        used = ["image_1", *(column for column in self.picture_columns[1:] if record.get(column))]
        pictures = [picture_in(folder, record, column) for column in used]
        return {
            **prompt_columns(record),
            "cluster": picture_cluster(pictures),
            "images": pictures,
            "image_places": [],
            "idx": record.text("idx"),
        }


def _by_publishers_rule(reply: str, letters: Sequence[str]) -> Evidence[str] | None:
    """A reply that is only a letter, or else the one "(A)" that stands as a word in the last paragraph or in all."""
    if re.fullmatch(r"[A-Z]|\([A-Z]\)", reply):
        return Evidence(reply.strip("()"), Rule.ALONE, (0, len(reply)))
    words = [word for word in re.finditer(r"(?<!\S)\(([A-Z])\)(?!\S)", reply) if word[1] in letters]
    last_break = reply.rfind("\n\n")
    in_last_paragraph = [word for word in words if word.start() > last_break]
    for found in (in_last_paragraph, words):
        if len({word[1] for word in found}) == 1:
            return Evidence(found[-1][1], Rule.MENTIONED, found[-1].span())
    return None


class BlinkRule(OfficialRule):
    """Where its rule finds no letter, the publisher asks GPT-3.5. Here the careful rules read, and then any judge."""

    def grade(self, item: Item, reply: Reply, scoring: Scoring) -> Grade:
        by_rule = _by_publishers_rule(reply.text, list(item.options))
        is_cut = is_cut_off(reply.text, reply.finish == "length")
        evidence = by_rule or choice_evidence(reply.text, item.options, is_cut)
        span = list(evidence.span) if evidence.answer and evidence.span else None
        facts = {"official_span": span, "left_to_judge": by_rule is None}
        return Grade(evidence.answer, {"accuracy": float(evidence.answer == item.reference)}, facts)


class Blink(ListedOptionsBenchmark):
    release = BlinkRelease()
    builder_path = "embench.loading_scripts.blink:Blink"
    official_rules = {"choice": BlinkRule()}
    averages = {"depth_and_relation": _DEPTH_AND_RELATION, "embodied": _EMBODIED, "overall": tuple(_CONFIGS)}
    main_scopes = ("depth_and_relation", "embodied")
    published_columns, published = published_table(_PUBLISHED)
    published_note = (
        "what RoboBrain 2.0's report calls BLINK is depth_and_relation, with 83.95% for RoboBrain-7B-2.0 and "
        "81.83% for Gemini 2.5 Pro (second-hand)"
    )
    id_fields = ("idx",)
    reply_fields = ("full_prediction",)

    def wording(self, item: Item, settings: Settings) -> Sequence[Part]:
        opening = [Text(_NOBODY_TO_IDENTIFY)] if item.task in _TASKS_WITH_PEOPLE else []
        return [*opening, *super().wording(item, settings)]

    def departures(self, settings: Settings, scoring: Scoring, scores: Sequence[Score]) -> list[str]:
        if not scoring.judge:
            readers = "embench's rules"
        else:
            readers = "the judge" if scoring.judge_all else "embench's rules and then the judge"
        own = f"replies that the publisher's rule leaves to GPT-3.5 are read by {readers}"
        return [own, *super().departures(settings, scoring, scores)]

    def prediction_records(self, path: Path) -> Iterator[Record]:
        """The publisher's files list a task's records under "val" and "test", or map each `idx` to a letter."""
        for record in super().prediction_records(path):
            if isinstance(record.get("val"), list):
                yield from only_records(record_or_error(each, record.where) for each in record["val"])
            elif any(key.startswith("val_") for key in record):
                for member in json_members(path):  # A record's keys are folded, and these are needed as they are.
                    yield Record({"idx": member.key, "text": member.value}, member.where)
            else:
                yield record
