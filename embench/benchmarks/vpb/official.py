"""VPB's own rule for reading a curve, and its totals, several of which pool the records and are not means."""

from collections.abc import Sequence

from embench.benchmarks.base import OfficialRule
from embench.benchmarks.totals import Totaller
from embench.config import Scoring
from embench.kinds import Grade
from embench.kinds.progress_grading import grade_curve, reference_at
from embench.metrics.vpb_progress.progress_rule import totals
from embench.metrics.vpb_progress.reply_rule import official_prediction
from embench.metrics.vpb_progress.sampling import frames_at_rate
from embench.types import Item, Metric, Reply, Score, shown_clip

POOLED_METRICS = (
    Metric("f1_success", "F1 in calling a clip a success.", is_detail=True),
    Metric("f1_failure", "F1 in calling a clip a failure.", is_detail=True),
    Metric("macro_f1", "The mean of the two F1 scores.", is_detail=True),
    Metric("ap_positive", "Average precision in ranking the rises between anchors.", is_detail=True),
    Metric("ap_negative", "Average precision in ranking the falls between anchors.", is_detail=True),
    Metric("macro_ap", "The mean of the two average precisions."),
)


def input_frames(item: Item, reply: Reply) -> list[int]:
    """The frames that the model was given, numbered as the labels number them. By default, two for each second."""
    shown = shown_clip(reply.shown)
    if "input_frames" in item:
        return list(shown.get("indices") or item["input_frames"])
    # A user's table is labelled in seconds, so its frame numbers are not the clip's.
    frames = [round(time * item["fps"]) for time in shown.get("times", ())]
    return frames or frames_at_rate(item["dense_frames"], item["fps"], 2)


class VpbCurve(OfficialRule):
    """The key points are stretched over the input frames, whatever times the reply gives them."""

    def grade(self, item: Item, reply: Reply, scoring: Scoring) -> Grade:
        frames = input_frames(item, reply)
        prediction = official_prediction(reply.text, frames)
        grade = grade_curve(item, prediction, "official", scoring)
        if progress := prediction["progress"]:
            grade.answer = f"{progress[0]:g}% to {progress[-1]:g}%, over {len(frames)} frames"
        has_every_point = set(frames).issuperset(reference_at(item, scoring.eval_points)["frames"])
        grade.facts["interpolated"] = scoring.interpolate and grade.record is not None and not has_every_point
        return grade


def progress_totals(scores: Sequence[Score], protocol: str) -> Totaller:
    records = [None if score.status == "failed" else score.facts["records"].get(protocol) for score in scores]
    return totals(records, [score.task for score in scores], protocol)
