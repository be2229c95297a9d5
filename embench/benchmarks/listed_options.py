"""Benchmarks whose publishers write the options into the question's own text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from embench.benchmarks.choice_release import answer_letter
from embench.benchmarks.leaderboard import LeaderboardBenchmark
from embench.config import Scoring, Settings
from embench.data.records import Record, as_text
from embench.data.release import lettered
from embench.errors import counted, listing
from embench.parsing.choice_lists import listed_options, request_start
from embench.parsing.traced import Span
from embench.types import (
    Failure,
    Item,
    Part,
    Picture,
    Reply,
    Row,
    Score,
    Text,
    has_pictures_in_question,
    interleaved,
    name_parts,
)

# An option that only names a mark in the picture. If it moved, a reply of "A" could mean the mark or the option.
_ONLY_A_MARK = re.compile(r"\W*[A-Za-z]\W*")


def listed_columns(record: Record, question: str, known: Mapping[str, str], places: Sequence[int] = ()) -> Row:
    """A row's question, its options and its right letter.

    Args:
        record: The publisher's record, with its `answer`.
        question: The text that lists the options.
        known: The options to read replies by, if the text does not list them in a known form.
        places: The offsets in `question` of any pictures that stand inside it.
    """
    reference = answer_letter(record)
    spans = listed_options(question)
    if reference in spans:
        options = {letter: question[start:end] for letter, (start, end) in spans.items()}
        start, end = min(spans.values())[0], max(spans.values())[1]
        # A picture among the options belongs to one of them, but the offsets do not say to which.
        holds_pictures = any(start - 1 <= place < end for place in places)
        is_fixed = holds_pictures or any(map(_ONLY_A_MARK.fullmatch, options.values()))
    elif reference in known:
        record.note("its options were not found in its text, so they are never reordered")
        options = dict(known)
        is_fixed = True
    else:
        raise record.error(f"its answer, {reference}, is none of its options' letters ({listing(spans or known, 8)})")
    return {
        "kind": "choice",
        "question": question,
        "options": list(options.values()),
        "letters": list(options),
        "reference": reference,
        "fixed_options": is_fixed,
    }


def prompt_columns(record: Record) -> Row:
    """As `listed_columns`, for a record that has `choices`, and a `prompt` that lists them as "(A) ..." lines."""
    columns = lettered(record, record.literal(record.key("choices")))
    choices = dict(zip(columns["letters"], columns["options"], strict=True))
    prompt = as_text(record.get("prompt"))
    if not prompt:
        record.note("it has no prompt, so one is made of its question and choices")
        prompt = "\n".join([record.text("question"), *(f"({letter}) {text}" for letter, text in choices.items())])
    return listed_columns(record, prompt, choices)


def _rewritten(text: str, places: Sequence[int], changes: Mapping[Span, str]) -> tuple[str, list[int]]:
    """The text with these spans replaced, and where its pictures then stand."""
    places = list(places)
    for (start, end), new in sorted(changes.items(), reverse=True):
        text = text[:start] + new + text[end:]
        growth = len(new) - (end - start)
        places = [place + growth if place >= end else min(place, start + len(new)) for place in places]
    return text, places


def _question_parts(item: Item, keeps_request: bool) -> Sequence[Part]:
    """The question with the item's options in it, in the order that they now have."""
    question = item["question"]
    changes = {}
    if not item["fixed_options"]:
        changes = {span: item.options[letter] for letter, span in listed_options(question).items()}
    if not keeps_request:
        kept = question[: request_start(question)].rstrip()
        changes[len(kept), len(question)] = ""
    if not has_pictures_in_question(item):
        return [Text(_rewritten(question, (), changes)[0])]
    text, places = _rewritten(question, item["image_places"], changes)
    return interleaved(text, [Picture(media) for media in item["images"]], places)


def _has_moved_marks(score: Score) -> bool:
    marks = {mark for text in score.facts.get("options", {}).values() for mark in re.findall(r"\b[A-H]\b", text)}
    return len(marks) > 1 and not score.facts.get("fixed_options")


class ListedOptionsBenchmark(LeaderboardBenchmark):
    """Its rows come from `listed_columns`. When a strategy reorders an item's options, its text follows them."""

    # Whether the publisher adds a request for the letter alone after the question.
    adds_request: bool = False

    def wording(self, item: Item, settings: Settings) -> Sequence[Part]:
        # A question's own request for the letter alone would contradict a request to reason.
        return _question_parts(item, keeps_request=settings.prompt != "cot")

    def choice_lines(self, item: Item) -> str:
        return ""

    def closing(self, item: Item, variables: Mapping[str, Any]) -> str:
        return super().closing(item, variables) if self.adds_request or variables["cot"] else ""

    def score(self, row: Mapping[str, Any], reply: Reply | Failure, scoring: Scoring) -> Score:
        item = Item.of(row)
        score = super().score(item, reply, scoring)
        score.facts["question"] = name_parts(_question_parts(item, keeps_request=True))
        if item["fixed_options"]:
            score.facts["fixed_options"] = True
        return score

    def departures(self, settings: Settings, scoring: Scoring, scores: Sequence[Score]) -> list[str]:
        if settings.shuffle_options is None and not settings.circular:
            return []
        found = []
        if fixed := [score.id for score in scores if score.facts.get("fixed_options")]:
            found.append(
                f"{counted(len(fixed), 'question keeps its', 'questions keep their')} order of options, which are "
                f"bare letters, hold pictures or were not found ({listing(fixed, 3)})"
            )
        if marked := sum(map(_has_moved_marks, scores)):
            found.append(
                f'in {counted(marked, "question", "questions")}, options such as "Point A" may stand under another '
                "letter; a bare letter is read as the option's, not as the mark's"
            )
        return found
