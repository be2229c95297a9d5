"""What several points earn under the careful protocol."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from PIL import Image

from embench.metrics.foreground import foreground_of
from embench.metrics.point_in_mask.point_rule import hits
from embench.metrics.points_in_mask.share_rules import first_channel


@dataclass(frozen=True)
class Goal:
    """What a question asks of its points. An item's `reference` is this as JSON text, or None for the defaults.

    Args:
        needs: "share" if each point on the mask earns its share, "first" if only that point counts, "either" if one
            of the first two will do, or "all" if there must be `count` points, and all on the mask.
        count: The number of points, if all are needed.
        foreground: Which of the mask's pixels are right: a key of `FOREGROUNDS`.
    """

    needs: str = "share"
    count: int | None = None
    foreground: str = "not_black"

    @classmethod
    def of(cls, reference: str | None) -> "Goal":
        return cls(**json.loads(reference or "{}"))

    @property
    def is_several(self) -> bool:
        """Whether the question asks for each of several things."""
        return (self.count or 1) > 1

    @property
    def is_exact(self) -> bool:
        """Whether the question asks for one point, or one for each thing, and not for any number of spots."""
        return self.needs in ("first", "all")

    def as_reference(self) -> str:
        return json.dumps(asdict(self))


def _bright(mask: Image.Image) -> np.ndarray:
    """The foreground of a mask whose dim pixels are only noise, as they are around the edge in a JPEG."""
    if mask.mode not in ("L", "RGB"):
        mask = mask.convert("RGBA")
    return foreground_of(mask.point(lambda level: 255 if level > 127 else 0))


FOREGROUNDS: dict[str, Callable[[Image.Image], np.ndarray]] = {
    "not_black": foreground_of,
    "first_channel": first_channel,
    "bright": _bright,
}


def worth(points: Sequence[Sequence[float]], foreground: np.ndarray, goal: Goal) -> float:
    """From 0 to 1. The points are (x, y) in fractions from the top-left corner, and those outside the picture miss."""
    on_mask = [hits(point, foreground, "careful") for point in points]
    if not on_mask:
        return 0.0
    if goal.needs == "first":
        return float(on_mask[0])
    if goal.needs == "either":
        return float(any(on_mask[:2]))
    if goal.needs == "all":
        return float(all(on_mask) and len(on_mask) == goal.count)
    return sum(on_mask) / len(on_mask)
