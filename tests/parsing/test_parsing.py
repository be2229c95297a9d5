"""Replies read as their authors meant them."""

import gc
import json
import re
import time

import pytest
from helpers import DATA, lines
from hypothesis import assume, given
from hypothesis import strategies as st

from embench.metrics.interval_match.careful_rule import careful_verdict
from embench.metrics.interval_match.official_rule import official_verdict
from embench.models.families import native
from embench.parsing import parse_box, parse_choice, parse_point
from embench.parsing.choice import read_choice
from embench.parsing.curve import official_curve, parse_curve
from embench.parsing.geometry import find_stated, official_coordinates

OPTIONS = ["The red mug", "The blue bowl", "A wooden spoon", "The glass jar"]
WRAPPERS = st.sampled_from(
    [
        "{}",
        "  {}\n",
        "**{}**",
        "Answer: {}",
        "The final answer is {}.",
        "Let me look at 2 things.\n\n**Final Answer:** {}",
        "<think>Answer: C, or (0.11, 0.22), (1, 2, 3, 4), 77 V. Time: 9s, Progress: 9%</think>\n{}",
        "Answer: D (0.9, 0.9) 77 V</think>{}",
        "◁think▷Answer: A◁/think▷{}<|im_end|>",
        "<answer>{}</answer>",
        "<|begin_of_box|>{}<|end_of_box|>",
        "$\\boxed{{{}}}$",
        "答案：{}",
    ]
)


def read(case):
    if case["kind"] == "choice":
        return parse_choice(case["reply"], case["options"])
    if case["kind"] == "reading":
        verdict = careful_verdict(case["reply"], case)[0]
        return {"number": verdict.number, "unit": verdict.unit}
    if case["kind"] == "progress":
        return [list(point) for point in parse_curve(case["reply"])]
    parse = parse_point if case["kind"] == "point" else parse_box
    found = parse(case["reply"], (case["width"], case["height"]), case["coordinates"])
    return found and [round(value, 9) for value in found]


@pytest.mark.parametrize(
    "case",
    [case for name in ("cases", "more_cases", "hard") for case in lines(DATA / f"{name}.jsonl")],
    ids=lambda case: case["tag"],
)
def test_case(case):
    assert read(case) == case["expected"]


def test_varied_cases_of_the_hard_kinds():
    assert [case for case in lines(DATA / "varied_cases.jsonl") if read(case) != case["expected"]] == []


def is_labelled_from_an_invented_question(case):
    """Whether the reply states a letter and then invents a question, and the label is not that letter."""
    own, invented, _ = case["reply"].partition("\nQuestion:")
    stated = re.findall(r"(?:answer is|答案:) ?\(?([A-E])\b", own)
    return bool(invented and stated) and stated[-1] != case["expected"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least_agreeing", "most_differing"), [("blink", 0.965, 0.01), ("mathvista", 0.92, 0.016)]
)
def test_real_replies_agree_with_their_noisy_labels(shared, name, least_agreeing, most_differing):
    cases = lines(shared / f"replies/{name}.jsonl")
    found = [(parse_choice(case["reply"], case["options"]), case) for case in cases]
    assert sum(ours == case["expected"] for ours, case in found) >= least_agreeing * len(cases)
    differing = [case for ours, case in found if ours not in (None, case["expected"])]
    assert sum(not is_labelled_from_an_invented_question(case) for case in differing) <= most_differing * len(cases)


@given(
    st.integers(0, 3),
    st.sampled_from(["{L}", "({L})", "{L}. {text}", "({l})", "{text}", "Option {L}", "{L}) {text}"]),
    WRAPPERS,
)
def test_a_letter_reads_back(at, spelling, wrapper):
    letter = "ABCD"[at]
    assert (
        parse_choice(wrapper.format(spelling.format(L=letter, l=letter.lower(), text=OPTIONS[at])), OPTIONS) == letter
    )


