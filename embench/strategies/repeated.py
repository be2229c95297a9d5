"""`--samples` and `--circular`: an item is asked in several passes, each with every rotation of its options."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from embench.config import Settings
from embench.strategies.base import Prompter, Step, Strategy
from embench.strategies.options import rotations
from embench.types import Item, Reply, Request, digest_of

_STEP_NAME = re.compile(r"(?s)(.*?)(?:, pass (\d+))?(?:, rotation (\d+))?")
# Some providers take only a seed that fits a signed 32-bit integer.
_SEEDS = 2**31


class Repeat(NamedTuple):
    """One asking of an item. Both numbers count from 0."""

    sample: int = 0
    rotation: int = 0

    def step_name(self, name: str) -> str:
        """What a step is called in this repeat. In the first, it is called as in a plain run."""
        if self.sample:
            name += f", pass {self.sample}"
        if self.rotation:
            name += f", rotation {self.rotation}"
        return name

    def is_asked_under(self, settings: Settings) -> bool:
        return self.sample < settings.samples and (settings.circular or not self.rotation)


def split_step_name(name: str) -> tuple[str, Repeat]:
    """The name that the benchmark's own strategy gave a step, and the repeat that the step belongs to."""
    match = _STEP_NAME.fullmatch(name)
    assert match
    return match[1], Repeat(int(match[2] or 0), int(match[3] or 0))


@dataclass
class Repeated(Strategy):
    """Goes through the inner strategy once for each repeat. `scoring/repeats.py` makes one score of them all."""

    inner: Strategy
    settings: Settings

    def _repeats(self, item: Item) -> dict[Repeat, Item]:
        forms = rotations(item) if self.settings.circular else [item]
        return {
            Repeat(sample, rotation): form
            for sample in range(self.settings.samples)
            for rotation, form in enumerate(forms)
        }

    def _sampled(self, request: Request, item: Item, step_name: str) -> Request:
        """The request with the run's temperature, and with a seed that no other request shares."""
        temperature, seed = self.settings.temperature, self.settings.seed
        if temperature is None and seed is None:
            return request
        if temperature == 0:
            return replace(request, temperature=0.0)
        own_seed = int(digest_of([seed or 0, item.id, step_name]), 16) % _SEEDS
        return replace(request, temperature=temperature, seed=own_seed)

    def variants(self, item: Item) -> dict[str, Item]:
        return {
            repeat.step_name(name): variant
            for repeat, form in self._repeats(item).items()
            for name, variant in self.inner.variants(form).items()
        }

    def next_steps(self, item: Item, replies: Mapping[str, Reply], prompter: Prompter) -> list[Step]:
        by_repeat: dict[Repeat, dict[str, Reply]] = {}
        for name, reply in replies.items():
            own_name, repeat = split_step_name(name)
            by_repeat.setdefault(repeat, {})[own_name] = reply
        steps = []
        for repeat, form in self._repeats(item).items():
            for step in self.inner.next_steps(form, by_repeat.get(repeat, {}), prompter):
                name = repeat.step_name(step.name)
                request = step.request if step.is_caption else self._sampled(step.request, item, name)
                steps.append(Step(name, request, step.is_caption))
        return steps
