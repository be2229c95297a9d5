"""The `evaluate` module `points_in_mask`."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image

from embench.errors import InputError, unknown
from embench.metrics.base import CheckedMetric, Options, mean
from embench.metrics.inputs import as_python, described, is_missing, is_no_answer, number, numbers, raw_reply
from embench.metrics.masks import checked_size, mask_picture
from embench.metrics.points_in_mask.points_rule import FOREGROUNDS, Goal, worth
from embench.metrics.points_in_mask.publishers import PUBLISHERS, Publisher, benchmark_of
from embench.metrics.points_in_mask.verdict import DROPPED, RAISES, Case, Verdict
from embench.parsing.conventions import check_convention
from embench.parsing.geometry import as_fractions
from embench.parsing.point_sets import points_evidence
from embench.parsing.reply_text import is_cut_off

_USAGE = """
Args:
    predictions: For each row, one of these. None, "" and [] are no answer.
        The model's reply, as a string.
        {"reply": ..., "truncated": whether it hit the length limit, "size": the (width, height) that the model saw}.
        [[x, y], ...], as fractions from the top-left corner.
    references: For each row, the mask: a PIL image, an undecoded cell, an array, a file's path or its bytes.
        Or a dict, such as a dataset's row, with `mask`, and if they are needed the picture as `image` and a `count`.
    benchmark: Whose rule to use: "refspatial", "where2place", "robospatial" or "pointbench".
        A dataset's row names its own, and another is an error. For other references the default is "refspatial".
    protocol: "official" (the default) for that publisher's rule, or "careful".
    coordinates: The replies' scale: "unit", "percent", "permille" or "pixel". The default is the benchmark's.
    axis_order: "xy" (the default), or "yx" if the replies give y first.

Returns:
    accuracy: The mean over the rows that are not dropped.
    dropped: How many rows the publisher's evaluator leaves out of its mean.
    raises: How many replies would stop that evaluator. They count as wrong.
"""
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


@dataclass(frozen=True)
class PointsOptions(Options):
    """The keywords of `compute`, which `_USAGE` describes."""

    benchmark: str | None = None
    coordinates: str | None = None
    axis_order: str = "xy"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.benchmark is not None and self.benchmark not in PUBLISHERS:
            raise unknown("benchmark", str(self.benchmark), PUBLISHERS)
        check_convention(self.coordinates or "unit", self.axis_order)


def _checked_count(count: Any) -> int | None:
    if is_missing(count):
        return None
    value = number(count, "'count'")
    if not value.is_integer() or value < 1:
        raise InputError(f"'count' must be a whole number above 0, not {described(count)}")
    return int(value)


def _checked_point(point: Any) -> list[float]:
    values = numbers(point, "each point", finite=False)
    if len(values) != 2:
        raise InputError(f"each point must be [x, y], not {described(point)}")
    return values


def _packed(mask: Image.Image) -> str:
    """The mask with its levels and channels, which the publishers' rules read each in their own way."""
    file = io.BytesIO()
    mask.save(file, "PNG" if mask.mode in _PNG_MODES else "TIFF", compress_level=1)
    return base64.b64encode(file.getvalue()).decode()


def _stated_goal(row: Mapping[str, Any]) -> str | None:
    """What a dataset's row asks of its points, as its `reference` says. Other references do not say."""
    if row.get("kind") != "points" and not str(row.get("reference")).startswith('{"needs"'):
        return None
    try:
        return Goal.of(row["reference"]).as_reference()
    except (KeyError, TypeError, ValueError):
        raise InputError("its 'reference' must say how its points are judged, as a dataset's row does") from None


def _rules(reference: dict[str, Any], asked: str | None) -> tuple[Publisher | None, Goal]:
    """Whose rule judges a row, and what it asks. A row of a user's own table has no publisher."""
    if reference["goal"]:
        goal = Goal.of(reference["goal"])
        own = benchmark_of(goal)
        if own and asked not in (None, own):
            raise InputError(f"benchmark={asked!r} was given, but there are rows of {own}. Leave that keyword out")
        if own or not asked:
            return PUBLISHERS[own] if own else None, goal
    publisher = PUBLISHERS[asked or "refspatial"]
    return publisher, publisher.goal(reference["count"])


def _verdict(prediction: dict[str, Any], reference: dict[str, Any], options: PointsOptions) -> Verdict:
    publisher, goal = _rules(reference, options.benchmark)
    scale = options.coordinates or (publisher.coordinates if publisher else "unit")
    mask = Image.open(io.BytesIO(base64.b64decode(reference["mask"])))
    size = reference["size"] or mask.size
    seen = prediction.get("size") or size
    points = prediction.get("points")
    if points is None:
        reply = prediction["reply"]
        if publisher and options.protocol == "official":
            return publisher.official(Case(reply, mask, size, seen, goal.count, scale, options.axis_order))
        cut = is_cut_off(reply, prediction["truncated"])
        stated = points_evidence(reply, seen, cut, goal.is_several, goal.is_exact).answer
        points = [as_fractions(point, seen, scale, options.axis_order) for point in stated or ()]
    return Verdict(worth(points, FOREGROUNDS[goal.foreground](mask), goal))


class PointsInMask(CheckedMetric):
    """Several points against a mask, as RefSpatial-Bench, Where2Place, RoboSpatial-Home or Point-Bench scores them."""

    options_class = PointsOptions
    usage = _USAGE
    source = "arXiv:2506.04308, arXiv:2406.10721, arXiv:2411.16537 and arXiv:2505.09990"

    def check_prediction(self, prediction: Any) -> dict[str, Any]:
        if is_no_answer(prediction) or isinstance(prediction, str):
            return raw_reply(prediction)
        if isinstance(prediction, Mapping):
            return raw_reply(prediction, ["size"]) | {"size": checked_size(as_python(prediction.get("size")))}
        if not isinstance(prediction, Sequence):
            raise InputError(f"it must be a reply, [[x, y], ...] or [], not {described(prediction)}")
        return {"points": [_checked_point(point) for point in prediction]}

    def check_reference(self, reference: Any) -> dict[str, Any]:
        row = reference if isinstance(reference, Mapping) and "mask" in reference else {"mask": reference}
        if row.get("kind") == "yes_no":
            raise InputError("it is a yes-or-no question. Pass only the rows whose 'kind' is 'points'")
        picture = row.get("image")
        return {
            "goal": _stated_goal(row),
            "mask": _packed(mask_picture(row["mask"])),
            "size": None if is_missing(picture) else mask_picture(picture).size,
            "count": _checked_count(as_python(row.get("count"))),
        }

    def score(self, predictions: list[Any], references: list[Any], options: PointsOptions) -> dict[str, Any]:
        verdicts = [_verdict(*row, options) for row in zip(predictions, references, strict=True)]
        faults = [verdict.fault for verdict in verdicts]
        return {
            "accuracy": mean([verdict.value for verdict in verdicts if verdict.value is not None]),
            "dropped": faults.count(DROPPED),
            "raises": faults.count(RAISES),
        }
