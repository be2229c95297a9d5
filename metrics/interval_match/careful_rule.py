"""Judges a reading as a person would.

It takes the value that the reply states, compares whole units, repairs faulty labels and tries every interval.
"""

import json
import math
from functools import lru_cache
from typing import Any, NamedTuple

from embench.metrics.interval_match.official_rule import Verdict, clock_seconds
from embench.parsing.evidence import Evidence
from embench.parsing.readings import Reading, Readings, find_reading
from embench.parsing.reply_text import plain
from embench.parsing.units import Unit, is_listed, meaning

_HOUR = 3600
_HALF_DAY = 12 * _HOUR
_DAY = 24 * _HOUR


class Interval(NamedTuple):
    """The right readings and their units. If `clock` is set, the bounds are times of day in seconds."""

    low: float
    high: float
    units: list[str]
    clock: bool


class _Judgement(NamedTuple):
    """The verdict on one interval, with the reading that was judged and its value on the label's scale."""

    verdict: Verdict
    text: str
    value: float


@lru_cache(maxsize=1024)
def _plain_name(name: str) -> str:
    return plain(name).strip()


def _unit_names(units: Any) -> list[str]:
    """A label's units as a list of plain names, none of them blank."""
    if isinstance(units, str):
        units = [units]
    names = [_plain_name(name) for name in units or []]
    return [name for name in names if name]


def _interval(bounds: list[Any], units: Any) -> Interval:
    clock = any(isinstance(bound, str) and ":" in bound for bound in bounds)
    to_number = clock_seconds if clock else float
    low, high = map(to_number, bounds)
    if math.isnan(low + high):
        raise ValueError("a bound is not a number")
    if clock and low - high > _HALF_DAY / 2:
        # These bounds are not reversed: an interval such as 11:59 to 0:01 runs through the top of the dial.
        turns = math.ceil((low - high) / _HALF_DAY)
        high += turns * _HALF_DAY
    return Interval(min(low, high), max(low, high), _unit_names(units), clock)


def repaired(label: dict[str, Any]) -> list[Interval]:
    """A label's intervals, with strings turned into numbers, bounds in order, and a list of units for each."""
    units = label.get("units") or []
    if "intervals" not in label:
        return [_interval(label["interval"], units)]
    intervals = []
    for index, bounds in enumerate(label["intervals"]):
        # If there are fewer lists of units than intervals, the last list serves the rest.
        own_units = units[min(index, len(units) - 1)] if units else []
        intervals.append(_interval(bounds, own_units))
    return intervals


def parse_label(reference: str) -> dict[str, Any]:
    """Parses and checks an `evaluator_kwargs` string."""
    try:
        label: dict[str, Any] = json.loads(reference)
        if not repaired(label):
            raise ValueError("it lists no interval")
    except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
        expected = '{"interval": [low, high], "units": [...]}'
        raise ValueError(f"the label {str(reference)[:200]!r} is not like {expected} ({error})") from None
    return label


def _on_labels_scale(reading: Reading, interval: Interval) -> float:
    """A reading's value as the label would write it."""
    if interval.clock:
        # A label with no hour above 12 is that of a 12-hour dial, on which 0:59, 12:59 and 12:59 PM are one reading.
        period = _HALF_DAY if interval.low < _HALF_DAY + _HOUR else _DAY
        turns = round(((interval.low + interval.high) / 2 - reading.value) / period)
        return reading.value + turns * period
    is_share = not interval.units and 0 <= interval.low <= interval.high <= 1
    if is_share and meaning(reading.unit or "") == Unit("%"):  # A fuel gauge's label of 0.5 is 50%.
        return reading.value / 100
    return reading.value


def _judge(readings: list[Reading], interval: Interval) -> _Judgement:
    """Judges a stated reading, which the rest of `readings` give in other units, against one interval."""
    # Of "26 °C (79 °F)", the value in the label's unit is the one to judge.
    in_listed_unit = [each for each in readings if each.unit and is_listed(each.unit, interval.units)]
    reading = (in_listed_unit or readings)[0]
    value = _on_labels_scale(reading, interval)
    rounding_allowance = 1e-12 * abs(value)
    is_inside = interval.low - rounding_allowance <= value <= interval.high + rounding_allowance
    unit_is_right = bool(in_listed_unit) if interval.units else None
    return _Judgement(Verdict(is_inside, unit_is_right), reading.text, value)


def _merit(judgement: _Judgement) -> tuple[bool, bool, bool]:
    """Orders verdicts: a wholly correct one is best, then one with the right unit, then one with the right number."""
    verdict = judgement.verdict
    return verdict.correct, bool(verdict.unit), verdict.number


def read_reply(reply: str, label: dict[str, Any], cut: bool = False) -> Evidence[Readings]:
    """What the reply states: a time of day if the label is a clock's, and otherwise a number.

    Args:
        reply: The model's reply, whole.
        label: A parsed `evaluator_kwargs`. Only its kind of value and its units are looked at.
        cut: Whether the reply is unfinished. Then only an explicit statement counts.
    """
    intervals = repaired(label)
    listed = [unit for interval in intervals for unit in interval.units]
    # A stopwatch's label may have an interval of each kind.
    kinds = sorted({interval.clock for interval in intervals}, reverse=True)
    found = [find_reading(reply, is_clock, listed, cut) for is_clock in kinds]
    answered = [evidence for evidence in found if evidence.answer]
    if not answered:
        return found[0]
    readings = tuple(reading for evidence in answered for reading in evidence.answer or ())
    return Evidence(readings, answered[0].rule, answered[0].span)


def judge_readings(readings: Readings | None, label: dict[str, Any]) -> tuple[Verdict, dict[str, Any] | None]:
    """The best verdict over the label's intervals, and the reading that got it (`text` and `value`), or None.

    Args:
        readings: The answer that `read_reply` found.
        label: A parsed `evaluator_kwargs`.
    """
    intervals = repaired(label)
    judgements = []
    for interval in intervals:
        if of_its_kind := [each for each in readings or () if each.is_clock == interval.clock]:
            judgements.append(_judge(of_its_kind, interval))
    if not judgements:
        return Verdict.miss(has_unit=any(interval.units for interval in intervals)), None
    best = max(judgements, key=_merit)
    return best.verdict, {"text": best.text, "value": best.value}


def careful_verdict(reply: str, label: dict[str, Any], cut: bool = False) -> tuple[Verdict, dict[str, Any] | None]:
    """The verdict, and the reading that was judged (`text` and `value`), or None if the reply states none."""
    return judge_readings(read_reply(reply, label, cut).answer, label)
