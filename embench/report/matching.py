"""Finds the items that several runs share. An id is not enough: runs on other data may use it for another question."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from embench.kinds import Display, kind_or_plain
from embench.report.runs import Run
from embench.types import Score


@dataclass
class Matched:
    """One item, with each run's score, or None where a run lacks it. `is_ambiguous` if another item has its id."""

    id: str
    scores: list[Score | None]
    is_ambiguous: bool = False


def display_of(score: Score) -> Display:
    return Display() if score.status == "failed" else kind_or_plain(score.facts["kind"]).display(score)


def _identity(run: Run, score: Score) -> dict[str, Any]:
    """All that a run knows of an item. It knows less of one that failed, or whose media it did not show."""
    known = {"task": score.task, "kind": score.facts["kind"], "question": score.facts.get("question")}
    if score.status != "failed":
        display = display_of(score)
        options = display.options or {}
        # Shuffled options make no other item.
        known["options"] = sorted(options.values())
        known["truth"] = options.get(display.right_option or ""), display.truth, display.anchors
    for reply in run.replies.get(score.id, {}).values():
        known |= {f"file {name}": digest for name, digest in reply.media.items()}
        if reply.item:
            known["digest"] = reply.item
    return known


def _agree(ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    return all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())


def _split(id: str, runs: Sequence[Run], scores: Sequence[Score | None]) -> list[Matched]:
    """The different items that the runs have under one id."""
    found: list[tuple[dict[str, Any], Matched]] = []
    for at, (run, score) in enumerate(zip(runs, scores, strict=True)):
        if score is None:
            continue
        identity = _identity(run, score)
        same = next((each for each in found if _agree(each[0], identity)), None)
        if same is None:
            same = {}, Matched(id, [None] * len(runs))
            found.append(same)
        known, item = same
        known.update(identity)
        item.scores[at] = score
    for _, item in found:
        item.is_ambiguous = len(found) > 1
    return [item for _, item in found]


def match_items(runs: Sequence[Run]) -> list[Matched]:
    """One benchmark's items, in the runs' order."""
    if len(runs) == 1:
        return [Matched(score.id, [score]) for score in runs[0].scores]
    by_id = [{score.id: score for score in run.scores} for run in runs]
    ids = dict.fromkeys(id for scores in by_id for id in scores)
    return [item for id in ids for item in _split(id, runs, [scores.get(id) for scores in by_id])]
