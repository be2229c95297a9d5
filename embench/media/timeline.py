"""Opens a clip and finds when each frame is shown, from its packets. Header counts and rates are never trusted."""

import itertools
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import av
import numpy as np

from embench.errors import MAX_CLIP_LENGTH, MAX_PICTURE_PIXELS, ItemError
from embench.media.damage import CUT_SHORT, ZEROED, damage_at_end
from embench.types import Clip, Media

PYAV_MAJOR = int(av.__version__.partition(".")[0])
# Before version 19, PyAV must be told to accept tags that are not UTF-8. From then on it refuses the argument.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if PYAV_MAJOR < 19 else {}
# Playlists and other formats that open further files or addresses are left out.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,gif,h264,hevc,ivf,m4v"
# In these formats each packet is one frame, with that frame's timestamp. Any other must be decoded from its start.
_INDEXED_CODECS = {"h264", "hevc", "libdav1d", "av1", "vp9", "mjpeg", "png"}
_INDEXED_CONTAINERS = ("mov", "matroska")
# A stretch's start or end that is this many seconds or less from a frame's time means that frame's time.
_STRETCH_TOLERANCE = 0.001
# Timestamps can come out of order, so decoding goes on for this many frames after the end of a stretch.
_EXTRA_FRAMES = 16
# In these formats a frame ends in a byte that is not zero, so this many zeros at the end of the last one are damage.
_UNPADDED_CODECS = {"h264", "hevc", "libdav1d", "av1", "mpeg4"}
_ZEROED_FRAME_END = bytes(32)


@contextmanager
def opened(media: Media) -> Iterator[tuple[Any, Any]]:
    """The container and its video stream. FFmpeg's errors are raised as ItemError.

    Args:
        media: The clip's file.
    """
    try:
        with media.open() as file:
            options = {"format_whitelist": _CONTAINERS}
            with av.open(file, "r", container_options=options, **_LENIENT_TAGS) as container:
                stream: Any = container.streams.best("video")
                if stream is None or stream.codec_context is None:
                    raise ItemError(f"{media.name}: it holds no video that can be decoded")
                if stream.codec_context.width * stream.codec_context.height > MAX_PICTURE_PIXELS:
                    raise ItemError(f"{media.name}: its frames are over the limit of {MAX_PICTURE_PIXELS:,} pixels")
                yield container, stream
    except (av.FFmpegError, OSError) as error:
        raise ItemError(f"{media.name}: the clip is corrupt or not a video ({error.strerror or error})") from None


def _corrupt(media: Media, cause: str) -> ItemError:
    return ItemError(f"{media.name}: the clip is corrupt ({cause})")


def _check_file(media: Media, container: Any, stream: Any) -> None:
    """Raises ItemError if the file's structure or its index shows that its end is missing."""
    with media.open() as file:
        cause = damage_at_end(file, container.format.name)
        size = file.seek(0, 2)
    entries: Any = getattr(stream, "index_entries", ())  # Older versions of PyAV do not show the index.
    if not cause and len(entries) > 0 and entries[-1].pos + entries[-1].size > size:
        cause = CUT_SHORT
    if cause:
        raise _corrupt(media, cause)


def _is_zeroed(codec: str, first: bytes, last: bytes) -> bool:
    """Whether a stream's last frame was never written in full. An encoder that pads frames pads the first one too."""
    if codec in _UNPADDED_CODECS and last.endswith(_ZEROED_FRAME_END):
        return not first.endswith(_ZEROED_FRAME_END) or not any(last)
    return codec in _INDEXED_CODECS and not any(last)


def _checked_packets(media: Media, container: Any, stream: Any) -> Iterator[Any]:
    """The stream's packets. Raises ItemError if the file, or its last packet, shows that its end is missing."""
    _check_file(media, container, stream)
    first = last = None
    for packet in _bounded(media, container.demux(stream)):
        if packet.size:
            first = packet if first is None else first
            last = packet
        yield packet
    if first is None or last is None:
        return
    if last.is_corrupt:
        raise _corrupt(media, CUT_SHORT)
    if _is_zeroed(stream.codec_context.name, bytes(first), bytes(last)):
        raise _corrupt(media, ZEROED)


