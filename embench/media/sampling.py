"""Chooses a clip's frames from its timeline, without decoding them."""

import math
from dataclasses import dataclass, field

from PIL import Image

from embench.errors import MAX_CLIP_PIXELS, MAX_FRAMES, ItemError
from embench.media.pictures import Size
from embench.media.timeline import Timeline
from embench.types import Clip


@dataclass
class Frames:
    """Sampled frames.

    Args:
        images: The frames, upright and in RGB.
        indices: Each one's index in the clip.
        times: Each one's time in seconds, from the start of the clip. If the frames were reordered, the times were
            not, so these are what a model may be told.
        duration: The clip's length in seconds.
        encoded: Each frame as a file, if `load_clip` was told to encode them. `images` then holds only thumbnails.
        encoded_size: The (width, height) of the encoded frames.
        order: "reversed" or "shuffled", if the frames were reordered.
        true_times: If so, the time that each one really has in the clip.
    """

    images: list[Image.Image]
    indices: list[int]
    times: list[float]
    duration: float
    encoded: list[bytes] = field(default_factory=list)
    encoded_size: Size | None = None
    order: str | None = None
    true_times: list[float] | None = None


def frame_label(place: int) -> str:
    """The text before the frame at this place, from 0, of a numbered clip. Each label but the first begins a line."""
    return f"\nFrame {place + 1}: " if place else "Frame 1: "


def _frame_count(clip: Clip, stretch: Timeline) -> int:
    if clip.indices:
        return len(clip.indices)
    return clip.count or stretch.count_at(clip.fps or 1)


def choose_frames(clip: Clip, timeline: Timeline, max_pixels: int | None = None) -> list[int]:
    """The indices of the frames to show, checked against the labels and the limits. They count from the clip's start.

    Args:
        clip: The clip, with how to sample it.
        timeline: The timeline of the clip's file.
        max_pixels: The most pixels that each frame will keep, or None for no limit.
    """
    name = clip.media.name
    stretch = timeline.stretch(clip)
    length = len(stretch.times)
    if clip.length and not clip.length[0] <= length <= clip.length[1]:
        raise ItemError(f"{name}: the clip has {length} frames, but its frame_index describes {clip.length[0]}")
    count = _frame_count(clip, stretch)
    if count > MAX_FRAMES:
        raise ItemError(f"{name}: {count:,} frames are over the limit of {MAX_FRAMES:,}; lower --fps or --frames")
    pixels = math.prod(timeline.size)
    if count * min(pixels, max_pixels or pixels) > MAX_CLIP_PIXELS:
        raise ItemError(f"{name}: {count} frames are over the limit of {MAX_CLIP_PIXELS:,} pixels; set --max-pixels")
    if clip.indices:
        for index in clip.indices:
            if not 0 <= index < length:
                raise ItemError(f"{name}: frame {index} is asked for, but the clip has {length} frames")
        return list(clip.indices)
    if clip.count:
        return stretch.evenly(clip.count)
    return stretch.at_rate(clip.fps or 1)


def clip_times(clip: Clip, timeline: Timeline, indices: list[int]) -> list[float]:
    """The frames' times in seconds from the clip's start. They follow the labels' frame rate, if there is one.

    Args:
        clip: The clip.
        timeline: The timeline of the clip's file.
        indices: The frames, as `choose_frames` gives them.
    """
    if clip.frame_rate:
        return [index / clip.frame_rate for index in indices]
    times = timeline.stretch(clip).times
    return [float(times[index]) for index in indices]


def describe_frames(clip: Clip, timeline: Timeline, max_pixels: int | None = None) -> Frames:
    """The indices, times and duration that `load_clip` gives for frames in their own order, without any images.

    Args:
        clip: The clip, with how to sample it.
        timeline: The timeline of the clip's file.
        max_pixels: The most pixels that each frame will keep, or None for no limit.
    """
    indices = choose_frames(clip, timeline, max_pixels)
    stretch = timeline.stretch(clip)
    duration = len(stretch.times) / clip.frame_rate if clip.frame_rate else stretch.duration
    return Frames([], indices, clip_times(clip, timeline, indices), duration)
