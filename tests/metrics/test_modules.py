"""The exported `evaluate` modules, on every form of input that they take or refuse."""

import doctest
import io
import json
import re

import numpy as np
import pytest
from helpers import REPO
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from embench.hub import METRICS
from embench.media.pictures import load_mask
from embench.metrics.foreground import foreground_of
from embench.types import Media

# 200 x 100 pixels. Its foreground is the top right quarter.
MASK = Image.new("L", (200, 100))
MASK.paste(255, (100, 0, 200, 50))
LABEL = '{"interval": [9.5, 9.7], "units": ["A"]}'
QUESTION = {"options": ["The red mug", "The blue bowl", "The glass jar"], "answer": "B"}
CURVE = {"frames": [0, 10, 20], "progress": [0, 60, 30]}
TRUTH = {"split": "test_expert_seen", **CURVE, "anchor_frames": [0, 10, 20], "anchor_progress": [0, 60, 30]}
KEY_POINTS = "Time: 0s, Progress: 0%\nTime: 1s, Progress: 60%\nTime: 2s, Progress: 30%"
RAW_CURVE = {"reply": KEY_POINTS, "input_frames": [0, 5, 10, 15, 20], "fps": 10}
# For each module: a reference, a perfect raw prediction, a perfect parsed one, and a metric that is then 1.
PERFECT = {
    "interval_match": (LABEL, "Final Answer: 9.6 A", "9.6 A", "accuracy"),
    "mask_iou": (MASK, "(0.5, 0, 1, 0.495)", [0.5, 0, 1, 0.495], "iou"),
    "multiple_choice": (QUESTION, "It is the blue bowl.", "B", "accuracy"),
    "point_in_mask": (MASK, "(0.75, 0.25)", [0.75, 0.25], "accuracy"),
    "points_in_mask": (MASK, "[(0.75, 0.25), (0.8, 0.1)]", [[0.75, 0.25]], "accuracy"),
    "relative_accuracy": ({"answer": 230, "question": "In cm?"}, "About 2.3 m.", 230, "mra"),
    "vpb_progress": (TRUTH, RAW_CURVE, CURVE, "prc"),
}


def png(image, **options):
    buffer = io.BytesIO()
    image.save(buffer, "PNG", **options)
    return buffer.getvalue()


def accuracy(metric, prediction, reference, **options):
    return metric.compute(predictions=[prediction], references=[reference], **options)["accuracy"]


@pytest.mark.parametrize("name", METRICS)
def test_the_cards_examples(name, exported, monkeypatch):
    monkeypatch.chdir(exported)
    result = doctest.testfile(str(REPO / "metrics" / name / "README.md"), module_relative=False, encoding="utf-8")
    assert result.attempted > 4 and not result.failed


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("nothing", ["", None, [], float("nan")], ids=repr)
def test_no_answer_first_then_raw_and_parsed_by_every_way_of_adding(load, name, nothing):
    reference, raw, parsed, key = PERFECT[name]
    metric = load(name, keep_in_memory=False)
    predictions = [nothing, raw, parsed, raw]
    at_once = metric.compute(predictions=predictions, references=[reference] * 4, protocol="careful")
    assert metric.name == name and at_once[key] == 0.75

    metric.add(prediction=nothing, reference=reference)
    metric.add_batch(predictions=[raw], references=[reference])
    metric.add(predictions=parsed, references=reference)
    assert metric.compute(predictions=[raw], references=[reference], protocol="careful") == at_once


@pytest.mark.parametrize("name", METRICS)
def test_no_rows_give_no_figures(load, name):
    key = PERFECT[name][-1]
    assert load(name).compute(predictions=[], references=[])[key] is None


@pytest.mark.parametrize("name", METRICS)
def test_a_mistake_loses_none_of_the_rows_already_added(load, name):
    reference, raw, _, key = PERFECT[name]
    metric = load(name)
    metric.add_batch(predictions=[raw, raw], references=[reference] * 2)
    with pytest.raises(ValueError, match="the prediction of row 3"):
        metric.add_batch(predictions=[None, object()], references=[reference] * 2)
    with pytest.raises(ValueError, match="protocol must be"):
        metric.compute(protocol="lenient")
    with pytest.raises(ValueError, match="did you mean 'protocol'"):
        metric.compute(protocl="careful")
    assert metric.compute(protocol="careful")[key] == 1


def test_rows_keep_their_order_because_it_breaks_official_ties(load):
    flat = {"frames": [0], "progress": [50]}
    rise = TRUTH | {"anchor_frames": [0, 20], "anchor_progress": [0, 60]}
    fall = TRUTH | {"anchor_frames": [0, 20], "anchor_progress": [60, 0]}
    metric = load("vpb_progress")
    metric.add(prediction=flat, reference=rise)
    result = metric.compute(predictions=[flat], references=[fall])
    assert (result["ap_positive"], result["ap_negative"]) == (1, 0.5)


