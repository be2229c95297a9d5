"""Which of a record's labelled frames VPB takes at a given rate."""

import math
from collections.abc import Sequence

import numpy as np

_ROUNDING_ALLOWANCE = 1e-9


def _nearest_frames(frames: np.ndarray, targets: np.ndarray) -> list[int]:
    """The frame nearest to each target, without repeats. A tie goes to the earlier frame."""
    next_index = np.minimum(np.searchsorted(frames, targets), len(frames) - 1)
    later = frames[next_index]
    earlier = frames[np.maximum(next_index - 1, 0)]
    earlier_is_nearest = targets - earlier <= later - targets + _ROUNDING_ALLOWANCE
    nearest = np.where(earlier_is_nearest, earlier, later)
    return list(dict.fromkeys(nearest.tolist()))


def _times(last_frame: int, fps: float, hz: float) -> np.ndarray:
    """t = 0, 1/hz, ... up to the time of the last frame."""
    hz = min(hz, 4 * fps)  # This rate already takes every frame, and a higher one would only cost memory.
    last_step = math.floor(last_frame / fps * hz + _ROUNDING_ALLOWANCE)
    return np.arange(last_step + 1) / hz


def frames_at_rate(valid: Sequence[int] | np.ndarray, fps: float, hz: float) -> list[int]:
    """The valid frame nearest to each of t = 0, 1/hz, ..., without repeats. A tie goes to the earlier frame.

    Args:
        valid: The frames that have a label, in order.
        fps: The video's frame rate.
        hz: How many frames to take each second.
    """
    frames = np.asarray(valid)
    return _nearest_frames(frames, _times(frames[-1], fps, hz) * fps)


def evaluation_frames(valid: Sequence[int] | np.ndarray, fps: float, hz: float) -> list[int]:
    """Like `frames_at_rate`, but with each time rounded to 6 decimals, as VPB's evaluator rounds it.

    The two differ only at rates such as 3 Hz, where the rounding decides between two frames that are equally near.
    """
    frames = np.asarray(valid)
    return _nearest_frames(frames, _times(frames[-1], fps, hz).round(6) * fps)
