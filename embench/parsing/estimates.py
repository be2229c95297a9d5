"""Finds the count, length or area that a reply states, in the unit that its question asks for."""

import re

from embench.parsing.evidence import Evidence
from embench.parsing.quantities import numbers_in
from embench.parsing.readings import Readings, find_reading
from embench.parsing.traced import Traced
from embench.parsing.units import leading_unit, meaning

_METRES = {"mm": 0.001, "cm": 0.01, "dm": 0.1, "m": 1.0, "km": 1000.0, "in": 0.0254, "ft": 0.3048, "yd": 0.9144}
_SQUARE_METRES = {f"{symbol}2": size**2 for symbol, size in _METRES.items()}
_BEFORE_ASKED_UNIT = re.compile(r"\b(?:in|many) (?!in\b)|\(", re.IGNORECASE)
# Numbers of frames are no answer, and the plural in "table(s)" is not a unit.
_NO_QUANTITY = re.compile(r"\bframes? #?\d{1,4}(?:(?:, |,? and |-| to )\d{1,4})*|\b\d{1,4} frames\b|\(s\)", re.I)
_SINGLE = re.compile(r"\b(?:a|one) single\b", re.IGNORECASE)
_OPENS_WITH_COUNT = re.compile(r"\W*there (?:are|is) (?:only |exactly |a total of )?\w+ ", re.IGNORECASE)


def asked_unit(question: str) -> str | None:
    """The symbol of the length or area that a question names, as in "(in square meters)". None if it names several."""
    symbols = set()
    for lead in _BEFORE_ASKED_UNIT.finditer(question):
        spelling = leading_unit(question[lead.end() :]) or ""
        unit = meaning(spelling)
        if unit and unit.symbol in _METRES | _SQUARE_METRES and spelling.lower() != "in":
            symbols.add(unit.symbol)
    return symbols.pop() if len(symbols) == 1 else None


def _in_unit(readings: Readings, asked: str | None) -> float:
    """The value that a reply gives in the asked unit. Failing that, its first value, converted if that can be done."""
    symbols = [unit.symbol if (unit := meaning(reading.unit or "")) else None for reading in readings]
    if asked and asked in symbols:
        return readings[symbols.index(asked)].value
    for sizes in (_METRES, _SQUARE_METRES):
        if asked in sizes and symbols[0] in sizes:
            # Rounding makes 2.3 m exactly 230 cm.
            return float(f"{readings[0].value * sizes[symbols[0]] / sizes[asked]:.12g}")
    return readings[0].value


def estimate_evidence(reply: str, question: str = "", cut: bool = False) -> Evidence[float]:
    """The number that the reply commits to, if any, and why.

    Args:
        reply: The model's reply, whole.
        question: The question. If it names a unit of length or area, an answer in another is converted to it.
        cut: Whether the reply is unfinished. Then only an outright statement counts.
    """
    plain = Traced(reply).sub(_SINGLE, "1")
    if "frames" not in question.lower().partition("how many")[2][:12]:
        plain = plain.sub(_NO_QUANTITY, "")
    if _OPENS_WITH_COUNT.match(plain.text) and len(numbers_in(plain.text)) <= 1:
        cut = False  # "There are 3 chairs in the" has given its answer.
    asked = asked_unit(question)
    found = find_reading(plain.text, is_clock=False, listed=[asked] if asked else [], cut=cut)
    span = plain.origin(found.span) if found.span else None
    return Evidence(_in_unit(found.answer, asked) if found.answer else None, found.rule, span)
