"""A question as an input for vLLM's engine, with the very tokens that `hf:` gives the model.

vLLM prepares the media itself, and writes their tokens into the prompt. Its tokens are then held against those of
transformers' processor, so that a model is never shown something else in silence.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from vllm.multimodal.inputs import PlaceholderRange

from embench.errors import ItemError
from embench.models.hf.chat import lacks_start_token
from embench.models.hf.inputs import Question

_VIDEO_METADATA = ("total_num_frames", "fps", "duration", "frames_indices")


def _smolvlm_tiles(processor: Any, question: Question) -> tuple[dict[str, Any], dict[str, Any]]:
    """vLLM's SmolVLM takes no video. Each frame or tile that transformers has cut is given as a picture of its own."""
    pictures = processor.image_processor
    mean, deviation = (torch.tensor(values) for values in (pictures.image_mean, pictures.image_std))
    tiles = []
    for values in question.inputs["pixel_values"][0]:
        colours = (values.permute(1, 2, 0) * deviation + mean) / pictures.rescale_factor
        tiles.append(Image.fromarray(colours.round().clamp(0, 255).to(torch.uint8).numpy()))
    unchanged = {"do_image_splitting": False, "size": {"longest_edge": tiles[0].width}}
    return {"image": tiles}, unchanged


def _media(processor: Any, question: Question) -> tuple[dict[str, Any], dict[str, Any]]:
    """The media that transformers' processor was given, and its settings, in vLLM's form."""
    media, settings = {}, {}
    if "images" in question.media:
        media["image"] = question.media["images"][0]
        settings["images_kwargs"] = question.media["images_kwargs"]
    if "videos" in question.media:
        video_settings = dict(question.media["videos_kwargs"])
        media["video"] = [
            (frames, {name: getattr(metadata, name) for name in _VIDEO_METADATA} | {"do_sample_frames": False})
            for frames, metadata in zip(question.media["videos"], video_settings.pop("video_metadata"), strict=True)
        ]
        if hasattr(processor.image_processor, "crop_to_patches"):
            del video_settings["size"]  # vLLM gives InternVL's frames the size of a tile itself, and refuses this.
        settings["videos_kwargs"] = video_settings
    return media, settings


def _embedded_tokens(tokens: Sequence[int], place: Any) -> list[int]:
    """The tokens of a picture or video whose embeddings the vision tower replaces."""
    span = tokens[place.offset : place.offset + place.length]
    return list(span if place.is_embed is None else itertools.compress(span, place.is_embed.tolist()))


def _with_tokens(rendered: dict[str, Any], tokens: list[int], image_token: int | None) -> dict[str, Any]:
    """vLLM's input with other text between its media, such as the times of SmolVLM's frames."""
    places = {modality: list(each) for modality, each in rendered["mm_placeholders"].items()}
    in_order = sorted((place.offset, modality, at) for modality in places for at, place in enumerate(places[modality]))
    embedded = [_embedded_tokens(rendered["prompt_token_ids"], places[modality][at]) for _, modality, at in in_order]
    theirs = list(itertools.chain.from_iterable(embedded))
    # InternVL's frames have a token of their own in vLLM, and the picture's in transformers. Neither is ever embedded.
    placeholders = {*theirs, image_token}
    offsets = [offset for offset, token in enumerate(tokens) if token in placeholders]
    if len(offsets) != len(theirs):
        raise ItemError(
            f"vLLM would show the media as {len(theirs)} tokens, and transformers as {len(offsets)}; use hf: instead"
        )
    remaining = iter(offsets)
    for (_, modality, at), own_tokens in zip(in_order, embedded, strict=True):
        own_offsets = torch.tensor(list(itertools.islice(remaining, len(own_tokens))))
        first, last = int(own_offsets[0]), int(own_offsets[-1])
        is_embed = torch.isin(torch.arange(first, last + 1), own_offsets)
        places[modality][at] = PlaceholderRange(first, len(is_embed), None if is_embed.all() else is_embed)
    return rendered | {"prompt_token_ids": tokens, "mm_placeholders": places}


class GroupInputs:
    """Makes the inputs of questions on the same media. vLLM knows the media by a name, and so never hashes them.

    Args:
        renderer: vLLM's renderer, which keeps the media that it has prepared.
        processor: The checkpoint's processor.
        first: One of the questions.
        name: A name that no other group has.
    """

    def __init__(self, renderer: Any, processor: Any, first: Question, name: str) -> None:
        self.renderer = renderer
        self.processor = processor
        is_smolvlm = hasattr(processor.image_processor, "do_image_splitting")
        self.has_tiles = is_smolvlm and bool(first.request.media)
        self.media, self.settings = (_smolvlm_tiles if self.has_tiles else _media)(processor, first)
        self.names = {
            modality: [f"{name}-{modality}-{at}" for at in range(len(each))] for modality, each in self.media.items()
        }

    def _short_tokens(self, question: Question) -> list[int]:
        """The prompt with one placeholder for each picture or video, which vLLM expands."""
        if self.has_tiles:
            return [self.processor.image_token_id] * len(self.media["image"])
        adds_start = lacks_start_token(self.processor, question.chat)
        return list(self.processor.tokenizer.encode(question.chat, add_special_tokens=adds_start))

    def of(self, question: Question) -> dict[str, Any]:
        """Raises ItemError if vLLM cannot show the model what `hf:` would."""
        tokens = question.ids.tolist()
        prompt: dict[str, Any] = {"prompt_token_ids": tokens}
        if self.media:
            prompt = {
                "prompt_token_ids": self._short_tokens(question),
                "multi_modal_data": self.media,
                "multi_modal_uuids": self.names,
                "mm_processor_kwargs": self.settings,
            }
        rendered: dict[str, Any] = self.renderer.render_cmpl([prompt])[0]
        theirs = rendered["prompt_token_ids"]
        if theirs == tokens:
            return rendered
        if self.renderer.model_config.uses_mrope:
            # Such a model's positions are worked out from the tokens around each frame, so none may be moved.
            raise ItemError(
                f"vLLM's prompt ({len(theirs)} tokens) is not transformers' ({len(tokens)}); use hf: instead"
            )
        return _with_tokens(rendered, tokens, getattr(self.processor, "image_token_id", None))
