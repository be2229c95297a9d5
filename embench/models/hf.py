"""Any transformers image-text-to-text model: loading it, and keeping it busy."""

import functools
import gc
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from embench.errors import InputError
from embench.media.views import by_media, prepared
from embench.models.common import recordable, require, weights_digest
from embench.models.hf_checkpoint import Checkpoint
from embench.options import Options
from embench.types import Failure, Model, Reply, Request

if TYPE_CHECKING:
    from embench.models.hf_inputs import Question

log = logging.getLogger("embench")
_VIDEO = (
    "qwen2_vl",
    "qwen2_5_vl",
    "qwen3",
    "internvl",
    "llava_onevision",
    "llava_next_video",
    "video_llava",
    "smolvlm",
)
# Trained on one picture at a time.
_SINGLE = ("llava", "llava_next")
_SAMPLING = ("do_sample", "temperature", "top_p", "top_k", "num_beams", "repetition_penalty", "min_new_tokens")
# These decide where and how fast a model runs, not what it is.
_PLACEMENT = ("device", "device_map", "max_memory", "offload_folder", "trust_remote_code")
_CPU_BATCH, _CPU_TOKENS, _GPU_BATCH = 16, 8192, 64


def _out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(
        words in str(error) for words in ("out of memory", "can't allocate memory")
    )


