"""Understands a unit by its parts: prefixes, powers, "per" and qualifiers. No unit is ever converted to another."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from embench.parsing.unit_names import ABBREVIATIONS, METRIC_UNITS, OTHER_UNITS, PREFIXES, QUALIFIERS, Qualifier

_LONGEST = 48
_WORD = re.compile(r"[A-Za-zμΩ]++")
# Only letter case tells mega from milli. "MM" and "ML" are milli in capitals, and "mpa" is mega in small letters.
_MEGA = re.compile(r"M(?:[VAWNΩ]|Wh|VA|[Oo]hms?)|(?!mPa|mHz)(?i:mpa|mhz)")
_PER = re.compile(r" ?(?:/|\bper\b(?! ?cent\b)|每| an? (?=hour|minute|second)) ?", re.IGNORECASE)
_NEGATIVE_POWER = re.compile(r"[ ·.]?(min|sec|hr|cm|in|[hms])\^?\(?-(\d)\)?$")
_POWERS = {
    "1": re.compile(r"(.+?)1"),
    "2": re.compile(r"(?:square|sq\.?|平方) ?(.+)|(.+?)(?:\^?2| squared)", re.IGNORECASE),
    "3": re.compile(r"(?:cubic|cu\.?|立方) ?(.+)|(.+?)(?:\^?3| cubed)", re.IGNORECASE),
}
_COLUMN = re.compile(
    r"(?P<length>.+?) ?(?:of )?(?:(?P<mercury>hg|mercury|汞柱)|h_?2o|water(?: column)?|w\.?c|水柱)", re.IGNORECASE
)
_COLUMN_LENGTHS = ("mm", "cm", "m", "in", "ft")
_QUALIFIED = [
    (each, re.compile(rf"(?:{each.pattern})[ -]?(.+)|(.+?)(?: ?\((?:{each.pattern})\)|[ _]?(?:{each.pattern}))", re.I))
    for each in QUALIFIERS
]

# A unit can end after any of these pieces.
_PIECE = re.compile(r"[A-Za-zμΩ\d]++|[^\s.,;:(/·^-]")
# What makes a unit part of a longer one: "m" in "m/s", "m^2" or "m squared".
_GOES_ON = re.compile(r"[/·][^\W\d]|\^|\s(?:per(?! the| this| my)|squared|cubed)\b")
# "a" and "in" as plain English words.
_PROSE = re.compile(r"a\s[a-z]|in\s(?!(?:on|or|and|as|to|of|at|with|per|from|in|long|wide|thick|tall|deep)\b)[a-z]")


class Unit(NamedTuple):
    """What a spelling means: a symbol in one standard form, such as "lb/in2", and the qualifiers that matter."""

    symbol: str
    qualifiers: frozenset[Qualifier] = frozenset()


def _word_key(match: re.Match[str]) -> str:
    word = match[0]
    if word in ("M", "kN"):  # Neither the metre nor the knot.
        return word
    key = word.lower().removesuffix("s") if len(word) > 2 else word.lower()
    return "M" + key[1:] if _MEGA.fullmatch(word) else key


def _key(spelling: str) -> str:
    """A spelling without the differences of case, plural and spacing that do not change its unit."""
    key = re.sub(r"[\s^·*.-]", "", _WORD.sub(_word_key, spelling))
    return "m" if key == "M" else key


@cache
def _symbols() -> dict[str, str]:
    """The symbol of each simple unit, by the keys of its spellings."""
    symbols: dict[str, str] = {}
    for line in METRIC_UNITS.strip().splitlines():
        names = line.split("|")
        for prefix_line in ("", *PREFIXES):
            prefixes = prefix_line.split("|")
            for prefix in prefixes:
                for name in names:
                    for spelling in (prefix + name, f"{prefix} {name}"):
                        # "MM" and "ML" have the keys of "mm" and "mL", which come first.
                        symbols.setdefault(_key(spelling), prefixes[0] + names[0])
    for line in OTHER_UNITS.strip().splitlines():
        names = line.split("|")
        symbols |= {_key(name): names[0] for name in names}
    return symbols


@cache
def _abbreviations() -> dict[str, str]:
    return {_key(name): parts for names, parts in ABBREVIATIONS.items() for name in names.split("|")}


def _factor(spelling: str) -> str | None:
    """The symbol of a unit that has no "per": a simple one, a power of one, or a column of mercury or water."""
    if symbol := _symbols().get(_key(spelling)):
        return symbol
    for power, pattern in _POWERS.items():
        match = pattern.fullmatch(spelling)
        base = _symbols().get(_key(match[match.lastindex or 0])) if match else None
        if base:
            symbol = base + power.strip("1")
            return "mL" if symbol == "cm3" else symbol
    column = _COLUMN.fullmatch(spelling)
    if column and (length := _symbols().get(_key(column["length"]))) in _COLUMN_LENGTHS:
        return f"{length}{'Hg' if column['mercury'] else 'H2O'}"
    return None


def _quotient(spelling: str) -> str | None:
    """The symbol of a unit and those that it is divided by. "per minute" and "min^-1" are both "1/min"."""
    top, *bottom = _PER.split(_NEGATIVE_POWER.sub(r"/\1\2", spelling))
    symbols = ["1" if bottom and top in ("", "1") else _factor(top), *map(_factor, bottom)]
    if None in symbols:
        return None
    return "/".join(map(str, symbols)).replace("/s/s", "/s2")


@lru_cache(maxsize=4096)
def meaning(spelling: str) -> Unit | None:
    """What a whole spelling means, or None if it is no unit that is known here."""
    spelling = spelling.strip()
    if parts := _abbreviations().get(_key(spelling)):
        return meaning(parts)
    if symbol := _quotient(spelling):
        return Unit(symbol)
    for qualifier, pattern in _QUALIFIED:
        match = pattern.fullmatch(spelling)
        unit = meaning(match[match.lastindex or 0]) if match else None
        if unit and re.fullmatch(qualifier.units, unit.symbol):
            return Unit(unit.symbol, unit.qualifiers | {qualifier}) if qualifier.topic else unit
    return None


def leading_unit(text: str, listed: Sequence[str] = ()) -> str | None:
    """The longest whole unit that `text` starts with, as written: a well-known one, or one of `listed`."""
    text = text[: _LONGEST + 1].partition("\n")[0]
    unknown = {_key(name) for name in listed if not meaning(name)}
    longest = None
    misses = 0
    for piece in _PIECE.finditer(text):
        spelling = text[: piece.end()]
        if meaning(spelling) or (unknown and _key(spelling) in unknown):
            misses = 0
            if not _GOES_ON.match(text, piece.end()) and not _PROSE.match(text, piece.start()):
                longest = spelling
        elif (misses := misses + 1) > 4:  # No unit has more words than this before it means something.
            break
    return longest


def is_listed(spelling: str, listed: Sequence[str]) -> bool:
    """Whether a spelling is one of a label's units. Either may leave out a qualifier, but they may not disagree."""
    unit = meaning(spelling)
    if unit is None:
        return _key(spelling) in map(_key, listed)
    same_symbol = [each for each in map(meaning, listed) if each and each.symbol == unit.symbol]
    accepted = {qualifier for each in same_symbol for qualifier in each.qualifiers}
    topics = {qualifier.topic for qualifier in accepted}
    disagrees = any(qualifier.topic in topics and qualifier not in accepted for qualifier in unit.qualifiers)
    return bool(same_symbol) and not disagrees
