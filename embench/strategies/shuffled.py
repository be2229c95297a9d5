"""`--shuffle-options`: each item is asked with its options in another order."""

import random
import re
from collections.abc import Mapping, Sequence

from embench.kinds import kind_or_plain
from embench.strategies.base import Prompter, Step, Strategy
from embench.types import Item, Reply, Score

# "None of the above" and its like make sense only at the end.
_STAYS_LAST = re.compile(
    r"(?i)\b(?:none|all|neither|both) of (?:the (?:above|others?|options|previous)|these|them)\b|以上(?:都|均|皆)"
)
# An option such as "Both A and B" would change its meaning.
_NAMES_LETTERS = re.compile(r"(?:(?i:both|either|neither|options?) )?[A-H],? (?:and|or|nor|&) [A-H]\W*")


def reordered(item: Item, order: Mapping[str, str]) -> Item:
    """The item with its options in another order. `order` gives the item's own letter for each new one."""
    options = {new: item.options[old] for new, old in order.items()}
    new_letters = {old: new for new, old in order.items()}
    # A faulty label may name no option, and it must not come to name one.
    faulty_label = "" if item.reference in options else item.reference
    return item.with_options(options, reference=new_letters.get(item.reference, faulty_label))


class Shuffled(Strategy):
    def __init__(self, inner: Strategy, seed: int) -> None:
        self.inner = inner
        self.seed = seed

    def _shuffled(self, item: Item) -> Item:
        """The item with its options in an order that depends only on the seed and its id."""
        if not kind_or_plain(item.kind).chooses_option:
            return item
        if any(_NAMES_LETTERS.fullmatch(text) for text in item.options.values()):
            return item
        generator = random.Random(f"{self.seed} {item.id}")
        letters = list(item.options)
        # Random keys are below 1, so an option whose key is its place from 1 goes after them all.
        keys = {
            letter: place if _STAYS_LAST.search(item.options[letter]) else generator.random()
            for place, letter in enumerate(letters, 1)
        }
        order = sorted(letters, key=lambda letter: keys[letter])
        return reordered(item, dict(zip(letters, order, strict=True)))

    def variants(self, item: Item) -> dict[str, Item]:
        return self.inner.variants(self._shuffled(item))

    def next_steps(self, item: Item, replies: Mapping[str, Reply], prompter: Prompter) -> list[Step]:
        return self.inner.next_steps(self._shuffled(item), replies, prompter)

    def combine(self, scores: Sequence[Score]) -> Score:
        return self.inner.combine(scores)