class _Local(Model):
    """Subclasses give `parts`: the model and its processor."""

    parts: Any

    def __init__(self, model_type: str, options: Options) -> None:
        self.family, self.share, self.batch_size = model_type, not options.no_share, options.batch_size
        self.arguments = dict(options.model_arg)
        self.sampling = {name: self.arguments[name] for name in _SAMPLING if name in self.arguments}
        if model_type.startswith(_VIDEO):
            self.frames_as = ("video", "images", "grid")
        elif model_type in _SINGLE:
            self.frames_as = ("grid", "images")

    def generate(self, requests: Sequence[Request]) -> Iterator[Reply | Failure]:
        model, processor = self.parts  # Loads now, so that the progress bar does not time that.
        return self._generate(model, processor, requests)

    def _generate(self, model: Any, processor: Any, requests: Sequence[Request]) -> Iterator[Reply | Failure]:
        from embench.models import hf_decoding, hf_inputs

        self._fast = hf_decoding.can_decode(model) and not self.sampling and (self.share or self.batch_size != 1)
        self._size = self.batch_size or (_CPU_BATCH if model.device.type == "cpu" else _GPU_BATCH)
        groups = by_media(requests) if self.share else ([request] for request in requests)
        ready = prepared(groups, functools.partial(hf_inputs.prepare, processor), ahead=min(self._size, 7) + 1)
        modes = {module: module.training for module in model.modules()}
        model.eval()
        try:
            for batch in self._batches(ready):
                yield from [batch] if isinstance(batch, Failure) else self._answer(batch)
        finally:
            for module, training in modes.items():
                module.training = training

    def _token_budget(self) -> float:
        """How many tokens a batch may hold in its cache."""
        import torch

        model = self.parts[0]
        if self.batch_size:
            return float("inf")
        if model.device.type != "cuda":
            return _CPU_TOKENS
        text = model.config.get_text_config()
        heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads
        head_size = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        per_token = 2 * text.num_hidden_layers * heads * head_size * model.dtype.itemsize
        # A third: the prefixes are held beside their stacked copy, and activations need room.
        return float(torch.cuda.mem_get_info(model.device)[0] / 3 / per_token)

    def _batches(self, ready: Iterable[Any]) -> Iterator["list[list[Question]] | Failure"]:
        """Batches of whole groups, of like length within a window of what has been prepared."""
        context = getattr(self.parts[0].config.get_text_config(), "max_position_embeddings", None) or float("inf")
        budget = self._token_budget() if self._fast else 0
        window: list[list[Question]] = []

        def fits(groups: list["list[Question]"], times: int) -> bool:
            lengths = [len(question.ids) for group in groups for question in group]
            return len(lengths) <= times * self._size and len(lengths) * max(lengths) <= times * budget

        def flush() -> Iterator["list[list[Question]]"]:
            window.sort(key=lambda group: (bool(group[0].request.media), len(group[0].ids)))
            while window:
                batch = [window.pop(0)]
                while (
                    window
                    and fits([*batch, window[0]], 1)
                    and bool(window[0][0].request.media) == bool(batch[0][0].request.media)
                ):
                    batch.append(window.pop(0))
                yield batch

        for each in ready:
            if isinstance(each, Failure):
                yield each
                continue
            for question in each[1]:
                if len(question.ids) >= context:
                    advice = "lower --frames, --fps or --max-pixels, or use --frames-as grid"
                    yield Failure(
                        question.request.id,
                        f"{len(question.ids)} tokens are over the model's context of {context}; {advice}",
                    )
            if group := [question for question in each[1] if len(question.ids) < context]:
                if window and not fits([*window, group], 2):
                    yield from flush()
                window.append(group)
        yield from flush()

    def _answer(self, groups: "list[list[Question]]") -> Iterator[Reply | Failure]:
        """Answers a batch. When memory runs out, the batch size is halved and the unanswered rest is tried again."""
        left = {question.request.id: question for group in groups for question in group}
        size = self._size
        while left:
            groups = [rest for group in groups if (rest := [each for each in group if each.request.id in left])]
            try:
                for question, tokens in self._tokens(groups):
                    del left[question.request.id]
                    yield self._reply(question, tokens)
                continue
            except (RuntimeError, MemoryError) as error:
                if not _out_of_memory(error):
                    raise
            self._free()  # Outside the handler, whose traceback holds the tensors.
            if self._fast and min(self._size, len(left)) > 1:
                self._size = min(self._size, len(left)) // 2
                log.warning("Out of memory; the batch size is now %d", self._size)
            else:
                first, self._size = next(iter(left)), size  # The item was at fault, not the batch size.
                del left[first]
                yield Failure(first, "out of memory on this item alone; lower --max-pixels, --frames or --fps")

    @staticmethod
    def _free() -> None:
        import torch

        gc.collect()
        torch.cuda.empty_cache()

    def _tokens(self, groups: "list[list[Question]]") -> Iterator[tuple["Question", list[int]]]:
        from embench.models.hf_decoding import decode, end_tokens, on_device, prefill

        model, processor = self.parts
        ends, rows = end_tokens(model, processor.tokenizer), []
        for group in groups:
            prefix = prefill(model, group) if self._fast else None
            for question in group:
                if prefix is None:
                    settings = {
                        "do_sample": bool(self.sampling.get("temperature")),
                        **self.sampling,
                        "eos_token_id": ends,
                    }
                    output = model.generate(
                        **on_device(model, question.inputs), max_new_tokens=question.request.max_new_tokens, **settings
                    )
                    yield question, output[0, 0 if model.config.is_encoder_decoder else len(question.ids) :].tolist()
                    continue
                rows.append((question, prefix))
                if len(rows) == self._size:
                    yield from decode(model, rows, ends)
                    rows = []
        if rows:
            yield from decode(model, rows, ends)

    def _reply(self, question: "Question", tokens: list[int]) -> Reply:
        from embench.models.hf_decoding import end_tokens

        tokenizer = self.parts[1].tokenizer
        ended = tokens[-1] in end_tokens(self.parts[0], tokenizer)
        # Some tokenizers count the thinking tags as special; without them, thinking would be graded.
        special = {
            id for id, token in tokenizer.added_tokens_decoder.items() if token.special and "think" not in token.content
        }
        text = tokenizer.decode([token for token in tokens[: len(tokens) - ended] if token not in special]).strip()
        usage = {"input_tokens": len(question.ids), "output_tokens": len(tokens)}
        opening = "<think>\n" if question.thinking else ""
        return Reply(
            question.request.id, opening + text, "stop" if ended else "length", usage, question.shown, question.prompt
        )


class Loaded(_Local):
    """A model that the caller holds, as in a training loop."""

    def __init__(self, model: Any, processor: Any, options: Options) -> None:
        from transformers import AutoProcessor

        model = getattr(model, "module", model)
        # A PEFT wrapper's adapters live in its base model's layers.
        model = model.get_base_model() if hasattr(model, "get_base_model") else model
        super().__init__(model.config.model_type, options)
        if processor is None and not model.name_or_path:
            raise InputError("this model has no checkpoint to take a processor from; pass model=(model, processor)")
        self.parts = model, processor or AutoProcessor.from_pretrained(model.name_or_path, trust_remote_code=False)

    def identity(self) -> dict[str, Any]:
        return {"weights": weights_digest(self.parts[0]), "model_arg": recordable(self.sampling)}