SCALES = st.sampled_from([("unit", 1, 1), ("percent", 100, 100), ("permille", 1000, 1000), ("pixel", 2000, 500)])
POINTS = [
    "({}, {})",
    "[{},{}]",
    '{{"point_2d": [{}, {}]}}',
    "x={}, y={}",
    '{{"y": {1}, "x": {0}}}',
    '<point x="{}" y="{}">',
    "<point>{} {}</point>",
    "{}, {}",
]
BOXES = [
    *(
        "({}, {}, {}, {})",
        '[{{"bbox_2d": [{}, {}, {}, {}], "label": "cup 2"}}]',
        "({},{}),({},{})",
        "<box>[[{}, {}, {}, {}]]</box>",
    ),
    *(
        "xmin: {0}, xmax: {2}, ymin: {1}, ymax: {3}",
        "top-left ({}, {}) and bottom-right ({}, {})",
        "<bbox>{} {} {} {}</bbox>",
    ),
]


@given(
    st.lists(st.integers(2, 498), min_size=4, max_size=4),
    SCALES,
    st.sampled_from(POINTS),
    st.sampled_from(BOXES),
    WRAPPERS,
)
def test_points_and_boxes_read_back(steps, scale, point, box, wrapper):
    fractions = [steps[0] / 1000, steps[1] / 1000, 0.5 + steps[2] / 1000, 0.5 + steps[3] / 1000]
    written = [f"{value * scale[1 + at % 2]:g}" for at, value in enumerate(fractions)]
    assert parse_point(wrapper.format(point.format(*written[:2])), (2000, 500), scale[0]) == pytest.approx(
        fractions[:2]
    )
    assert parse_box(wrapper.format(box.format(*written)), (2000, 500), scale[0]) == pytest.approx(fractions)


def test_the_scale_is_declared_and_never_guessed():
    assert parse_point("(512, 240)", (640, 480), "unit") is None
    assert parse_point("[250, 500]", (640, 480), "permille", "yx") == (0.5, 0.25)
    assert parse_point("x=250, y=500", (640, 480), "permille", "yx") == (0.25, 0.5)
    assert parse_box("[100, 200, 300, 400]", (1, 1), "permille", "yx") == (0.2, 0.1, 0.4, 0.3)
    names = (
        "gemini-2.5-pro",
        "Qwen/Qwen2.5-VL-7B",
        "qwen2_vl",
        "qwen3_vl_moe",
        "allenai/Molmo-7B",
        "allenai/Molmo2-8B",
    )
    assert [native(name)[:2] for name in names] == [
        *(
            ("permille", "yx"),
            ("pixel", "xy"),
            ("permille", "xy"),
            ("permille", "xy"),
            ("percent", "xy"),
            ("permille", "xy"),
        )
    ]


UNITS = [
    (["A"], "amps"),
    (["mA"], "milliamperes"),
    (["°C"], "degrees Celsius"),
    (["m³"], "m^3"),
    (["km/h"], "kph"),
    (["kg/cm²"], "kgf/cm2"),
    (["ml"], "mL"),
]


@given(
    st.integers(-(10**7), 10**7),
    st.sampled_from(["{:.2f}", "{:,.2f}", "{:.8e}", "about {:.2f}", "{:.2f} ± 0.5"]),
    st.sampled_from(UNITS),
    WRAPPERS,
)
def test_a_reading_reads_back(hundredths, spelling, unit, wrapper):
    value = hundredths / 100
    reply = wrapper.format(f"{spelling.format(value)} {unit[1]}")
    assert careful_verdict(reply, {"interval": [value, value], "units": unit[0]})[0][:2] == (True, True)
    assert careful_verdict(reply, {"interval": [value + 1, value + 2], "units": ["psi"]})[0][:2] == (False, False)


@given(
    st.integers(0, 23),
    st.integers(0, 59),
    st.sampled_from(["{H}:{m:02}", "{H:02}:{m:02}:00", "{h}:{m:02} {p}", "{H}点{m}分"]),
    WRAPPERS,
)
def test_a_time_reads_back(hour, minute, spelling, wrapper):
    reply = wrapper.format(spelling.format(H=hour, h=hour % 12 or 12, m=minute, p="PM" if hour > 11 else "a.m."))
    assert careful_verdict(reply, {"interval": [f"{hour}:{minute:02}"] * 2, "units": []})[0].correct


