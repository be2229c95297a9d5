"""The steps that all kinds of answer share: cut a reply down to the model's own turn, and that to its final part.

A kind of answer supplies a `Finder`, which ranks the evidence in one stretch of plain text. `read_final_part` chooses
the stretch, and turns the span that comes back into offsets in the reply.
"""

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from embench.parsing.cues import DECLINES, Force, retractions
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


def _both_ends(turn: Traced) -> Traced:
    """The start and the end of a very long turn. They are cut between words, so that no number is cut short."""
    head_end = max(turn.text.rfind(" ", 0, _KEPT_AT_EACH_END), 0) or _KEPT_AT_EACH_END
    tail_start = max(turn.text.find(" ", -_KEPT_AT_EACH_END), len(turn.text) - _KEPT_AT_EACH_END)
    return turn.keep([slice(0, head_end), slice(tail_start, len(turn.text))])


def _find_in(part: Traced, find: Finder[Answer], cut: bool) -> Evidence[Answer]:
    evidence = find(part.text, cut)
    if evidence.span is None:
        return evidence
    return Evidence(evidence.answer, evidence.rule, part.origin(evidence.span))


def _after_retractions(text: str, cut: bool, find: Finder[Answer]) -> Evidence[Answer]:
    """The answer that still stands at the end of a turn. `Force` says what each kind of retraction does."""
    turn = Traced(text)
    for retraction in reversed(retractions(text)[-_MOST_RETRACTIONS:]):
        later = _find_in(turn.part(retraction.end), find, cut)
        if later.rule == Rule.HEDGED:
            return later
        if later.answer is None and retraction.force < Force.WITHDRAWS:
            continue
        earlier = _find_in(turn.part(0, retraction.start), find, False)
        if earlier.answer is None:
            if later.is_committed:
                return later
        elif later.answer is None:
            return Evidence(None, Rule.WITHDRAWN, (retraction.start, retraction.end))
        elif later.is_committed or retraction.force > Force.DOUBTS or not earlier.is_committed:
            return later if later.answer == earlier.answer else replace(later, rule=Rule.CORRECTED)
    return find(text, cut)


def _has_answered(lead: str, evidence: Evidence[Answer]) -> bool:
    """Whether the text before a line such as "Question:" is a whole reply, and does not lead up to a restatement."""
    if lead.endswith(":"):
        return False
    if evidence.is_committed or evidence.rule in (Rule.HEDGED, Rule.NO_OPTION) or DECLINES.search(lead):
        return True
    return evidence.answer is not None and len(lead) <= _LONGEST_BRIEF_ANSWER


def read_own_turn(reply: str, find: Finder[Answer], cut: bool = False) -> Evidence[Answer]:
    """What `find` reads in the model's own turn, short of any question that it went on to invent.

    Args:
        reply: The model's reply, whole. The span that is returned is in it.
        find: The reader of one kind of answer. It may be called on several stretches.
        cut: Whether the reply is unfinished. If it went on to invent another turn, its own was finished all the same.
    """
    turn, ran_on = own_turn(reply)
    if len(turn.text) > 2 * _KEPT_AT_EACH_END:
        turn = _both_ends(turn)

    for question in islice(_NEW_QUESTION.finditer(turn.text, 1), _MOST_QUESTIONS):
        lead = turn.part(0, question.start())
        evidence = _find_in(lead, find, False)
        if _has_answered(lead.text, evidence):
            return evidence
    return _find_in(turn, find, cut and not ran_on)


def read_final_part(reply: str, find: Finder[Answer], cut: bool = False) -> Evidence[Answer]:
    """As `read_own_turn`, but an answer that the reply retracts gives way to what follows the retraction."""
    return read_own_turn(reply, functools.partial(_after_retractions, find=find), cut)
