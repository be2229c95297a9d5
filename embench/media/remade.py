"""Media that are made anew from a clip's frames, for a back end that opens files itself."""

import functools
import io
from fractions import Fraction
from typing import Any

import av
from PIL import Image

from embench.media.pictures import encode
from embench.media.sampling import describe_frames
from embench.media.video import load_clip, timeline_of
from embench.types import Clip, Media, Picture


def _as_video(images: list[Image.Image], rate: Fraction, is_lossless: bool) -> bytes:
    """An H.264 file without sound. Not every player takes the lossless form."""
    width, height = images[0].size
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        stream: Any
        if is_lossless:
            stream = container.add_stream("libx264rgb", rate=rate, options={"qp": "0", "preset": "ultrafast"})
            stream.pix_fmt = "rgb24"
            stream.width, stream.height = width, height
        else:
            stream = container.add_stream("libx264", rate=rate, options={"crf": "15", "preset": "veryfast"})
            stream.pix_fmt = "yuv420p"  # Its sides must be even.
            stream.width, stream.height = width + width % 2, height + height % 2
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_image(image)  # type: ignore[no-untyped-call]
            frame.pts = number
            frame.time_base = 1 / rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return buffer.getvalue()


@functools.lru_cache(maxsize=2)  # A file is opened several times in a row.
def _video_of(clip: Clip, rate: Fraction, is_lossless: bool) -> bytes:
    return _as_video(load_clip(clip).images, rate, is_lossless)


def reordered_file(clip: Clip, is_lossless: bool = False) -> Clip:
    """A clip whose file holds just the sampled frames, in the order asked for, so that no reader can undo that.

    The frames are evenly spaced, and the file is made when it is first opened. A clip in its own order is unchanged.

    Args:
        clip: The clip, with how to sample it and its `order`.
        is_lossless: Whether to keep the pixels exactly.
    """
    if clip.order is None:
        return clip
    frames = describe_frames(clip, timeline_of(clip.media, clip.end))
    count = len(frames.indices)
    rate = Fraction(clip.fps or count / max(frames.duration, 0.001)).limit_denominator(1001)
    media = Media(f"{clip.media.name} ({clip.order}).mp4", lambda: io.BytesIO(_video_of(clip, rate, is_lossless)))
    return Clip(
        media,
        count=count if clip.count else None,
        fps=float(rate) if clip.fps else None,
        indices=tuple(range(count)) if clip.indices else None,
        frames_as=clip.frames_as,
        sizing=clip.sizing,
    )


@functools.lru_cache(maxsize=2)
def _files_of(clip: Clip, max_pixels: int | None) -> list[bytes]:
    return load_clip(clip, max_pixels, encode=lambda image: encode(image, "PNG", compress_level=1)).encoded


def frame_pictures(clip: Clip, count: int, max_pixels: int | None) -> list[Picture]:
    """A picture for each frame of a clip. They are decoded together, when the first of them is opened.

    Args:
        clip: The clip, with how to sample it.
        count: The number of its sampled frames.
        max_pixels: The most pixels in each frame, or None for no limit.
    """

    def picture(at: int) -> Picture:
        name = f"{clip.media.name} (frame {at + 1}).png"
        return Picture(Media(name, lambda: io.BytesIO(_files_of(clip, max_pixels)[at])))

    return [picture(at) for at in range(count)]
