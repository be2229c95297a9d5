"""The words by which a reply commits to an answer, sets one aside, takes one back or declines to give one."""

import re
from typing import NamedTuple

from embench.parsing.reply_text import ANSWER_MARKER, MOST_MARKERS

DECLINES = re.compile(
    r"(?:\bcannot|\bcan ?not|\bcan't|\bcouldn't|\bunable to|\b(?:not |im)possible to|\b(?:difficult|hard) to"
    r"|\bnot able to|\bno way to) (?:\w+ly )?(?:determine|tell|say|answer|decide|see|view|identify|provide|count|choose"
    r"|judge|find|locate|access|watch|help|assist|give|know|make out|be (?:determined|answered|seen))"
    r"|\bnot (?:sure|certain)\b|\bdo(?:n't| not) know\b|\bnone of (?:the|these)\b|\bnot enough\b|\bunclear\b"
    r"|\btoo \w+ to (?:count|tell|say|see|read|judge)|\binsufficient\b|无法|不能确定|不确定|看不清",
    re.IGNORECASE,
)

# Words that make the rest of their sentence speak of another case, another person's view or an earlier thought.
_SUPPOSES = re.compile(
    r"(?:^\W{0,4}|[,;(] ?|\b(?:but|and|only|even) )(?:if(?! (?:i|we) (?:had|have|must|were) to\b)|unless"
    r"|(?:had|were) (?:the|it|he|she|they|we|i|you|there|this|that)\b|suppose|otherwise|alternatively)\b"
    r"|\b(?:at first|initially|originally|in that case|(?:some|one|you|others|people) (?:might|may|could))\b"
    r"|如果|假如|若是?|否则|起初",
    re.IGNORECASE,
)
_SUPPOSED_AFTER = re.compile(r"[^.,;\n]{0,40}?\b(?:if|had (?:the|it|they|we|i)|unless|were it)\b", re.IGNORECASE)
_OTHER_ANSWER = re.compile(
    r"\b(?:incorrect|wrong|not|another|other|whether|tempting|second(?:ary)?|next|alternative|alternate|previous|earlier"
    r"|initial|first|original|example|sample|runner-up|least|less|common|naive|possible|plausible|format|form)"
    r"(?:[ -](?:the|best|most|likely|closest|correct|possible|plausible)){0,3}[ :'\"-]{1,3}$|(?:错误|另一个)的?$",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])[.!?]\s|[\n。]")

_OPENS_CLAUSE = r"(?:^|(?<=[.!?;,。(-])|(?<=[.!?;,)\]-] )|(?<=\bbut )|(?<=\boh ))"
_RETRACTION = re.compile(
    r"(?P<withdraws>\b(?:scratch|strike|ignore|disregard|forget) (?:that|this|the above|my (?:previous|earlier) answer)"
    r"(?=[.,:;!]| -)|\bi (?:was|am) (?:wrong|mistaken)|\bi made (?:a mistake|an error)"
    r"|\bi mis(?:read|counted|spoke|took)\b"
    r"|\bmy (?:mistake|bad)\b|\bi (?:take (?:that|it) back|retract\b|withdraw\b|changed? my (?:mind|answer)(?: to)?)"
    r"|(?:(?<=wait, )|(?<=no, )|(?<=actually, )|(?<=sorry, )|(?<=hmm, ))"
    r"(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct)|a mistake)"
    r"|\bmy (?:previous|earlier|first) answer (?:is|was) (?:wrong|incorrect)|我(?:看|说|弄|搞)?错了)"
    rf"|{_OPENS_CLAUSE}(?:(?:wait|hold on|hmm+|oops|sorry|no wait|wait,? no|actually,? no|correction|edit|update)"
    r"(?= ?[,.:!-])|(?:up)?on (?:a )?(?:second|closer|further) (?:thoughts?|look|inspection|review|reflection)"
    r"|on reflection|looking (?:again|more (?:closely|carefully))|i meant?\b|or rather|make that"
    r"|let me (?:re-?(?:consider|check|think|examine|count|vise|do)|correct(?: that| myself)?)|等等|不对|更正)"
    r"|(?:^|(?<=[.!?,-] ))actually\b|(?<=[.!?-] )no(?=[,:]| -)|^no(?=[,:] )",
    re.IGNORECASE | re.MULTILINE,
)
_PUNCTUATION = re.compile(r"(?:[ ,:;!]|[.-](?!\d)){0,8}")


class Marker(NamedTuple):
    """Words such as "Answer:". The answer follows `end`. It `is_final` if the words say so."""

    start: int
    end: int
    is_final: bool


class Retraction(NamedTuple):
    """Words by which a reply goes back on itself. It `withdraws` what it said, or else it only doubts it."""

    start: int
    end: int
    withdraws: bool


def sentence_before(text: str, position: int) -> str:
    """The sentence that `position` is in, up to there."""
    return _SENTENCE_END.split(text[max(0, position - 200) : position])[-1]


def is_supposed(text: str, position: int) -> bool:
    """Whether the sentence, up to `position`, has turned to another case, as in "Had it turned, ..."."""
    return bool(_SUPPOSES.search(sentence_before(text, position)))


def markers(text: str, pattern: re.Pattern[str] = ANSWER_MARKER) -> list[Marker]:
    """The markers by which the text commits to an answer, in order.

    Left out are those of other answers ("a tempting answer is") and of other cases ("if so, the answer is").
    "The answer would be" counts only where nothing firmer came before it.
    """
    found: list[Marker] = []
    for match in list(pattern.finditer(text))[-MOST_MARKERS:]:
        words = match[0].lower()
        is_final = "final" in words or "最终" in text[max(0, match.start() - 3) : match.end()]
        is_tentative = "would be" in words or "could be" in words or "might be" in words
        if _OTHER_ANSWER.search(sentence_before(text, match.start())[-50:]):
            continue
        if is_supposed(text, match.start()) and not is_final:
            continue
        if is_tentative and (found or _SUPPOSED_AFTER.match(text, match.end())):
            continue
        found.append(Marker(match.start(), match.end(), is_final))
    return found


def by_rank(found: list[Marker]) -> list[Marker]:
    """Markers in the order in which to try them: those that say "final" first, and among equals the later first."""
    return sorted(found, key=lambda marker: (marker.is_final, marker.start), reverse=True)


def retractions(text: str) -> list[Retraction]:
    """Each place where the text goes back on itself. The "wait" of "they must wait for it" is no such place."""
    found: list[Retraction] = []
    for match in _RETRACTION.finditer(text, 1):
        start = match.start()
        withdraws = bool(match["withdraws"])
        if found and start <= found[-1].end:  # "Wait, I was wrong" is one retraction.
            previous = found.pop()
            start = previous.start
            withdraws = withdraws or previous.withdraws
        punctuation = _PUNCTUATION.match(text, match.end())
        found.append(Retraction(start, punctuation.end() if punctuation else match.end(), withdraws))
    return found
