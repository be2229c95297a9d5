"""RoboSpatial-Home's rule for pointing since May 2026: either of the first two points is on the mask."""

import ast
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence

from embench.metrics.points_in_mask.verdict import BAD_REPLY, Case, Verdict, as_marks, span_of

_NUMBER = r"\s*+([-+]?(?:\d++\.?+\d*+|\.\d++))\s*+"
_PAIR = re.compile(rf"[(\[]{_NUMBER},{_NUMBER}[)\]]")
_POINTS_COUNTED = 2
# Python's parser takes hundreds of bytes for each character.
_LONGEST_LITERAL = 100_000


def _pairs_in(value: object) -> Iterator[Sequence[float]]:
    if not isinstance(value, list | tuple):
        return
    if len(value) == 2 and all(isinstance(each, int | float) for each in value):
        yield [float(each) for each in value]
        return
    for each in value:
        yield from _pairs_in(each)


def _literal_pairs(text: str) -> list[Sequence[float]]:
    """The first pairs in a text that is a Python literal. It is parsed, never evaluated."""
    if len(text) > _LONGEST_LITERAL:
        return []
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of text such as "1or 2".
            value = ast.literal_eval(text)
        return list(itertools.islice(_pairs_in(value), _POINTS_COUNTED))
    except (*BAD_REPLY, SyntaxError, MemoryError):
        return []


def _nearest_pixel(fraction: float, side: int) -> int:
    return min(max(round(fraction * (side - 1)), 0), side - 1)


def robospatial(case: Case) -> Verdict:
    """Points are always fractions, and one outside the picture moves to its edge."""
    matches = list(itertools.islice(_PAIR.finditer(case.reply), _POINTS_COUNTED))
    points = [(float(match[1]), float(match[2])) for match in matches] or _literal_pairs(case.reply.strip())
    if not points:
        return Verdict(0.0)

    grey = case.mask.convert("L")
    pixels = ((_nearest_pixel(x, grey.width), _nearest_pixel(y, grey.height)) for x, y in points)
    try:
        is_right = any(grey.getpixel(pixel) for pixel in pixels)
    except BAD_REPLY:
        return Verdict(0.0)
    return Verdict(float(is_right), as_marks(points, (1, 1)), span_of(matches) or (0, len(case.reply)))
