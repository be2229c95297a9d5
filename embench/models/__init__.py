"""The back ends. Another package adds one as a `Model` subclass under the entry point `embench.models`.

A back end is made as `Class(name, options)`, for `--model PREFIX:name`.
"""

import os
import sys
from pathlib import Path
from typing import Any

from embench.config import Options
from embench.errors import InputError, unknown
from embench.support.registry import Registry
from embench.types import Model

BACK_ENDS = Registry(
    "back end",
    "embench.models",
    {
        "hf": "embench.models.hf.model:Transformers",
        "vllm": "embench.models.vllm.model:Vllm",
        "openai": "embench.models.hosted.openai:OpenAI",
        "anthropic": "embench.models.hosted.anthropic:Anthropic",
        "gemini": "embench.models.hosted.gemini:Gemini",
        "dashscope": "embench.models.hosted.dashscope:DashScope",
        "vlmeval": "embench.models.vlmeval:VLMEvalKit",
        "python": "embench.models.adapter:Adapter",
        "echo": "embench.models.adapter:Echo",
    },
)


def full_spec(spec: str) -> str:
    """A SPEC with its prefix, and with a local checkpoint's path in full.

    Args:
        spec: The value of `--model`, such as `openai:gpt-5`, a Hub id or a folder.
    """
    prefix, colon, name = spec.partition(":")
    is_folder = os.path.isdir(spec)
    lacks_prefix = spec not in BACK_ENDS and (is_folder or not colon)
    if lacks_prefix:
        if "/" not in spec and not is_folder:
            forms = [f"{each}:NAME" for each in BACK_ENDS.names() if each != "echo"]
            raise unknown("model", spec, ["echo", *forms])
        prefix, name = "hf", spec
    if not name and prefix in BACK_ENDS.built_in and prefix != "echo":
        raise InputError(f"name the model: {prefix}:NAME")
    if prefix in ("hf", "vllm") and Path(name).expanduser().is_dir():
        name = str(Path(name).expanduser().resolve())
    return f"{prefix.lower()}:{name}".removesuffix(":")


def _wrapped_if_plug_in(name: str, model: Model) -> Model:
    if type(model).__module__.startswith(f"{__name__}."):
        return model
    from embench.models.plug_in import PlugIn

    return PlugIn(name, model)


def get_model(model: Any, options: Options) -> tuple[str, Model]:
    """The name to record, and the back end.

    Args:
        model: A SPEC, a `Model`, a transformers model, (model, processor), or an object with `generate(text, images)`.
        options: The flags of the run.
    """
    if isinstance(model, str | os.PathLike):
        spec = full_spec(os.fspath(model))
        prefix, _, name = spec.partition(":")
        back_end = BACK_ENDS.load(prefix)(name, options)
        return spec, _wrapped_if_plug_in(spec, back_end)

    name = f"object:{type(model).__name__}"
    if isinstance(model, Model):
        return name, _wrapped_if_plug_in(name, model)

    if isinstance(model, tuple):
        network, processor = model[0], model[1]
    else:
        network, processor = getattr(model, "module", model), None
    if "transformers" in sys.modules and hasattr(network, "config") and hasattr(network, "generation_config"):
        from embench.models.hf.model import Loaded

        return f"object:{network.name_or_path or type(network).__name__}", Loaded(network, processor, options)

    if not callable(getattr(model, "generate", None)):
        raise InputError(
            "model must be a SPEC, a transformers model, (model, processor), or have generate(text, images)"
        )
    from embench.models.adapter import Wrapped

    return name, Wrapped(model)
