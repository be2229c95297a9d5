"""The grammar of values: every number with its unit, or every time of day, that a plain text holds."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from embench.parsing.units import leading_unit, meaning

_DIGITS = r"\d{1,30}+"
_FACTOR = r"(?:\s?\(?[×xX*]| times|,? multiplied by)\s?(?P<factor>10{1,4}|1,000)(?![\d.,]\d|\d|\s?=)"
_NUMBER = re.compile(
    r"(?<![A-Za-z\d.^/_#])(?<!\d[,:])(?P<sign>(?<![\d%°])[-+]|(?i:minus|negative)\s|零下|负)?"
    rf"(?:(?:(?P<whole>{_DIGITS})(?:\s{{1,2}}|-|\sand\s))?(?P<top>\d{{1,3}})\s?/\s?(?P<bottom>[1-9]\d{{0,2}})"
    r"(?:ths?\b)?(?!\.\d)"
    r"|(?P<grouped>[1-9]\d{0,2}(?:(?:,\d{3}){1,6}|(?:[ ']\d{3}){1,6})(?:\.\d{1,30})?)(?![\d]|,\d)"
    r"|(?P<european>[1-9]\d{0,2}(?:\.\d{3}){1,6},\d{1,30})"
    rf"|(?P<decimal>{_DIGITS}(?:[.,]{_DIGITS})?|\.{_DIGITS}))(?!\d|:\d\d)"
    r"(?:(?:[eE]|\s?[×x*·]\s?10\s?\^\s?\(?)(?P<power>[-+]?\d{1,3})\)?"
    rf"|{_FACTOR}\)?|\s?(?P<word>thousand|million|[kK](?=\s?(?i:rpm|r/min))))?"
    r"(?:\s?(?:±|\+/-)\s?[\d.]{1,12})?"
)
_WORD_FACTORS = {"thousand": 1e3, "k": 1e3, "K": 1e3, "million": 1e6}
# As on a tachometer's dial: "3.5 rpm x1000".
_FACTOR_AFTER_UNIT = re.compile(r"\s?\(?[×xX]\s?(?P<factor>10{2,3}|1,000)(?![\d.,]\d|\d|\s?=)\)?")
_BEFORE_UNIT = re.compile(r"[ ([~)]{0,4}(?:-(?=[a-z]))?")
_BEFORE_UNIT_OF_FRACTION = re.compile(r" (?:of )?an? ")
_CURRENT_BEFORE = re.compile(r"\b[AD]C ?$")
_BELOW_ZERO = re.compile(r" below (?:zero|freezing|0\b)")
# A value may be given in two units, as in "5 lb 8 oz". This is how many of the second make one of the first.
_SUBDIVISIONS = {("lb", "oz"): 16, ("ft", "in"): 12, ("kg", "g"): 1000, ("m", "cm"): 100, ("min", "s"): 60}

_CLOCK = re.compile(
    r"(?<![\d.])(?<!\d:)(?:(?P<half>上午|凌晨|早上|下午|晚上)\s?)?(?:"
    r"(?P<minutes>\d{1,2}|(?:a )?quarter|half)(?:\smin(?:ute)?s?)?\s(?P<way>past|after|(?<=[ners]\s)(?:to|before))\s"
    r"(?P<of>\d{1,2})(?::00)?(?![\d:])(?:\s?o'clock)?"
    r"|(?P<h>\d{1,2})(?:(?::|\s:\s|\s?(?:hours?|hrs?|h|[点时])(?:,?\sand|,)?\s?|\.(?=\d\d\s?[ap]\.?m\b))"
    r"(?P<m>\d\d|\d(?=\s?[m分]))(?!\d)"
    r"(?:(?::|\s?(?:minutes?|min|m|分)?(?:,?\sand|,)?\s?(?=[\d.]{1,6}\s?(?:sec|s\b|秒)))(?P<s>\d{1,2}(?:\.\d{1,3})?))?"
    r"(?!\d)(?:\s?(?:min(?:ute)?s?\b|sec(?:ond)?s?\b|[分秒]))?"
    r"|\s?(?:o'clock|点(?P<and_half>半)?)|(?=\s?[ap]\.?m\b)))"
    r"(?:\s?(?P<meridiem>[ap])\.?m\b|\s(?:in the|at)\s(?P<part_of_day>morning|afternoon|evening))?",
    re.IGNORECASE,
)
_AFTER_NOON = ("p", "afternoon", "evening", "下午", "晚上")


class Quantity(NamedTuple):
    """A number, or a time of day in seconds. It stands from `start` to `end`, its unit included."""

    value: float
    unit: str | None
    start: int
    end: int
    is_fraction: bool = False


def _number(match: re.Match[str]) -> float:
    if match["top"]:
        value = float(match["whole"] or 0) + int(match["top"]) / int(match["bottom"])
    else:
        digits = re.sub("[, ']", "", match["grouped"] or "") or (match["european"] or "").replace(".", "")
        value = float(f"{(digits or match['decimal']).replace(',', '.')}e{match['power'] or 0}")
    value *= _WORD_FACTORS.get(match["word"], 1) * float((match["factor"] or "1").replace(",", ""))
    return -value if match["sign"] and match["sign"] != "+" else value


def _unit_after(match: re.Match[str], listed: Sequence[str]) -> tuple[str | None, int]:
    """The unit that follows a number, if any, and where the two end."""
    text = match.string
    gap = _BEFORE_UNIT_OF_FRACTION.match(text, match.end()) if match["top"] else None
    gap = gap or _BEFORE_UNIT.match(text, match.end())
    start = gap.end() if gap else match.end()
    unit = leading_unit(text[start : start + 60], listed)
    closes_quote = unit == '"' and text[max(0, start - 200) : start].rpartition("\n")[2].count('"') % 2
    if unit is None or closes_quote:
        return None, match.end()
    end = start + len(unit)
    current = _CURRENT_BEFORE.search(text, max(0, match.start() - 3), match.start())
    if current and meaning(f"{unit} {current[0]}"):
        unit = f"{unit} {current[0].strip()}"
    return unit, end


def _quantity(match: re.Match[str], listed: Sequence[str]) -> Quantity:
    value = _number(match)
    unit, end = _unit_after(match, listed)
    factor = _FACTOR_AFTER_UNIT.match(match.string, end)
    if factor and value < 100:  # A larger value has been multiplied already.
        value *= float(factor["factor"].replace(",", ""))
        end = factor.end()
    if below_zero := _BELOW_ZERO.match(match.string, end):
        value = -abs(value)
        end = below_zero.end()
    if match["top"] and match.string.startswith(" empty", end):
        value = 1 - value
        end += len(" empty")
    return Quantity(value, unit, match.start(), end, is_fraction=bool(match["top"]))


def _joined(first: Quantity, second: Quantity, text: str) -> Quantity | None:
    """The one value that two give together, as "5 lb" and "8 oz" do, or None if they are two values."""
    if text[first.end : second.start] not in ("", " ", " and ") or not first.value.is_integer():
        return None
    larger, smaller = meaning(first.unit or ""), meaning(second.unit or "")
    count = _SUBDIVISIONS.get((larger.symbol, smaller.symbol), 0) if larger and smaller else 0
    if not 0 <= second.value < count:
        return None
    return first._replace(value=first.value + second.value / count, end=second.end)


def numbers_in(text: str, listed: Sequence[str] = ()) -> list[Quantity]:
    """The numbers in a text, each with the unit that follows it: a well-known one, or one of `listed`."""
    found: list[Quantity] = []
    position = 0
    while match := _NUMBER.search(text, position):
        quantity = _quantity(match, listed)
        position = quantity.end  # The digits of a unit, as in "1/min", are no number.
        if found and (joined := _joined(found[-1], quantity, text)):
            found[-1] = joined
        elif math.isfinite(quantity.value):
            found.append(quantity)
    return found


def _seconds(match: re.Match[str]) -> float:
    hour = int(match["h"] or match["of"])
    if match["way"]:
        words = match["minutes"].lower()
        minute = int(words) if words.isdigit() else 30 if words == "half" else 15
        if match["way"].lower() in ("to", "before"):
            minute = -minute
    else:
        minute = 30 if match["and_half"] else int(match["m"] or 0)
    half_of_day = match["meridiem"] or match["part_of_day"] or match["half"]
    if half_of_day and hour <= 12:
        hour %= 12
        if half_of_day.lower() in _AFTER_NOON:
            hour += 12
    return hour * 3600 + minute * 60 + float(match["s"] or 0)


def times_in(text: str) -> list[Quantity]:
    """The times of day in a text."""
    return [Quantity(_seconds(match), None, *match.span()) for match in _CLOCK.finditer(text)]