def test_combined_modules(load):
    import evaluate

    combined = evaluate.combine([load("point_in_mask"), load("mask_iou")])
    combined.add(prediction="(0.75, 0.25)", reference=MASK)
    assert combined.compute() == {"accuracy": 1, "iou": 0, "box_iou": 0}


def test_a_reply_that_looks_like_a_list_is_a_reply(load):
    metric = load("point_in_mask")
    assert accuracy(metric, "[0.75, 0.25]", MASK) == 0
    assert accuracy(metric, "[0.75, 0.25]", MASK, protocol="careful") == 1
    assert metric.compute(predictions=[[0.75, 0.25], "[0.75, 0.25]"], references=[MASK] * 2) == {"accuracy": 0.5}


def test_conventions_apply_to_careful_replies_alone(load):
    metric = load("point_in_mask")
    assert accuracy(metric, "(750, 250)", MASK, protocol="careful") == 0
    assert accuracy(metric, "(750, 250)", MASK, protocol="careful", coordinates="permille") == 1
    assert accuracy(metric, "(750, 250)", MASK, coordinates="permille") == 0
    assert accuracy(metric, "(25, 75)", MASK, protocol="careful", coordinates="percent", axis_order="yx") == 1
    assert accuracy(metric, [0.75, 0.25], MASK, protocol="careful", coordinates="pixel", axis_order="yx") == 1


def test_pixels_are_of_the_mask_unless_the_size_shown_is_given(load):
    metric = load("point_in_mask")
    pixels = {"protocol": "careful", "coordinates": "pixel"}
    assert accuracy(metric, "(150, 25)", MASK, **pixels) == 1
    assert accuracy(metric, {"reply": "(150, 25)", "size": (400, 200)}, MASK, **pixels) == 0
    assert accuracy(metric, {"reply": "(300, 75)", "size": np.array([400, 200])}, MASK, **pixels) == 1


@pytest.mark.parametrize(
    ("name", "working", "stated"),
    [
        ("point_in_mask", "Let me look.\nThe lid is at (0.75, 0.25), and", "Answer: (0.75, 0.25), because"),
        ("interval_match", "Let me look. The needle is near 9.6 A, and", "Answer: 9.6 A, because"),
        ("multiple_choice", "First there is the blue bowl, and next to it", "Answer: B, because"),
    ],
)
def test_an_unfinished_reply_counts_only_if_it_had_stated_its_answer(load, name, working, stated):
    metric = load(name)

    def careful(prediction):
        return accuracy(metric, prediction, PERFECT[name][0], protocol="careful")

    assert careful(working) == careful({"reply": working, "truncated": False}) == 1
    assert careful({"reply": working, "truncated": np.True_}) == careful(f"{working}\n<think>Or") == 0
    assert careful({"reply": stated, "truncated": True}) == careful(f"{stated}\n<think>Or") == 1
    assert careful(f"<think>{stated}") == 0


def test_every_form_of_mask(load, tmp_path):
    MASK.save(tmp_path / "mask.png")
    Image.new("L", MASK.size).save(tmp_path / "blank.png")
    sideways = Image.Exif()
    sideways[0x0112] = 6
    turned = png(MASK.transpose(Image.Transpose.ROTATE_90), exif=sideways)
    pixels = np.asarray(MASK)
    masks = [
        *(MASK.convert(mode) for mode in ("1", "P", "RGB", "I", "F")),
        *(pixels, pixels > 0, pixels / 510, pixels.tolist(), np.asarray(MASK.convert("RGB"))),
        *(png(MASK), tmp_path / "mask.png", str(tmp_path / "mask.png")),
        {"bytes": png(MASK), "path": str(tmp_path / "blank.png")},
        {"bytes": None, "path": str(tmp_path / "mask.png")},
        {"bytes": turned, "path": None},
        Image.open(io.BytesIO(turned)),
    ]
    result = load("mask_iou").compute(predictions=["(0.5, 0, 1, 0.495)"] * len(masks), references=masks)
    assert result == {"iou": 1, "box_iou": 1}


@pytest.mark.filterwarnings("ignore:Palette images")
@given(st.sampled_from(["1", "L", "LA", "P", "RGB", "RGBA", "I;16"]), st.integers(0, 999))
def test_a_masks_foreground_is_the_same_as_in_a_run(mode, seed):
    levels = np.random.default_rng(seed).choice([0, 1, 255], size=(2, 2, 4)).astype(np.uint8)
    content = png(Image.fromarray(levels).convert("L" if mode == "I;16" else "RGBA").convert(mode))
    in_a_run, _ = load_mask(Media("mask", lambda: io.BytesIO(content)))
    assert np.array_equal(foreground_of(Image.open(io.BytesIO(content))), in_a_run)


