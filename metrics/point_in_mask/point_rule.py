"""Whether a point falls on a mask."""

import math
from collections.abc import Sequence

import numpy as np


def hits(point: Sequence[float], foreground: np.ndarray, protocol: str = "official") -> bool:
    """`point` is (x, y) in fractions, or empty; `foreground` is a boolean array of rows."""
    if len(point) not in (0, 2):
        raise ValueError(f"a point is [x, y] or [], not {list(point)}")
    if not len(point) or not all(0 <= value <= 1 for value in point):
        return False
    height, width = foreground.shape
    column, row = point[0] * width, point[1] * height
    if protocol == "careful":
        # The far edge is inside, and 29/100 of 100 pixels is pixel 29, though floats make it 28.999...
        column, row = min(column + 1e-9, width - 1), min(row + 1e-9, height - 1)
    return column < width and row < height and bool(foreground[math.trunc(row), math.trunc(column)])
