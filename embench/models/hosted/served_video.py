"""A clip as one video for a server of your own, in the form that vLLM reads: JPEG frames, with their times apart."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from PIL import Image

from embench.media.pictures import encode
from embench.media.video import Frames
from embench.models.families import Family
from embench.models.hosted.faults import Fault
from embench.models.hosted.jobs import Block, Encoded, Payload
from embench.models.hosted.json_body import DataUrl

# Unless a request says otherwise, vLLM keeps a video's first 32 frames, and takes them to be a second apart.
FRAMES_KEPT_BY_DEFAULT = 32
IGNORES_TIMES = "it ignores the frames' times"
TRUST_ADVICE = "start a recent vLLM with --trust-request-mm-kwargs"
# vLLM takes a frame's time to be its index over the frame rate. At this rate, an index is a time in milliseconds.
_RATE = 1000


def video_block(frames: Sequence[Encoded]) -> Block:
    return {"type": "video_url", "video_url": {"url": DataUrl("video/jpeg", [frame.data for frame in frames])}}


def video_metadata(frames: Frames) -> dict[str, Any]:
    """The value of `media_io_kwargs["video"]` that has vLLM keep every frame and give each its true time."""
    indices: list[int] = []
    for time in frames.times:
        index = round(time * _RATE)
        while index in indices:  # A short clip repeats frames, and vLLM's code for GLM would drop a repeated index.
            index += 1
        indices.append(index)
    total = max(round(frames.duration * _RATE), max(indices) + 1)
    return {
        "num_frames": len(indices),
        "fps": _RATE,
        "frames_indices": indices,
        "total_num_frames": total,
        "duration": total / _RATE,
        "do_sample_frames": False,
    }


def why_not_video(timings: Sequence[dict[str, Any]], view_count: int, family: Family | None) -> str | None:
    """Why a request's clips cannot go as video, or None if they can.

    Args:
        timings: Each clip's `video_metadata`.
        view_count: The number of the request's pictures and clips.
        family: The model's family.
    """
    if family and family.lone_video and view_count > 1:
        return f"{family.name} takes no video beside another picture or clip"
    if any(timing != timings[0] for timing in timings):
        return "a request has room for only one clip's times"
    if timings[0]["num_frames"] == 1:
        return "a single frame is no video"
    return None


def least_video_tokens(payload: Payload, family: Family | None) -> int:
    """How many tokens the payload's videos take if the server does not shrink them. 0 if that is not known."""
    if family is None or family.frame_rule is None:
        return 0
    side = family.frame_rule.token_side
    tokens = 0
    for entry in payload.shown:
        if entry["as"] == "video":
            width, height = entry["size"]
            tokens += (width // side) * (height // side) * math.ceil(len(entry["times"]) / 2)
    return tokens


def try_timed_video(post: Callable[[dict[str, Any]], object], model: str) -> str | None:
    """Asks a vLLM server for one token about a tiny video. Returns what is wrong, or None if it reads frames' times.

    Args:
        post: Sends a chat request, and raises Fault for an error.
        model: The model's name at the server.
    """
    frame = Encoded("image/jpeg", encode(Image.new("RGB", (64, 64)), "JPEG"))
    message = {"role": "user", "content": [video_block([frame, frame]), {"type": "text", "text": "Hello"}]}
    metadata = video_metadata(Frames([], indices=[0, 1], times=[0, 0.5], duration=1))

    def ask(video: dict[str, Any]) -> None:
        post({"model": model, "messages": [message], "max_tokens": 1, "media_io_kwargs": {"video": video}})

    try:
        ask(metadata)
    except Fault as fault:
        return str(fault)
    # An older vLLM ignores the times without a word. One that reads them objects when there are too few.
    try:
        ask(metadata | {"frames_indices": [0]})
    except Fault as fault:
        return None if "frames_indices" in fault.text else str(fault)
    return IGNORES_TIMES
