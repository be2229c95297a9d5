"""Any transformers image-text-to-text model: which it is, and how it is loaded."""

import functools
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from embench.config import Options
from embench.errors import InputError
from embench.models.common import recordable, require, weights_digest
from embench.models.families import family_of_checkpoint, is_named_thinking
from embench.models.hf.checkpoint import Checkpoint, short_name
from embench.models.hf.generation import SAMPLING_ARGUMENTS, sampling_arguments
from embench.models.hf.thinking import SWITCH, asked_thinking, has_switch, thinks_unasked
from embench.models.thinking import THINKING_TOKENS
from embench.support.launch import accelerate_place, launcher_place
from embench.types import Clip, Failure, Model, Reply, Request

if TYPE_CHECKING:
    from embench.models.hf.translation import Setup

log = logging.getLogger("embench")
# These decide where and how fast a model runs, not what it is.
_PLACEMENT = ("device", "device_map", "max_memory", "offload_folder", "trust_remote_code")
# These ask for more than the one reply that is stored. Each is given with the value at which it does not.
_EXTRA_OUTPUT = {
    "n": 1,
    "num_return_sequences": 1,
    "output_logits": False,
    "output_scores": False,
    "return_dict_in_generate": False,
}


def _refuse_extra_output(arguments: Mapping[str, Any]) -> None:
    for name, harmless in _EXTRA_OUTPUT.items():
        if arguments.get(name, harmless) != harmless:
            raise InputError(
                f"--model-arg {name}={arguments[name]} asks for output that would be thrown away, "
                "because only one reply's text is stored for each request; leave it out"
            )


def _has_video_beside_other_media(request: Request) -> bool:
    has_video = any(isinstance(part, Clip) and part.frames_as == "video" for part in request.media)
    return has_video and len(request.media) > 1


def _in_eval_mode(model: Any, results: Iterable[Reply | Failure]) -> Iterator[Reply | Failure]:
    """The results, made without dropout. A model in a training loop gets its mode back afterwards."""
    was_training = {module: module.training for module in model.modules()}
    model.eval()
    try:
        yield from results
    finally:
        for module, training in was_training.items():
            module.training = training


