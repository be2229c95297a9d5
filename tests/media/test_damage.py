"""Clips whose tail is cut off or zeroed fail, and sound clips of the same kinds never do."""

import functools
import io
import random
from fractions import Fraction

import av
import clips
import numpy as np
import pytest
from PIL import Image

from embench.errors import ItemError
from embench.media import sample_frames
from embench.media.pictures import encode, is_animated
from embench.media.video import timeline_of
from embench.types import Media

FRAMES = 40
_FASTSTART = {"movflags": "faststart"}
_FRAGMENTS = {"movflags": "frag_keyframe+empty_moov"}
# Each kind's format, video codec, sound codec and options for the muxer.
KINDS = {
    "mp4": ("mp4", "libx264", "aac", _FASTSTART),
    "mp4, index last": ("mp4", "libx264", "aac", {}),
    "av1 mp4": ("mp4", "libsvtav1", "aac", _FASTSTART),
    "fragmented mp4": ("mp4", "libx264", "aac", _FRAGMENTS),
    "fragments, no trailer": ("mp4", "libx264", "aac", {"movflags": "frag_keyframe+empty_moov+skip_trailer"}),
    "fragments, indexed": ("mp4", "libx264", "aac", {"movflags": "frag_keyframe+dash+global_sidx+skip_trailer"}),
    "mov": ("mov", "libx264", "pcm_s16le", _FASTSTART),
    "mpeg4 mov": ("mov", "mpeg4", "pcm_s16le", _FASTSTART),
    "mkv": ("matroska", "libx264", "pcm_s16le", {}),
    "mkv, index first": ("matroska", "libx264", "aac", {"reserve_index_space": "1024"}),
    "webm": ("webm", "libvpx-vp9", "libopus", {}),
    "live webm": ("webm", "libvpx", "libopus", {"live": "1"}),
    "avi": ("avi", "mpeg4", "pcm_s16le", {}),
    "mjpeg avi": ("avi", "mjpeg", "pcm_s16le", {}),
    "ts": ("mpegts", "libx264", "aac", {}),
    "m2ts": ("mpegts", "libx264", "aac", {"mpegts_m2ts_mode": "1"}),
    "gif": ("gif", "gif", None, {}),
    "flv": ("flv", "libx264", "aac", {}),
    "ivf": ("ivf", "libvpx-vp9", None, {}),
}
_UNSIZED = ("fragmented mp4", "fragments, no trailer", "live webm", "ts", "m2ts", "flv", "ivf")
_PIXELS = {"gif": "rgb8", "mjpeg": "yuvj420p"}
_ENCODER_OPTIONS = {"libsvtav1": {"preset": "12"}, "libvpx-vp9": {"cpu-used": "8"}}
_SAMPLE_RATE = 48_000