def test_numpy_pandas_and_arrow_values(load):
    import pandas as pd
    import pyarrow as pa

    points = load("point_in_mask")
    masks = np.stack([np.asarray(MASK)] * 2)
    replies = ["(0.75, 0.25)", None]
    for predictions in (
        np.array([[0.75, 0.25], [np.nan, np.nan]], dtype=np.float32),
        [(np.float64(0.75), "0.25"), np.array([])],
        np.array(["(0.75, 0.25)", ""]),
        pd.Series(replies, index=[5, 3]),
        pa.array(replies),
        iter(replies),
    ):
        assert points.compute(predictions=predictions, references=masks) == {"accuracy": 0.5}

    truth = {key: np.array(value) for key, value in TRUTH.items()}
    raw = {key: np.array(value) for key, value in RAW_CURVE.items()}
    assert load("vpb_progress").compute(predictions=[raw], references=[truth], clip=np.array([0, 45]))["mae"] == 5
    label = {"interval": np.array([9.5, 9.7]), "intervals": None, "units": np.array(["A"])}
    assert accuracy(load("interval_match"), np.str_("9.6 A"), label) == 1
    assert accuracy(load("interval_match"), 9.6, {"interval": [9, 10], "units": []}) == 1


def test_a_table_of_raw_and_parsed_curves(load):
    import pyarrow as pa

    table = pa.array([RAW_CURVE, CURVE, RAW_CURVE | {"reply": None}])
    result = load("vpb_progress").compute(predictions=table, references=[TRUTH] * 3)
    assert (result["mae"], result["left_out"]) == (0, 1)


def test_the_options_of_progress(load):
    metric = load("vpb_progress")

    def result(prediction, **options):
        return metric.compute(predictions=[prediction], references=[TRUTH], **options)

    higher = CURVE | {"progress": [0, 60, 60]}
    assert (result(higher)["tsa"], result(higher, threshold=50)["tsa"]) == (1, 0)
    assert result(RAW_CURVE, clip=(None, 45))["mae"] == 5
    sparse = RAW_CURVE | {"input_frames": [0, 20]}
    assert result(sparse)["left_out"] == 0 and result(sparse, interpolate=False) != result(sparse)


@pytest.mark.parametrize(
    "question",
    [
        {"options": ["mug", "", None, "jar"], "answer": "D"},
        {"options": np.array(["mug", " ", "", "jar"]), "answer": np.int64(3)},
        {"options": {"a": "mug", "b": "", "d": "jar"}, "answer": "d"},
        {"options": ["mug", "jar"], "letters": ["A", "D"], "answer": "D"},
        {"options": ["mug", "jar"], "letters": ["A", "D"], "reference": "D", "id": "a whole row"},
    ],
)
def test_a_blank_option_is_no_option_and_the_others_keep_their_letters(load, question):
    replies = ["D", "It is the jar.", "Not B; the jar.", "B"]
    assert load("multiple_choice").compute(predictions=replies, references=[question] * 4) == {"accuracy": 0.75}


def test_zero_is_not_a_blank_option(load):
    assert accuracy(load("multiple_choice"), "There are 0.", {"options": [0, 1], "answer": "A"}) == 1


