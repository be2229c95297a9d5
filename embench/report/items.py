"""The report's items, kept within its size, with a note of whatever was left out."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import xxhash

from embench.kinds import Display, kind_or_plain
from embench.parsing.evidence import MEANINGS
from embench.report.runs import Run, metrics_of
from embench.report.tables import values_in_words
from embench.store.records import StoredReply
from embench.types import ANSWER, Metric, Score

TEXT_BYTES = 18_000_000
MOST_ITEMS = 10_000
_LONGEST_TEXT = 8000
_SHORTEST_TEXT = 500
_MOST_POINTS = 200
_LONGEST_QUOTE = 160


def embedded_json(value: Any) -> str:
    """JSON that cannot end or alter the script element that holds it."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")


def display_of(score: Score) -> Display:
    return Display() if score.status == "failed" else kind_or_plain(score.facts["kind"]).display(score)


def deciding_metric(score: Score) -> Metric:
    """The metric by which the report calls an item right."""
    metrics = kind_or_plain(score.facts["kind"]).metrics or [Metric(next(iter(score.careful), ""))]
    return next((metric for metric in metrics if metric.pass_mark is not None), metrics[0])


def pass_mark(metric: Metric) -> float:
    """Without a pass mark of its own, only the best value passes."""
    if metric.pass_mark is not None:
        return metric.pass_mark
    low, high = metric.bounds
    return high if metric.higher_is_better else low


def _outcome(score: Score) -> str:
    if score.status != "ok":
        return score.status
    metric = deciding_metric(score)
    value = score.careful.get(metric.name)
    if value is None:
        return "wrong"
    passes = value >= pass_mark(metric) if metric.higher_is_better else value <= pass_mark(metric)
    return "right" if passes else "wrong"


def _thinned(points: Sequence[Any] | None) -> list[Any] | None:
    if not points:
        return None
    step = math.ceil(len(points) / _MOST_POINTS)
    return [*points[:-1:step], points[-1]]


def _without_blanks(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def how_it_was_read(score: Score, reply: StoredReply | None) -> dict[str, str]:
    """Why the answer was read, from which words, and what the official rule read, as far as the score says."""
    fields = {}
    if evidence := score.facts.get("evidence"):
        fields["why"] = MEANINGS.get(evidence["rule"], evidence["rule"])
        if evidence["span"] and reply:
            start, end = evidence["span"]
            quote = reply.text[start:end]
            half = _LONGEST_QUOTE // 2
            fields["quote"] = quote if len(quote) <= _LONGEST_QUOTE else f"{quote[:half]} … {quote[-half:]}"
    if "official_read" in score.facts:
        fields["officialRead"] = score.facts["official_read"] or "no answer"
    return fields


class _ItemWriter:
    """Writes items as page.js reads them. It cuts texts in the middle, since a reply's answer is usually at its end."""

    def __init__(self, runs: Sequence[Run], longest: int) -> None:
        self.runs = runs
        self.scores = [{score.id: score for score in run.scores} for run in runs]
        self.metrics = metrics_of(*(run.summary for run in runs))
        self.longest = longest
        self.shortened = 0

    def _short(self, text: str | None) -> str:
        if not text or len(text) <= self.longest:
            return text or ""
        self.shortened += 1
        half = self.longest // 2
        return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"

    def _reply(self, reply: StoredReply) -> dict[str, str]:
        return {
            "step": reply.step,
            "text": self._short(reply.text),
            "reasoning": self._short(reply.reasoning),
            "prompt": self._short(str(reply.prompt or "")),
        }

    def _answer(self, score: Score, replies: Mapping[str, StoredReply]) -> dict[str, Any]:
        display = display_of(score)
        answer = {
            "outcome": _outcome(score),
            "text": self._short(display.answer),
            "marks": display.marks,
            "value": display.value,
            "curve": _thinned(display.curve),
            "official": values_in_words(score.official, self.metrics),
            "careful": values_in_words(score.careful, self.metrics),
            "disagree": score.disagree,
            "judged": score.facts.get("judged"),
            "error": self._short(score.error),
            "replies": [self._reply(reply) for reply in replies.values()],
        }
        return _without_blanks(answer) | how_it_was_read(score, replies.get(ANSWER))

    def _media(self, id: str) -> list[dict[str, Any]]:
        """The previews of what the first run that has any was shown."""
        for run in self.runs:
            for reply in run.replies.get(id, {}).values():
                if entries := [entry for entry in reply.shown if "preview" in entry]:
                    return [
                        {
                            "key": entry["preview"],
                            "as": entry.get("as"),
                            "frames": len(entry.get("times", ())),
                            "end": entry.get("times", [0])[-1],
                        }
                        for entry in entries
                    ]
        return []

    def item(self, id: str) -> dict[str, Any]:
        scores = [by_id.get(id) for by_id in self.scores]
        present = [score for score in scores if score]
        first = next((score for score in present if score.status != "failed"), present[0])
        display = display_of(first)
        item = {
            "id": id,
            "task": first.task,
            "question": self._short(first.facts.get("question")),
            "truth": self._short(display.truth),
            "options": display.options,
            "rightOption": display.right_option,
            "overlay": display.overlay,
            "accepted": display.accepted,
            "trueCurve": _thinned(display.true_curve),
            "anchors": _thinned(display.anchors),
            "media": self._media(id),
            "answers": [
                self._answer(score, run.replies.get(id, {})) if score else None
                for run, score in zip(self.runs, scores, strict=True)
            ],
        }
        return _without_blanks(item)


def items_of(runs: Sequence[Run], share: float) -> tuple[list[dict[str, Any]], list[str]]:
    """One benchmark's items within `share` of the report's room, and notes on what is not there.

    To fit, texts are first cut shorter, and then fewer items are listed.
    """
    ids = list(dict.fromkeys(score.id for run in runs for score in run.scores))
    in_random_order = sorted(ids, key=lambda id: xxhash.xxh3_64_intdigest(id.encode(errors="replace")))
    count = min(len(ids), max(1, int(MOST_ITEMS * share)))
    longest = _LONGEST_TEXT
    while True:
        listed = set(in_random_order[:count])
        writer = _ItemWriter(runs, longest)
        items = [writer.item(id) for id in ids if id in listed]
        excess = len(embedded_json(items).encode(errors="backslashreplace")) / (TEXT_BYTES * share)
        if excess <= 1 or not items:
            break
        may_be_long_texts = writer.shortened > 0 or longest > 2 * _SHORTEST_TEXT
        if longest > _SHORTEST_TEXT and may_be_long_texts:
            longest //= 2
        else:
            count = int(count / excess * 0.95)

    notes = []
    if count < len(ids):
        notes.append(
            f"Only {count:,} of the {len(ids):,} items are listed, drawn at random; scores.jsonl has them all."
        )
    if writer.shortened:
        notes.append(f"{writer.shortened:,} texts are cut to {longest:,} characters; replies/ has them whole.")
    return items, notes