@dataclass
class Timeline:
    """A clip's frames, in the order in which they are shown.

    Args:
        times: Each frame's time in seconds, from the start of the clip.
        duration: The clip's length in seconds.
        size: The (width, height) of the frames as they are stored.
        rounding: How far a timestamp may have been rounded, in seconds.
        pts: Each frame's timestamp in the file, if frames can be reached by seeking.
        keyframes: For each frame, the timestamp of the keyframe to decode from. It is set together with `pts`.
        first_index: For a stretch of a file, the index in the file of its first frame.
        is_animation: Whether the file is an animated picture, which Pillow decodes.
    """

    times: np.ndarray
    duration: float
    size: tuple[int, int]
    rounding: float
    pts: np.ndarray | None = None
    keyframes: np.ndarray | None = None
    first_index: int = 0
    is_animation: bool = False

    def evenly(self, count: int) -> list[int]:
        """Evenly spaced indices from the first frame to the last, rounded down."""
        return list(np.linspace(0, len(self.times) - 1, count).astype(int).tolist())

    def count_at(self, fps: float) -> int:
        """How many frames `at_rate` gives."""
        return max(1, int(np.ceil((self.duration - 2 * self.rounding) * fps)))

    def at_rate(self, fps: float) -> list[int]:
        """The frame on screen at t = 0, 1/fps, ... while the clip lasts."""
        moments = np.arange(self.count_at(fps)) / fps
        indices = np.searchsorted(self.times, moments + self.rounding, side="right") - 1
        # A stretch can start shortly before its first frame.
        return list(indices.clip(min=0).tolist())

    def _locate(self, moment: float) -> tuple[int, float]:
        """The index of the first frame at or after a moment, and the moment itself without its rounding error."""
        index = int(np.searchsorted(self.times, moment - _STRETCH_TOLERANCE))
        if index < len(self.times) and self.times[index] <= moment + _STRETCH_TOLERANCE:
            return index, float(self.times[index])
        return index, min(moment, self.duration)

    def stretch(self, clip: Clip) -> "Timeline":
        """The part of a file's timeline that a clip covers: the frames from its `start` up to, but not at, its `end`.

        Args:
            clip: A clip of this file. If it has neither `start` nor `end`, it covers the whole timeline.
        """
        if clip.start is None and clip.end is None:
            return self
        asked_start = clip.start or 0
        if not asked_start >= 0:
            raise ItemError(f"{clip.media.name}: a clip's start must be 0 or more seconds, and is {asked_start:g}")
        first, start = self._locate(asked_start)
        stop, end = (len(self.times), self.duration) if clip.end is None else self._locate(clip.end)
        if first >= stop:
            until = "its end" if clip.end is None else f"{clip.end:g} s"
            raise ItemError(f"{clip.media.name}: the clip has no frames from {asked_start:g} s to {until}")
        return replace(
            self,
            times=self.times[first:stop] - start,
            duration=end - start,
            pts=None if self.pts is None else self.pts[first:stop],
            keyframes=None if self.keyframes is None else self.keyframes[first:stop],
            first_index=first,
        )


def _bounded(media: Media, items: Iterator[Any]) -> Iterator[Any]:
    yield from itertools.islice(items, MAX_CLIP_LENGTH)
    if next(items, None) is not None:
        raise ItemError(f"{media.name}: the clip is over the limit of {MAX_CLIP_LENGTH:,} frames")


def _timeline(media: Media, stream: Any, times: np.ndarray, last_duration: float) -> Timeline:
    """`times` are the file's own, in order. `last_duration` is the last frame's, or 0 if the file does not say."""
    if not len(times):
        raise ItemError(f"{media.name}: the clip has no frames")
    if not last_duration and len(times) > 1:
        last_duration = times[-1] - times[-2]
    rounding = 0.00051 if stream.time_base.denominator == 1000 else 1e-6  # WebM keeps only milliseconds.
    duration = float(times[-1] - times[0] + last_duration)
    size = (stream.codec_context.width, stream.codec_context.height)
    return Timeline(times - times[0], duration, size, rounding)


