"""Animated WebP, PNG and AVIF files as clips. Pillow reads them, since FFmpeg is sure to read only GIF."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from PIL import Image

from embench.errors import MAX_CLIP_LENGTH, ItemError
from embench.media.pictures import as_rgb, is_animated, open_picture
from embench.media.timeline import Timeline
from embench.types import Media

# Browsers show a frame for this many milliseconds if it states no time of its own.
_DEFAULT_DURATION = 100


def is_animation(media: Media) -> bool:
    """Whether a clip's file is one for this module."""
    with media.open() as file:
        is_gif = file.read(3) == b"GIF"
    return not is_gif and is_animated(media)


def _frames(media: Media) -> Iterator[Image.Image]:
    """Each frame in turn, valid until the next is taken."""
    with open_picture(media) as image:
        count = getattr(image, "n_frames", 1)
        if count > MAX_CLIP_LENGTH:
            raise ItemError(f"{media.name}: the clip is over the limit of {MAX_CLIP_LENGTH:,} frames")
        # A PNG may start with a still picture, for programs that cannot play it.
        first = 1 if image.info.get("default_image") else 0
        for index in range(first, count):
            image.seek(index)
            image.load()
            yield image


def animation_timeline(media: Media) -> Timeline:
    """When each frame is shown. Every frame is decoded, so a damaged file is refused."""
    milliseconds = [0.0]
    size = (0, 0)
    for frame in _frames(media):
        milliseconds.append(frame.info.get("duration") or _DEFAULT_DURATION)
        size = frame.size
    *times, end = np.cumsum(milliseconds) / 1000
    return Timeline(np.array(times), float(end), size, rounding=0.00051, is_animation=True)


def decode_animation(media: Media, indices: list[int], finish: Callable[[Image.Image], Any]) -> dict[int, Any]:
    """What `finish` makes of each wanted frame, by its index."""
    wanted = set(indices)
    decoded = {}
    for index, frame in enumerate(_frames(media)):
        if index in wanted:
            decoded[index] = finish(as_rgb(frame.copy()))
        if len(decoded) == len(wanted):
            break
    return decoded
