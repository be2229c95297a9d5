"""Notices when a run's points and boxes fit another coordinate convention better than the declared one."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from embench.config import Scoring
from embench.metrics.point_in_mask.point_rule import hits
from embench.parsing.conventions import SCALES
from embench.parsing.coordinates import Stated
from embench.parsing.geometry import convert
from embench.types import Score


class Fit(IntEnum):
    """Where a convention puts an answer. scores.jsonl stores these numbers."""

    OFF_PICTURE = 0
    ON_PICTURE = 1
    ON_MASK = 2


def _fit(stated: Stated, size: Sequence[int], foreground: np.ndarray, scale: str, order: str) -> Fit:
    fractions = convert(stated, size, scale, order)
    if fractions is None or max(fractions) > 1:
        return Fit.OFF_PICTURE
    # Fractions also lie within any larger scale, but only in its first corner, so that is not counted as a fit.
    if scale != "unit" and not stated.percent and max(stated.values) <= 1:
        return Fit.OFF_PICTURE
    centre = np.reshape(fractions, (-1, 2)).mean(axis=0).tolist()
    return Fit.ON_MASK if hits(centre, foreground, "careful") else Fit.ON_PICTURE


def fit_of_conventions(stated: Stated, size: Sequence[int], foreground: np.ndarray) -> dict[str, int]:
    """One answer's fit under each convention, by names such as "pixel xy"."""
    return {
        f"{scale} {order}": int(_fit(stated, size, foreground, scale, order))
        for order in ("xy", "yx")
        for scale in SCALES
    }


def declared_convention(scoring: Scoring) -> str:
    return f"{scoring.coordinates} {scoring.axis_order}"


def _counts(scores: Sequence[Score], least: Fit) -> dict[str, int]:
    """For each convention, how many answers have at least this fit."""
    answers = [score.facts["fits"] for score in scores if score.facts.get("fits")]
    return {name: sum(fits[name] >= least for fits in answers) for name in answers[0]}


def _count_answers(scores: Sequence[Score]) -> int:
    return sum(bool(score.facts.get("fits")) for score in scores)


def better_convention(scores: Sequence[Score], scoring: Scoring) -> str | None:
    """The convention that fits the points and boxes clearly better than the declared one, if any does."""
    answers = _count_answers(scores)
    if not answers:
        return None
    on_picture, on_mask = _counts(scores, Fit.ON_PICTURE), _counts(scores, Fit.ON_MASK)

    def merit(name: str) -> tuple[int, bool]:
        """The declared order of axes breaks a tie."""
        return on_picture[name] + 2 * on_mask[name], name.endswith(scoring.axis_order)

    declared = declared_convention(scoring)
    best = max(on_picture, key=merit)
    many_are_off = answers - on_picture[declared] > answers / 4 and on_picture[best] > on_picture[declared]
    many_more_hit = on_mask[best] - on_mask[declared] >= max(3, answers / 4)
    return best if many_are_off or many_more_hit else None


def flags_for(convention: str, scoring: Scoring) -> str:
    """The flags that change the declared convention into this one."""
    scale, order = convention.split()
    flags = []
    if scale != scoring.coordinates:
        flags.append(f"--coordinates {scale}")
    if order != scoring.axis_order:
        flags.append(f"--axis-order {order}")
    return " ".join(flags)


def convention_warnings(scores: Sequence[Score], scoring: Scoring) -> list[str]:
    best = better_convention(scores, scoring)
    if best is None:
        return []
    answers, declared = _count_answers(scores), declared_convention(scoring)
    on_picture, on_mask = _counts(scores, Fit.ON_PICTURE), _counts(scores, Fit.ON_MASK)
    off_picture = answers - on_picture[declared]
    return [
        f"the replies do not fit {scoring.coordinates} coordinates in {scoring.axis_order} order. "
        f"Of {answers} answers, {off_picture} are off that scale and {on_mask[declared]} are on their masks. "
        f"{on_picture[best]} would be on the picture and {on_mask[best]} on their masks with "
        f"`embench score DIR {flags_for(best, scoring)}`"
    ]
