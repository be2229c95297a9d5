"""The options that a question lists in its own text, as in "Which moved? Choices: A. The mug. B. The bowl."."""

import re
from collections.abc import Iterator, Sequence

from embench.parsing.traced import Span

_LETTERS = "ABCDEFGH"
_LABELS = (
    re.compile(r"(?<![^\s:])\(([A-H])\)"),
    re.compile(r"(?<![^\s:])([A-H])\.(?!\S)"),
    re.compile(r"(?<![^\s:])([A-H])\)"),
    re.compile(r"(?<![^\s:])([A-H]):(?!\S)"),
)
# Every way to choose among the labels is tried, so their number is bounded.
_MOST_LABELS = 24
_REQUEST = re.compile(
    r"\b(?=[^.?\n]{0,200}\b(?i:answer|reply|respond|option|choice|only|alone))"
    r"(?:Please (?:answer|reply|respond)"
    r"|(?:Please|Answer|Reply|Respond|Give|Output|Write|Return|Provide|State|Only|Just)\b[^.?\n]{0,200}\bletter)"
    r"[^.?\n]{0,200}\.?\s*\Z"
)
_OWN_TEXT = re.compile(r"\s*(.*?)\.?\s*\Z", re.DOTALL)


def request_start(question: str) -> int:
    """Where a closing request such as "Please answer with the letter." starts. Without one, the question's length."""
    request = _REQUEST.search(question)
    return request.start() if request else len(question)


def _lists(labels: Sequence[re.Match[str]], so_far: list[re.Match[str]]) -> Iterator[list[re.Match[str]]]:
    """Each way to go on from `so_far` with the next letters, in order."""
    if len(so_far) >= 2:
        yield so_far
    for at, label in enumerate(labels):
        if _LETTERS.index(label[1]) == len(so_far):
            yield from _lists(labels[at + 1 :], [*so_far, label])


def _text_spans(text: str, labels: Sequence[re.Match[str]]) -> list[Span]:
    """Each label's text, without a full stop. It runs up to the next label, and the last one to the end of its line."""
    last_line = text[labels[-1].end() :].partition("\n")[0]
    ends = [label.start() for label in labels[1:]] + [labels[-1].end() + len(last_line)]
    spans = []
    for label, end in zip(labels, ends, strict=True):
        own_text = _OWN_TEXT.match(text, label.end(), end)
        assert own_text
        spans.append(own_text.span(1))
    return spans


def _likelihood(text: str, labels: Sequence[re.Match[str]]) -> tuple[int, int, int]:
    """Ranks the ways to read a list, because an option may itself end in a letter, as in "A. Point B. B. Point A.".

    A true label starts a sentence or a line, and has a text. Of equal lists, the shorter and then the later wins.
    """
    with_text = sum(end > start for start, end in _text_spans(text, labels))
    after_a_stop = sum(text[: label.start()].rstrip(" ")[-1:] in ".:?!\n" for label in labels)
    return with_text + after_a_stop, -len(labels), labels[0].start()


def listed_options(question: str) -> dict[str, Span]:
    """Where each option's text stands in the question, by letter. It is empty unless two or more have a text."""
    text = question[: request_start(question)]
    lists: list[list[re.Match[str]]] = []
    for pattern in _LABELS:
        lists += _lists(list(pattern.finditer(text))[-_MOST_LABELS:], [])
    if not lists:
        return {}
    labels = max(lists, key=lambda labels: _likelihood(text, labels))
    spans = zip(_LETTERS, _text_spans(text, labels), strict=False)
    found = {letter: (start, end) for letter, (start, end) in spans if end > start}
    return found if len(found) >= 2 else {}
