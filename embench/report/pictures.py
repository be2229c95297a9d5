"""The report's pictures, kept within its size, with a note of whatever was shrunk or left out."""

import base64
import io
import math
from collections.abc import Iterator, Sequence
from typing import Any

from PIL import Image

from embench.errors import counted
from embench.media.pictures import encode
from embench.media.previews import frames_in
from embench.report.runs import Run
from embench.store.records import StoredPreview

PICTURE_BYTES = 27_000_000
_SMALLEST_SCALE = 0.35


def _scaled(image: Image.Image, scale: float) -> str:
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    image.draft("YCbCr", size)  # The JPEG's own colours need no converting, and a half size decodes sooner.
    small = image.resize(size, Image.Resampling.BOX)
    return base64.b64encode(encode(small, "JPEG", quality=50, optimize=True)).decode()


def _picture(jpeg: str, scale: float) -> dict[str, Any] | None:
    """A preview with its size as it was stored and, for a strip, the number of its frames. None if it is damaged."""
    try:
        with Image.open(io.BytesIO(base64.b64decode(jpeg, validate=True))) as image:
            described = {"size": image.size, "cells": frames_in(image)}
            return described | {"jpeg": jpeg if scale == 1 else _scaled(image, scale)}
    except (OSError, ValueError):
        return None


def _previews(runs: Sequence[Run], keys: set[str]) -> Iterator[StoredPreview]:
    """Each wanted preview, once. They are read from disk each time, so that they are never all in memory."""
    wanted = set(keys)
    for run in runs:
        for preview in run.folder.previews:
            if preview.key in wanted:
                wanted.remove(preview.key)
                yield preview


def stored_bytes(runs: Sequence[Run], keys: set[str]) -> int:
    return sum(len(preview.jpeg) for preview in _previews(runs, keys))


def pictures_of(runs: Sequence[Run], keys: set[str], stored: int, room: int) -> tuple[dict[str, Any], list[str]]:
    """The previews by key. If their `stored` bytes are over the room, they are shrunk, and then some are left out."""
    scale = 1.0
    if stored > room:
        scale = max(_SMALLEST_SCALE, math.sqrt(room / stored))
    pictures = {}
    for preview in _previews(runs, keys):
        if room <= 0:
            break
        if picture := _picture(preview.jpeg, scale):
            pictures[preview.key] = picture
            room -= len(picture["jpeg"])

    notes = []
    if scale < 1:
        notes.append(f"Pictures are shrunk to {scale:.0%} of their usual size to keep this file small.")
    if len(pictures) < len(keys):
        notes.append(f"{counted(len(keys) - len(pictures), 'picture is', 'pictures are')} left out.")
    return pictures, notes
