"""The fast path. It keeps one batch full: as replies end, waiting questions are prefilled and take their places."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from embench.models.hf.budget import TokenBudget, tokens_that_fit
from embench.models.hf.cache import unknown_layer
from embench.models.hf.decoding import Batch, Row
from embench.models.hf.faults import Fault, attempt, not_finite
from embench.models.hf.generation import beyond_sampling
from embench.models.hf.inputs import Question
from embench.models.hf.prefill import Prefix, prefill
from embench.models.hf.translation import Translator
from embench.types import Failure, Reply, Request

log = logging.getLogger("embench")
# The families whose replies the tests prove equal to those of `generate`. Any other goes through `generate`.
PROVEN = {
    "gemma3",
    "gemma4",
    "glm4v",
    "glm4v_moe",
    "idefics3",
    "internvl",
    "llava",
    "llava_next",
    "llava_next_video",
    "llava_onevision",
    "molmo2",
    "qwen2_5_vl",
    "qwen2_vl",
    "qwen3_5",
    "qwen3_5_moe",
    "qwen3_vl",
    "qwen3_vl_moe",
    "smolvlm",
    "video_llava",
    "vipllava",
}
_BATCH_SIZE = 64
# About this many tokens are prefilled between two steps of the batch, so that its replies are not held up for long.
_PREFILL_TOKENS = 4096


def why_not_fast(model: Any, sampling: Mapping[str, Any]) -> str | None:
    """Why the fast path might not give this model's replies as `generate` would. None if it is known to.

    Args:
        model: The transformers model.
        sampling: The user's arguments that say how tokens are chosen.
    """
    if model.config.model_type not in PROVEN:
        return f"the fast path does not cover {model.config.model_type} models"
    if layer := unknown_layer(model):
        return f"the model's cache has a {layer}"
    return beyond_sampling(model.generation_config, sampling)


@dataclass
class _Waiting:
    """A question that is not in the batch yet, and the prefix that it shares with others, if it does."""

    question: Question
    prefix: Prefix | None = None

    @property
    def has_media(self) -> bool:
        return bool(self.question.request.media)

    @property
    def own_tokens(self) -> int:
        return len(self.question.ids) - (self.prefix.length if self.prefix else 0)

    def can_be_prefilled_with(self, other: "_Waiting") -> bool:
        if self.prefix:
            return self.prefix is other.prefix
        return not self.has_media and not other.has_media


class Batcher:
    """Answers requests with a loaded model.

    Args:
        model: The transformers model.
        translator: It makes the model's inputs, and reads its tokens.
        requests: They are taken only as there is room for them.
    """

    def __init__(self, model: Any, translator: Translator, requests: Iterable[Request]) -> None:
        setup = translator.setup
        self.model = model
        self.translator = translator
        self.groups = translator.questions(requests)
        self.size = setup.batch_size or _BATCH_SIZE
        self.budget = TokenBudget() if setup.batch_size else TokenBudget(tokens_that_fit(model))
        self.batch = Batch(model, translator.sampling_for, translator.ends)
        self.waiting: deque[_Waiting] = deque()
        self.results: deque[Reply | Failure] = deque()
        # The ids of questions that were in a batch when it failed. Each is tried alone, to find the one at fault.
        self.suspects: set[str] = set()

    def __iter__(self) -> Iterator[Reply | Failure]:
        while self.batch.rows or self._has_waiting():
            # A pass of the model for one short prompt costs as much as a step, so some places are left to gather.
            has_room = self.size - len(self.batch.rows) > self.size // 8
            prefilled = 0
            while has_room and prefilled < _PREFILL_TOKENS and (chosen := self._choose()):
                self._start(chosen)
                prefilled += sum(len(each.question.ids) for each in chosen)
                yield from self._take_results()
            if self.batch.rows:
                self._step()
            yield from self._take_results()
        yield from self._take_results()

    def _take_results(self) -> Iterator[Reply | Failure]:
        while self.results:
            yield self.results.popleft()

    def _has_waiting(self) -> bool:
        """Takes the next group if no question is waiting. False if there is none left."""
        while not self.waiting:
            group = next(self.groups, None)
            if group is None:
                return False
            if isinstance(group, Failure):
                self.results.append(group)
                continue
            prefix = Prefix(self.model, group) if len(group) > 1 else None
            self.waiting.extend(_Waiting(question, prefix) for question in group)
        return True

    def _in_batch(self) -> list[Question]:
        return [row.question for row in self.batch.rows]

    def _fit(self, questions: Sequence[Question]) -> bool:
        has_suspect = any(question.request.id in self.suspects for question in questions)
        return self.budget.holds(questions) and not (has_suspect and len(questions) > 1)

    def _choose(self) -> list[_Waiting]:
        """Takes the next questions that fit into the batch and can be prefilled together."""
        chosen: list[_Waiting] = []
        questions = self._in_batch()
        while len(questions) < self.size and self._has_waiting():
            next_one = self.waiting[0]
            if chosen and not chosen[0].can_be_prefilled_with(next_one):
                break
            if not self._fit([*questions, next_one.question]):
                break
            chosen.append(self.waiting.popleft())
            questions.append(next_one.question)
            is_group_done = next_one.has_media and not self.waiting
            if is_group_done or sum(each.own_tokens for each in chosen) >= _PREFILL_TOKENS:
                break
        return chosen

    def _start(self, chosen: list[_Waiting]) -> None:
        questions = [each.question for each in chosen]
        ended = attempt(lambda: self.batch.start(prefill(self.model, questions, chosen[0].prefix)))
        if isinstance(ended, Fault):
            self._recover(ended, chosen)
        else:
            self._finish(ended)

    def _step(self) -> None:
        self.budget.note_length(max(len(row.tokens) for row in self.batch.rows))
        ended = attempt(self.batch.step)
        if isinstance(ended, Fault):
            interrupted = [_Waiting(question) for question in self._in_batch()]
            self.batch.clear()
            self._recover(ended, interrupted)
        else:
            self._finish(ended)

    def _recover(self, fault: Fault, interrupted: list[_Waiting]) -> None:
        """Puts the questions back to be tried with fewer others, or fails one that met the fault alone."""
        questions = [each.question for each in interrupted]
        # The rows that are still in the batch may have taken the memory, but they can have caused no other fault.
        involved = questions + self._in_batch() if fault.is_memory else questions
        if len(involved) == 1:
            self.results.append(fault.failure(questions[0]))
            return
        if fault.is_memory:
            self.budget.shrink(involved)
            log.warning("Out of memory; a batch may now hold %d tokens", self.budget.tokens)
        else:
            self.suspects.update(question.request.id for question in questions)
        self.waiting.extendleft(reversed(interrupted))

    def _finish(self, rows: Sequence[Row]) -> None:
        for row in rows:
            self.budget.note_reply()
            if row.is_finite:
                self.results.append(self.translator.reply(row.question, row.tokens))
            else:
                self.results.append(not_finite(self.model, row.question))