BAD_PREDICTIONS = [
    ("point_in_mask", [0.1, 0.2, 0.3], "a reply, [x, y] or []"),
    ("point_in_mask", ["(0.1, 0.2)"], "a reply, [x, y] or []"),
    ("point_in_mask", [0.1, None], "must be a number, not None"),
    ("point_in_mask", {"reply": "", "size": [0, 9]}, "(width, height)"),
    ("point_in_mask", {"reply": [0.1, 0.2]}, "a reply must be a string"),
    ("mask_iou", [0.1, 0.2], "a reply, [x1, y1, x2, y2] or []"),
    ("interval_match", [9.6], "a reply must be a string, not [9.6] (list)"),
    ("interval_match", {"reply": "", "truncate": True}, "did you mean 'truncated'"),
    ("interval_match", {"reply": "", "truncated": "stop"}, "True or False"),
    ("multiple_choice", 1, "a reply must be a string"),
    ("multiple_choice", {"truncated": True}, "it lacks 'reply'"),
    ("vpb_progress", KEY_POINTS, 'row["input_frames"]'),
    ("vpb_progress", {"reply": KEY_POINTS, "fps": 10}, "it lacks 'input_frames'"),
    ("vpb_progress", RAW_CURVE | {"fps": 0}, "'fps' must be above 0"),
    ("vpb_progress", RAW_CURVE | {"input_frames": []}, "'input_frames' is empty"),
    ("vpb_progress", CURVE | {"progress": [1]}, "'frames' has 3 values but 'progress' has 1"),
    ("vpb_progress", CURVE | {"progress": [1, 2, np.inf]}, "finite"),
]
BAD_REFERENCES = [
    *(("point_in_mask", value, "`mask` column") for value in (None, "", "B", [0.1, 0.2, 0.3, 0.4], 7)),
    ("mask_iou", None, "`mask` column"),
    ("mask_iou", b"not a picture", "not a picture"),
    ("mask_iou", png(MASK)[:60], "cannot be read"),
    ("mask_iou", {"bytes": None, "path": None}, "needs 'bytes' or a 'path'"),
    ("mask_iou", np.zeros((1, 9, 9)), "(1, 9, 9)"),
    ("mask_iou", np.zeros((0, 9)), "no pixels"),
    ("interval_match", None, "is not like"),
    ("interval_match", '{"units": []}', "is not like"),
    ("multiple_choice", "B", "The options are needed"),
    ("multiple_choice", {"options": "mug", "answer": "A"}, "'options' must be a list"),
    ("multiple_choice", {"options": ["mug", "jar"]}, "it lacks 'answer'"),
    ("multiple_choice", {"options": [], "letters": [], "reference": None}, "it has no options"),
    ("multiple_choice", {"options": ["mug", "", "jar"], "answer": "B"}, "not blank are A, C"),
    ("multiple_choice", QUESTION | {"answer": 3}, "from 0 to 2"),
    ("multiple_choice", QUESTION | {"letters": ["A"]}, "each of the 3 options"),
    ("multiple_choice", QUESTION | {"letters": ["A", "B", "b"]}, "the same letter"),
    ("vpb_progress", None, "the row's `reference`"),
    ("vpb_progress", CURVE, "it lacks 'split'"),
    ("vpb_progress", TRUTH | {"frames": [], "progress": []}, "'frames' is empty"),
]


@pytest.mark.parametrize(("name", "prediction", "cause"), BAD_PREDICTIONS)
def test_a_bad_prediction_is_refused_with_its_row_and_cause(load, name, prediction, cause):
    reference, raw, _, _ = PERFECT[name]
    with pytest.raises(ValueError, match=f"^the prediction of row 1: .*{re.escape(cause)}"):
        load(name).compute(predictions=[raw, prediction], references=[reference] * 2)


@pytest.mark.parametrize(("name", "reference", "cause"), BAD_REFERENCES, ids=lambda value: repr(value)[:30])
def test_a_bad_reference_is_refused_with_its_row_and_cause(load, name, reference, cause):
    good, raw, _, _ = PERFECT[name]
    with pytest.raises(ValueError, match=f"^the reference of row 1: .*{re.escape(cause)}"):
        load(name).compute(predictions=[raw, raw], references=[good, reference])


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("multiple_choice", {"predictions": "B"}, "predictions must be a list"),
        ("multiple_choice", {"references": QUESTION}, "references must be a list"),
        ("multiple_choice", {"predictions": ["A", "B"]}, "2 predictions but 1 references"),
        ("point_in_mask", {"coordinates": "pixels"}, "did you mean 'pixel'"),
        ("point_in_mask", {"axis_order": "row"}, "unknown axis order"),
        ("vpb_progress", {"clip": (100, 0)}, "clip must be"),
        ("vpb_progress", {"threshold": "90"}, "threshold must be"),
    ],
)
def test_bad_arguments(load, name, arguments, cause):
    reference, raw, _, _ = PERFECT[name]
    with pytest.raises(ValueError, match=cause):
        load(name).compute(**{"predictions": [raw], "references": [reference]} | arguments)


JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "B", "\ud800", "(0.7, 0.2)", b"x"]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from([*RAW_CURVE, *CURVE, "truncated", "size"]), inner, max_size=3)
    ),
    max_leaves=6,
)


@pytest.mark.parametrize("name", METRICS)
def test_any_prediction_is_scored_or_refused_by_its_row(load, name):
    metric = load(name)

    @settings(max_examples=60, suppress_health_check=[HealthCheck.too_slow])
    @given(JUNK, st.sampled_from(["official", "careful"]))
    def check(prediction, protocol):
        try:
            result = metric.compute(predictions=[prediction], references=[PERFECT[name][0]], protocol=protocol)
        except ValueError as error:
            assert str(error).startswith("the prediction of row 0: ")
        else:
            json.dumps(result, allow_nan=False)

    check()
