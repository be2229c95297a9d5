"""`--method frames`: progress is asked for each numbered frame, and not as a curve over time."""

from dataclasses import replace

from embench.config import Settings
from embench.kinds.progress_grading import input_frames
from embench.kinds.progress_ramp import labelled_seconds
from embench.media.sampling import frame_label
from embench.metrics.vpb_progress.reply_rule import Prediction, frame_prediction
from embench.parsing.evidence import Evidence
from embench.parsing.frame_values import frame_evidence
from embench.types import Clip, Item, Part, Reply, Request, Text


def _expected_frames(clip: Clip, item: Item) -> int:
    """About how many frames a clip will give. The labels tell its length, so that its file need not be read."""
    if clip.indices:
        return len(clip.indices)
    return clip.count or int(labelled_seconds(item) * (clip.fps or 1)) + 1


def with_numbered_frames(request: Request, item: Item, settings: Settings) -> Request:
    """A progress item's request, with a label before each frame of its clip and with room for a line on each."""
    parts: list[Part] = list(request.parts)
    clips = [(at, part) for at, part in enumerate(parts) if isinstance(part, Clip)]
    if clips:
        at, clip = clips[0]
        parts[at : at + 1] = [replace(clip, numbered=True), Text("\n")]
        count = _expected_frames(clip, item)
    else:  # Under a baseline the labels stand alone, so that the model knows how many values to give.
        count = len(input_frames(item))
        parts.insert(0, Text("".join(f"{frame_label(place)}(not shown)" for place in range(count)) + "\n"))
    numbered = Request.from_parts(request.id, parts, request.max_new_tokens)
    budget = request.max_new_tokens + settings.tokens_per_frame * count
    return replace(request, media=numbered.media, text=numbered.text, places=numbered.places, max_new_tokens=budget)


def read_frames(item: Item, reply: Reply) -> Evidence[Prediction] | None:
    """Each value that the reply gives, at its frame. None if it numbers no frames; it may then have given times."""
    frames = input_frames(item, reply.shown)
    evidence = frame_evidence(reply.text, len(frames), cut=reply.finish == "length")
    if evidence.span is None:
        return None
    prediction = frame_prediction(evidence.answer, frames) if evidence.answer else None
    return Evidence(prediction, evidence.rule, evidence.span)
