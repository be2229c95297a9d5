"""Directions by their parts, so that "behind me and to my right" is "Back right", and is neither "Back" nor "Right"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

Direction = frozenset[str]

_PART = re.compile(
    r"\b(?:(?P<left>left(?:wards?)?)|(?P<right>right(?:wards?)?)|(?P<front>front|forwards?|ahead)"
    r"|(?P<back>back(?:wards?)?|behind|rear))\b"
    r"|(?P<左>左(?!右))|(?P<右>(?<!左)右)"
    r"|(?P<前>(?<=[左右向往朝正])前|前(?=[方面进]))|(?P<后>(?<=[左右向往朝正身])后|后(?=[方面退]))",
    re.IGNORECASE,
)
_IN_ENGLISH = {"左": "left", "右": "right", "前": "front", "后": "back"}
_SMALL_WORDS = (
    r"(?:[\s,()/'\"-]|\b(?:and|but|to|on|at|in|of|off|over|towards?|the|a|my|your|his|her|their|its|me|you|him|them|us"
    r"|also|slightly|somewhat|bit|little|just|further|far|diagonally|directly|straight|side|hand|shoulder"
    r"|(?:(?:current|final|starting|ending|end) )?(?:position|location|point)|camera|viewer|wearer(?:'s)?)\b"
    r"|[向往在方侧边偏的我正面])"
)
_JOINS = re.compile(rf"{_SMALL_WORDS}{{0,24}}+", re.IGNORECASE)
# The same words, where they give no direction.
_EVERYDAY = re.compile(
    r"\blook(?:s|ed|ing)? forward to\b|\b(?:going|moving) forward,|\b(?:go|goes|went) ahead\b|\bahead of time\b"
    r"|\bback and forth\b|\b(?:come|comes|came|coming|get|put|puts|write|refer|think|thinking|check"
    r"|report)(?: it)? back\b"
    r"|\bback (?:to|into|at|on|in|up|down)\b(?! (?:my|the|your) (?:left|right))"
    r"|\b(?:has|have|had|was|were|been|nothing|none|one|time|room|space|i|he|she|they|we|who)(?: \w+ly| just"
    r"| already)? left\b"
    r"|\bleft (?:the|an?|it|his|her|their|my|your|out|over|off|open|behind|blank|empty|with|unanswered|untouched)\b"
    r"|(?:that's|that is|you're|you are|\ball|not quite|(?-i:\b[A-Z])\)? (?:is|seems|looks)) right\b"
    r"|\bright(?=[ -](?:now|away|answer|option|choice|one|thing|time|next|beside|there|here|after|before|behind|ahead"
    r"|above|below|under|by|back|in front|at the|up|angle|angled|triangle)\b)"
    r"|\b(?:left|right)(?= (?:hand|arm|foot|leg|eye)s?\b(?! side))|\b(?:front|back|rear)(?= (?:door|yard|wall|seat)\b)",
    re.IGNORECASE,
)
# "Behind the door" places one thing against another, and says nothing of the way to go or look.
_OF_A_THING = re.compile(
    r"(?:behind|(?:front|ahead|back|rear) of) (?:the|an?) (?!camera|viewer|wearer|person|observer|robot|start|end"
    r"|final)",
    re.IGNORECASE,
)


class Phrase(NamedTuple):
    start: int
    end: int
    direction: Direction


def _part_name(match: re.Match[str]) -> str:
    name = match.lastgroup or ""
    return _IN_ENGLISH.get(name, name)


def direction_of(option: str) -> Direction:
    """The direction that an option's text is, such as "To my front left". It is empty if the text says more."""
    if not _JOINS.fullmatch(_PART.sub("", option).rstrip(".")):
        return frozenset()
    return frozenset(map(_part_name, _PART.finditer(option)))


def phrases(text: str, are_relations: bool) -> Iterator[Phrase]:
    """Each direction in the text, whole. `are_relations` if the options themselves say "behind" or "in front of"."""
    parts = list(_PART.finditer(text))
    if not parts:
        return
    everyday = {at for match in _EVERYDAY.finditer(text) for at in range(*match.span())}
    phrase: Phrase | None = None
    for part in parts:
        if part.start() in everyday or (not are_relations and _OF_A_THING.match(text, part.start())):
            continue
        direction = frozenset([_part_name(part)])
        if phrase and _JOINS.fullmatch(text, phrase.end, part.start()):
            phrase = Phrase(phrase.start, part.end(), phrase.direction | direction)
            continue
        if phrase:
            yield phrase
        phrase = Phrase(*part.span(), direction)
    if phrase:
        yield phrase