class Transformers(_Local):
    """`hf:ID_OR_FOLDER`, which may be a PEFT adapter's."""

    def __init__(self, name: str, options: Options) -> None:
        require("local", "torch", "transformers", "accelerate")
        revision, adapter = (options.model_arg.get(key) for key in ("revision", "adapter"))
        self.checkpoint = Checkpoint(name, revision and str(revision))
        self.adapter = Checkpoint(adapter) if adapter else None
        if self.checkpoint.base is not None:
            self.adapter, self.checkpoint = self.checkpoint, Checkpoint(self.checkpoint.base)
        super().__init__(self.checkpoint.config.get("model_type", ""), options)
        self.asked_dtype = options.dtype or "auto"
        self.loading = {
            key: value for key, value in self.arguments.items() if key not in ("revision", "adapter", *_SAMPLING)
        }

    @functools.cached_property
    def device(self) -> str:
        import torch

        if "device" in self.loading:
            return str(self.loading["device"])
        if torch.cuda.is_available():
            return f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
        return "mps" if torch.backends.mps.is_available() else "cpu"

    @property
    def dtype(self) -> str:
        import torch

        if self.asked_dtype != "auto":
            return self.asked_dtype
        if self.device.startswith("cuda"):
            return "bfloat16" if torch.cuda.get_device_capability(self.device)[0] >= 8 else "float16"
        return "float32" if self.device == "cpu" else "float16"

    def identity(self) -> dict[str, Any]:
        arguments = {key: value for key, value in (self.loading | self.sampling).items() if key not in _PLACEMENT}
        return {
            "weights" if self.checkpoint.folder else "revision": self.checkpoint.version(),
            "adapter": self.adapter and self.adapter.version(),
            "dtype": self.dtype,
            "model_arg": recordable(arguments),
        }

    @functools.cached_property
    def parts(self) -> tuple[Any, Any]:
        import torch
        import transformers
        from safetensors import SafetensorError

        name, arguments = self.checkpoint.name, {key: value for key, value in self.loading.items() if key != "device"}
        common = {
            "revision": self.checkpoint.revision,
            "trust_remote_code": arguments.pop("trust_remote_code", False) is True,
        }
        known = self.family in transformers.CONFIG_MAPPING
        if not known and "auto_map" in self.checkpoint.config and not common["trust_remote_code"]:
            raise InputError(
                f"{name} needs code from its repository; if you trust it, add --model-arg trust_remote_code=true"
            )
        if "device_map" in arguments and int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1:
            raise InputError(
                "device_map spreads one model over this machine's GPUs; start one process on it, not several"
            )
        if isinstance(memory := arguments.get("max_memory"), dict):  # JSON has no numbers as keys.
            arguments["max_memory"] = {int(key) if str(key).isdigit() else key: size for key, size in memory.items()}
        if self.device.startswith("cuda:"):
            torch.cuda.set_device(self.device)
        log.info("Loading %s on %s in %s", name, arguments.setdefault("device_map", self.device), self.dtype)
        # The automatic class leaves Video-LLaVA out.
        loader = (
            transformers.VideoLlavaForConditionalGeneration
            if self.family == "video_llava"
            else transformers.AutoModelForImageTextToText
        )
        try:
            processor = transformers.AutoProcessor.from_pretrained(name, **common)
            model, report = loader.from_pretrained(
                name, dtype=self.dtype, output_loading_info=True, **common, **arguments
            )
            if self.adapter:
                require("local", "peft")
                from peft import PeftModel

                model = PeftModel.from_pretrained(
                    model, self.adapter.name, revision=self.adapter.revision
                ).merge_and_unload()
        except (OSError, ValueError, TypeError, ImportError, RuntimeError, SafetensorError) as error:
            advice = "; try --model-arg device_map=auto" if _out_of_memory(error) else ""
            raise InputError(f"cannot load {name}: {' '.join(str(error).split())[:400]}{advice}") from error
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f"{name} lacks {len(missing)} of the model's weights, such as {missing[0]}; they would be random"
            )
        return model, processor
