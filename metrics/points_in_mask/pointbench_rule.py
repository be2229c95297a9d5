"""Point-Bench's rule: the first point is on the mask, or for a counting question there are just enough, and all are."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from embench.metrics.points_in_mask.verdict import BAD_REPLY, Case, Verdict, as_marks
from embench.parsing.conventions import SCALES

_BARE_PAIR = re.compile(r"\[(\d++\.?+\d*+),\s*+(\d++\.?+\d*+)\]")


def _pair_in(element: Any) -> list[Any] | None:
    pair = element.get("point") if isinstance(element, dict) else None
    return pair if isinstance(pair, list) and len(pair) == 2 else None


def _used(points: list[Any], case: Case) -> list[Any]:
    return points[:1] if case.count is None else points


def _read_pixels(listed: str, case: Case) -> list[Sequence[int]]:
    width, height = case.size
    scale = SCALES[case.coordinates]
    points: list[Sequence[int]] = []
    for element in _used(json.loads(listed), case):
        pair = _pair_in(element)
        if pair is None:
            raise ValueError("an element is not a point")
        x, y = pair
        if scale is not None:
            points.append((int(float(x) / scale * width), int(float(y) / scale * height)))
        else:
            points.append(case.in_full_picture((int(x), int(y))))
    return points


def _read_gemini(listed: str, case: Case) -> list[Sequence[int]]:
    width, height = case.size
    pairs = [pair for pair in map(_pair_in, json.loads(listed)) if pair]
    if not pairs:
        pairs = [[float(first), float(second)] for first, second in _BARE_PAIR.findall(listed)]
    if case.axis_order == "xy":
        pairs = [pair[::-1] for pair in pairs]
    # Every pair is scaled, so a string spoils the reply even in a point that is not used.
    points = [(x / 1000 * width, y / 1000 * height) for y, x in pairs]
    return [(int(x), int(y)) for x, y in _used(points, case)]


def pointbench(case: Case) -> Verdict:
    """The mask is never resized, and a pixel is on it if any of its channels, alpha included, is above 127."""
    start = case.reply.find("[")
    end = case.reply.rfind("]") + 1
    if not 0 <= start < end:
        return Verdict(0.0)
    read = _read_gemini if case.coordinates == "permille" else _read_pixels
    try:
        points = read(case.reply[start:end], case)
    except BAD_REPLY:
        return Verdict(0.0)
    if not points:
        return Verdict(0.0)

    channels = np.asarray(case.mask)
    width, height = map(min, case.size, case.mask.size)
    are_on_mask = all(0 <= x < width and 0 <= y < height and np.max(channels[y, x]).item() > 127 for x, y in points)
    is_right = are_on_mask and case.count in (None, len(points))
    return Verdict(float(is_right), as_marks(points, case.size), (start, end))
