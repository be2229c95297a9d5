"""`--frame-order`: a clip's sampled frames in another order, as a control.

Only the pictures move. The times that a model is told stay in their places, so they cannot give the true order away.
"""

import random
from dataclasses import replace

from embench.errors import InputError
from embench.media.sampling import Frames
from embench.types import Clip


def _shuffled_places(clip: Clip, indices: list[int]) -> list[int]:
    """An order that depends only on the clip's content and its frames, and that differs from their own if any does."""
    generator = random.Random(f"{clip.media.digest()} {float(clip.start or 0)}")
    places = list(range(len(indices)))
    # A short clip repeats frames, so it is the frames that are compared, and not their places.
    while len(set(indices)) > 1 and [indices[place] for place in places] == indices:
        places.sort(key=lambda _: generator.random())  # Unlike `shuffle`, `random` is the same in every Python.
    return places


def reordered(frames: Frames, clip: Clip) -> Frames:
    """The frames in the order that the clip asks for.

    Args:
        frames: The clip's frames, in their own order. Their images may be missing, or only the first be there.
        clip: The clip, with its `order`.
    """
    if clip.order is None:
        return frames
    if clip.order == "reversed":
        places = list(reversed(range(len(frames.indices))))
    elif clip.order == "shuffled":
        places = _shuffled_places(clip, frames.indices)
    else:
        raise InputError(f"a clip's order must be 'reversed' or 'shuffled', not {clip.order!r}")
    return replace(
        frames,
        images=[frames.images[place] for place in places if place < len(frames.images)],
        encoded=[frames.encoded[place] for place in places if place < len(frames.encoded)],
        indices=[frames.indices[place] for place in places],
        order=clip.order,
        true_times=[frames.times[place] for place in places],
    )
