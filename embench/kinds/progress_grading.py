"""Grades a progress curve at the evaluation points that the run chose. Both protocols use this."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from embench.config import Scoring
from embench.kinds.base import Grade
from embench.metrics.vpb_progress.progress_rule import score_record
from embench.metrics.vpb_progress.sampling import evaluation_frames, frames_at_rate
from embench.types import Item, Values, shown_clip


def input_frames(item: Item, shown: Sequence[dict[str, Any]] = ()) -> list[int]:
    """The frames that the model was given, numbered as the labels number them. By default, two for each second.

    They are in their own order even if they were shown in another, since the labels are not reordered either.
    """
    clip = shown_clip(list(shown))
    if "input_frames" in item:
        return sorted(clip.get("indices") or item["input_frames"])
    # A user's table is labelled in seconds, so its frame numbers are not the clip's.
    frames = sorted(round(time * item["fps"]) for time in clip.get("times", ()))
    return frames or frames_at_rate(item["dense_frames"], item["fps"], 2)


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
    return Grade(None, values_in(record), record=record)


def values_in(record: Mapping[str, Any] | None) -> Values:
    """An item's metrics, given what `score_record` returned for it."""
    values: Values = {"mae": None, "prc": None, "voc": None, "tsa": None}
    if record is not None:
        values |= {"mae": record["mae"], "prc": record["prc"], "voc": record["voc"]}
        if record["success"] is not None:
            values["tsa"] = float(record["success"] == record["predicted_success"])
    return values


def in_seconds(frames: Sequence[float], progress: Sequence[float], fps: float) -> list[list[float]]:
    """A curve as the report draws it: points of seconds and percent, rounded."""
    return [[round(frame / fps, 2), round(value, 1)] for frame, value in zip(frames, progress, strict=True)]
