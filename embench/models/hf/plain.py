"""A call of transformers' `generate` for each question. It is slow, but it suits every model and every setting."""

import functools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import LogitsProcessor, LogitsProcessorList

from embench.models.hf.decoding import are_finite
from embench.models.hf.faults import Fault, attempt, not_finite
from embench.models.hf.generation import arguments_for, does_sample
from embench.models.hf.inputs import Question
from embench.models.hf.prefill import on_device
from embench.models.hf.translation import Translator
from embench.types import Failure, Reply, Request


class _RequireFinite(LogitsProcessor):
    """Stops `generate`, which would otherwise choose tokens from NaN and return them as a reply."""

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if not are_finite(scores).all():
            raise FloatingPointError
        return scores


@contextmanager
def _seeded(device: torch.device, seed: int | None) -> Iterator[None]:
    """`generate` draws from torch's own generator. Its state is put back afterwards, for a training loop's sake."""
    if seed is None:
        yield
        return
    is_cpu = device.type == "cpu"
    with torch.random.fork_rng([] if is_cpu else [device], device_type="cuda" if is_cpu else device.type):
        torch.manual_seed(seed)
        yield


def _answer(model: Any, translator: Translator, question: Question) -> Reply | Failure:
    sampling = arguments_for(question.request, model.generation_config, translator.setup.sampling)
    try:
        with _seeded(model.device, question.request.seed):
            output = model.generate(
                **on_device(model, question.inputs),
                **sampling | {"do_sample": does_sample(sampling)},
                eos_token_id=translator.ends,
                num_return_sequences=1,
                return_dict_in_generate=False,
                max_new_tokens=question.request.max_new_tokens,
                logits_processor=LogitsProcessorList([_RequireFinite()]),
            )
    except FloatingPointError:
        return not_finite(model, question)
    prompt_length = 0 if model.config.is_encoder_decoder else len(question.ids)
    return translator.reply(question, output[0, prompt_length:].tolist())


def one_at_a_time(model: Any, translator: Translator, requests: Iterable[Request]) -> Iterator[Reply | Failure]:
    """Yields a result for each request."""
    for group in translator.questions(requests):
        if isinstance(group, Failure):
            yield group
            continue
        for question in group:
            result = attempt(functools.partial(_answer, model, translator, question))
            yield result.failure(question) if isinstance(result, Fault) else result
