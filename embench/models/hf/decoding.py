"""The replies that are being written, as one batch. A row joins after its prefill, and leaves as soon as it ends."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import MinPLogitsWarper, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from embench.models.hf.cache import BatchCache, Prefilled
from embench.models.hf.generation import Sampling
from embench.models.hf.inputs import Question
from embench.models.hf.prefill import Start, last_logits, text_positions
from embench.types import Request


@dataclass(eq=False)
class Row:
    """A reply as far as it is written.

    Args:
        question: What it answers.
        first_position: The position of the reply's first token.
        sampling: How its tokens are chosen.
        generator: Its own random numbers, if its request has a seed. Other rows then have no effect on its draws.
        seen: For a repetition penalty, whether each token of the vocabulary is in the prompt or the reply.
        tokens: The reply. Its last token has not been through the model yet.
        is_finite: False if it ended because its logits were NaN or infinite.
    """

    question: Question
    first_position: int
    sampling: Sampling
    generator: torch.Generator | None = None
    seen: torch.Tensor | None = None
    tokens: list[int] = field(default_factory=list)
    is_finite: bool = True

    @property
    def cached(self) -> int:
        """How many of its tokens are in the cache."""
        return len(self.question.ids) + len(self.tokens) - 1


def are_finite(logits: torch.Tensor) -> torch.Tensor:
    """For each row, whether a token can be chosen. Minus infinity may rule out some tokens, but not all of them."""
    return logits.amax(dim=-1).isfinite()


def _warpers(sampling: Sampling) -> list[Any]:
    """In the order in which `generate` applies them."""
    warpers: list[Any] = [TemperatureLogitsWarper(sampling.temperature)]
    if sampling.top_k:
        warpers.append(TopKLogitsWarper(sampling.top_k))
    if sampling.top_p < 1:
        warpers.append(TopPLogitsWarper(sampling.top_p))
    if sampling.min_p:
        warpers.append(MinPLogitsWarper(sampling.min_p))
    return warpers


def _draw_tokens(rows: Sequence[Row], scores: torch.Tensor) -> torch.Tensor:
    """Each row's best token, or else one that is drawn just as `generate` would draw it for that row alone."""
    tokens = scores.argmax(dim=-1)
    for sampling in dict.fromkeys(row.sampling for row in rows if row.sampling.temperature):
        places = [at for at, row in enumerate(rows) if row.sampling == sampling]
        warped = scores[places]
        for warper in _warpers(sampling):
            warped = warper(None, warped)
        for at, probabilities in zip(places, warped.softmax(dim=-1), strict=True):
            tokens[at] = torch.multinomial(probabilities, 1, generator=rows[at].generator)[0]
    return tokens


def _seen_in_prompt(start: Start) -> torch.Tensor:
    seen = torch.zeros_like(start.logits, dtype=torch.bool)
    ids = start.question.ids
    seen[ids[ids < len(seen)]] = True  # A picture's placeholder can lie beyond the tokens that a model writes.
    return seen


class Batch:
    """Both `start` and `step` return the rows that have ended.

    Args:
        model: The transformers model.
        sampling_for: How a request's tokens are chosen. Requests may differ in all but the repetition penalty.
        ends: The tokens that end a reply.
    """

    def __init__(self, model: Any, sampling_for: Callable[[Request], Sampling], ends: list[int]) -> None:
        self.model = model
        self.sampling_for = sampling_for
        self.ends = ends
        self.clear()

    def clear(self) -> None:
        """Drops every row, and frees the cache."""
        self.rows: list[Row] = []
        # The caches of the last rows, which enter the batch's cache at the next step.
        self._joining: list[Prefilled] = []
        self._cache = BatchCache(self.model)

    def start(self, starts: Sequence[Start]) -> list[Row]:
        """Chooses the first token of each new reply. If it raises an error, the batch is unchanged."""
        rows = [self._new_row(start) for start in starts]
        self._choose_tokens(rows, torch.stack([start.logits for start in starts]))
        for row, start in zip(rows, starts, strict=True):
            if not self._has_ended(row):
                self.rows.append(row)
                self._joining.append(start.prefilled)
        return [row for row in rows if self._has_ended(row)]

    def step(self) -> list[Row]:
        """Adds a token to each reply. After an error the cache is half updated, so the batch must be cleared."""
        lengths = torch.tensor([row.cached for row in self.rows])
        width = int(lengths.max())
        if self._joining:
            self._cache.add(self._joining, width)
            self._joining = []
        positions = torch.tensor([[row.first_position + len(row.tokens) - 1] for row in self.rows])
        padding = width - lengths
        inputs = {
            "input_ids": torch.tensor([[row.tokens[-1]] for row in self.rows]),
            "attention_mask": (torch.arange(width + 1) >= padding[:, None]).long(),
            "position_ids": text_positions(self.model, positions),
        }
        self._choose_tokens(self.rows, last_logits(self.model, self._cache, inputs))
        ended = [row for row in self.rows if self._has_ended(row)]
        if len(ended) == len(self.rows):
            self.clear()
        elif ended:
            self._drop(ended)
        return ended

    def _drop(self, ended: Sequence[Row]) -> None:
        """The last rows move into the places that are left, so that as few as possible are copied."""
        count = len(self.rows) - len(ended)
        movers = [at for at in range(count, len(self.rows)) if self.rows[at] not in ended]
        order = [movers.pop() if self.rows[at] in ended else at for at in range(count)]
        rows = [self.rows[at] for at in order]
        self._cache.keep(order, width=max(row.cached for row in rows))
        self.rows = rows

    def _has_ended(self, row: Row) -> bool:
        is_full = len(row.tokens) >= row.question.request.max_new_tokens
        return is_full or row.tokens[-1] in self.ends or not row.is_finite

    def _new_row(self, start: Start) -> Row:
        request = start.question.request
        row = Row(start.question, start.position, self.sampling_for(request))
        if request.seed is not None:
            row.generator = torch.Generator(start.logits.device).manual_seed(request.seed)
        if row.sampling.repetition_penalty != 1:
            row.seen = _seen_in_prompt(start)
        return row

    def _choose_tokens(self, rows: Sequence[Row], logits: torch.Tensor) -> None:
        is_finite = are_finite(logits)
        scores = torch.where(is_finite[:, None], logits, 0)  # One such row would stop the sampling of them all.
        if seen := [row.seen for row in rows if row.seen is not None]:
            penalty = rows[0].sampling.repetition_penalty
            penalised = torch.where(scores < 0, scores * penalty, scores / penalty)
            scores = torch.where(torch.stack(seen), penalised, scores)
        for at, row in enumerate(rows):
            if len(row.tokens) < row.sampling.min_new_tokens:
                scores[at, self.ends] = -math.inf
        tokens = _draw_tokens(rows, scores)

        for row, token, finite in zip(rows, tokens.tolist(), is_finite.tolist(), strict=True):
            row.tokens.append(token)
            row.is_finite = finite
            if row.seen is not None:
                row.seen[token] = True
