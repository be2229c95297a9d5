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


def _first_box(reply: str) -> tuple[int, int] | None:
    """The span of what the first LaTeX box that is not empty holds, up to its first closing brace."""
    end = -1
    for closed_piece in reply.split("}")[:-1]:
        end += len(closed_piece) + 1
        content = closed_piece.partition(_BOX_OPENING)[2]
        if content:
            return end - len(content), end
    return None


def _answer_span(reply: str) -> tuple[int, int]:
    """The part of the reply that the rule reads."""
    for marker in _MARKERS:
        if marker in reply:
            return reply.rindex(marker) + len(marker), len(reply)
    return _first_box(reply) or (0, len(reply))


def _answer(reply: str) -> str:
    """That part, with its dashes and spaces made plain. Each character keeps its place."""
    start, end = _answer_span(reply)
    return reply[start:end].translate(_REPLACED)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text.lower())


def _first_time(answer: str) -> float | None:
    clock = _TIME.search(answer)
    return clock_seconds(clock[0]) if clock else None


def _value(number: str) -> float | None:
    """An integer's, decimal's or fraction's value. A fraction over 0 has none."""
    numerator, _, denominator = number.partition("/")
    divisor = float(denominator or 1)
    return float(numerator) / divisor if divisor != 0 else None


def _last_number_match(answer: str) -> re.Match[str] | None:
    matches = reversed(list(_NUMBER.finditer(answer)))
    return next((match for match in matches if _value(match[0]) is not None), None)


def _last_number(answer: str) -> float | None:
    match = _last_number_match(answer)
    return _value(match[0]) if match else None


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
    answer = _answer(reply)
    candidates = _intervals_with_units(label)
    try:
        return _best_verdict(answer, candidates)
    except (ArithmeticError, AttributeError, TypeError, ValueError):
        return Verdict.miss(has_unit=any(label.get("units") or []), raised=True)


def _read_match(reply: str, label: dict[str, Any]) -> re.Match[str] | None:
    """The time or number that the rule takes from the part that it reads."""
    bounds, _ = _intervals_with_units(label)[0]
    answer = _answer(reply)
    return _TIME.search(answer) if isinstance(bounds[0], str) else _last_number_match(answer)


def official_reading(reply: str, label: dict[str, Any]) -> str | None:
    """The number or time that the rule takes from a reply, for a reader to see, or None if it finds none."""
    match = _read_match(reply, label)
    if match is None:
        return None
    return match[0] if match.re is _TIME else f"{_value(match[0]):.12g}"


def official_span(reply: str, label: dict[str, Any]) -> list[int] | None:
    """Where that number or time stands in the reply."""
    match = _read_match(reply, label)
    offset, _ = _answer_span(reply)
    return [offset + match.start(), offset + match.end()] if match else None
