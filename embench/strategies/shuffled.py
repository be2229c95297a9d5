"""`--shuffle-options`: each item is asked with its options in another order."""

import random
from collections.abc import Mapping, Sequence

from embench.strategies.base import Prompter, Step, Strategy
from embench.strategies.options import movable_letters, reordered
from embench.types import Item, Reply, Score


class Shuffled(Strategy):
    def __init__(self, inner: Strategy, seed: int) -> None:
        self.inner = inner
        self.seed = seed

    def _shuffled(self, item: Item) -> Item:
        """The item with its options in an order that depends only on the seed and its id."""
        movable = movable_letters(item)
        if not movable:
            return item
        # The two items of a pair have opposite orders, and the same shuffle keeps them so.
        generator = random.Random(f"{self.seed} {item.get('option_pair') or item.id}")
        keys = {letter: generator.random() for letter in movable}
        order = sorted(movable, key=lambda letter: keys[letter])
        order += [letter for letter in item.options if letter not in movable]
        return reordered(item, dict(zip(item.options, order, strict=True)))

    def variants(self, item: Item) -> dict[str, Item]:
        return self.inner.variants(self._shuffled(item))

    def next_steps(self, item: Item, replies: Mapping[str, Reply], prompter: Prompter) -> list[Step]:
        return self.inner.next_steps(self._shuffled(item), replies, prompter)

    def combine(self, scores: Sequence[Score]) -> Score:
        return self.inner.combine(scores)
