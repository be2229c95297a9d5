"""Readings of instruments: the answer is a number or a time with its unit, and the reference is an interval."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from embench.config import Scoring
from embench.data.records import Record
from embench.kinds.base import ACCURACY, Display, Grade, Kind
from embench.kinds.table_numbers import reading_label
from embench.metrics.interval_match.careful_rule import judge_readings, parse_label, read_reply, repaired
from embench.metrics.interval_match.official_rule import Verdict
from embench.parsing.evidence import Evidence
from embench.parsing.readings import Readings
from embench.types import Item, Media, Metric, Reply, Row, Score, Values

# If an item's label cannot be read, this stands in for it, so that the report can still show what the reply states.
_STAND_IN_LABEL = {"interval": [-1, -1]}


def label_of(item: Item) -> dict[str, Any] | None:
    """The item's parsed label, or None if it is too faulty for any reading to match it."""
    return _parsed(str(item.reference))


@lru_cache(maxsize=16)  # An item's label is needed three times in a row.
def _parsed(reference: str) -> dict[str, Any] | None:
    try:
        return parse_label(reference)
    except ValueError:
        return None


def verdict_values(verdict: Verdict) -> Values:
    return {
        "accuracy": float(verdict.correct),
        "number_acc": float(verdict.number),
        "unit_acc": None if verdict.unit is None else float(verdict.unit),
    }


def _bound_in_words(value: float, is_clock: bool) -> str:
    if not is_clock:
        return f"{value:g}"
    minutes, second = divmod(int(value), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if second else f"{hour}:{minute:02}"


def _interval_in_words(interval: Mapping[str, Any]) -> str:
    low = _bound_in_words(interval["low"], interval["clock"])
    high = _bound_in_words(interval["high"], interval["clock"])
    return " ".join([low, "to", high, *interval["units"][:1]])


class Reading(Kind):
    metrics = (
        ACCURACY,
        Metric("number_acc", "The share of readings whose number is right, whatever their unit."),
        Metric("unit_acc", "The share of readings whose unit is right, among the items that have a unit."),
    )

    def instructions(self, variables: Mapping[str, Any]) -> str:
        if variables["language"] == "zh":
            reasoning, form = "请逐步推理。", "请在最后一行写“最终答案：”，后接读数及其单位。"
        else:
            reasoning = "Reason step by step. "
            form = 'End your reply with "Final Answer:" followed by the reading and its unit.'
        return reasoning + form if variables["cot"] else form

    def evidence(self, item: Item, reply: Reply, scoring: Scoring) -> Evidence[Readings]:
        label = label_of(item) or _STAND_IN_LABEL
        return read_reply(reply.text, label, reply.finish == "length")

    def grade(self, item: Item, answer: Readings | None, scoring: Scoring) -> Grade:
        label = label_of(item)
        if label is None:
            _, reading = judge_readings(answer, _STAND_IN_LABEL)
            return Grade(reading, verdict_values(Verdict.miss(has_unit=False)), {"truth": []})
        verdict, reading = judge_readings(answer, label)
        return Grade(reading, verdict_values(verdict), {"truth": [each._asdict() for each in repaired(label)]})

    def display(self, score: Score) -> Display:
        intervals = score.facts["truth"]
        display = Display(truth=", or ".join(map(_interval_in_words, intervals)))
        if score.answer:
            display.answer = score.answer["text"]
        if not intervals:
            return display
        nearest = intervals[0]
        if score.answer:
            display.value = score.answer["value"]
            nearest = min(intervals, key=lambda interval: abs(interval["low"] - display.value))
        display.accepted = (nearest["low"], nearest["high"])
        return display

    def from_table(self, record: Record, media: Mapping[str, Media | None]) -> Row:
        return {"reference": reading_label(record)}
