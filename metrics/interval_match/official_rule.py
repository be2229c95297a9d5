"""MeasureBench's own scoring rule, quirks included. docs/measurebench.md states it in words."""

import math
import re
import unicodedata
from typing import Any, NamedTuple

_MARKERS = ("Answer:", "Answer", "答案：", "答案:", "答案")
_BOX_OPENING = "\\boxed{"
_REPLACED = str.maketrans({"\u2010": "-", "\u2212": "-", "\u2013": "-", "\u00a0": " ", "\u2032": "'", "\u22c5": "·"})
_TIME = re.compile(r"\b\d{1,2}:\d{2}(?::\d{2})?\b")
_NUMBER = re.compile(r"(?<![u\\])[-+]?(?:\d++\s*+/\s*+\d++|\d*+\.\d++|\d++)")


class Verdict(NamedTuple):
    """How a reply did on one label.

    Args:
        number: Whether the number is right.
        unit: Whether the unit is right, or None if the label has no unit.
        raised: Whether the authors' code would raise an error on this row.
    """

    number: bool
    unit: bool | None
    raised: bool = False

    @classmethod
    def miss(cls, has_unit: bool, raised: bool = False) -> "Verdict":
        """The verdict on a reply that gets nothing right."""
        return cls(number=False, unit=False if has_unit else None, raised=raised)

    @property
    def unit_passes(self) -> bool:
        """Whether the unit is right or none is needed."""
        return self.unit is None or self.unit

    @property
    def correct(self) -> bool:
        return self.number and self.unit_passes


def clock_seconds(clock: str) -> float:
    """`h:mm[:ss]` in seconds. A negative last field counts backwards, as it does in three published labels."""
    fields = zip(clock.split(":"), (3600, 60, 1), strict=False)
    return sum(int(field) * seconds_each for field, seconds_each in fields)


def _first_box(reply: str) -> str | None:
    """What the first LaTeX box that is not empty holds, up to its first closing brace."""
    closed_pieces = reply.split("}")[:-1]
    for piece in closed_pieces:
        content = piece.partition(_BOX_OPENING)[2]
        if content:
            return content
    return None


def _answer(reply: str) -> str:
    """The part of the reply that the rule reads."""
    for marker in _MARKERS:
        if marker in reply:
            return reply.rpartition(marker)[2]
    return _first_box(reply) or reply


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text.lower())


def _first_time(answer: str) -> float | None:
    clock = _TIME.search(answer)
    return clock_seconds(clock[0]) if clock else None


def _last_number(answer: str) -> float | None:
    """The last integer, decimal or fraction. A fraction over 0 is skipped."""
    for number in reversed(_NUMBER.findall(answer)):
        numerator, _, denominator = number.partition("/")
        divisor = float(denominator or 1)
        if divisor != 0:
            return float(numerator) / divisor
    return None


def _judge(answer: str, interval: list[Any], units: Any) -> tuple[Verdict, float]:
    """The verdict on one interval, and the relative error."""
    unit_is_right = None
    if units:
        unit_is_right = any(_fold(name) in _fold(answer) for name in units)

    is_time = isinstance(interval[0], str)
    if is_time:
        low, high = map(clock_seconds, interval)
        value = _first_time(answer)
    else:
        low, high = interval
        value = _last_number(answer)

    if value is None:
        return Verdict(False, unit_is_right), math.inf
    if low <= value <= high:
        return Verdict(True, unit_is_right), 0.0
    error = min(abs(value - bound) / abs(bound + 1e-6) for bound in (low, high))
    return Verdict(False, unit_is_right), error


def _parts_right(verdict: Verdict) -> int:
    return [verdict.number, verdict.unit_passes].count(True)


def _intervals_with_units(label: dict[str, Any]) -> list[tuple[list[Any], Any]]:
    """Each interval that the rule tests, with its units."""
    units = label.get("units") or []
    if "intervals" not in label:
        return [(label["interval"], units)]
    if not units:
        return [(interval, []) for interval in label["intervals"]]
    # The authors pair them by position, so an interval with no entry in `units` is never tested.
    return list(zip(label["intervals"], units, strict=False))


def _best_verdict(answer: str, candidates: list[tuple[list[Any], Any]]) -> Verdict:
    """The first correct verdict. Until then, a later one replaces the best if it gets more right or is nearer."""
    best, best_error = _judge(answer, *candidates[0])
    for interval, units in candidates[1:]:
        if best.correct:
            break
        verdict, error = _judge(answer, interval, units)
        if _parts_right(verdict) > _parts_right(best) or error < best_error:
            best = verdict
            best_error = error
    return best


def official_verdict(reply: str, label: dict[str, Any]) -> Verdict:
    """The authors' verdict on a reply.

    Args:
        reply: The model's reply, whole.
        label: A parsed `evaluator_kwargs`.
    """
    answer = _answer(reply).translate(_REPLACED)
    candidates = _intervals_with_units(label)
    try:
        return _best_verdict(answer, candidates)
    except (ArithmeticError, AttributeError, TypeError, ValueError):
        return Verdict.miss(has_unit=any(label.get("units") or []), raised=True)


def official_reading(reply: str, label: dict[str, Any]) -> str | None:
    """The number or time that the rule takes from a reply, for a reader to see, or None if it finds none."""
    answer = _answer(reply).translate(_REPLACED)
    bounds, _ = _intervals_with_units(label)[0]
    if isinstance(bounds[0], str):
        clock = _TIME.search(answer)
        return clock[0] if clock else None
    number = _last_number(answer)
    return None if number is None else f"{number:.12g}"
