"""Grades a progress curve at the evaluation points that the run chose. Both protocols use this."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from embench.config import Scoring
from embench.kinds.base import Grade
from embench.metrics.vpb_progress.progress_rule import score_record
from embench.metrics.vpb_progress.sampling import evaluation_frames
from embench.types import Item, Values


def reference_at(item: Item, eval_points: str) -> dict[str, Any]:
    """The item's reference, with the true curve taken at the chosen evaluation points."""
    reference: dict[str, Any] = item.reference
    if eval_points == "1":
        return reference
    labelled = item["dense_frames"]
    if eval_points == "dense":
        frames = labelled
    elif eval_points == "anchors":
        frames = np.intersect1d(reference["anchor_frames"], labelled)
    else:
        frames = evaluation_frames(labelled, item["fps"], float(eval_points))
    return reference | {"frames": frames, "progress": np.interp(frames, labelled, item["dense_progress"])}


def grade_curve(item: Item, prediction: Mapping[str, Any], protocol: str, scoring: Scoring) -> Grade:
    """Grades a prediction of `frames` and their `progress`. A value is None where the protocol leaves it out."""
    reference = reference_at(item, scoring.eval_points)
    record = score_record(
        prediction, reference, protocol, scoring.success_threshold, scoring.clip_range, scoring.interpolate
    )
    values: Values = {"mae": None, "prc": None, "voc": None, "tsa": None}
    if record is not None:
        values |= {"mae": record["mae"], "prc": record["prc"], "voc": record["voc"]}
        if record["success"] is not None:
            values["tsa"] = float(record["success"] == record["predicted_success"])
    return Grade(None, values, record=record)
