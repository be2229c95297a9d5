"""Requests to a local model's inputs, and its tokens to replies. `hf:` and `vllm:` share this, so they ask alike."""

import functools
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from embench.media.views import by_media, prepared
from embench.models.families import Family
from embench.models.hf.generation import Sampling, arguments_for, end_tokens, sampling_of
from embench.models.hf.inputs import Question, prepare
from embench.models.hf.thinking import marks_thinking
from embench.models.layout import prefix_key
from embench.models.thinking import separate_thinking
from embench.support.launch import launcher_place
from embench.support.threads import cores
from embench.types import Failure, Reply, Request

SIZE_ADVICE = "lower --frames, --fps or --max-pixels, or use --frames-as grid"
_MOST_GROUPS_AHEAD = 8


@dataclass(frozen=True)
class Setup:
    """How a loaded model is to be asked.

    Args:
        family: The model's family, if it is known.
        share: Whether the questions on the same media share their preprocessing and prefill.
        batch_size: The most questions in a batch, or None to leave that to the back end.
        sampling: The user's arguments that say how tokens are chosen.
        variables: The chat template's own variables.
        thinks: Whether the model will think before it answers.
        version: The value for `Reply.model_version`.
    """

    family: Family | None
    share: bool
    batch_size: int | None
    sampling: dict[str, Any]
    variables: dict[str, Any]
    thinks: bool
    version: str


def _groups_ahead() -> int:
    """One group for each of this rank's cores. More would not be ready sooner, and would be kept from other ranks."""
    own_cores = cores() // launcher_place().local_size
    return max(1, min(own_cores, _MOST_GROUPS_AHEAD))


def _by_prefix(questions: Sequence[Question]) -> list[list[Question]]:
    """Splits questions on the same media into those that can share a prefill, which must hold all the media."""
    groups: dict[Hashable, list[Question]] = {}
    for question in questions:
        groups.setdefault(prefix_key(question.request, len(question.shown)), []).append(question)
    return list(groups.values())


class Translator:
    """`ends` are the tokens that end a reply.

    Args:
        processor: The checkpoint's processor.
        generation_config: The checkpoint's generation settings.
        context: The most tokens that a prompt and its reply can have together, if there is a limit.
        setup: How the model is to be asked.
    """

    def __init__(self, processor: Any, generation_config: Any, context: int | None, setup: Setup) -> None:
        self.processor = processor
        self.generation_config = generation_config
        self.context = context or math.inf
        self.setup = setup
        self.ends = end_tokens(generation_config, processor)
        # Special tokens are left out of a reply, but not the thinking tags: without them, thinking would be graded.
        added = processor.tokenizer.added_tokens_decoder.items()
        self._hidden = {id for id, token in added if token.special and not marks_thinking(token.content)}

    def sampling_for(self, request: Request) -> Sampling:
        arguments = arguments_for(request, self.generation_config, self.setup.sampling)
        return sampling_of(self.generation_config, arguments)

    def questions(self, requests: Iterable[Request]) -> Iterator[list[Question] | Failure]:
        """Groups of questions that agree up to their last picture or clip. They are prepared in the background."""
        groups = by_media(requests) if self.setup.share else ([request] for request in requests)
        encode = functools.partial(prepare, self.processor, family=self.setup.family, variables=self.setup.variables)
        for each in prepared(groups, encode, _groups_ahead()):
            if isinstance(each, Failure):
                yield each
                continue
            _, questions = each
            short_enough = []
            for question in questions:
                if len(question.ids) < self.context:
                    short_enough.append(self._within_context(question))
                else:
                    error = f"the prompt has {len(question.ids)} tokens, and the model's context holds {self.context}"
                    yield Failure(question.request.id, f"{error}; {SIZE_ADVICE}")
            yield from _by_prefix(short_enough)

    def _within_context(self, question: Question) -> Question:
        """The question, with a thinking model's large budget cut to the room that the prompt leaves."""
        room = self.context - len(question.ids)
        if not self.setup.thinks or question.request.max_new_tokens <= room:
            return question
        return replace(question, request=replace(question.request, max_new_tokens=int(room)))

    def reply(self, question: Question, tokens: Sequence[int]) -> Reply:
        """The reply that these new tokens spell. If it ended by itself, the last of them is an end token."""
        has_ended = tokens[-1] in self.ends
        written = tokens[:-1] if has_ended else tokens
        text = self.processor.tokenizer.decode([token for token in written if token not in self._hidden]).strip()
        if question.opened_thinking:
            text = f"{question.opened_thinking}\n{text}"
        reply = Reply(
            question.request.id,
            text,
            finish="stop" if has_ended else "length",
            usage={"input_tokens": len(question.ids), "output_tokens": len(tokens)},
            shown=question.shown,
            prompt=question.request.transcript(),
            model_version=self.setup.version,
        )
        return separate_thinking(reply)