CURVES = [
    ("", "Time: {t}s, Progress: {p}%", "\n", ""),
    ("", "时间：{t}s，进度：{p}%", "\n", ""),
    ("Key points:\n", "- **Time:** {t} s\n  **Progress:** {p}%", "\n", "\nThe task is 100% done after 99 seconds."),
    ("| Progress (%) | Time (s) | Note |\n|---|---|---|\n", "| {p} | {t} | step 3 |", "\n", ""),
    ("```json\n[", '{{\n "progress": {p},\n "time": {t}\n}}', ",\n", "]\n```"),
    ("[", "[{t}, {p}]", ", ", "]"),
    ("", "At {t} seconds the task is {p}% complete.", " ", ""),
    ("<think>Time: 77s, Progress: 7%</think>", "{t}s: {p}%", "\n", ""),
    ("", "t={t}, progress={p}", "; ", ""),
]


@given(st.dictionaries(st.integers(0, 600), st.integers(-100, 100), min_size=2, max_size=8), st.sampled_from(CURVES))
def test_a_curve_reads_back(points, spelling):
    head, line, gap, tail = spelling
    reply = head + gap.join(line.format(t=tenths / 10, p=value) for tenths, value in points.items()) + tail
    assert parse_curve(reply) == sorted((tenths / 10, value) for tenths, value in points.items())


def test_other_curves():
    assert parse_curve('{"times": [0, 1.5], "progress": [0, 40]}') == [(0, 0), (1.5, 40)]
    assert parse_curve("00:00 - 0%\n01:05 - 80%") == [(0, 0), (65, 80)]
    assert parse_curve("The plan runs from 0% to 100%.") == parse_curve("I cannot tell.") == []


def test_a_reply_that_was_cut_off_counts_only_if_it_had_stated_its_answer():
    options = dict(zip("ABCD", OPTIONS, strict=True))
    assert read_choice("B. The blue bowl\nIt is round, and", options, cut=True) == "B"
    assert read_choice("First there is the blue bowl, and next to it", options, cut=True) is None
    assert find_stated('[{"point_2d": [10, 20]}, {"point_2d": [3', 2, (9, 9), cut=True).values == (10, 20)
    assert find_stated("Let me look.\nThe lid is at (0.2, 0.3), and", 2, (9, 9), cut=True) is None
    label = {"interval": [9.5, 9.7], "units": ["A"]}
    assert careful_verdict("Answer: 9.6 A, because", label, cut=True)[0].correct
    working = "Let me look. The needle is near 9.6 A, and"
    assert careful_verdict(working, label)[0].correct and careful_verdict(working, label, cut=True)[1] is None


def read_every_way(reply):
    label = {"intervals": [[1, 2], ["1:00", "1:05"]], "units": [["A"], []]}
    return [
        *(parse_choice(reply, OPTIONS), parse_point(reply, (9, 9), "unit"), parse_box(reply, (9, 9), "pixel")),
        *(official_coordinates(reply, 4), careful_verdict(reply, label), official_verdict(reply, label)),
        *(parse_curve(reply), official_curve(reply, [0, 5])),
    ]


PIECES = [
    *("Answer:", "A", "B.", "\\boxed{", "<think>", "</think>", "0.5", "/0", "e999", "12:61", "Time", "Progress"),
    *("x=", "y=", *"()[]{}1, \n%:s|٣²-点\ud800"),
]
REPEATED = [
    *("1,", "1 ", "(1,", "(0.1, 0.2) ", "A ", "A. ", "1.\n", "<think>", "\\boxed{", "Answer:", "answer is B "),
    *("Time ", "Time: 1s ", "x=1 ", "5 A. ", *"1([{ \n*|\u0301"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.text(max_size=40))
def test_no_reply_crashes_a_reader_or_gives_a_value_that_json_cannot_hold(reply):
    assume(reply)
    assert json.dumps(read_every_way(reply), allow_nan=False)


@pytest.mark.slow
@pytest.mark.parametrize("piece", REPEATED)
def test_time_is_linear_in_the_length(piece):
    def seconds(length):
        # A collection takes as long as the objects of earlier tests need, whatever the reply's length.
        gc.disable()
        try:
            start = time.thread_time()
            read_every_way(piece * (length // len(piece)))
            return time.thread_time() - start
        finally:
            gc.enable()

    # Quadratic time would be a hundred times.
    assert seconds(200_000) < 30 * seconds(20_000) + 0.2