@dataclass
class _Packets:
    """A stream's packets, in the order in which they are stored. `last_duration` is that of the last frame shown."""

    pts: np.ndarray
    is_keyframe: np.ndarray
    # False for a frame that an edit list cuts out. It is decoded, but never shown.
    is_shown: np.ndarray
    last_duration: int


def _read_packets(media: Media, container: Any, stream: Any) -> _Packets | None:
    """None if a packet has no timestamp."""
    stamps = array("q")
    is_keyframe = array("b")
    is_shown = array("b")
    last_pts = last_duration = 0
    for packet in _checked_packets(media, container, stream):
        if not packet.size:
            continue
        if packet.pts is None:
            return None
        stamps.append(packet.pts)
        is_keyframe.append(packet.is_keyframe)
        is_shown.append(not packet.is_discard)
        if not packet.is_discard and packet.pts >= last_pts:
            last_pts = packet.pts
            last_duration = packet.duration or 0
    return _Packets(np.array(stamps), np.array(is_keyframe, dtype=bool), np.array(is_shown, dtype=bool), last_duration)


def _can_seek(packets: _Packets) -> bool:
    """Whether every frame has a timestamp of its own, and a keyframe at or before it."""
    if not packets.is_shown.any() or not packets.is_keyframe[0]:
        return False
    starts_with_keyframe = packets.pts[packets.is_shown].min() >= packets.pts[0]
    are_distinct = len(np.unique(packets.pts)) == len(packets.pts)
    keyframes_are_in_order = (np.diff(packets.pts[packets.is_keyframe]) >= 0).all()
    return bool(starts_with_keyframe and are_distinct and keyframes_are_in_order)


def from_packets(media: Media) -> Timeline | None:
    """The timeline without decoding, or None if this clip's packets cannot be trusted to give it.

    Args:
        media: The clip's file.
    """
    with opened(media) as (container, stream):
        if stream.codec_context.name not in _INDEXED_CODECS:
            return None
        if not container.format.name.startswith(_INDEXED_CONTAINERS):
            return None
        packets = _read_packets(media, container, stream)
        if packets is None or not _can_seek(packets):
            return None
        pts = np.sort(packets.pts[packets.is_shown])
        tick = stream.time_base
        times = pts * tick.numerator / tick.denominator
        timeline = _timeline(media, stream, times, float(packets.last_duration * tick))
    # A frame's keyframe is found by timestamp, and not by its place in the file. In an open GOP, a frame that is stored
    # after a keyframe but shown before it needs the previous keyframe.
    keyframe_pts = packets.pts[packets.is_keyframe]
    timeline.pts = pts
    timeline.keyframes = keyframe_pts[np.searchsorted(keyframe_pts, pts, side="right") - 1]
    return timeline


def from_frames(media: Media, until: float | None = None) -> Timeline:
    """The timeline, found by decoding the frames.

    Args:
        media: The clip's file.
        until: If given, decoding stops soon after this many seconds, and so does the timeline.
    """
    stamps = array("d")
    last_duration = 0.0
    frames_past_until = 0
    last_damaged = None
    with opened(media) as (container, stream):
        stream.codec_context.thread_type = "AUTO"
        frames = (frame for packet in _checked_packets(media, container, stream) for frame in packet.decode())
        for frame in _bounded(media, frames):
            last_damaged = len(stamps) if frame.is_corrupt else last_damaged
            stamps.append(np.nan if frame.pts is None else frame.time)
            last_duration = float((frame.duration or 0) * stream.time_base)
            if until is not None and stamps[-1] - stamps[0] > until:
                frames_past_until += 1
                if frames_past_until > _EXTRA_FRAMES:
                    break
        else:
            # The frame that a cut went through is stored last, and so is among the last that are shown.
            if last_damaged is not None and last_damaged >= len(stamps) - _EXTRA_FRAMES:
                raise _corrupt(media, f"it ends in a damaged frame, number {last_damaged}")
        times = np.sort(stamps)
        if np.isnan(times).any() or (np.diff(times) <= 0).any():
            rate = stream.guessed_rate or stream.average_rate
            if not rate:
                raise ItemError(f"{media.name}: the clip has neither timestamps nor a frame rate")
            times = np.arange(len(times)) / float(rate)
            last_duration = 1 / float(rate)
        return _timeline(media, stream, times, last_duration)
