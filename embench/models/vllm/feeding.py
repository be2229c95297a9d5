"""Keeps vLLM's engine full, and gives each reply as it ends."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from vllm import SamplingParams
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import RequestOutputKind
from vllm.v1.engine.exceptions import EngineDeadError

from embench.errors import InputError, ItemError
from embench.models.hf.inputs import Question
from embench.models.hf.translation import Translator
from embench.models.vllm.inputs import GroupInputs
from embench.types import Failure, Reply, Request

# Prompts for this many steps of the engine are queued, and at least this many groups. More would only hold pictures in
# memory, and keep work from the other ranks.
_STEPS_QUEUED = 2
_GROUPS_QUEUED = 2


@dataclass
class _Running:
    """A question in the engine, with its group's name and its reply so far."""

    question: Question
    group: str
    tokens: list[int] = field(default_factory=list)


class Feeder:
    """Answers requests with a loaded engine.

    Args:
        engine: vLLM's `LLMEngine`.
        translator: It makes the model's inputs, and reads its tokens.
    """

    def __init__(self, engine: Any, translator: Translator) -> None:
        self.engine = engine
        self.translator = translator
        self.running: dict[str, _Running] = {}

    def generate(self, requests: Iterable[Request]) -> Iterator[Reply | Failure]:
        try:
            for group in self.translator.questions(requests):
                if isinstance(group, Failure):
                    yield group
                    continue
                yield from self._add(group)
                while self._is_full():
                    yield from self._step()
            while self.running:
                yield from self._step()
        except EngineDeadError:
            raise InputError(
                "vLLM's engine stopped, and its log above says why. Stored replies are kept. "
                "If it ran out of memory or time, run the command again with a small --batch-size"
            ) from None
        except GeneratorExit:
            self.engine.abort_request(list(self.running))
            raise

    def _is_full(self) -> bool:
        scheduler = self.engine.vllm_config.scheduler_config
        queued = [each for each in self.running.values() if not each.tokens]
        if len({each.group for each in queued}) < _GROUPS_QUEUED:
            return False
        # A group's prompts are nearly the same, and are prefilled once.
        queued_tokens = sum({each.group: len(each.question.ids) for each in queued}.values())
        has_enough_tokens = queued_tokens >= _STEPS_QUEUED * scheduler.max_num_batched_tokens
        return bool(has_enough_tokens or len(self.running) >= 1.25 * scheduler.max_num_seqs)

    def _parameters(self, question: Question) -> Any:
        most_tokens = question.request.max_new_tokens
        sampling = self.translator.sampling_for(question.request)
        return SamplingParams(
            seed=question.request.seed,
            temperature=sampling.temperature,
            top_k=sampling.top_k,
            top_p=sampling.top_p,
            min_p=sampling.min_p,
            repetition_penalty=sampling.repetition_penalty,
            min_tokens=min(sampling.min_new_tokens, most_tokens),
            max_tokens=most_tokens,
            stop_token_ids=list(self.translator.ends),
            detokenize=False,
            output_kind=RequestOutputKind.DELTA,
        )

    def _add(self, group: list[Question]) -> Iterator[Failure]:
        name = secrets.token_hex(16)
        inputs = GroupInputs(self.engine.renderer, self.translator.processor, group[0], name)
        for at, question in enumerate(group):
            id = f"{name}-{at}"
            try:
                self.engine.add_request(id, inputs.of(question), self._parameters(question))
            except ItemError as error:
                yield Failure(question.request.id, str(error))
            except (VLLMValidationError, ValueError, TypeError, RuntimeError, AssertionError) as error:
                cause = error.__cause__ or error  # The outer error quotes every pixel.
                yield Failure(question.request.id, f"vLLM refused the input: {str(cause)[:300]}")
            else:
                self.running[id] = _Running(question, name)

    def _step(self) -> Iterator[Reply | Failure]:
        for output in self.engine.step():
            running = self.running[output.request_id]
            (completion,) = output.outputs
            running.tokens += completion.token_ids
            if not output.finished:
                continue
            del self.running[output.request_id]
            if completion.finish_reason in ("stop", "length") and running.tokens:
                yield self.translator.reply(running.question, running.tokens)
            else:
                yield Failure(running.question.request.id, f"vLLM gave up on it ({completion.finish_reason})")
