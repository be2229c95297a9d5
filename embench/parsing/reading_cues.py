"""The words around a value that tell whether a reply offers it as the instrument's reading, and how firmly."""

import re
from enum import IntEnum

from embench.parsing.cues import is_supposed
from embench.parsing.quantities import Quantity


class Standing(IntEnum):
    """How firmly prose offers a value."""

    # It is something else: a scale, a tick, a tolerance, an operand, another case or a rejected value.
    ASIDE = 0
    # The reading is said to be near it: "just over 9 A".
    NEAR = 1
    MENTIONED = 2
    # It is given, but perhaps as one step of several: "the vernier reads", "which is".
    GIVEN = 3
    STATED = 4
    # It is given as the result: "therefore", "the total".
    CONCLUDED = 5


HEDGE = (
    r"(?:\s?(?:about|around|approximately|approx\.?|roughly|nearly|almost|exactly|precisely|just|right|currently|now"
    r"|(?:most )?likely|probably|clearly|(?:very )?close to|near|at|an?|the|[~≈:\"'=(\[]|-(?= )|大?约为?|大概))"
    r"{0,6}\s{0,3}"
)


def _ending(pattern: str) -> re.Pattern[str]:
    """A pattern for words that stand right before a value, with at most a few such as "about" between."""
    return re.compile(rf"(?:{pattern}){HEDGE}$", re.IGNORECASE)


_IS = r"(?:\"?\s?:|[^.,;\d]{0,50}?\b(?:is|be|was|equals|comes (?:out )?to))"
_STATES = _ending(
    r"^\W*it(?:'s| is)"
    r"|\b(?:reads?|shows?|showing|indicat(?:es?|ing)|displays?|displaying|measures?|registers?|weighs|says)"
    r"(?: an? \w+(?: \w+)? of)?|\breading(?: of)?|\b(?:read|estimate|put) (?:it|this|the \w+) (?:as|at|to be)"
    rf"|\b(?:reading|time|result|measurement|estimate|total|value){_IS}|读数[为是]?|显示[为的是]{{0,2}}|时间[为是]?"
)
_NAMES_QUANTITY = _ending(
    r"(?:^\W*|\b(?:the|its|your|a) (?:[\w']+ ){0,2})"
    r"(?:temperature|pressure|speed|weight|mass|volume|length|diameter|current|voltage|power|humidity|angle|level"
    rf"|rate|flow|heading|bearing|consumption|rainfall|saturation|pulse|tank){_IS}"
    r"|\b(?:needle|pointer|hand|indicator|meniscus|mercury|column|liquid)\b[^.,;\d]{0,30}?"
    r"\b(?:is|at|on|to|towards?|with|reaches)|(?:指针指[向在]|[温湿速长角]度|电[流压]|压力|重量|体积)[为是]?"
)
_GIVES = _ending(
    r"\b(?:(?:it|that|this|which)(?:'s| is| (?:\w+ )?(?:to )?be| looks like)|i'd say|i\.e\.,?|gives?|giving(?: us)?|get"
    r"|yields?|equals?|makes?|making(?: it)?|means|meaning|correspond(?:s|ing) to|represents|comes to|so|thus|therefore"
    r"|about|around|approximately|roughly|hence|(?:guess|bet) is|, at"
    r"|(?:so|thus|therefore|hence)\b[^.;\d]{0,40}\b(?:is|at|be)),?"
    r"|[=≈~→:]|[为是即约]"
)
_RESULT = re.compile(r"[\d)][^\d=]{0,12}?[+×*x/-]\s?\(?\d[^=]{0,30}[=≈]" + HEDGE + "$")
_CONCLUDES = re.compile(
    r"\b(?:therefore|thus|hence|so|total|final|finally|overall|altogether|together|combined|combining|adding|actual"
    r"|multipl\w+|in (?:summary|conclusion|short))\b|因此|所以|综上|最终|总",
    re.IGNORECASE,
)
_ONE_STEP = re.compile(
    r"\b(?:main scale|vernier|thimble|sleeve|sub-?dials?|counter|odometer|digits|wheels|would"
    r"|(?:small\w*|first|second|third|last|red|next|left|right) (?:\w+ )?(?:dials?|needle|pointer))\b",
    re.IGNORECASE,
)

