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


def _replies_by_item(scores: Sequence[Score]) -> list[list[Score]]:
    """The scores of the replies that chose an option. Passes and rotations give an item several."""
    by_item: dict[str, list[Score]] = defaultdict(list)
    for score in scores:
        if score.facts["kind"] in ("choice", "phrase") and score.answer is not None:
            by_item[score.id].append(score)
    return list(by_item.values())


def _is_beyond_luck(share: float, expected: float, items: int) -> bool:
    """Uses Chernoff's bound on the chance of so large a share."""
    divergence = share * math.log(share / expected)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - expected))
    return math.exp(-items * divergence) < _LUCK


def lopsided_warnings(scores: Sequence[Score]) -> list[str]:
    """A warning for a favourite letter. A model with none chooses it as often as it is right, or as a guess would."""
    letters: dict[str, _Letter] = defaultdict(_Letter)
    by_item = _replies_by_item(scores)
    for replies in by_item:
        for reply in replies:
            letters[reply.answer].chosen += 1 / len(replies)
            letters[reply.facts["truth"]].right += 1 / len(replies)
        options = replies[0].facts["options"]
        for letter in options:
            letters[letter].guessed += 1 / len(options)

    items = len(by_item)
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
