"""Items that were asked several times: how their replies make one score, and how that is taken apart again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from embench.benchmarks import Benchmark
from embench.strategies import Strategy
from embench.strategies.repeated import split_step_name
from embench.types import Metric, Score, Values

CIRCULAR_ACCURACY = Metric("circular_accuracy", "The share of items that are right in every rotation of their options.")
# An entry of `facts["variants"]` has these fields of its Score, the place of its reply, and its own facts.
_SCORE_FIELDS = ("status", "answer", "official", "careful", "disagree")
_PLACE = ("step", "pass", "rotation")


def _mean(scores: Sequence[Score]) -> Score:
    return Strategy().combine(scores)


def _with_circular_accuracy(values: Values, rotations: Sequence[Values]) -> Values:
    if values.get("accuracy") is None:
        return values
    return values | {CIRCULAR_ACCURACY.name: float(all(each["accuracy"] == 1 for each in rotations))}


def _by_pass(strategy: Strategy, variants: Mapping[str, Score], is_circular: bool) -> list[Score]:
    """An item's score in each pass, given its variants' scores by step."""
    grouped: dict[int, dict[int, list[Score]]] = {}
    for step, score in variants.items():
        _, repeat = split_step_name(step)
        grouped.setdefault(repeat.sample, {}).setdefault(repeat.rotation, []).append(score)
    passes = []
    for by_rotation in grouped.values():
        rotations = [strategy.combine(scores) for scores in by_rotation.values()]
        score = _mean(rotations)
        if is_circular:
            official = _with_circular_accuracy(score.official, [each.official for each in rotations])
            careful = _with_circular_accuracy(score.careful, [each.careful for each in rotations])
            score = replace(score, official=official, careful=careful)
        passes.append(score)
    return passes


def _entry(step: str, variant: Score, facts: Mapping[str, Any]) -> dict[str, Any]:
    """What is kept of a variant. A fact that is the same among the item's `facts`, such as a mask, is not repeated."""
    own = {name: variant.facts.get(name) for name in {**facts, **variant.facts}}
    always = ("truth", "options") if "options" in facts else ()
    entry = {name: value for name, value in own.items() if name in always or value != facts.get(name)}
    _, repeat = split_step_name(step)
    entry |= {"step": step, "pass": repeat.sample, "rotation": repeat.rotation}
    return entry | {name: getattr(variant, name) for name in _SCORE_FIELDS}


def item_score(strategy: Strategy, variants: Mapping[str, Score], is_circular: bool) -> Score:
    """An item's one score: its mean over the passes and rotations. If one of them failed, the item has failed.

    Args:
        strategy: The benchmark's own strategy.
        variants: The score of each graded reply, by its step.
        is_circular: Whether the item has options, and the run asks their every rotation.
    """
    score = _mean(_by_pass(strategy, variants, is_circular))
    if len(variants) == 1 or score.status == "failed":
        return score
    entries = [_entry(step, variant, score.facts) for step, variant in variants.items()]
    return replace(score, facts=score.facts | {"variants": entries})


def variants_of(score: Score) -> dict[str, Score]:
    """The score of each of an item's graded replies, by its step. Empty unless the item was graded on several."""
    if score.status == "failed":
        return {}
    shared_facts = {name: value for name, value in score.facts.items() if name != "variants"}
    variants = {}
    for entry in score.facts.get("variants", ()):
        own_facts = {name: value for name, value in entry.items() if name not in _SCORE_FIELDS + _PLACE}
        own_fields = {name: entry[name] for name in _SCORE_FIELDS}
        variants[entry["step"]] = replace(score, facts=shared_facts | own_facts, **own_fields)
    return variants


def reply_scores(scores: Sequence[Score]) -> list[Score]:
    """A score for each graded reply, and one for each failed item."""
    return [each for score in scores for each in variants_of(score).values() or [score]]


def is_circular_score(score: Score) -> bool:
    return CIRCULAR_ACCURACY.name in score.careful


def passes_of(benchmark: Benchmark, scores: Sequence[Score]) -> list[list[Score]]:
    """The items' scores in each pass. A failed item is failed in them all."""
    by_item = [_by_pass(benchmark.strategy, variants_of(score), is_circular_score(score)) for score in scores]
    count = max(map(len, by_item), default=0)
    if count <= 1:
        return [list(scores)]
    return [[own[at] if own else score for score, own in zip(scores, by_item, strict=True)] for at in range(count)]
