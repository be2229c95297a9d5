"""An item's result on one scale for all kinds of answer: points from 0, the worst, to 100, the best."""

from embench.kinds import kind_or_plain
from embench.kinds.progress_ramp import ramp_scores
from embench.types import Metric, Score, Values

BEST = 100.0
# If the ramp's mean error is below this, the true progress is itself close to a ramp.
LEAST_RAMP_ERROR = 5


def main_metric(score: Score) -> Metric:
    """The first metric of the item's kind: accuracy, IoU, or the error of a curve."""
    return kind_or_plain(score.facts["kind"]).metrics[0]


def in_points(value: float, metric: Metric) -> float:
    low, high = metric.bounds
    points = BEST * (value - low) / (high - low)
    return points if metric.higher_is_better else BEST - points


def points_of(score: Score, values: Values) -> float | None:
    """The points of the main metric among `values`, or None if the item does not count towards it."""
    metric = main_metric(score)
    value = values.get(metric.name)
    return None if value is None else in_points(value, metric)


def is_curve(score: Score) -> bool:
    return bool(score.facts["kind"] == "progress")


def floor_of(score: Score, protocol: str) -> float:
    """What takes no model: the ramp for a curve, a uniform guess where there are options, and otherwise nothing."""
    if is_curve(score):
        (ramp,) = ramp_scores([score])
        return points_of(score, getattr(ramp, protocol)) or 0
    return points_of(score, kind_or_plain(score.facts["kind"]).chance(score) or {}) or 0
