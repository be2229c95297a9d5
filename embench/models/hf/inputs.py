"""A group's questions as a transformers model's inputs. Its media are preprocessed once."""

import copy
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from jinja2 import TemplateError

from embench.errors import ItemError
from embench.media.views import load_views
from embench.models.families import Family, makers_frame_size
from embench.models.hf.chat import lacks_start_token, write_chat
from embench.models.hf.mixed_media import glm_pixels, smolvlm_pixels, without_videos
from embench.models.hf.pixels import media_arguments
from embench.models.hf.thinking import opened_thinking
from embench.types import Clip, Request, Shown


@dataclass
class Question:
    """A finished request, ready for the model.

    Args:
        request: The request, with its final text.
        inputs: What the processor gives for this question alone. A group's questions share their pixels.
        shown: The value for `Reply.shown`.
        opened_thinking: The tag with which the chat template has already opened the model's thinking, if it has.
        chat: The text that the processor was given, with one placeholder for each picture or video.
        media: The other keywords that it was given. A group's questions share them.
    """

    request: Request
    inputs: dict[str, Any]
    shown: Shown
    opened_thinking: str
    chat: str
    media: dict[str, Any]

    @property
    def ids(self) -> torch.Tensor:
        ids: torch.Tensor = self.inputs["input_ids"][0]
        return ids


class _Once:
    """Stands in for an image or video processor, and gives its first result every time."""

    def __init__(self, processor: Any) -> None:
        self._processor = processor
        self.result: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._processor, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.result is None:
            self.result = self._processor(*args, **kwargs)
        return type(self.result)(dict(self.result))


def _videos_have_makers_sizes(family: Family | None, request: Request) -> bool:
    """Whether every video is given its final size as it is decoded, by the rule of the model's makers."""
    videos = [part for part in request.media if isinstance(part, Clip) and part.frames_as == "video"]
    return bool(family and family.frame_rule) and all(clip.sizing == "makers" for clip in videos)


class _Encoder:
    """Encodes any number of questions on the same media, and preprocesses the media only for the first."""

    def __init__(
        self, processor: Any, request: Request, family: Family | None, variables: Mapping[str, Any] | None
    ) -> None:
        self.variables = variables
        makers_size = functools.partial(makers_frame_size, family, max_pixels=request.max_pixels)
        self.views = load_views(request, makers_size=makers_size)
        videos_are_sized = _videos_have_makers_sizes(family, request)
        if family and family.lone_video and len(self.views) > 1:
            # The model would refuse a video beside other media, so it is shown the frames as pictures.
            self.views = [replace(view, form="images") if view.form == "video" else view for view in self.views]
        self.arguments = media_arguments(processor, self.views, request.max_pixels, videos_are_sized)
        has_both = "videos" in self.arguments and "images" in self.arguments
        self.is_mixed_glm = has_both and type(processor).__name__.startswith("Glm")
        self.processor = copy.copy(processor)
        for name in ("image_processor", "video_processor"):
            if hasattr(processor, name):
                vars(self.processor)[name] = _Once(getattr(processor, name))
        self.pixels: dict[str, Any] | None = None

    def encode(self, request: Request) -> Question:
        try:
            chat = write_chat(self.processor, request, self.views, self.variables)
        except TemplateError as error:
            raise ItemError(f"the model's chat template refused the input ({error})") from None
        inputs = self._process(chat)
        if self.pixels is None:
            self.pixels = self._pixels(inputs)
        shown = self._shown(inputs)
        if self.is_mixed_glm:
            inputs = without_videos(inputs)
        return Question(request, inputs | self.pixels, shown, opened_thinking(chat), chat, self.arguments)

    def _process(self, chat: str) -> dict[str, Any]:
        adds_start = lacks_start_token(self.processor, chat)
        try:
            inputs = self.processor(text=[chat], add_special_tokens=adds_start, return_tensors="pt", **self.arguments)
        except (ValueError, StopIteration, IndexError, RuntimeError) as error:
            message = f"the model's processor refused the input ({type(error).__name__}: {error})"
            if len({len(view.images) for view in self.views if view.form == "video"}) > 1:
                message += "; it may need the same number of frames in each clip, so use --frames or --frames-as images"
            raise ItemError(message) from None
        return dict(inputs)

    def _pixels(self, inputs: dict[str, Any]) -> dict[str, Any]:
        if self.is_mixed_glm:
            return glm_pixels(self.views, inputs)
        if "videos" in self.arguments and len(self.views) > 1:
            videos = self.processor.video_processor.result
            if "pixel_values" in videos:  # Every other family calls a video's `pixel_values_videos`.
                return smolvlm_pixels(self.views, videos, self.processor.image_processor.result)
        return {name: value for name, value in inputs.items() if name.startswith("pixel_")}

    def _shown(self, inputs: dict[str, Any]) -> Shown:
        """What was shown. Qwen's coordinates refer to the size after its own resizing, so that size is given for it."""
        shown = []
        videos_before = images_before = 0
        for view in self.views:
            if view.form == "video":
                patch_counts, at = inputs.get("video_grid_thw"), videos_before
                videos_before += 1
            else:
                patch_counts, at = inputs.get("image_grid_thw"), images_before
                images_before += len(view.images)
            entry = view.shown()
            if patch_counts is not None:
                _, rows, columns = patch_counts[at].tolist()
                patch_size = self.processor.image_processor.patch_size
                entry["size"] = [columns * patch_size, rows * patch_size]
            shown.append(entry)
        return shown


def prepare(
    processor: Any,
    group: Sequence[Request],
    family: Family | None = None,
    variables: Mapping[str, Any] | None = None,
) -> list[Question]:
    """Finishes and encodes requests on the same media.

    Args:
        processor: The checkpoint's processor.
        group: The requests, which may be drafts.
        family: The model's family, if it is known.
        variables: The chat template's own variables, such as `enable_thinking`.
    """
    first = group[0]
    encoder = _Encoder(processor, first, family, variables)
    shown: Shown = []
    if any(request.reword for request in group):
        # Only the processor knows the size that a draft is to state, so it is first given the media alone.
        shown = encoder.encode(replace(first, text="", places=(), system=None)).shown
    return [encoder.encode(request.finished(shown)) for request in group]
