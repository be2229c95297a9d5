"""The option that a reply commits to, where the options were offered as phrases and had no letters."""

import re
from collections.abc import Mapping

from embench.parsing.choice import choice_evidence
from embench.parsing.evidence import Evidence, Rule

# A letter that the model has put before a phrase, as in "B. Closer". The prompt gave it no meaning.
_INVENTED_LABEL = re.compile(r"(?<![\w'])\(?[A-D][.):](?=\** +\S)")


def _words_in_common(phrases: list[list[str]]) -> int:
    """How many words all the phrases start with."""
    count = 0
    for words in zip(*phrases, strict=False):
        if len(set(words)) > 1:
            break
        count += 1
    return count


def _what_differs(phrases: list[str]) -> list[str]:
    """The phrases without the words that all start or end with: "left" and "right" of "left by 5" and "right by 5"."""
    words = [phrase.split() for phrase in phrases]
    start = _words_in_common(words)
    from_end = _words_in_common([each[::-1] for each in words])
    return [" ".join(each[start : len(each) - from_end]) for each in words]


def _read(reply: str, phrases: list[str], cut: bool) -> Evidence[str]:
    """The evidence, with a phrase's place as its answer. Unlike a letter, a reply cannot give that key by itself."""
    return choice_evidence(reply, {f"#{place}": phrase for place, phrase in enumerate(phrases)}, cut)


def phrase_evidence(reply: str, options: Mapping[str, str], cut: bool = False) -> Evidence[str]:
    """As `choice_evidence`, but only an option's words can name it. The answer is its key in `options`."""
    # Spaces take a label's place, so that spans stay those of the reply.
    reply = _INVENTED_LABEL.sub(lambda label: " " * len(label[0]), reply)
    phrases = list(options.values())
    evidence = _read(reply, phrases, cut)
    short_phrases = _what_differs(phrases)
    if evidence.rule == Rule.NOTHING and all(short_phrases):
        evidence = _read(reply, short_phrases, cut)
    if evidence.answer is None:
        return evidence
    place = int(evidence.answer.removeprefix("#"))
    return Evidence(list(options)[place], evidence.rule, evidence.span)
