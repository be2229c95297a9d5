"""What the publishers' rules for several points are given, and what they give."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from PIL import Image

# A publisher's evaluator leaves the item out of its mean.
DROPPED = "dropped"
# It would stop at this reply. Here the item is wrong, and the run goes on.
RAISES = "raises"
# What Python raises for numbers that are too large or are not numbers, and for JSON that is nested too deeply.
BAD_REPLY = (ArithmeticError, RecursionError, TypeError, ValueError)
_MOST_MARKS = 70
# A mark is kept no further out than this many pixels, because a reply's integer can be too large for a float.
_FARTHEST_MARK = 10**9


@dataclass(frozen=True)
class Case:
    """One reply, and all that a publisher's rule needs to grade it.

    Args:
        reply: The reply, unchanged.
        mask: The mask, in the mode in which it is stored.
        size: The picture's (width, height).
        seen: Its size as the model saw it.
        count: The number of points that the question needs, or None if it needs no particular number.
        coordinates: The declared scale.
        axis_order: The declared order.
    """

    reply: str
    mask: Image.Image
    size: Sequence[float]
    seen: Sequence[float]
    count: int | None
    coordinates: str
    axis_order: str

    def in_full_picture(self, pixels: Sequence[int]) -> Sequence[int]:
        """Pixels x, y, x, y... of the picture that the model saw, as those of the picture that the publisher shows."""
        if self.coordinates != "pixel" or list(self.seen) == list(self.size):
            return pixels
        # A pixel's centre is moved, so that rounding down favours neither side.
        sides = itertools.cycle(zip(self.size, self.seen, strict=True))
        return [int((pixel + 0.5) * full // seen) for pixel, (full, seen) in zip(pixels, sides, strict=False)]


@dataclass(frozen=True)
class Verdict:
    """What a publisher's rule makes of a reply.

    Args:
        value: From 0 to 1, or None if the item is dropped.
        marks: The first points and boxes that were read, in fractions of the picture.
        span: Where they stand in the reply.
        fault: `DROPPED`, `RAISES` or None.
    """

    value: float | None
    marks: list[list[float]] = field(default_factory=list)
    span: tuple[int, int] | None = None
    fault: str | None = None


def span_of(matches: Sequence[re.Match[str]]) -> tuple[int, int] | None:
    """From the start of the first match to the end of the last."""
    return (matches[0].start(), matches[-1].end()) if matches else None


def as_marks(shapes: Sequence[Sequence[float]], size: Sequence[float]) -> list[list[float]]:
    """Points and boxes in the pixels of a picture of this size, as fractions."""
    marks = []
    for shape in shapes[:_MOST_MARKS]:
        pixels = [min(max(pixel, -_FARTHEST_MARK), _FARTHEST_MARK) for pixel in shape]
        marks.append([round(pixel / side, 4) for pixel, side in zip(pixels, itertools.cycle(size))])
    return marks
