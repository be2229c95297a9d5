"""The `evaluate` module `vpb_progress`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from embench.errors import InputError
from embench.metrics.base import CheckedMetric, Options
from embench.metrics.inputs import as_python, described, is_no_answer, number, numbers, raw_reply, require_keys
from embench.metrics.vpb_progress.progress_rule import score_record, totals
from embench.metrics.vpb_progress.reply_rule import careful_prediction, frame_prediction, official_prediction
from embench.parsing.curve import parse_curve
from embench.parsing.frame_values import frame_evidence

_USAGE = """
Args:
    predictions: For each row, one of these. None, "" and [] are no answer.
        {"reply": the model's reply, "input_frames": row["input_frames"], "fps": row["fps"]}.
        {"frames": [...], "progress": [...]}, a curve that is already parsed.
    references: For each row, the dataset's `reference`.
    protocol: "official" (the default) for the publisher's rule, quirks included, or "careful" for what the model meant.
    threshold: The final progress that counts as success (90).
    clip: The (low, high) to clip predictions to (by default they are not clipped).
    interpolate: If False, the official protocol leaves out the reference's frames that a prediction lacks.
    method: "frames" if the replies give each numbered frame's value, as in "Frame 3: 40%". The default is "curve".

Returns:
    mae, prc, voc, tsa, f1_success, f1_failure, macro_f1, ap_positive, ap_negative, macro_ap: The overall metrics.
    scopes: The same metrics for `overall`, each split, `seen` and `unseen`.
    left_out: The number of rows that the official protocol left out.
"""
_RAW_FORM = '{"reply": ..., "input_frames": row["input_frames"], "fps": row["fps"]}'
_PARSED_FORM = '{"frames": [...], "progress": [...]}'


@dataclass(frozen=True)
class ProgressOptions(Options):
    """The keywords of `compute`.

    Args:
        protocol: "official" for the publisher's rule, quirks included, or "careful" for what the model meant.
        threshold: The final progress that counts as success.
        clip: The (low, high) to clip predictions to. Either may be None.
        interpolate: If False, the official protocol leaves out the reference's frames that a prediction lacks.
        method: "frames" if the replies give each numbered frame's value, or "curve" if they give times.
    """

    threshold: float = 90.0
    clip: Sequence[float] | None = None
    interpolate: bool = True
    method: str = "curve"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method not in ("curve", "frames"):
            raise InputError(f"method must be 'curve' or 'frames', not {described(self.method)}")
        if not _is_number(self.threshold):
            raise InputError(f"threshold must be a number, not {described(self.threshold)}")
        if self.clip is not None and not _is_range(self.clip):
            raise InputError(f"clip must be (low, high), not {described(self.clip)}")


def _is_number(value: Any) -> bool:
    value = as_python(value)
    return isinstance(value, int | float) and not math.isnan(value)


def _is_range(bounds: Any) -> bool:
    bounds = as_python(bounds)
    if not isinstance(bounds, Sequence) or len(bounds) != 2:
        return False
    given = [bound for bound in bounds if bound is not None]
    return all(map(_is_number, given)) and given == sorted(given)


def _curve(given: Mapping[str, Any]) -> dict[str, list[float]]:
    """A dict's `frames`, and the `progress` at each."""
    require_keys(given, ["frames", "progress"])
    frames = numbers(given["frames"], "'frames'")
    progress = numbers(given["progress"], "'progress'")
    if len(frames) != len(progress):
        raise InputError(f"'frames' has {len(frames)} values but 'progress' has {len(progress)}")
    return {"frames": frames, "progress": progress}


def _anchors(reference: Mapping[str, Any]) -> dict[str, list[float]]:
    """The anchors that have a finite frame and value. The lists may be None, and so may any of their values."""
    columns = []
    for key in ("anchor_frames", "anchor_progress"):
        values = as_python(reference[key])
        if isinstance(values, list | tuple):
            values = [math.nan if value is None else value for value in values]
        columns.append([] if values is None else numbers(values, repr(key), finite=False))
    frames, progress = columns
    if len(frames) != len(progress):
        raise InputError(f"'anchor_frames' has {len(frames)} values but 'anchor_progress' has {len(progress)}")
    kept = [at for at in range(len(frames)) if math.isfinite(frames[at]) and math.isfinite(progress[at])]
    return {"anchor_frames": [frames[at] for at in kept], "anchor_progress": [progress[at] for at in kept]}


def _raw_prediction(prediction: Mapping[str, Any]) -> dict[str, Any]:
    reply = raw_reply(prediction, ["input_frames", "fps"])
    require_keys(prediction, ["input_frames", "fps"])
    input_frames = numbers(prediction["input_frames"], "'input_frames'")
    if not input_frames:
        raise InputError("'input_frames' is empty; it must list the frames that the model was given")
    fps = number(prediction["fps"], "'fps'")
    if not 0 < fps < math.inf:
        raise InputError(f"'fps' must be above 0, not {fps}")
    return reply | {"input_frames": input_frames, "fps": fps}


def _curve_to_score(prediction: dict[str, Any], options: ProgressOptions) -> dict[str, Any]:
    if "reply" not in prediction:
        return prediction
    if options.method == "frames":
        frames = prediction["input_frames"]
        evidence = frame_evidence(prediction["reply"], len(frames), prediction["truncated"])
        if evidence.span:
            return frame_prediction(evidence.answer or {}, frames)
    if options.protocol == "official":
        return official_prediction(prediction["reply"], prediction["input_frames"])
    return careful_prediction(parse_curve(prediction["reply"]), prediction["fps"])


def _figure(values: np.ndarray) -> float | None:
    """A metric's value under the only weighting, or None if it is undefined."""
    value = float(values[0])
    return None if math.isnan(value) else value


class VpbProgress(CheckedMetric):
    """Predicted task progress against the labelled curve, as the Video Progress Benchmark scores it."""

    options_class = ProgressOptions
    usage = _USAGE
    source = "VLAC-Cut and the Video Progress Benchmark, arXiv:2607.09776"

    def check_prediction(self, prediction: Any) -> dict[str, Any]:
        if is_no_answer(prediction):
            return {"frames": [], "progress": []}
        if not isinstance(prediction, Mapping):
            raise InputError(f"it must be {_RAW_FORM} or {_PARSED_FORM}, not {described(prediction)}")
        # A table that holds both forms gives every row every key, with None for those of the other form.
        present = {key: value for key, value in prediction.items() if value is not None}
        if "reply" not in present and ("frames" in present or "progress" in present):
            return _curve(present)
        if "reply" in prediction:
            present["reply"] = prediction["reply"]
        return _raw_prediction(present)

    def check_reference(self, reference: Any) -> dict[str, Any]:
        reference = as_python(reference)
        if not isinstance(reference, Mapping):
            raise InputError(f"it must be the row's `reference`, a dict, not {described(reference)}")
        require_keys(reference, ["split", "frames", "progress", "anchor_frames", "anchor_progress"])
        split = as_python(reference["split"])
        if not isinstance(split, str):
            raise InputError(f"'split' must be a string, not {described(split)}")
        curve = _curve(reference)
        if not curve["frames"]:
            raise InputError("'frames' is empty, so there is nothing to compare a prediction with")
        return {"split": split, **curve, **_anchors(reference)}

    def score(self, predictions: list[Any], references: list[Any], options: ProgressOptions) -> dict[str, Any]:
        records = []
        for prediction, reference in zip(predictions, references, strict=True):
            curve = _curve_to_score(prediction, options)
            record = score_record(
                curve, reference, options.protocol, options.threshold, options.clip, options.interpolate
            )
            records.append(record)

        splits = [reference["split"] for reference in references]
        totals_under = totals(records, splits, options.protocol)
        equal_weights = np.ones((1, len(records)))
        scopes = {}
        for scope, metrics in totals_under(equal_weights).items():
            scopes[scope] = {name: _figure(values) for name, values in metrics.items()}
        return {**scopes["overall"], "scopes": scopes, "left_out": records.count(None)}
