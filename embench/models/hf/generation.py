"""A checkpoint's generation settings: how tokens are chosen, where a reply ends, and what only `generate` can do."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from embench.errors import InputError
from embench.models.hf.chat import after_reply
from embench.models.sampling import without_greedy_filters
from embench.types import Request

# Settings that `Sampling` holds, and those that it is right to ignore.
_HONOURED_SETTINGS = {
    "do_sample",
    "eos_token_id",
    "min_new_tokens",
    "min_p",
    "repetition_penalty",
    "temperature",
    "top_k",
    "top_p",
}
_IGNORED_SETTINGS = {
    "_from_model_config",
    "attn_implementation",
    "bos_token_id",
    "cache_implementation",
    "early_stopping",
    "length_penalty",
    "max_length",
    "max_new_tokens",
    "num_return_sequences",
    "output_attentions",
    "output_hidden_states",
    "output_scores",
    "pad_token_id",
    "return_dict_in_generate",
    "transformers_version",
    "use_cache",
}
# With these values, other settings do nothing.
_HARMLESS_VALUES = {
    "diversity_penalty": 0,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "min_length": 0,
    "no_repeat_ngram_size": 0,
    "num_beam_groups": 1,
    "num_beams": 1,
    "remove_invalid_values": False,
    "typical_p": 1,
}
# Each number that `--model-arg` can set: whether it must be whole, and its least and greatest values.
_RANGES = {
    "temperature": (False, 0, math.inf),
    "top_k": (True, 0, math.inf),
    "top_p": (False, 1e-9, 1),
    "min_p": (False, 0, 1),
    "repetition_penalty": (False, 1e-9, math.inf),
    "min_new_tokens": (True, 0, math.inf),
    "num_beams": (True, 1, math.inf),
}
# The names of `--model-arg` that say how tokens are chosen.
SAMPLING_ARGUMENTS = ("do_sample", *_RANGES)


@dataclass(frozen=True)
class Sampling:
    """How each token is chosen. A temperature of 0 is greedy. The other defaults are those of `generate`."""

    temperature: float = 0.0
    top_k: int = 50
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    min_new_tokens: int = 0


def sampling_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `--model-arg` that say how tokens are chosen. Raises InputError if one has an impossible value."""
    chosen = {name: arguments[name] for name in SAMPLING_ARGUMENTS if name in arguments}
    for name, (is_whole, least, greatest) in _RANGES.items():
        value = arguments.get(name)
        if value is None:
            continue
        if not isinstance(value, int if is_whole else int | float) or not least <= value <= greatest:
            number = "a whole number" if is_whole else "a number"
            lower = "above 0" if 0 < least < 1 else f"of {least} or more"
            upper = f", and at most {greatest}" if greatest < math.inf else ""
            raise InputError(f"--model-arg {name} takes {number} {lower}{upper}, not {value!r}")
        chosen[name] = value if is_whole else float(value)  # transformers refuses a temperature of 2, but not 2.0.
    return chosen


def does_sample(arguments: Mapping[str, Any]) -> bool:
    """Only the user can turn sampling on. Many checkpoints ask for it, and a benchmark is run greedily."""
    return bool(arguments.get("do_sample", arguments.get("temperature")))


def arguments_for(request: Request, generation_config: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that say how one request's tokens are chosen.

    Args:
        request: It may have a temperature of its own.
        generation_config: The checkpoint's.
        arguments: The user's, from `--model-arg`.
    """
    if request.temperature is None:
        return dict(arguments)
    if request.temperature == 0:
        return {**arguments, "do_sample": False}
    filters = without_greedy_filters(generation_config.top_k, generation_config.top_p)
    return {**filters, **arguments, "do_sample": True, "temperature": float(request.temperature)}


def sampling_of(generation_config: Any, arguments: Mapping[str, Any]) -> Sampling:
    """The user's settings, and the checkpoint's for the rest.

    Args:
        generation_config: The checkpoint's.
        arguments: The user's, from `--model-arg`.
    """
    settings: dict[str, Any] = {"temperature": 1.0}
    for each in fields(Sampling):
        value = arguments.get(each.name, getattr(generation_config, each.name))
        if value is not None:
            settings[each.name] = int(value) if each.type is int else float(value)
    if not does_sample(arguments):
        settings["temperature"] = 0.0
    return Sampling(**settings)


def beyond_sampling(generation_config: Any, arguments: Mapping[str, Any]) -> str | None:
    """Names a setting that can change a reply and that `Sampling` cannot hold, if there is one.

    Args:
        generation_config: The checkpoint's.
        arguments: The user's, from `--model-arg`.
    """
    for name, value in (generation_config.to_diff_dict() | dict(arguments)).items():
        if name in _HONOURED_SETTINGS | _IGNORED_SETTINGS or value == _HARMLESS_VALUES.get(name):
            continue
        if name == "typical_p" and not does_sample(arguments):
            continue
        source = "--model-arg" if name in arguments else "the model's generation config"
        return f"{source} sets {name}={value}"
    return None


def _end_of_turn(processor: Any) -> int | None:
    """The control token that the chat template writes straight after a reply, if there is one."""
    following = after_reply(processor).lstrip()
    for id, token in processor.tokenizer.added_tokens_decoder.items():
        if token.special and following.startswith(token.content):
            return int(id)
    return None


def end_tokens(generation_config: Any, processor: Any) -> list[int]:
    """The tokens that end a reply: the checkpoint's, the tokenizer's and the chat template's.

    The checkpoint's are not enough. Qwen3.5's config names only the end of a document, and not the end of a turn.
    """
    configured = generation_config.eos_token_id
    ends = list(configured) if isinstance(configured, list | tuple) else [configured]
    ends += [processor.tokenizer.eos_token_id, _end_of_turn(processor)]
    return [token for token in dict.fromkeys(ends) if token is not None]
