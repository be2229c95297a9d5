"""VPB's official rule under its other options, and at its edges."""

import json
import math

import pytest
from helpers import DATA, lines

from embench.metrics.vpb_progress.progress_rule import score_record
from embench.metrics.vpb_progress.reply_rule import official_prediction
from embench.metrics.vpb_progress.sampling import evaluation_frames

VPB = DATA / "parity/vpb"
CURVE = {"frames": [0, 10, 20], "progress": [0, 50, 20]}
TRUTH = {"split": "test_expert_seen", "frames": [0, 10, 20], "progress": [0, 60, 30]}


def reference(split, record, eval_points):
    """A record of the release as the module's reference, at these evaluation points."""
    dense = {int(frame): value for frame, value in record["dense_kinematic_progress"].items()}
    valid = sorted(frame for frame in map(int, record["frame_index"]) if dense.get(frame) is not None)
    anchor_frames = [anchor["frame"] for anchor in record["semantic_anchors"]]
    if eval_points == "anchors":
        frames = [frame for frame in valid if frame in anchor_frames]
    else:
        frames = valid if eval_points == "dense" else evaluation_frames(valid, record["metadata"]["fps"], 3)
    return {
        "split": split,
        "frames": frames,
        "progress": [dense[frame] for frame in frames],
        "anchor_frames": anchor_frames,
        "anchor_progress": [anchor["human_annotated_progress"] for anchor in record["semantic_anchors"]],
    }


@pytest.mark.slow
def test_the_module_under_the_evaluators_other_options(load):
    metric = load("vpb_progress")
    replies = {each["global_episode_id"]: each for each in lines(VPB / "predictions.jsonl")}
    records = [(path.stem, each) for path in sorted(VPB.glob("splits/*")) for each in json.loads(path.read_text())]
    predictions = []
    for _, record in records:
        reply = replies[record["global_episode_id"]]
        predictions.append({"reply": reply["response"], "input_frames": reply["frames"], "fps": 1})
    for case in json.loads((VPB / "expected_options.json").read_text()):
        references = [reference(split, record, case["flags"][-1]) for split, record in records]
        interpolate = "--no-interpolate" not in case["flags"]
        found = metric.compute(predictions=predictions, references=references, interpolate=interpolate)
        assert found["scopes"]["overall"] == pytest.approx(case["overall"], abs=1e-9), case["flags"]
        assert found["left_out"] == 0


@pytest.mark.slow
def test_the_module_skips_anchors_that_are_null_or_not_finite(load):
    metric = load("vpb_progress")

    def falls(frames, progress):
        references = [TRUTH | {"anchor_frames": frames, "anchor_progress": progress}]
        return metric.compute(predictions=[CURVE], references=references)["ap_negative"]

    assert falls(None, None) is None
    assert falls([0, None, 10, 15, 17, 20], [0, 5, 60, math.nan, None, 30]) == 1


def test_of_two_anchors_on_one_frame_the_last_counts():
    record = score_record(CURVE, TRUTH | {"anchor_frames": [0, 10, 20, 10], "anchor_progress": [0, 5, 30, 60]})
    assert (record["changes"], record["predicted_changes"]) == ([60, -30], [50, -30])


def test_a_record_without_evaluation_points_still_counts_in_average_precision():
    no_points = TRUTH | {"frames": [], "progress": [], "anchor_frames": [5, 15], "anchor_progress": [10, 40]}
    record = score_record(CURVE, no_points)
    assert (record["mae"], record["prc"], record["success"], record["predicted_changes"]) == (None, None, None, [10])


def test_a_rounded_time_decides_between_two_frames_that_are_equally_near():
    # At 15 fps, 1/3 s lies between frames 4 and 6, and rounds down. 5/3 s lies between 24 and 26, and rounds up.
    assert evaluation_frames(range(0, 32, 2), 15, 3) == [0, 4, 10, 14, 20, 26, 30]


@pytest.mark.parametrize(
    ("reply", "progress"),
    [
        ("TIME 1 S ，\n progress：\u3000-40 %", [-40]),
        ("时间：1.5s，进度：40%", [40]),
        ("Time: 1s (grasping)\nProgress: 40%\nProgress: 70%", [40]),
        ("Time: 1s (grasping)\nTime: 2s (lifting)\n  Progress: 70%", [70]),
        ("Time : 1s, Progress: 40%", []),
        ("Time: 1s, Progress : 40%", []),
        ("Time: １s, Progress: ４０%", []),
        ("**Time:** 1s, **Progress:** 40%", []),
    ],
)
def test_the_key_point_pattern(reply, progress):
    assert official_prediction(reply, [0])["progress"] == progress
