"""Replies that give a value for each numbered frame."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embench.parsing.frame_values import frame_evidence

ALL = {0: 0, 1: 40, 2: 30, 3: 100}
PLAIN = "Frame 1: 0%\nFrame 2: 40%\nFrame 3: 30%\nFrame 4: 100%"


def each(form, between="\n", first=1):
    return lambda values: between.join(form.format(n=n, v=v) for n, v in enumerate(values, first))


LAYOUTS = {
    "asked for": each("Frame {n}: {v}%"),
    "from 0": each("Frame {n}: {v}%", first=0),
    "one line": each("Frame {n}: {v}%", ", "),
    "no signs": each("frame {n} = {v}"),
    "dashes": each("Frame {n} - {v}%"),
    "markdown": each("- **Frame {n}:** {v} %"),
    "listed twice": each("{n}. Frame #{n} (2.5s): ~{v}%"),
    "chinese": each("第{n}帧：进度 {v}%"),
    "gvl": each(
        "Frame {n}: Frame Description: as in frame 1, the jaws are 55% shut, Task Completion Percentages: {v}%"
    ),
    "gvl in lines": each(
        "### Frame {n}\nFrame Description: 2 cups, 55% full.\nTask Completion Percentage: {v}%", "\n\n"
    ),
    "value below": each("Frame {n}:\n{v}%"),
    "described": each("Frame {n}: the arm is nearer than in frame 1 - {v}%"),
    "remarks": each("Frame {n}: {v}% (frame 1 was 7%, confidence 90%)"),
    "sentences": each("In frame {n}, the task is {v}% complete.", " "),
    "value first": each("{v}% at frame {n}", ", "),
    "numbers only": each("{n}: {v}%"),
    "numbered list": each("{n}. {v}%"),
    "table": lambda values: "| Frame | Seen | Progress (%) |\n|---|---|---|\n" + each("| {n} | 2 cups | {v} |")(values),
    "labelled rows": each("| Frame {n} | a cup | {v}% |"),
    "table across": lambda values: f"| Frame |{each(' {n} |', '')(values)}\n| Progress |{each(' {v}% |', '')(values)}",
    "csv": lambda values: "frame,progress\n" + each("{n},{v}")(values),
    "objects": lambda values: json.dumps([{"progress": v, "frame": n} for n, v in enumerate(values, 1)], indent=2),
    "gvl objects": lambda values: json.dumps(
        [{"frame_number": n, "note": "55% shut", "task_completion_percentage": v} for n, v in enumerate(values)]
    ),
    "by label": lambda values: f"```json\n{json.dumps({f'Frame {n}': f'{v}%' for n, v in enumerate(values, 1)})}\n```",
    "nested": lambda values: json.dumps({f"frame_{n}": {"progress": v} for n, v in enumerate(values, 1)}, indent=1),
    "by number": lambda values: json.dumps(dict(enumerate(values, 1))),
    "pairs": lambda values: json.dumps(list(enumerate(values, 1))),
    "columns": lambda values: json.dumps({"frames": list(range(len(values))), "progress": values}),
    "bare list": lambda values: f"The {len(values)} frames: {json.dumps(values)}",
    "bare lines": each("{v}%"),
    "unnumbered": each("The arm moves. Task Completion Percentages: {v}%"),
}
percents = st.lists(st.integers(-100, 100), min_size=2, max_size=12)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_read(layout):
    assert frame_evidence(LAYOUTS[layout](list(ALL.values())), 4).answer == ALL


@given(
    percents,
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from(["", "Here are my estimates:\n", "<think>Frame 1: 77%\nFrame 2: 78%</think>", "Final answer:\n"]),
    st.sampled_from(["", "\n", "\n\nOverall, the task reaches 99% by frame 2."]),
)
def test_any_values_are_read_back_and_the_span_holds_them(values, layout, before, after):
    if layout in ("sentences", "value first"):
        after = ""  # In prose, it would be one more statement about frame 2.
    reply = before + LAYOUTS[layout](values) + after
    evidence = frame_evidence(reply, len(values))
    assert evidence.answer == dict(enumerate(values))
    start, end = evidence.span
    assert len(before) <= start and end <= len(reply) - len(after)
    assert str(values[0]) in reply[start:end] and str(values[-1]) in reply[start:end]


@given(percents, st.sampled_from(["asked for", "from 0", "no signs", "gvl", "table", "objects"]), st.floats(0, 1))
def test_a_reply_that_is_cut_off_anywhere_gives_no_wrong_value(values, layout, share):
    reply = LAYOUTS[layout](values)
    read = frame_evidence(reply[: int(share * len(reply))], len(values), cut=True).answer or {}
    assert read.items() <= dict(enumerate(values)).items()


@given(st.lists(st.sampled_from([*'017.%:,|-"{}[]() \n', "Frame ", "progress"])))
def test_any_text_gives_only_frames_that_were_shown(pieces):
    assert set(frame_evidence("".join(pieces), 3).answer or {}) <= {0, 1, 2}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Frame 2: 40%\nFrame 4: 100%", {1: 40, 3: 100}),
        ("Frame 3: 40%", {2: 40}),
        ("Frame 3: 30%\nFrame 1: 0%\nFrame 4: 100%\nFrame 2: 40%", ALL),
        ("Frame 0: 5%\n" + PLAIN, ALL),
        (PLAIN + "\nFrame 5: 100%\nFrame 6: 100%", ALL),
        (PLAIN + "\nFrame 4: 100%", ALL),
        ("Frame 1: 0%\nFrame 2: unclear\nFrame 3: 30%", {0: 0, 2: 30}),
        ("Frame 1: 0%\nFrame 2: unclear\nstart: 0%", {0: 0}),
        ("Frame 1: 0%\nFrames 2-4: 50%", {0: 0, 1: 50, 3: 50}),
        ("Frame 1: 0\nFrame 2: 0.4\nFrame 3: 0.3\nFrame 4: 1.0", ALL),
        ("Frame 1: 0%\nFrame 2: 0.5%", {0: 0, 1: 0.5}),
        ("Frame 1: 0%\nFrame 2: 0% -> 40%", {0: 0, 1: 40}),
        ("Frame 1: 0%\nFrame 2: 50% of the cup is full. Progress: 40%", {0: 0, 1: 40}),
        (PLAIN + "\nCorrection: Frame 3: 60%", ALL | {2: 60}),
        (PLAIN + "\n\nWait, frame 3 should be 60%.", ALL | {2: 60}),
        ("Frame 1: 9%\nFrame 2: 9%\nFrame 3: 9%\nFrame 4: 9%\n\nRevised:\n" + PLAIN, ALL),
        ("Frame 1: the jaws are 55% open\nFrame 2: they are 20% open\n\n" + PLAIN, ALL),
        (PLAIN + "\nUser: again\nAssistant: Frame 1: 9%\nFrame 2: 9%", ALL),
        ("<think>" + PLAIN, None),
        ("For each frame: 0, 40, 30, 100", ALL),
        ("Frame 2: 40%\n\nFrame 1: 0%\n\nFrame 4: 100%\n\nFrame 3: 30%", ALL),
        ("Frame 1: 0%\nFrame 2: 40% (progress is 10% higher)", {0: 0, 1: 40}),
        ("Frame 1: 0%\nFrame 2: 55% shut. Progress: 40%", {0: 0, 1: 40}),
        ("Frame 1: 0%\nFrame 2: unclear\n\nOverall progress: 90%", {0: 0}),
        ("| Frame | Progress |\n| 1-3 | 10% |\n| 4 | 100% |", {0: 10, 2: 10, 3: 100}),
        ('[{"id": 2, "progress": 40}, {"id": 1, "progress": 0}]', {0: 0, 1: 40}),
        ("[0, 50, 100]", None),
        ("0%, 20%, 40%, 60%, 100%", None),
        ("Frames: 1, 2, 3, 4", None),
        ("1. Reach for the cup: 0%\n2. Lift it: 100%", None),
        ("Frame 30: 40%\nFrame 60: 100%", None),
        ("Time: 0s, Progress: 0%\nTime: 1s, Progress: 5%\nTime: 5s, Progress: 9%\nTime: 9s, Progress: 20%", None),
        ("I cannot tell from these 4 frames.", None),
        ("", None),
    ],
)
def test_missing_repeated_and_revised_frames(reply, expected):
    assert frame_evidence(reply, 4).answer == expected


def test_a_reply_that_starts_again_and_is_cut_off_keeps_the_rest_of_its_list():
    assert frame_evidence(f"{PLAIN}\nFrame 1: 0%\nFrame 2: 40%\nFrame 3: 3", 4, cut=True).answer == ALL
