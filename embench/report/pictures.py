"""The report's pictures, kept within its size, with a note of whatever was shrunk or left out."""

import base64
import io
import math
from collections.abc import Iterator, Sequence

from PIL import Image

from embench.media.pictures import encode
from embench.report.runs import Run
from embench.store.records import StoredPreview

PICTURE_BYTES = 27_000_000
_SMALLEST_SCALE = 0.35


def _scaled(jpeg: str, scale: float) -> str:
    with Image.open(io.BytesIO(base64.b64decode(jpeg))) as image:
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        image.draft("YCbCr", size)  # The JPEG's own colours need no converting, and a half size decodes sooner.
        small = image.resize(size, Image.Resampling.BOX)
    return base64.b64encode(encode(small, "JPEG", quality=50, optimize=True)).decode()


def _previews(runs: Sequence[Run], keys: set[str]) -> Iterator[StoredPreview]:
    """Each wanted preview, once. They are read from disk each time, so that they are never all in memory."""
    wanted = set(keys)
    for run in runs:
        for preview in run.folder.previews:
            if preview.key in wanted:
                wanted.remove(preview.key)
                yield preview


def pictures_of(runs: Sequence[Run], keys: set[str]) -> tuple[dict[str, str], list[str]]:
    """The previews by key. If they are too large together, they are shrunk, and then some are left out."""
    total = sum(len(preview.jpeg) for preview in _previews(runs, keys))
    scale = 1.0
    if total > PICTURE_BYTES:
        scale = max(_SMALLEST_SCALE, math.sqrt(PICTURE_BYTES / total))
    pictures = {}
    room = PICTURE_BYTES
    for preview in _previews(runs, keys):
        if room <= 0:
            break
        pictures[preview.key] = preview.jpeg if scale == 1 else _scaled(preview.jpeg, scale)
        room -= len(pictures[preview.key])

    notes = []
    if scale < 1:
        notes.append(f"Pictures are shrunk to {scale:.0%} of their usual size to keep this file small.")
    if len(pictures) < len(keys):
        notes.append(f"{len(keys) - len(pictures):,} pictures are left out.")
    return pictures, notes
