"""Notices a model that chooses one letter, or one of yes and no, far more often than the labels can explain."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from embench.types import Score

# The answer's share must cover this much of the way from what is expected to every item: 50% with four options.
_LEAST_EXCESS = 1 / 3
# A model with no favourite may reach that share by luck at most this often.
_LUCK = 0.001
_PLACES = {"A": "the first option", "B": "the second option"}
SEE_DIAGNOSE = ", which `embench diagnose` tests"


@dataclass
class _Tally:
    """Sums over items. An item that was asked in several forms counts once in all."""

    chosen: float = 0
    right: float = 0
    guessed: float = 0


def _replies_by_item(scores: Sequence[Score], kinds: Collection[str]) -> list[list[Score]]:
    """The scores of the replies of these kinds that have an answer. Passes and rotations give an item several."""
    by_item: dict[str, list[Score]] = defaultdict(list)
    for score in scores:
        if score.facts["kind"] in kinds and score.answer is not None:
            by_item[score.id].append(score)
    return list(by_item.values())


def _is_beyond_luck(share: float, expected: float, items: int) -> bool:
    """Uses Chernoff's bound on the chance of so large a share."""
    divergence = share * math.log(share / expected)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - expected))
    return math.exp(-items * divergence) < _LUCK


def _favourites(scores: Sequence[Score], kinds: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Each favourite answer, with how often it is chosen and how often it is right, in words.

    A model with no favourite chooses an answer as often as it is right, or as a guess would.
    """
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    by_item = _replies_by_item(scores, kinds)
    for replies in by_item:
        for reply in replies:
            tallies[reply.answer].chosen += 1 / len(replies)
            tallies[reply.facts["truth"]].right += 1 / len(replies)
        options = replies[0].facts.get("options", ("yes", "no"))
        for option in options:
            tallies[option].guessed += 1 / len(options)

    items = len(by_item)
    for answer, tally in tallies.items():
        share = tally.chosen / items
        expected = max(tally.right, tally.guessed) / items
        is_far_above = 0 < expected < 1 and share - expected >= _LEAST_EXCESS * (1 - expected)
        if is_far_above and _is_beyond_luck(share, expected, items):
            yield answer, f"{share:.0%} of {items:,} items", f"{tally.right / items:.0%}"


def lopsided_warnings(scores: Sequence[Score]) -> list[str]:
    """A warning for a favourite letter."""
    shows_letters = all(score.facts["kind"] != "phrase" for score in scores)
    warnings = []
    for letter, chosen, right in _favourites(scores, ("choice", "phrase")):
        name = f"option {letter}" if shows_letters else _PLACES.get(letter, f"option {letter}")
        warnings.append(
            f"the model chose {name} on {chosen}, and that option is right on {right}: "
            f"it may prefer the position{SEE_DIAGNOSE}"
        )
    return warnings


def yes_no_warnings(scores: Sequence[Score]) -> list[str]:
    """A warning for a model that keeps to yes, or to no."""
    return [
        f'the model answered "{word}" on {chosen} that ask for yes or no, and "{word}" is right on {right}: '
        "it may prefer that answer whatever it is shown"
        for word, chosen, right in _favourites(scores, ("yes_no",))
    ]
