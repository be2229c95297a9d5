"""BEAR's own rule for points and boxes: the first numbers in parentheses, always taken as fractions."""

import math
from typing import Any

from embench.benchmarks.base import OfficialRule
from embench.config import Scoring, Settings
from embench.kinds import Grade
from embench.kinds.geometry import foreground_of
from embench.metrics.mask_iou.box_rule import overlap
from embench.metrics.point_in_mask.point_rule import hits
from embench.parsing.geometry import official_coordinates, official_match
from embench.types import Item, Reply, Values


def _what_was_read(reply: Reply, coordinates: tuple[float, ...]) -> dict[str, Any]:
    """The facts by which the report marks the rule's reading, in the reply and on the picture."""
    match = official_match(reply.text, len(coordinates)) if coordinates else None
    if match is None:
        return {"official_span": None}
    marks = [list(coordinates)] if all(map(math.isfinite, coordinates)) else []
    return {"official_span": list(match.span()), "official_marks": marks}


class _ReadsFractions(OfficialRule):
    def departures(self, settings: Settings) -> list[str]:
        if (settings.coordinates, settings.axis_order) == ("unit", "xy"):
            return []
        convention = f"{settings.coordinates} coordinates in {settings.axis_order} order"
        return [f"the prompt asks for {convention}, which the official rule reads as fractions"]


class BearPoint(_ReadsFractions):
    def grade(self, item: Item, reply: Reply, scoring: Scoring) -> Grade:
        point = official_coordinates(reply.text, 2)
        values: Values = {"accuracy": float(hits(point, foreground_of(item), "official"))}
        return Grade(list(point) or None, values, _what_was_read(reply, point))


class BearBox(_ReadsFractions):
    def grade(self, item: Item, reply: Reply, scoring: Scoring) -> Grade:
        box = official_coordinates(reply.text, 4)
        values: Values = dict(overlap(box, foreground_of(item), "official"))
        return Grade(list(box) or None, values, _what_was_read(reply, box))
