"""The steps that all kinds of answer share: cut a reply down to the model's own turn, and that to its final part.

A kind of answer supplies a `Finder`, which ranks the evidence in one stretch of plain text. `read_final_part` chooses
the stretch, and turns the span that comes back into offsets in the reply.
"""

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from embench.parsing.cues import DECLINES, Force, Retraction, markers, retractions, sentence_before
from embench.parsing.evidence import Answer, Evidence, Rule
from embench.parsing.reply_text import ANSWER_MARKER, own_turn
from embench.parsing.traced import Span, Traced

# It takes plain text, and whether that text was cut off.
Finder = Callable[[str, bool], Evidence[Answer]]

_MOST_QUESTIONS = 3
_MOST_RETRACTIONS = 4
_QUESTION_HEADING = (
    r"(?:^[ #>-]{0,6}|(?<=[.!)] ))(?:(?:(?:next|new|another|follow-up|bonus|second) )?question"
    r"(?: ?#?\d{1,3}[.)]?)? ?(?::|$)|question \d{1,3}[.)]|q ?\d{0,3}:|(?:下一个?)?(?:问题|题目?) ?\d{0,3}:"
    r"|(?:human|user) ?(?::|$)|(?:problem|instruction)(?: \d{1,3})?:(?=[\s\S]{0,600}?(?:solution|response):)"
    r"|(?:(?:next |new )?task|example \d{1,3}):(?=[\s\S]{0,600}?answer:))"
)
# A question without a heading is followed by options or an answer of its own. "Is that right?" is no new question.
_BARE_QUESTION = (
    r"^(?!\W{0,40}+(?:wait|hmm|but|so|is (?:that|this|it)|am i|did i|are you|could it|why)\b)"
    r"(?:[^\n?]{5,300}+\?|(?:now )?(?:point|locate|find|draw|read|estimate) (?:to|at|the|an?)\b[^\n]{4,200}+)"
    r"(?=\s{1,4}(?:\(?A[.):] |(?:final |the )?answer|options|choices|(?:最终)?答案))"
)
_NEW_QUESTION = re.compile(f"(?P<heading>{_QUESTION_HEADING})|{_BARE_QUESTION}", re.IGNORECASE | re.MULTILINE)
_LONGEST_BRIEF_ANSWER = 200


def _find_in(part: Traced, find: Finder[Answer], cut: bool) -> Evidence[Answer]:
    evidence = find(part.text, cut)
    if evidence.span is None:
        return evidence
    return Evidence(evidence.answer, evidence.rule, part.origin(evidence.span))


def _is_a_remark(text: str, doubt: Retraction, span: Span) -> bool:
    """Whether an answer that comes after a doubt is marked as some other answer than the reply's own."""
    start = max(doubt.end, span[0] - len(sentence_before(text, span[0])))
    sentence = text[start : span[1]]
    if not ANSWER_MARKER.search(sentence):
        return False
    is_on_the_same_line = "\n" not in text[doubt.end : start]
    return not any(marker.is_firm or is_on_the_same_line for marker in markers(sentence))


def _after_retractions(text: str, cut: bool, find: Finder[Answer]) -> Evidence[Answer]:
    """The answer that still stands at the end of a turn. `Force` says what each kind of retraction does."""
    turn = Traced(text)
    for retraction in reversed(retractions(text)[-_MOST_RETRACTIONS:]):
        later = _find_in(turn.part(retraction.end), find, cut)
        if later.rule == Rule.HEDGED:
            return later
        if later.answer is None and retraction.force < Force.WITHDRAWS:
            continue
        if retraction.force == Force.DOUBTS and later.span and _is_a_remark(text, retraction, later.span):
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


def _is_whole_reply(lead: str, evidence: Evidence[Answer]) -> bool:
    """Whether the text before a line such as "Question:" is a whole reply, and does not lead up to a restatement."""
    if lead.endswith(":"):
        return False
    if evidence.is_committed or evidence.rule in (Rule.HEDGED, Rule.NO_OPTION) or DECLINES.search(lead):
        return True
    return evidence.answer is not None and len(lead) <= _LONGEST_BRIEF_ANSWER


def _works_by_questions(lead: str, turn: str) -> bool:
    """Whether the model puts questions to itself on the way to a final answer that is still to come."""
    if "?" not in lead:
        return False
    finals = [marker for marker in markers(turn) if marker.is_final]
    return bool(finals) and finals[0].start > len(lead)


def read_own_turn(reply: str, find: Finder[Answer], cut: bool = False) -> Evidence[Answer]:
    """What `find` reads in the model's own turn, short of any question that it went on to invent.

    Args:
        reply: The model's reply, whole. The span that is returned is in it.
        find: The reader of one kind of answer. It may be called on several stretches.
        cut: Whether the reply is unfinished. If it went on to invent another turn, its own was finished all the same.
    """
    turn, ran_on = own_turn(reply)
    for question in islice(_NEW_QUESTION.finditer(turn.text, 1), _MOST_QUESTIONS):
        lead = turn.part(0, question.start())
        if _works_by_questions(lead.text, turn.text):
            break
        evidence = _find_in(lead, find, False)
        if evidence.is_committed and evidence.rule != Rule.CONCLUDED:
            return evidence
        if question["heading"] and _is_whole_reply(lead.text, evidence):
            return evidence
    return _find_in(turn, find, cut and not ran_on)


def read_final_part(reply: str, find: Finder[Answer], cut: bool = False) -> Evidence[Answer]:
    """As `read_own_turn`, but an answer that the reply retracts gives way to what follows the retraction."""
    return read_own_turn(reply, functools.partial(_after_retractions, find=find), cut)