class _Local(Model):
    """What the local back ends share. A subclass provides `processor`, and `parts`, which is (model, processor).

    Args:
        name: The checkpoint's id or folder.
        config: The model's config, as in its config.json.
        options: The flags of the run.
    """

    parts: Any
    processor: Any
    takes_parts = True
    takes_thinking = True
    streams = True
    revision: str | None = None

    def __init__(self, name: str, config: Mapping[str, Any], options: Options) -> None:
        self.family = config.get("model_type", "")
        self.name = short_name(name) or self.family
        self.needs = family_of_checkpoint(self.family, self.name)
        self.context = (config.get("text_config") or config).get("max_position_embeddings")
        self.share = not options.no_share
        self.batch_size = options.batch_size
        self.arguments = dict(options.model_arg)
        _refuse_extra_output(self.arguments)
        self.sampling = sampling_arguments(self.arguments)
        self.asked_thinking = asked_thinking(options)
        self.warnings: set[str] = set()
        if self.needs and self.needs.takes_video:
            self.frames_as = ("video", "images", "grid")
            self.has_makers_sizing = self.needs.frame_rule is not None
        elif self.needs and self.needs.clip_as == "grid":
            self.frames_as = ("grid", "images")

    def _refuse_bad_dtype(self, dtype: str, advice: str) -> None:
        if dtype == "float16" and self.needs and self.needs.breaks_in_float16:
            raise InputError(f"{self.needs.name} overflows in float16, and its replies would be garbage; {advice}")

    def _refuse_impossible_thinking(self) -> None:
        if self.asked_thinking is None or has_switch(self.processor):
            return
        if self.asked_thinking != thinks_unasked(self.processor, self._is_known_to_think):
            nature = "does not think" if self.asked_thinking else "is a thinking model"
            raise InputError(
                f"{self.name} {nature}, and its chat template has no switch for that; "
                f"leave out --thinking and --model-arg {SWITCH}"
            )

    @property
    def _is_known_to_think(self) -> bool:
        return is_named_thinking(self.name) or bool(self.needs and self.needs.thinks)

    @functools.cached_property
    def thinks(self) -> bool:
        """Whether it will think in this run. No weights are loaded to find that out."""
        if self.asked_thinking is not None:
            return self.asked_thinking
        try:
            return thinks_unasked(self.processor, self._is_known_to_think)
        except InputError:  # A dry run needs no processor, and a real run reports the fault when it loads the model.
            return self._is_known_to_think

    def token_budget(self, protocol: int) -> int:
        if not self.thinks:
            return protocol
        return max(protocol, min(THINKING_TOKENS, self.context or THINKING_TOKENS))

    def _warn_once(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.add(message)
            log.warning("%s", message)

    def setup(self) -> "Setup":
        from embench.models.hf.translation import Setup

        return Setup(
            family=self.needs,
            share=self.share,
            batch_size=self.batch_size,
            sampling=self.sampling,
            variables={} if self.asked_thinking is None else {SWITCH: self.asked_thinking},
            thinks=self.thinks,
            version=self.revision or "",
        )

    def warning_of_lone_video(self, requests: Iterable[Request]) -> Iterator[Request]:
        """The requests, with a warning at the first whose clip the model cannot take as a video."""
        for request in requests:
            if self.needs and self.needs.lone_video and _has_video_beside_other_media(request):
                name = self.needs.name
                self._warn_once(f"{name} takes no video beside other media, so such clips are shown as pictures")
            yield request

    def generate(self, requests: Iterable[Request]) -> Iterator[Reply | Failure]:
        from embench.models.hf.batching import Batcher, why_not_fast
        from embench.models.hf.plain import one_at_a_time
        from embench.models.hf.translation import Translator

        model, processor = self.parts
        context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        translator = Translator(processor, model.generation_config, context, self.setup())
        requests = self.warning_of_lone_video(requests)
        if self.batch_size == 1 and not self.share:
            return _in_eval_mode(model, one_at_a_time(model, translator, requests))
        if why_slow := why_not_fast(model, self.sampling):
            self._warn_once(f"Questions are answered one at a time, off the fast path, because {why_slow}")
            return _in_eval_mode(model, one_at_a_time(model, translator, requests))
        return _in_eval_mode(model, Batcher(model, translator, requests))


class Loaded(_Local):
    """A model that the caller holds, as in a training loop."""

    def __init__(self, model: Any, processor: Any, options: Options) -> None:
        from transformers import AutoProcessor

        model = getattr(model, "module", model)
        if hasattr(model, "get_base_model"):
            model = model.get_base_model()  # A PEFT wrapper's adapters are in its base model's layers.
        super().__init__(model.name_or_path, model.config.to_dict(), options)
        self._refuse_bad_dtype(str(model.dtype).removeprefix("torch."), "load it in bfloat16 or float32")
        if processor is None and not model.name_or_path:
            raise InputError("this model has no checkpoint to take a processor from; pass model=(model, processor)")
        self.processor = processor or AutoProcessor.from_pretrained(model.name_or_path, trust_remote_code=False)
        self.parts = model, self.processor
        self._refuse_impossible_thinking()

    def identity(self) -> dict[str, Any]:
        arguments = {key: value for key, value in self.arguments.items() if key in (*SAMPLING_ARGUMENTS, SWITCH)}
        return {"weights": weights_digest(self.parts[0]), "model_arg": recordable(arguments)}


class Transformers(_Local):
    """`hf:ID_OR_FOLDER`, which may be a PEFT adapter's."""

    def __init__(self, name: str, options: Options) -> None:
        require("local", "torch", "transformers", "accelerate")
        revision = options.model_arg.get("revision")
        adapter = options.model_arg.get("adapter")
        self.checkpoint = Checkpoint(name, revision and str(revision))
        self.adapter = Checkpoint(adapter) if adapter else None
        if self.checkpoint.base is not None:
            self.adapter = self.checkpoint
            self.checkpoint = Checkpoint(self.checkpoint.base)
        super().__init__(self.checkpoint.name, self.checkpoint.config, options)
        self.revision = self.checkpoint.revision
        self.asked_dtype = options.dtype or "auto"
        self._refuse_bad_dtype(self.asked_dtype, "use --dtype bfloat16 or --dtype float32")
        self.loading = {
            key: value
            for key, value in self.arguments.items()
            if key not in ("revision", "adapter", *SAMPLING_ARGUMENTS)
        }
        self._refuse_impossible_thinking()

    @functools.cached_property
    def device(self) -> str:
        if "device" in self.loading:
            return str(self.loading["device"])
        return accelerate_place().device or "cpu"

    @property
    def dtype(self) -> str:
        import torch

        if self.asked_dtype != "auto":
            return self.asked_dtype
        if self.device.startswith("cuda") and torch.cuda.get_device_capability(self.device)[0] >= 8:
            return "bfloat16"
        if self.device == "cpu" or (self.needs and self.needs.breaks_in_float16):
            return "float32"
        return "float16"

    def identity(self) -> dict[str, Any]:
        arguments = {key: value for key, value in (self.loading | self.sampling).items() if key not in _PLACEMENT}
        return {
            "weights" if self.checkpoint.folder else "revision": self.checkpoint.version(),
            "adapter": self.adapter and self.adapter.version(),
            "dtype": self.dtype,
            "model_arg": recordable(arguments),
        }

    def _trusts_remote_code(self) -> bool:
        """Whether the user allows code from the model's repository. Raises InputError if it is needed all the same."""
        import transformers

        is_trusted = self.loading.get("trust_remote_code") is True
        needs_remote_code = self.family not in transformers.CONFIG_MAPPING and "auto_map" in self.checkpoint.config
        if needs_remote_code and not is_trusted:
            raise InputError(
                f"{self.checkpoint.name} needs code from its repository; "
                "if you trust it, add --model-arg trust_remote_code=true"
            )
        return is_trusted

    def _loading_arguments(self) -> dict[str, Any]:
        """The keywords for the model's `from_pretrained`."""
        arguments = {key: value for key, value in self.loading.items() if key not in ("device", SWITCH, *_EXTRA_OUTPUT)}
        arguments["revision"] = self.checkpoint.revision
        arguments["trust_remote_code"] = self._trusts_remote_code()
        if "device_map" in arguments and launcher_place().local_size > 1:
            raise InputError(
                "device_map spreads one model over this machine's GPUs; start one process on it, not several"
            )
        arguments.setdefault("device_map", self.device)
        memory = arguments.get("max_memory")
        if isinstance(memory, dict):
            # A GPU's number must be an integer, and JSON's keys are always strings.
            arguments["max_memory"] = {int(key) if str(key).isdigit() else key: size for key, size in memory.items()}
        return arguments

    def _with_adapter(self, model: Any) -> Any:
        if not self.adapter:
            return model
        require("local", "peft")
        from peft import PeftModel

        return PeftModel.from_pretrained(model, self.adapter.name, revision=self.adapter.revision).merge_and_unload()

    @contextmanager
    def _loading_errors(self) -> Iterator[None]:
        """Turns the errors of `from_pretrained` into one line."""
        from safetensors import SafetensorError

        from embench.models.hf.faults import out_of_memory

        try:
            yield
        except (OSError, ValueError, TypeError, ImportError, RuntimeError, SafetensorError) as error:
            cause = " ".join(str(error).split())[:400]
            advice = "; try --model-arg device_map=auto" if out_of_memory(error) else ""
            raise InputError(f"cannot load {self.checkpoint.name}: {cause}{advice}") from error

    @functools.cached_property
    def processor(self) -> Any:
        from transformers import AutoProcessor

        is_trusted = self._trusts_remote_code()
        with self._loading_errors():
            return AutoProcessor.from_pretrained(
                self.checkpoint.name, revision=self.checkpoint.revision, trust_remote_code=is_trusted
            )

    @functools.cached_property
    def parts(self) -> tuple[Any, Any]:
        import torch
        import transformers

        name = self.checkpoint.name
        arguments = self._loading_arguments()
        if self.device.startswith("cuda:"):
            torch.cuda.set_device(self.device)
        log.info("Loading %s on %s in %s", name, arguments["device_map"], self.dtype)
        loader: Any = transformers.AutoModelForImageTextToText
        if self.family == "video_llava":  # The automatic class does not know it.
            loader = transformers.VideoLlavaForConditionalGeneration
        processor = self.processor
        with self._loading_errors():
            model, report = loader.from_pretrained(name, dtype=self.dtype, output_loading_info=True, **arguments)
            model = self._with_adapter(model)
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f"{name} lacks {len(missing)} of the model's weights, such as {missing[0]}; they would be random"
            )
        return model, processor