_NEAR = _ending(
    r"\b(?:just|slightly|a bit|a little|barely|a hair|a touch) "
    r"(?:above|below|under|over|before|after|past|beyond|short of|(?:more|less|higher|lower) than)"
)
_ASIDE_BEFORE = _ending(
    r"\b(?:not|never|than|instead of|out of|up to|within|accurate to|nearest|past|beyond|above|below|short of|exceed\w*"
    r"|from|(?<!separated )by|plus|times|marked|labell?ed|rated(?: for)?"
    r"|step|figure|image|model|class|type|version|no\."
    r"|(?:scale|range|steps?|increments?|intervals?|divisions?|multiples?|factor|units) of"
    r"|(?:ends|starts|begins|tops out|maxes out)|(?:goes|runs|extends|ranges|graduated) to)\b"
    r"|n't(?: \w+)?|\bnot \w+|±|\+/-|[×+*]|\d ?x|不是|量程[为是]?|分度值?[为是]?|每[^,\d]{0,8}"
)
# A clause that has one of these words is about something other than the reading.
_OTHER_SUBJECT = re.compile(
    r"\b(?:max(?:imum)?|minimum|full[- ]scale|range|resolution|precision|accuracy|uncertainty|tolerance|error"
    r"|capacity|least count|limit|threshold|red ?(?:line|zone)|multiplier|each|every|serial|previous|yesterday|earlier"
    r"|normal(?:ly)?|typical(?:ly)?|usual(?:ly)?|standard|average|recommended|safe|ideal|healthy|boil\w*|freez\w+"
    r"|(?:an)?other (?:\w+ )?(?:meter|gauge|clock|instrument|scale|thermometer)"
    r"|confiden\w+|alarm|sign|often|generally|until|should\b(?! be)"
    r"|(?:mark|marking|tick|number|label|division)s? (?:is|are))\b",
    re.IGNORECASE,
)
_CLAUSE_BREAK = re.compile(r"[,;()]|\d\b(?!\.\d)|\b(?:and|but|so|while|whereas|which|thus|therefore)\b", re.IGNORECASE)
_REMARK = re.compile(r"^\W*(?:for (?:reference|comparison|example|context)|by comparison|e\.g\.|tip\b)", re.IGNORECASE)
# "If we add these, ..." is working, and not another case.
_WORKING = re.compile(r"\bif (?:we|i|you) (?:add|multiply|combine|count|look|sum|follow)\b", re.IGNORECASE)
_TURN = re.compile(r"\b(?:but|however)\b", re.IGNORECASE)
_COUNTED = re.compile(
    r"(?:st|nd|rd|th)\b|-(?:hour|digit)|\s?(?:of (?:a|the) )?(?:\w+\s){0,2}?"
    r"(?:ticks?|marks|(?:sub)?divisions?|graduations?|lines|notches|steps?|digits?|decimals?|increments?|intervals"
    r"|needles|pointers|hands|dials|scales|gauges|numbers|readings|things|way)\b|个?小?格",
    re.IGNORECASE,
)
_ASIDE_AFTER = re.compile(
    r"\s(?:scale|range|full[- ]scale|max(?:imum)?|limit|per (?:\w+ )?(?:division|tick|mark|step)|increments?|intervals"
    r"|steps|apart|each|plus|times|confiden\w+|sure|position|would|has been|was"
    r"|is (?:wrong|incorrect|not|too|the max\w*))\b"
    r"|\s(?:above|below|higher|lower|more|less|short|away|off)\b(?! zero| freezing| scale)"
    r"|\s?[+×*]\s?\(?\d|\s[x/-]\s\d[^=\n]{0,20}=",
    re.IGNORECASE,
)
_HAND = re.compile(r"\bhand\b[^.,\d]{0,30}$", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<![ap]\.m)(?<!approx)(?<!i\.e)(?<!e\.g)[.!?;](?=\s|$)|[\n。]", re.IGNORECASE)
_LONGEST_SENTENCE = 300


def sentence_around(text: str, position: int) -> tuple[int, int]:
    """The start and end of the sentence that `position` is in."""
    start = max(0, position - _LONGEST_SENTENCE)
    for sentence_end in _SENTENCE_END.finditer(text, start, position + 1):
        if sentence_end.end() <= position:
            start = sentence_end.end()
    following = _SENTENCE_END.search(text, position, position + _LONGEST_SENTENCE)
    return start, following.start() if following else min(len(text), position + _LONGEST_SENTENCE)


def is_part_of_working(text: str, quantity: Quantity) -> bool:
    """Whether the words after a value make it a count, a scale or an operand."""
    is_count = quantity.unit is None and _COUNTED.match(text, quantity.end)
    return bool(is_count or _ASIDE_AFTER.match(text, quantity.end))


def _is_aside(text: str, quantity: Quantity, before: str, is_clock: bool) -> bool:
    if is_part_of_working(text, quantity) or _ASIDE_BEFORE.search(before[-60:]) or _REMARK.match(before):
        return True
    if is_clock and quantity.value % 3600 == 0 and _HAND.search(before):
        return True
    if _OTHER_SUBJECT.search(_CLAUSE_BREAK.split(before)[-1]):
        return True
    # In "at first it looks like 4 A, but it reads 9 A", the supposing ends at "but".
    since_turn = _TURN.split(before)[-1]
    return is_supposed(since_turn, len(since_turn)) and not _WORKING.search(before)


def standing(text: str, quantity: Quantity, is_clock: bool) -> Standing:
    """How firmly its sentence offers a value."""
    start, _ = sentence_around(text, quantity.start)
    before = text[start : quantity.start]
    lead = before[-90:]
    if _NEAR.search(lead):
        return Standing.NEAR
    if _is_aside(text, quantity, before, is_clock):
        return Standing.ASIDE
    if before.rfind("(") > before.rfind(")"):
        return Standing.MENTIONED

    is_result = _RESULT.search(lead)
    is_stated = bool(is_result or _STATES.search(lead))
    if not is_stated and _NAMES_QUANTITY.search(lead):
        # Without a unit, "the needle is at 48" may be only a place on the scale.
        is_stated = quantity.unit is not None or is_clock or quantity.is_fraction
    elif not is_stated and not _GIVES.search(lead):
        return Standing.MENTIONED
    is_one_step = _ONE_STEP.search(_CLAUSE_BREAK.split(before)[-1])
    # A word such as "so" bears on the next value, or on the result of the sum that it starts.
    if _CONCLUDES.search(before if is_result else re.split(r"\d", before)[-1]) and not is_one_step:
        return Standing.CONCLUDED
    return Standing.STATED if is_stated and not is_one_step else Standing.GIVEN
