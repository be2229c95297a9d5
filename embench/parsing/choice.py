"""The option that a reply commits to. The first of these that the reply has decides:

1. an option straight after a firm marker, as in "Answer: B";
2. an option that opens the reply, or has a line to itself;
3. an option after a marker that is not firm, or in the sentence that follows "Answer:";
4. the option that the prose argues for.

A hedge, as in "Answer: A or B", decides too, and gives no answer.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from string import ascii_uppercase

from embench.parsing.choice_prose import DENIED_AFTER, SENTENCE, argued_for
from embench.parsing.choice_statements import Shape, opening_at, standing_alone, starts_a_list, stated
from embench.parsing.cues import Marker, by_rank, joined_by_or, markers
from embench.parsing.evidence import Evidence, Rule
from embench.parsing.final_part import read_final_part
from embench.parsing.mentions import NO_OPTION, Options
from embench.parsing.reply_text import ANSWER_MARKER

# Besides "Answer:": the other words that introduce an option, in English, in tags, and in other languages.
_MARKER = re.compile(
    ANSWER_MARKER.pattern
    + r"|\b(?:correct|best|right|final|likely|appropriate|accurate|closest|my|selected|chosen)[ _]"
    r"(?:answer|choice|option|letter|guess|pick)\b"
    r"(?:(?! if | when | because )[^.\n:]){0,160}?(?:\b(?:is|(?:would |should )?be)\b:?|:)"
    r"|\banswer to (?:the|this|your)(?: \w+){0,2} question is\b:?"
    r"|\b(?:answer|(?:selected|chosen|correct|best) (?:option|choice)) ?(?:-|->|→|=>)(?= )"
    r"|\b(?:choice|option|letter|selection|prediction)[\"']?(?: is\b:?|:)|<(?:choice|option|result|final_answer)>"
    r"|(?:^|(?<=[\"'.] )|(?<=[\"']))(?:final )?(?:result|conclusion|verdict|decision|output|response|solution|ans|final"
    r"|selected|correct|pick)[\"']?(?::|$)"
    r"|\b(?:respuesta|resposta|réponse|antwort|risposta)(?: \w+)?(?: es| é| est| ist| è| ?:)|(?:答え|正解)[は:]"
    r"|정답[은:]"
    r"|\b(?:i|we)(?:'d|'ll|'m| would| will| am)? (?:choose|select|pick|go(?:ing)? with|say)\b:?"
    r"|(?:故|应|应该|我|所以|因此)选择?|(?:正确的?)?选项[是为:]|正确选项|(?:选择|结论|结果|答)[:是为]",
    re.IGNORECASE | re.MULTILINE,
)
# "The answer is based on the door" says why, and not what.
_EXPLAINS = re.compile(r" (?:\w+ly )?(?:based|clear|obvious|evident|supported|\w+ed (?:by|from|on)|easy|hard)\b", re.I)
# "A is a mug" describes an option, and does not choose it.
_DESCRIBES = re.compile(
    r" (?:is|are|has|shows|says|would) (?!(?:\w+ ){0,2}(?:correct|right|best|answer|most|\w+e(?:r|st))\b)"
)
# A whole reply such as "There are no chairs in the picture.", which gives a count of 0.
_COUNTS_NONE = re.compile(
    r"(?:none|(?:there (?:is|are)|i (?:can )?see) no(?:ne)?\b"
    r"(?! (?:\w+ )?(?:than|way|means|answer|option|information|image\b|picture\b|photo\b))[a-z -]{0,80})\.?",
    re.IGNORECASE,
)
_LIST_HEADING = r"\b(?i:choices|options)[.:] "
_MOST_SENTENCES_AFTER_MARKERS = 5


def _after_markers(text: str, found: list[Marker], options: Options) -> Iterator[Evidence[str]]:
    """The options that stand straight after these markers, and then any values that are none of them."""
    other_values: list[Evidence[str]] = []
    for marker in by_rank(found):
        opening = opening_at(text, marker.end, options)
        if not opening or DENIED_AFTER.match(text, opening.end) or _DESCRIBES.match(text, opening.end):
            continue
        if starts_a_list(text, opening, options):
            if opening.shape != Shape.COMMENT and "\n" not in text[marker.end : opening.start]:
                other_values.append(Evidence(None, Rule.HEDGED, (marker.start, opening.end)))
            continue
        evidence = stated(text, opening, Rule.MARKED, marker.start, options)
        if opening.letter != NO_OPTION:
            yield evidence
        elif not text[opening.end : opening.end + 2].strip().startswith(tuple("=+-*/×")):
            other_values.append(evidence)
    yield from other_values


def _in_sentences_after(text: str, found: list[Marker], options: Options) -> Iterator[Evidence[str]]:
    """The options that the sentences after these markers argue for, or give by a short name."""
    for marker in by_rank(found)[:_MOST_SENTENCES_AFTER_MARKERS]:
        sentence = SENTENCE.search(text, marker.end)
        if not sentence or _EXPLAINS.match(text, marker.end):
            continue
        opening = opening_at(text, marker.end, options)
        if opening and starts_a_list(text, opening, options):
            continue
        letter = argued_for(sentence[0], options).answer or options.shortened(sentence[0])
        if letter:
            yield Evidence(letter, Rule.MARKED, (marker.start, sentence.end()))


def _ranked_evidence(text: str, cut: bool, options: Options) -> Iterator[Evidence[str]]:
    found = markers(text, _MARKER)
    if hedge := joined_by_or(text, found):
        yield Evidence(None, Rule.HEDGED, hedge)
    yield from _after_markers(text, [marker for marker in found if marker.is_firm], options)
    if alone := standing_alone(text, options):
        yield alone
    yield from _after_markers(text, [marker for marker in found if not marker.is_firm], options)
    yield from _in_sentences_after(text, found, options)
    if cut:
        yield Evidence(None, Rule.NOTHING)
    if len(text) < 60 and (letter := options.shortened(text)):
        yield Evidence(letter, Rule.MENTIONED, (0, len(text)))
    argued = argued_for(text, options)
    if argued.rule == Rule.NOTHING and _COUNTS_NONE.fullmatch(text) and (letter := options.quoted_by("0")):
        yield Evidence(letter, Rule.MENTIONED, (0, len(text)))
    yield argued


def _without_echoed_list(text: str, options: Options) -> str:
    """The text with spaces in the place of a line that repeats all the options, as in "Choices: A. Left. B. Right."."""
    if not re.search(_LIST_HEADING, text):
        return text
    entries = [rf"\(?{letter}[.):] ?{re.escape(own.rstrip('.'))}[.,;]?" for letter, own in options.texts.items()]
    return re.sub(_LIST_HEADING + " ".join(entries), lambda echo: " " * len(echo[0]), text)


def _strongest_evidence(text: str, cut: bool, options: Options) -> Evidence[str]:
    return next(_ranked_evidence(_without_echoed_list(text, options), cut, options))


@functools.lru_cache(maxsize=256)
def _analysed(options: tuple[tuple[str, str], ...]) -> Options:
    """Many of a benchmark's items have the same options."""
    return Options(dict(options))


def choice_evidence(reply: str, options: Mapping[str, str], cut: bool = False) -> Evidence[str]:
    """The letter of the option that the reply commits to, if any, and why.

    Args:
        reply: The model's reply, whole.
        options: Each option's text, by its capital letter. None of them is blank.
        cut: Whether the reply is unfinished. Then only an outright statement counts.
    """
    find = functools.partial(_strongest_evidence, options=_analysed(tuple(options.items())))
    return read_final_part(reply, find, cut)


def read_choice(reply: str, options: Mapping[str, str], cut: bool = False) -> str | None:
    """The answer of `choice_evidence`."""
    return choice_evidence(reply, options, cut).answer


def parse_choice(reply: str, options: Sequence[str] | Mapping[str, str]) -> str | None:
    """The letter of the option that the reply commits to, or None.

    Args:
        reply: The model's reply, whole.
        options: The texts in order from A, or a mapping from letters to texts. A blank text is no option.
    """
    if not isinstance(options, Mapping):
        options = dict(zip(ascii_uppercase, options, strict=False))
    not_blank = {letter.upper(): str(text) for letter, text in options.items() if str(text or "").strip()}
    return read_choice(reply, not_blank)
