"""VPB's own rule for reading a curve, and its totals, several of which pool the records and are not means."""

from collections.abc import Sequence

import numpy as np

from embench.benchmarks.base import OfficialRule
from embench.benchmarks.totals import Totaller
from embench.config import Scoring, Settings
from embench.kinds import Grade
from embench.kinds.progress_frames import read_frames
from embench.kinds.progress_grading import grade_curve, in_seconds, input_frames, reference_at
from embench.kinds.progress_ramp import ramp_reply
from embench.metrics.vpb_progress.progress_rule import totals
from embench.metrics.vpb_progress.reply_rule import Prediction, official_prediction
from embench.parsing.curve import merged, official_span
from embench.types import Item, Metric, Reply, Score

POOLED_METRICS = (
    Metric("f1_success", "F1 in calling a clip a success.", is_detail=True),
    Metric("f1_failure", "F1 in calling a clip a failure.", is_detail=True),
    Metric("macro_f1", "The mean of the two F1 scores.", is_detail=True),
    Metric("ap_positive", "Average precision in ranking the rises between anchors.", is_detail=True),
    Metric("ap_negative", "Average precision in ranking the falls between anchors.", is_detail=True),
    Metric("macro_ap", "The mean of the two average precisions."),
)


def _corners(prediction: Prediction) -> tuple[list[float], list[float]]:
    """A curve's frames and values, without those that lie on a straight line between their neighbours."""
    frames, progress = np.array(prediction["frames"]), np.array(prediction["progress"])
    runs, rises = np.diff(frames), np.diff(progress)
    is_corner = np.ones(len(frames), dtype=bool)
    is_corner[1:-1] = (np.abs(rises[:-1] * runs[1:] - rises[1:] * runs[:-1]) > 1e-6) | (runs[:-1] == 0)
    return frames[is_corner].tolist(), progress[is_corner].tolist()


def read_officially(item: Item, reply: Reply, method: str) -> tuple[Prediction, list[int] | None]:
    """The curve that the official protocol scores, and the span of the reply that it was read from."""
    by_frame = read_frames(item, reply) if method == "frames" else None
    if by_frame is None:
        return official_prediction(reply.text, input_frames(item, reply.shown)), official_span(reply.text)
    if by_frame.answer and by_frame.span:
        return by_frame.answer, list(by_frame.span)
    return {"frames": [], "progress": []}, None


class VpbCurve(OfficialRule):
    """The key points are stretched over the input frames, whatever times the reply gives them.

    VPB has no rule for `--method frames`. There each value stands at its own frame, and the rest of the rule applies.
    """

    def grade(self, item: Item, reply: Reply, scoring: Scoring) -> Grade:
        prediction, span = read_officially(item, reply, scoring.method)
        grade = grade_curve(item, prediction, "official", scoring)
        if progress := prediction["progress"]:
            grade.answer = f"{progress[0]:g}% to {progress[-1]:g}%, over {len(progress)} frames"
            grade.facts["official_curve"] = in_seconds(*_corners(prediction), item["fps"])
        grade.facts["official_span"] = span
        has_every_point = set(prediction["frames"]).issuperset(reference_at(item, scoring.eval_points)["frames"])
        grade.facts["interpolated"] = scoring.interpolate and grade.record is not None and not has_every_point
        ramp = official_prediction(ramp_reply(item), input_frames(item))
        grade.facts["official_ramp_record"] = grade_curve(item, ramp, "official", scoring).record
        return grade

    def departures(self, settings: Settings) -> list[str]:
        if settings.method != "frames":
            return []
        return ["each frame's value read by our rule and kept at its own frame, as the publisher has no rule for them"]


def as_key_points(item: Item, reply: Reply) -> str:
    """A reply by frames, in the words from which VPB's evaluator reads the same curve. Empty if it is unreadable."""
    prediction, _ = read_officially(item, reply, "frames")
    if not prediction["frames"]:
        return ""
    frames = input_frames(item, reply.shown)
    known_frames, known_values = zip(
        *merged(zip(prediction["frames"], prediction["progress"], strict=True)), strict=True
    )
    # The evaluator spreads the key points by their times, so they must be evenly spaced.
    times = np.linspace(frames[0], frames[-1], len(frames)) / item["fps"]
    values = np.interp(frames, known_frames, known_values)
    lines = [f"Time: {time:.6f}s, Progress: {value:.6f}%" for time, value in zip(times, values, strict=True)]
    return "\n".join(lines)


def progress_totals(scores: Sequence[Score], protocol: str) -> Totaller:
    records = [None if score.status == "failed" else score.facts["records"].get(protocol) for score in scores]
    return totals(records, [score.task for score in scores], protocol)
