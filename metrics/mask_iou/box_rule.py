"""How well a box overlaps a mask, and the mask's bounding box."""

import math
from collections.abc import Sequence

import numpy as np


def overlap(box: Sequence[float], foreground: np.ndarray, protocol: str = "official") -> dict[str, float]:
    """`iou` and `box_iou`. `box` is (x1, y1, x2, y2) in fractions, or empty; `foreground` is rows of booleans."""
    if len(box) not in (0, 4):
        raise ValueError(f"a box is [x1, y1, x2, y2] or [], not {list(box)}")
    miss = {"iou": 0.0, "box_iou": 0.0}
    if not len(box) or any(map(math.isnan, box)) or not foreground.any():
        return miss
    height, width = foreground.shape
    nudge = 1e-9 if protocol == "careful" else 0  # 29/100 of 100 pixels is pixel 29, though floats make it 28.999...
    x1, y1, x2, y2 = (
        int(min(max(value * size + nudge, 0), size - 1)) for value, size in zip(box, (width, height) * 2, strict=True)
    )
    if protocol == "careful":
        (x1, x2), (y1, y2) = sorted((x1, x2)), sorted((y1, y2))
    elif x2 <= x1 or y2 <= y1:
        return miss
    area = (x2 - x1 + 1) * (y2 - y1 + 1)
    shared = np.count_nonzero(foreground[y1 : y2 + 1, x1 : x2 + 1])
    left, right = np.flatnonzero(foreground.any(axis=0))[[0, -1]]
    top, bottom = np.flatnonzero(foreground.any(axis=1))[[0, -1]]
    boxed = max(0, min(x2, right) - max(x1, left) + 1) * max(0, min(y2, bottom) - max(y1, top) + 1)
    return {
        "iou": float(shared / (area + np.count_nonzero(foreground) - shared)),
        "box_iou": float(boxed / (area + (right - left + 1) * (bottom - top + 1) - boxed)),
    }
