"""Notices a model that chooses one letter far more often than the labels can explain."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from embench.types import Score

# The letter's share must cover this much of the way from what is expected to every item: 50% with four options.
_LEAST_EXCESS = 1 / 3
# A model with no favourite may reach that share by luck at most this often.
_LUCK = 0.001
_PLACES = {"A": "the first option", "B": "the second option"}


@dataclass
class _Letter:
    """Sums over items. An item that was asked in several forms counts once in all."""

    chosen: float = 0
    right: float = 0
    guessed: float = 0


def _choices(score: Score) -> list[tuple[str, str]]:
    """The chosen and the right letter, for each of the item's replies that could be read."""
    if score.status == "failed" or score.facts["kind"] not in ("choice", "phrase"):
        return []
    variants = score.facts.get("variants") or [{"answer": score.answer, "truth": score.facts["truth"]}]
    return [(variant["answer"], variant["truth"]) for variant in variants if variant["answer"] is not None]


def _is_beyond_luck(share: float, expected: float, items: int) -> bool:
    """Uses Chernoff's bound on the chance of so large a share."""
    divergence = share * math.log(share / expected)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - expected))
    return math.exp(-items * divergence) < _LUCK


def lopsided_warnings(scores: Sequence[Score]) -> list[str]:
    """A warning for a favourite letter. A model with none chooses it as often as it is right, or as a guess would."""
    letters: dict[str, _Letter] = defaultdict(_Letter)
    items = 0
    for score in scores:
        choices = _choices(score)
        if not choices:
            continue
        items += 1
        for chosen, right in choices:
            letters[chosen].chosen += 1 / len(choices)
            letters[right].right += 1 / len(choices)
        for letter in score.facts["options"]:
            letters[letter].guessed += 1 / len(score.facts["options"])

    shows_letters = all(score.facts["kind"] != "phrase" for score in scores)
    warnings = []
    for letter, sums in letters.items():
        share = sums.chosen / items
        expected = max(sums.right, sums.guessed) / items
        is_far_above = 0 < expected < 1 and share - expected >= _LEAST_EXCESS * (1 - expected)
        if is_far_above and _is_beyond_luck(share, expected, items):
            name = f"option {letter}" if shows_letters else _PLACES.get(letter, f"option {letter}")
            warnings.append(
                f"the model chose {name} on {share:.0%} of {items:,} items, and that option is right on "
                f"{sums.right / items:.0%}: it may prefer the position, which `embench diagnose` tests"
            )
    return warnings
