"""Runs a model on prompts, up to the first token of each reply.

Questions on the same media share a prefix, which is prefilled once. The rest of their prompts, and prompts without
media, are prefilled in batches. Pictures are never batched, so they cannot be mixed between items.
"""

import copy
import functools
import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.functional import pad
from transformers import DynamicCache

from embench.models.hf.cache import Prefilled, allows_gaps
from embench.models.hf.inputs import Question

_PER_TOKEN = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")
# A prompt is padded by at most this many tokens. A pass of the model costs about as much as that, however short it is.
_MOST_PADDING = 64


@dataclass
class Start:
    """Where a reply starts: its prompt's cache, the logits for its first token, and that token's position."""

    question: Question
    prefilled: Prefilled
    logits: torch.Tensor
    position: int


def on_device(model: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    """The inputs on the model's device, with the pixels in its dtype."""

    def move(name: str, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        is_pixels = value.is_floating_point() and name.startswith("pixel_values")
        return value.to(model.device, model.dtype if is_pixels else None)

    return {name: move(name, value) for name, value in inputs.items()}


@functools.cache
def _cache_keyword(forward: Any) -> str:
    """Older releases of transformers call a model's cache `past_key_values`."""
    return "cache" if "cache" in inspect.signature(forward).parameters else "past_key_values"


@torch.no_grad()
def last_logits(model: Any, cache: Any, inputs: dict[str, Any]) -> torch.Tensor:
    """Runs the model, which adds the tokens to the cache. Returns each row's logits for the next token."""
    settings = {_cache_keyword(type(model).forward): cache, "use_cache": True, "logits_to_keep": 1}
    logits: torch.Tensor = model(**on_device(model, inputs), **settings).logits
    return logits[:, -1].to(model.device, torch.float32)


def text_positions(model: Any, positions: torch.Tensor) -> torch.Tensor:
    """Positions of text, in the model's form. Qwen and GLM give each token three: its time, row and column."""
    return positions.expand(3, *positions.shape) if hasattr(model.model, "get_rope_index") else positions


def _positions(model: Any, question: Question) -> torch.Tensor:
    """Each token's position. The shape is (tokens,) or (3, tokens)."""
    inputs = question.inputs
    has_grid = "image_grid_thw" in inputs or "video_grid_thw" in inputs
    if not (has_grid and hasattr(model.model, "get_rope_index")):
        return text_positions(model, torch.arange(len(question.ids)))
    parameters = inspect.signature(model.model.get_rope_index).parameters
    arguments = {name: inputs[name] for name in parameters if name in inputs}
    positions: torch.Tensor = model.model.get_rope_index(**arguments)[0]
    return positions[:, 0]


def _next_position(positions: torch.Tensor) -> int:
    return int(positions[..., -1].max()) + 1


def _prefill_media(model: Any, question: Question, positions: torch.Tensor) -> tuple[Any, torch.Tensor]:
    """The cache and the logits after the tokens that have these positions. They must hold all the media."""
    length = positions.shape[-1]
    inputs = {name: value[:, :length] if name in _PER_TOKEN else value for name, value in question.inputs.items()}
    inputs["position_ids"] = positions.unsqueeze(-2)
    cache = DynamicCache(config=model.config)
    return cache, last_logits(model, cache, inputs)


class Prefix:
    """The tokens that some questions have in common at their start. Each question keeps at least one of its own.

    Args:
        model: The transformers model.
        questions: They must agree up to their last picture or clip, so that the prefix holds all the media.
    """

    def __init__(self, model: Any, questions: Sequence[Question]) -> None:
        self._model = model
        self._first = questions[0]
        self.length = min(len(question.ids) for question in questions) - 1
        for question in questions[1:]:
            differences = (question.ids[: self.length] != self._first.ids[: self.length]).nonzero()
            if len(differences):
                self.length = int(differences[0])

    @functools.cached_property
    def cache(self) -> Any:
        positions = _positions(self._model, self._first)[..., : self.length]
        return _prefill_media(self._model, self._first, positions)[0]

    def copies(self, count: int) -> Any:
        """A new cache with this many rows of the prefix."""
        cache = copy.deepcopy(self.cache)
        cache.reorder_cache(torch.zeros(count, dtype=torch.long))
        return cache


def _left_padded(rows: Sequence[torch.Tensor]) -> torch.Tensor:
    width = max(row.shape[-1] for row in rows)
    return torch.stack([pad(row, (width - row.shape[-1], 0)) for row in rows], dim=-2)


def _prefill_text(model: Any, questions: Sequence[Question], prefix: Prefix | None) -> Iterator[Start]:
    """One pass over what follows the prefix. Each row is [prefix][padding][the question's own tokens]."""
    shared = prefix.length if prefix else 0
    cache = prefix.copies(len(questions)) if prefix else DynamicCache(config=model.config)
    own_ids = [question.ids[shared:] for question in questions]
    own_positions = [_positions(model, question)[..., shared:] for question in questions]
    mask = pad(_left_padded([torch.ones_like(ids) for ids in own_ids]), (shared, 0), value=1)
    inputs = {"input_ids": _left_padded(own_ids), "attention_mask": mask, "position_ids": _left_padded(own_positions)}
    logits = last_logits(model, cache, inputs)
    for row, question in enumerate(questions):
        yield Start(question, Prefilled(cache, row, mask[row]), logits[row], _next_position(own_positions[row]))


def _by_length(questions: Sequence[Question], most_padding: int) -> list[list[Question]]:
    batches: list[list[Question]] = []
    for question in sorted(questions, key=lambda question: len(question.ids)):
        if batches and len(question.ids) - len(batches[-1][0].ids) <= most_padding:
            batches[-1].append(question)
        else:
            batches.append([question])
    return batches


def prefill(model: Any, questions: Sequence[Question], prefix: Prefix | None) -> list[Start]:
    """Runs the model on each question's prompt.

    Args:
        model: The transformers model.
        questions: Those that share the prefix. Without one: questions that have no media, or one question.
        prefix: Their prefix, if they have one.
    """
    first = questions[0]
    if prefix is None and first.request.media:
        positions = _positions(model, first)
        cache, logits = _prefill_media(model, first, positions)
        return [Start(first, Prefilled(cache, 0, torch.ones_like(first.ids)), logits[0], _next_position(positions))]
    may_pad = prefix is None or allows_gaps(prefix.cache)
    batches = _by_length(questions, _MOST_PADDING if may_pad else 0)
    return [start for batch in batches for start in _prefill_text(model, batch, prefix)]
