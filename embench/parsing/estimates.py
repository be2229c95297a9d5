"""Finds the count, length or area that a reply states, in the unit that its question asks for."""

import re
from functools import partial

from embench.parsing.estimate_prose import EstimateReader
from embench.parsing.evidence import Evidence
from embench.parsing.final_part import read_final_part
from embench.parsing.lengths import METRES, SQUARE_METRES, converted, is_same_size, symbol_of
from embench.parsing.quantities import numbers_in
from embench.parsing.readings import Readings, read_values
from embench.parsing.traced import Traced
from embench.parsing.units import leading_unit, meaning

_BEFORE_ASKED_UNIT = re.compile(r"\b(?:in|many) (?!in\b)|\(", re.IGNORECASE)
# Numbers of frames are no answer, and the plural in "table(s)" is not a unit.
_NO_QUANTITY = re.compile(r"\bframes? #?\d{1,4}(?:(?:, |,? and |-| to )\d{1,4})*|\b\d{1,4} frames\b|\(s\)", re.I)
_SINGLE = re.compile(r"\b(?:a|one) single\b", re.IGNORECASE)
_NONE = re.compile(r"(?<=\Athere are )no(?= \w+s(?: in (?:the|this) \w+)?\.?\Z)", re.IGNORECASE)
_OPENS_WITH_COUNT = re.compile(r"\W*there (?:are|is) (?:only |exactly |a total of )?\w+ ", re.IGNORECASE)


def asked_unit(question: str) -> str | None:
    """The symbol of the length or area that a question names, as in "(in square meters)". None if it names several."""
    symbols = set()
    for lead in _BEFORE_ASKED_UNIT.finditer(question):
        spelling = leading_unit(question[lead.end() :]) or ""
        unit = meaning(spelling)
        if unit and unit.symbol in METRES | SQUARE_METRES and spelling.lower() != "in":
            symbols.add(unit.symbol)
    return symbols.pop() if len(symbols) == 1 else None


def _in_unit(readings: Readings, asked: str | None) -> float:
    """The reply's answer in the asked unit: as the reply restates it, or else converted if that can be done."""
    first = readings[0]
    for other in readings:
        if asked and symbol_of(other.unit) == asked and is_same_size(first.value, first.unit, other.value, other.unit):
            return other.value
    return converted(first.value, first.unit, asked)


def estimate_evidence(reply: str, question: str = "", cut: bool = False) -> Evidence[float]:
    """The number that the reply commits to, if any, and why.

    Args:
        reply: The model's reply, whole.
        question: The question. If it names a unit of length or area, an answer in another is converted to it.
        cut: Whether the reply is unfinished. Then only an outright statement counts.
    """
    plain = Traced(reply).sub(_SINGLE, "1").sub(_NONE, "0")
    if "frames" not in question.lower().partition("how many")[2][:12]:
        plain = plain.sub(_NO_QUANTITY, "")
    if _OPENS_WITH_COUNT.match(plain.text) and len(numbers_in(plain.text)) <= 1:
        cut = False  # "There are 3 chairs in the" has given its answer.
    asked = asked_unit(question)
    reader = partial(EstimateReader, question=question, unit=asked)
    found = read_final_part(plain.text, partial(read_values, reader, False), cut)
    span = plain.origin(found.span) if found.span else None
    return Evidence(_in_unit(found.answer, asked) if found.answer else None, found.rule, span)
