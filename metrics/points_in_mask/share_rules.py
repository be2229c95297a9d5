"""Where2Place's rule, and RefSpatial-Bench's, which grew out of it. An item earns the mean worth of its points.

A box stands for all its pixels. They are counted and never listed, so a box of any size is quick to grade.
"""

import json
import re
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from embench.metrics.points_in_mask.verdict import BAD_REPLY, DROPPED, RAISES, Case, Verdict, as_marks, span_of

_DIGITS = r"\d++\.?+\d*+"
_GROUP = re.compile(rf"\(([-+]?{_DIGITS}(?:,\s*+[-+]?{_DIGITS})*+)\)")
_MOLMO_PAIR = re.compile(rf'x\d++="(-?{_DIGITS})"\s++y\d++="(-?{_DIGITS})"')
_FENCED_BLOCK = re.compile(r"```\w*+\n(.*?)```", re.DOTALL)
# Where2Place's evaluator scales to this size, whatever the mask's is.
_WHERE2PLACE_SIZE = (640, 480)

# A point (x, y), or a box (x1, y1, x2, y2) whose second corner is just outside it, in pixels.
Shape = Sequence[int]
# The shapes that a reader finds, and the matches that it found them in.
Found = tuple[list[Shape], list[re.Match[str]]]


class _StopsEvaluator(Exception):
    """The publisher's reader accepts the reply, but its evaluator then fails on it."""


def _groups(reply: str) -> tuple[list[list[float]], list[re.Match[str]]]:
    """The groups of two or four numbers in parentheses. A number is a float if it has a dot, and else an int."""
    groups = []
    matches = []
    for match in _GROUP.finditer(reply):
        numbers = [float(number) if "." in number else int(number) for number in match[1].split(",")]
        if len(numbers) in (2, 4):
            groups.append(numbers)
            matches.append(match)
    return groups, matches


def _has_dot(numbers: Sequence[float]) -> bool:
    return any(isinstance(number, float) for number in numbers)


def _scaled(fractions: Sequence[float], size: Sequence[int]) -> Shape:
    return [int(fraction * size[at % 2]) for at, fraction in enumerate(fractions)]


def _unscaled(numbers: Sequence[float], case: Case) -> Shape:
    if _has_dot(numbers):
        raise ValueError("pixels must be whole numbers")
    return case.in_full_picture([int(number) for number in numbers])


def _mean_worth(shapes: Sequence[Shape], levels: np.ndarray, full: int) -> float:
    """The mean over the shapes' pixels of the mask's level there, as a share of `full`. Outside the mask it is 0."""
    height, width = levels.shape
    boxes = [shape for shape in shapes if len(shape) == 4]
    points = [shape for shape in shapes if len(shape) == 2]
    total = sum(int(levels[y, x]) for x, y in points if 0 <= x < width and 0 <= y < height)
    pixels = len(points)
    if boxes:
        # Each entry is the sum of the levels above it and to its left.
        sums = np.pad(levels.cumsum(axis=0, dtype=np.int64).cumsum(axis=1), (1, 0))
        for x1, y1, x2, y2 in boxes:
            left, right = (min(max(x, 0), width) for x in (x1, x2))
            top, bottom = (min(max(y, 0), height) for y in (y1, y2))
            total += int(sums[bottom, right] - sums[bottom, left] - sums[top, right] + sums[top, left])
            pixels += (x2 - x1) * (y2 - y1)
    return total / (pixels * full) if pixels else 0.0


def _verdict(read: Callable[[Case], Found], case: Case, levels: np.ndarray, full: int) -> Verdict:
    try:
        shapes, matches = read(case)
    except _StopsEvaluator:
        return Verdict(0.0, fault=RAISES)
    except BAD_REPLY:
        return Verdict(None, fault=DROPPED)
    span = span_of(matches) if shapes else None
    return Verdict(_mean_worth(shapes, levels, full), as_marks(shapes, case.mask.size), span)


def _sliced(box: Shape) -> Shape:
    """The part of Where2Place's grid that Python's slices x1:x2 and y1:y2 take."""
    width, height = _WHERE2PLACE_SIZE
    left, right, _ = slice(box[0], box[2]).indices(width)
    top, bottom, _ = slice(box[1], box[3]).indices(height)
    return left, top, max(left, right), max(top, bottom)


def _read_where2place(case: Case) -> Found:
    groups, matches = _groups(case.reply)
    shapes = []
    for numbers in groups:
        is_box = len(numbers) == 4
        are_fractions = _has_dot(numbers[:1] if is_box else numbers)
        shape = _scaled(numbers, _WHERE2PLACE_SIZE) if are_fractions else _unscaled(numbers, case)
        shapes.append(_sliced(shape) if is_box else shape)
    return shapes, matches


def where2place(case: Case) -> Verdict:
    """A point is worth its grey level in the mask, so the blurred edge of a JPEG gives part marks."""
    return _verdict(_read_where2place, case, np.asarray(case.mask.convert("L")), full=255)


def _in_order(box: Shape) -> Shape:
    x1, y1, x2, y2 = box
    if x2 < x1 or y2 < y1:
        raise ValueError("the box's corners are swapped")
    return box


def _read_fractions(case: Case) -> Found:
    groups, matches = _groups(case.reply)
    shapes = []
    for numbers in groups:
        if len(numbers) == 4:
            shapes.append(_in_order(_scaled(numbers, case.mask.size)))
        elif _has_dot(numbers):
            shapes.append(_scaled(numbers, case.mask.size))
        else:
            shapes.append(_unscaled(numbers, case))
    return shapes, matches


def _read_pixels(case: Case) -> Found:
    groups, matches = _groups(case.reply)
    boxes = [_in_order(_unscaled(numbers, case)) for numbers in groups if len(numbers) == 4]
    pairs = [numbers for numbers in groups if len(numbers) == 2]
    if any(map(_has_dot, pairs)):
        raise _StopsEvaluator
    return [_unscaled(pair, case) for pair in pairs] + boxes, matches


def _read_molmo(case: Case) -> Found:
    matches = list(_MOLMO_PAIR.finditer(case.reply))
    return [_scaled([float(match[1]) / 100, float(match[2]) / 100], case.mask.size) for match in matches], matches


def _read_gemini(case: Case) -> Found:
    block = _FENCED_BLOCK.search(case.reply)
    try:
        elements = json.loads(block[1].strip() if block else "")
    except json.JSONDecodeError:
        return [], []
    shapes = []
    # JSON of another form raises TypeError here, as it does in the publisher's reader, and so drops the item.
    for element in elements:
        pair = element["point"] if "point" in element else None  # noqa: SIM401 - it need not be a dict
        if isinstance(pair, list) and len(pair) == 2:
            y, x = pair if case.axis_order == "yx" else reversed(pair)
            shapes.append(_scaled([x / 1000, y / 1000], case.mask.size))
    return shapes, [block] if block else []


_REFSPATIAL_READERS = {"unit": _read_fractions, "pixel": _read_pixels, "percent": _read_molmo, "permille": _read_gemini}


def first_channel(mask: Image.Image) -> np.ndarray:
    """RefSpatial-Bench's foreground: the pixels whose first channel is above 0."""
    return np.atleast_3d(np.asarray(mask))[:, :, 0] > 0


def refspatial(case: Case) -> Verdict:
    """The share of the points on the foreground. The declared scale chooses the reader."""
    return _verdict(_REFSPATIAL_READERS[case.coordinates], case, first_channel(case.mask), full=1)
