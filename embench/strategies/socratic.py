"""`--baseline socratic`: each clip and picture is captioned first, and the model answers from the captions alone."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from embench.prompts import built_in
from embench.strategies.base import Prompter, Step, Strategy
from embench.types import Clip, Item, Picture, Reply, Request, Score, listed_pictures, media_names

CAPTION_TOKENS = 512


@dataclass
class Socratic(Strategy):
    """`media_of` gives an item's media as the run samples them. The two limits are the captioner's."""

    inner: Strategy
    media_of: Callable[[Item], Sequence[Picture | Clip]]
    max_new_tokens: int
    max_pixels: int | None

    def _caption_steps(self, item: Item) -> list[Step]:
        steps = []
        for number, part in enumerate(self.media_of(item), 1):
            text = built_in("caption").render(is_video=isinstance(part, Clip))
            request = Request(item.id, (part,), text, self.max_new_tokens, self.max_pixels)
            steps.append(Step(f"caption {number}", request, is_caption=True))
        return steps

    def variants(self, item: Item) -> dict[str, Item]:
        return self.inner.variants(item)

    def next_steps(self, item: Item, replies: Mapping[str, Reply], prompter: Prompter) -> list[Step]:
        steps = self._caption_steps(item)
        if missing := [step for step in steps if step.name not in replies]:
            return missing
        captions = [replies[step.name].text for step in steps]
        if item.is_row and not listed_pictures(item):
            description = "\nThe current observation: ".join(captions)
        else:  # The question calls its pictures by these names.
            named = zip(media_names(self.media_of(item)), captions, strict=True)
            description = "\n".join(f"{name}: {caption}" for name, caption in named)
        return self.inner.next_steps(item, replies, functools.partial(prompter, caption=description))

    def combine(self, scores: Sequence[Score]) -> Score:
        return self.inner.combine(scores)