def _add_silence(container, stream, seconds):
    for at in range(10 * seconds):
        frame = av.AudioFrame.from_ndarray(np.zeros((1, _SAMPLE_RATE // 10), np.int16), format="s16", layout="mono")
        frame.sample_rate, frame.pts, frame.time_base = _SAMPLE_RATE, at * frame.samples, Fraction(1, _SAMPLE_RATE)
        container.mux(stream.encode(frame))
    container.mux(stream.encode())


def write(target, kind, sound_seconds):
    """Four seconds of picture. The sound is silence, which as PCM is all zeros."""
    format, codec, sound_codec, muxing = KINDS[kind]
    with av.open(
        target if isinstance(target, io.BytesIO) else str(target), "w", format=format, container_options=muxing
    ) as container:
        video = container.add_stream(codec, rate=10, options={"g": "10", **_ENCODER_OPTIONS.get(codec, {})})
        video.width, video.height, video.pix_fmt = 96, 64, _PIXELS.get(codec, "yuv420p")
        if sound_codec and sound_seconds:
            _add_silence(container, container.add_stream(sound_codec, rate=_SAMPLE_RATE, layout="mono"), sound_seconds)
        for pixels in clips.numbered(FRAMES):
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(video.encode())
    return target.getvalue() if isinstance(target, io.BytesIO) else target.read_bytes()


def outcome(data):
    """The first and last frames, or None if the clip is refused."""
    try:
        frames = sample_frames({"bytes": data, "path": "walk"}, count=2)
    except ItemError as error:
        assert str(error).startswith("walk: ")
        return None
    return frames.indices, [image.tobytes() for image in frames.images]


def damaged(data, points):
    for point in points:
        yield f"cut at {point} of {len(data)}", data[:point]
        yield f"zeroed from {point} of {len(data)}", data[:point].ljust(len(data), b"\0")


@pytest.mark.parametrize("sound_seconds", [0, pytest.param(6, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_clip_is_never_read_as_a_shorter_one(kind, sound_seconds, tmp_path):
    data = write(tmp_path / "clip", kind, sound_seconds)
    whole = outcome(data)
    assert whole[0] == [0, FRAMES - 1]
    # A few zeros within the very last frame cannot always be told.
    points = [len(data) // 2, len(data) * 9 // 10, *random.Random(0).sample(range(len(data) - 200), 4)]
    if kind in _UNSIZED:  # These look whole if they end exactly between two parts, but not a byte later.
        points = [point + 1 if outcome(data[:point]) else point for point in points]
    # If the damage lies after the last frame, the clip may still be read.
    assert [name for name, each in damaged(data, points) if outcome(each) not in (None, whole)] == []


@pytest.mark.parametrize("kind", ["av1 mp4", "fragmented mp4", "mkv", "avi", "ts", "gif"])
def test_the_message_names_the_damage(kind, tmp_path):
    data = write(tmp_path / "clip", kind, sound_seconds=0)
    (_, cut), (_, zeroed) = damaged(data, [len(data) * 3 // 4 | 1])
    with pytest.raises(ItemError, match="the file is cut short"):
        sample_frames(cut, count=2)
    with pytest.raises(ItemError, match="the end of the file is only zeros"):
        sample_frames(zeroed, count=2)


@pytest.mark.parametrize(("name", "codec"), [("clip.ogv", "libvpx"), ("clip.asf", "wmv2"), ("clip.mpg", "mpeg2video")])
def test_rarer_formats_are_refused_when_cut_short_or_half_zeroed(name, codec, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (FRAMES, 128, 192, 3), np.uint8)
    data = clips.write(tmp_path / name, noise, codec, rate=25, options={"b": "20M"}).read_bytes()
    assert outcome(data)[0] == [0, FRAMES - 1]
    assert [outcome(each) for _, each in damaged(data, [len(data) // 2 + 1001])] == [None, None]


def test_an_index_of_fragments_shows_a_cut_between_two_of_them(tmp_path):
    data = write(tmp_path / "clip", "fragments, indexed", sound_seconds=0)
    assert outcome(data[: data.rindex(b"moof") - 4]) is None


@pytest.mark.parametrize("trailer", [bytes(5000), b"a camera's own trailer"], ids=["zeros", "text"])
@pytest.mark.parametrize("kind", ["mp4", "mp4, index last", "fragmented mp4", "mov", "mkv", "avi", "gif"])
def test_bytes_after_a_whole_clip_are_no_fault(kind, trailer, tmp_path):
    data = write(tmp_path / "clip", kind, sound_seconds=1)
    assert outcome(data + trailer) == outcome(data) is not None


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("kind", ["avi", "mkv", "webm", "ts"])
def test_a_clip_that_was_written_to_a_pipe_states_no_sizes_and_is_still_checked(kind):
    data = write(Pipe(), kind, sound_seconds=5)
    assert outcome(data)[0] == [0, FRAMES - 1]
    assert [outcome(each) for _, each in damaged(data, [len(data) // 3 | 1])] == [None, None]


@pytest.mark.parametrize("name", ["black.avi", "black.mov"])
def test_raw_black_frames_are_not_taken_for_zeroed_ones(name, tmp_path):
    black = [np.zeros((64, 96, 3), np.uint8)] * 5
    muxing = _FASTSTART if name.endswith("mov") else {}
    path = clips.write(tmp_path / name, black, codec="rawvideo", pixels="rgb24", muxing=muxing)
    assert sample_frames(path, count=2).indices == [0, 4]


def test_real_clips_are_read_whole_and_refused_when_damaged(shared):
    paths = sorted((shared / "samples/lerobot").rglob("*.mp4"))[::3] + sorted(shared.glob("samples/sawbench/**/*.mp4"))
    assert len(paths) > 4
    for path in paths:
        data = path.read_bytes()
        assert len(timeline_of(Media.of(path)).times) > 1
        assert [outcome(each) for _, each in damaged(data, [len(data) * 9 // 10])] == [None, None]


def animation(format, **options):
    first, *rest = (Image.new("RGB", (32, 24), colour) for colour in ("red", "lime", "blue"))
    return encode(first, format, save_all=True, append_images=rest, duration=[500, 1000, 500], **options)


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "AVIF"])
def test_an_animated_picture_is_a_clip_with_its_own_times(format):
    data = animation(format)
    assert is_animated(Media("walk", lambda: io.BytesIO(data)))
    frames = sample_frames(data, fps=2)
    assert (frames.indices, frames.times, frames.duration) == ([0, 1, 1, 2], [0, 0.5, 0.5, 1.5], 2)
    assert [np.argmax(image.getpixel((9, 9))) for image in frames.images] == [0, 1, 1, 2]
    assert {image.mode for image in frames.images} == {"RGB"}
    assert outcome(data[:-40]) is None


def test_a_pngs_still_picture_is_no_frame_of_its_animation():
    frames = sample_frames(animation("PNG", default_image=True), count=2)
    assert [image.getpixel((9, 9)) for image in frames.images] == [(0, 255, 0), (0, 0, 255)]


def test_still_pictures_and_pages_are_not_animated():
    stills = [encode(Image.new("RGB", (8, 8)), format) for format in ("GIF", "WEBP", "PNG", "JPEG")]
    for data in (*stills, animation("TIFF"), animation("MPO"), b"noise"):
        assert not is_animated(Media("still", functools.partial(io.BytesIO, data)))
