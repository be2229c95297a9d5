"""Previews for replies from result files, so that the report can show the pictures and clips that are at hand."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from embench.benchmarks import Benchmark
from embench.config import Settings
from embench.errors import ItemError
from embench.media.previews import file_preview, preview
from embench.media.video import load_clip
from embench.support.threads import cores, map_ahead
from embench.types import Clip, Item, Picture, Reply, Shown, shown_clip

# The frames to preview, if the benchmark's protocol does not say.
_FRAMES = 16
# Frames are decoded no larger than this, since only their thumbnails are kept.
_FRAME_PIXELS = 192 * 192


def _entry(part: Picture | Clip) -> dict[str, Any] | None:
    """It has no `size`, `indices` or `times`, because those would say what the model saw, and change its scores."""
    with suppress(ItemError):
        if isinstance(part, Picture):
            return {"as": "picture", "preview": file_preview(part.media)}
        frames = load_clip(part, _FRAME_PIXELS)
        return {"as": "images", "preview": preview(frames.images), "preview_times": frames.times}
    return None


def _media(benchmark: Benchmark, item: Item, reply: Reply) -> list[Picture | Clip]:
    """The item's media as the protocol samples them, or with the frames that the result file names."""
    frames = benchmark.frames or (None if benchmark.fps else _FRAMES)
    settings = Settings(model="", frames=frames, fps=benchmark.fps)
    media = benchmark.all_media(item, settings)
    if stated := shown_clip(reply.shown).get("indices"):
        return [replace(part, indices=tuple(stated)) if isinstance(part, Clip) else part for part in media]
    return list(media)


def with_previews(benchmark: Benchmark, answered: Sequence[tuple[Item, Reply]]) -> Iterator[Shown]:
    """Each reply's `shown`, with a preview of each of its item's media that can be read. Nothing is downloaded."""
    media = [_media(benchmark, item, reply) for item, reply in answered]
    uses = Counter(part for parts in media for part in parts)
    made = map_ahead(_entry, list(uses), cores(), 2 * cores())
    entries: dict[Picture | Clip, dict[str, Any] | None] = {}
    for (_, reply), parts in zip(answered, media, strict=True):
        shown = list(reply.shown)
        for part in parts:
            # Each is read once, in the order of its first use, and is kept until its last.
            if part not in entries:
                entries[part] = next(made)
            uses[part] -= 1
            entry = entries[part] if uses[part] else entries.pop(part)
            if entry:
                shown.append(entry)
        yield shown
