"""The steps that all kinds of answer share: cut a reply down to the model's own turn, and that to its final part.

A kind of answer supplies a `Finder`, which ranks the evidence in one stretch of plain text. `read_final_part` chooses
the stretch, and turns the span that comes back into offsets in the reply.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from embench.parsing.cues import DECLINES, retractions
from embench.parsing.evidence import Answer, Evidence, Rule
from embench.parsing.reply_text import own_turn
from embench.parsing.traced import Traced

# It takes plain text, and whether that text was cut off.
Finder = Callable[[str, bool], Evidence[Answer]]

# A model that loops can write without end. No real answer needs more than the start and the end of a longer reply.
_KEPT_AT_EACH_END = 30_000
_MOST_QUESTIONS = 3
_MOST_RETRACTIONS = 4
_NEW_QUESTION = re.compile(
    r"(?:^[ #>-]{0,6}|(?<=[.!)] ))(?:(?:(?:Next|New|Another|Follow-up|Bonus|Second) )?"
    r"(?:Question|QUESTION|question|Problem)"
    r"(?: ?#?\d{1,3}[.)]?)? ?(?::|$)"
    r"|Q ?\d{0,3}:|(?:下一个?)?(?:问题|题目?) ?\d{0,3}:|(?:Human|User|Instruction|Task) ?:)",
    re.MULTILINE,
)
_LONGEST_BRIEF_ANSWER = 200


def _find_in(part: Traced, find: Finder[Answer], cut: bool) -> Evidence[Answer]:
    evidence = find(part.text, cut)
    if evidence.span is None:
        return evidence
    return Evidence(evidence.answer, evidence.rule, part.origin(evidence.span))


def _after_retractions(turn: Traced, find: Finder[Answer], cut: bool) -> Evidence[Answer]:
    """The answer that still stands at the end of a turn.

    "Wait," and "Actually," only raise a doubt: a committed answer yields to them if another is committed to.
    "That was wrong" withdraws the answer, whatever follows.
    """
    for retraction in reversed(retractions(turn.text)[-_MOST_RETRACTIONS:]):
        earlier = _find_in(turn.part(0, retraction.start), find, False)
        later = _find_in(turn.part(retraction.end), find, cut)
        if earlier.answer is None:
            if later.is_committed:
                return later
        elif later.answer is not None:
            if later.is_committed or retraction.withdraws or not earlier.is_committed:
                return later if later.answer == earlier.answer else replace(later, rule=Rule.CORRECTED)
        elif later.rule in (Rule.HEDGED, Rule.NO_OPTION):
            return later
        elif retraction.withdraws:
            return Evidence(None, Rule.WITHDRAWN, turn.origin((retraction.start, retraction.end)))
    return _find_in(turn, find, cut)


def _has_answered(lead: str, evidence: Evidence[Answer]) -> bool:
    """Whether the text before a line such as "Question:" is a whole reply, and does not lead up to a restatement."""
    if lead.endswith(":"):
        return False
    if evidence.is_committed or evidence.rule in (Rule.HEDGED, Rule.NO_OPTION) or DECLINES.search(lead):
        return True
    return evidence.answer is not None and len(lead) <= _LONGEST_BRIEF_ANSWER


def read_final_part(reply: str, find: Finder[Answer], cut: bool = False) -> Evidence[Answer]:
    """What `find` reads in the part of a reply that holds the model's answer. The span is in `reply`.

    Args:
        reply: The model's reply, whole.
        find: The reader of one kind of answer. It may be called on several stretches.
        cut: Whether the reply is unfinished. If it went on to invent another turn, its own was finished all the same.
    """
    turn, ran_on = own_turn(reply)
    length = len(turn.text)
    if length > 2 * _KEPT_AT_EACH_END:
        turn = turn.keep([slice(0, _KEPT_AT_EACH_END), slice(length - _KEPT_AT_EACH_END, length)])

    for question in islice(_NEW_QUESTION.finditer(turn.text, 1), _MOST_QUESTIONS):
        lead = turn.part(0, question.start())
        evidence = _after_retractions(lead, find, False)
        if _has_answered(lead.text, evidence):
            return evidence
    return _after_retractions(turn, find, cut and not ran_on)
