"""The small pictures that a run stores for its report."""

import base64
from collections.abc import Sequence

from PIL import Image

from embench.media.pictures import encode, load_roughly
from embench.types import Media

_PREVIEW_SIDE = 400
_STRIP_FRAMES = 16
_STRIP_SIDE = 128
_STRIP_GAP = 2


def _small(image: Image.Image, side: int) -> Image.Image:
    scale = min(1, side / max(image.size))
    width, height = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    if scale < 0.4:  # Averaging every pixel of every frame would cost as much as decoding them.
        return image.resize((2 * width, 2 * height), Image.Resampling.NEAREST).reduce(2)
    return image.resize((width, height), Image.Resampling.BOX)


def thumbnail(frame: Image.Image) -> Image.Image:
    """A frame at the size that it has in a clip's preview."""
    return _small(frame, _STRIP_SIDE)


def _strip(images: Sequence[Image.Image]) -> Image.Image:
    count = min(len(images), _STRIP_FRAMES)
    indices = [at * (len(images) - 1) // (count - 1) for at in range(count)]
    cells = [thumbnail(images[index]) for index in indices]
    width, height = cells[0].size
    strip = Image.new("RGB", (count * (width + _STRIP_GAP) - _STRIP_GAP, height), "white")
    for at, cell in enumerate(cells):
        strip.paste(cell, (at * (cell.width + _STRIP_GAP), 0))
    return strip


def preview(images: Sequence[Image.Image]) -> str:
    """A small JPEG for the report, in base64.

    Args:
        images: One picture, or a clip's frames. Up to 16 frames are chosen evenly and put in a row.
    """
    small = _small(images[0], _PREVIEW_SIDE) if len(images) == 1 else _strip(images)
    return base64.b64encode(encode(small, "JPEG", quality=60)).decode()


def file_preview(picture: Media) -> str:
    """The `preview` of a picture's file, for a caller that does not need its pixels.

    Args:
        picture: The picture's file.
    """
    return preview([load_roughly(picture, _PREVIEW_SIDE)])
