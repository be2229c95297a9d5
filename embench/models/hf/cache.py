"""The cache of a batch whose rows come and go.

Rows are padded on the left and have no gaps, so a sliding window covers the same tokens as it would without the batch.
transformers' own cache copies every key at each step, and cannot take in a new row. Its continuous batching takes no
pictures.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer, LinearAttentionLayer

# A layer's keys are copied once in this many steps.
_SPARE_COLUMNS = 64


@dataclass
class Prefilled:
    """One row of a prefill's cache.

    Args:
        cache: The cache, as transformers made it.
        row: The row's index in it.
        is_token: For each of its columns, whether it holds a token and not padding.
    """

    cache: Any
    row: int
    is_token: torch.Tensor


class _AttentionLayer(DynamicLayer):
    """Keys and values in a buffer with room to spare, of shape (rows, heads, columns, head size).

    Every row ends at the column `end`. `width` is the length of the longest row.
    """

    def __init__(self, like: Any) -> None:
        super().__init__()
        self.is_sliding = like.is_sliding
        self.sliding_window = like.sliding_window if like.is_sliding else None
        self.buffers = [states.new_zeros(0, states.shape[1], 0, states.shape[3]) for states in (like.keys, like.values)]
        self.rows = 0
        self.width = 0
        self.end = 0

    @property
    def _visible(self) -> int:
        """How many columns the next token can attend to."""
        return min(self.width, self.sliding_window - 1) if self.sliding_window else self.width

    def _reallocate(self, rows: int) -> None:
        kept = min(self.end, self._visible)
        for at, old in enumerate(self.buffers):
            _, heads, _, head_size = old.shape
            new = old.new_zeros(rows + rows // 4, heads, self._visible + _SPARE_COLUMNS, head_size)
            new[: self.rows, :, self._visible - kept : self._visible] = old[: self.rows, :, self.end - kept : self.end]
            self.buffers[at] = new
        self.end = self._visible

    def add(self, joining: Sequence[tuple[Any, Prefilled]], width: int) -> None:
        self.width = width
        rows = self.rows + len(joining)
        if rows > len(self.buffers[0]) or self.end < self._visible:
            self._reallocate(rows)
        for layer, prefilled in joining:
            # A sliding layer holds only the last columns.
            columns = prefilled.is_token[-layer.keys.shape[2] :].nonzero()[:, 0].to(layer.keys.device)
            start = self.end - len(columns)
            for buffer, states in zip(self.buffers, (layer.keys, layer.values), strict=True):
                buffer[self.rows, :, :start] = 0  # An earlier row may have left NaN here, which no mask can hide.
                buffer[self.rows, :, start : self.end] = states[prefilled.row].index_select(1, columns)
            self.rows += 1

    def keep(self, order: Sequence[int], width: int) -> None:
        for buffer in self.buffers:
            for to, source in enumerate(order):
                if to != source:
                    buffer[to] = buffer[source]
        self.rows = len(order)
        self.width = width

    def update(self, key_states: Any, value_states: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if self.end == self.buffers[0].shape[2]:
            self._reallocate(self.rows)
        start = self.end - self._visible
        for buffer, states in zip(self.buffers, (key_states, value_states), strict=True):
            buffer[: self.rows, :, self.end] = states[:, :, 0]
        self.end += 1
        self.width += 1
        keys, values = (buffer[: self.rows, :, start : self.end] for buffer in self.buffers)
        return keys, values

    def get_seq_length(self) -> int:
        return self.width

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self._visible + query_length, self.width - self._visible


def _with_linear_rows(layer: Any | None, joining: Sequence[tuple[Any, Prefilled]]) -> Any:
    """A linear-attention layer with more rows. Its state has one size for any text, so it needs no padding."""
    joined = layer or copy.deepcopy(joining[0][0])
    for name in ("conv_states", "recurrent_states"):
        states = getattr(joined, name)
        for key in states:
            old_rows = [states[key]] if layer else []
            new_rows = [getattr(source, name)[key][prefilled.row, None] for source, prefilled in joining]
            states[key] = torch.cat(old_rows + new_rows)
    return joined


def _holds_nothing(layer: Any) -> bool:
    """Some of Gemma 4's layers use the keys of an earlier one. Only newer releases of transformers list them."""
    return type(layer).__name__ == "DummyLayer"


def unknown_layer(model: Any) -> str | None:
    """The name of a kind of layer in the model's cache that a `BatchCache` cannot hold, if there is one."""
    for layer in DynamicCache(config=model.config).layers:
        is_known = type(layer) in (DynamicLayer, DynamicSlidingWindowLayer, LinearAttentionLayer)
        if not is_known and not _holds_nothing(layer):
            return type(layer).__name__
    return None


def allows_gaps(cache: Any) -> bool:
    """Whether padding may stand between two tokens. It would use up a sliding window, and fade a linear state."""
    return all(type(layer) is DynamicLayer for layer in cache.layers)


class BatchCache(DynamicCache):
    """A cache for steps of one token a row."""

    def __init__(self, model: Any) -> None:
        super().__init__(config=model.config)
        self._is_empty = True

    def add(self, rows: Sequence[Prefilled], width: int) -> None:
        """Appends rows.

        Args:
            rows: The rows, as their prefills left them.
            width: The length of the longest row, these included.
        """
        for at, layer in enumerate(self.layers):
            if _holds_nothing(layer):
                continue
            joining = [(row.cache.layers[at], row) for row in rows]
            if isinstance(layer, LinearAttentionLayer):
                self.layers[at] = _with_linear_rows(None if self._is_empty else layer, joining)
                continue
            if self._is_empty:
                self.layers[at] = _AttentionLayer(like=joining[0][0])
            self.layers[at].add(joining, width)
        self._is_empty = False

    def keep(self, order: Sequence[int], width: int) -> None:
        """Drops the other rows.

        Args:
            order: The rows to keep. Each stays in its place, or moves into the place of one that is dropped.
            width: The length of the longest of them.
        """
        for layer in self.layers:
            if isinstance(layer, LinearAttentionLayer):
                layer.reorder_cache(torch.tensor(order))
            elif not _holds_nothing(layer):
                layer.keep(order, width)
