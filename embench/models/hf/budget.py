"""How many tokens a batch may hold."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from embench.models.hf.inputs import Question

_CPU_CACHE_BYTES = 2 * 2**30


def tokens_that_fit(model: Any) -> float:
    """How many tokens' keys and values there is memory for."""
    text = model.config.get_text_config()
    heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads
    head_size = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    per_token = 2 * text.num_hidden_layers * heads * head_size * model.dtype.itemsize
    if model.device.type != "cuda":
        return float(_CPU_CACHE_BYTES / per_token)
    free_bytes, _ = torch.cuda.mem_get_info(model.device)
    # The driver counts memory that torch has reserved as taken, even if no tensor is in it.
    free_bytes += torch.cuda.memory_reserved(model.device) - torch.cuda.memory_allocated(model.device)
    # Only a third is used, because new rows are held beside the batch's copy of them, and activations need room too.
    return float(free_bytes / 3 / per_token)


class TokenBudget:
    """It is halved when memory runs out, so long prompts then go in smaller batches, and short ones still in full ones.

    The shortage may pass, so the budget is doubled again after some replies. Each shortage doubles that wait.

    Args:
        most: The budget at the start, which it never exceeds.
    """

    def __init__(self, most: float = math.inf) -> None:
        self._most = most
        self.tokens = most
        self._longest_reply = 0
        self._wait = 2
        self._replies_since_change = 0

    def _needed_by(self, questions: Sequence[Question]) -> int:
        """Every row is padded to the longest. A reply is expected to be as long as the longest so far."""
        lengths = [len(each.ids) + min(each.request.max_new_tokens, self._longest_reply) for each in questions]
        return len(lengths) * max(lengths)

    def holds(self, questions: Sequence[Question]) -> bool:
        """Whether they can be in one batch. A single question is always tried."""
        return len(questions) == 1 or self._needed_by(questions) <= self.tokens

    def note_length(self, reply_tokens: int) -> None:
        self._longest_reply = max(self._longest_reply, reply_tokens)

    def note_reply(self) -> None:
        self._replies_since_change += 1
        if self._replies_since_change >= self._wait:
            self.tokens = min(2 * self.tokens, self._most)
            self._replies_since_change = 0

    def shrink(self, questions: Sequence[Question]) -> None:
        """Memory ran out with these questions in the batch."""
        self.tokens = min(self.tokens, self._needed_by(questions)) / 2
        self._wait *= 2
        self._replies_since_change = 0
