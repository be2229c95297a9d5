"""The careful reading of several points."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embench.parsing.evidence import Rule
from embench.parsing.geometry import as_fractions
from embench.parsing.point_sets import points_evidence

SIZE = (640, 480)
A, B, C = (0.25, 0.5), (0.75, 0.125), (0.4, 0.9)


def each(form, points, between=", "):
    return between.join(form.format(x=x, y=y, n=n) for n, (x, y) in enumerate(points, 1))


def tuples(points):
    return "[" + each("({x}, {y})", points) + "]"


def records(points, key="point_2d", **options):
    return json.dumps([{key: point, "label": f"cup {n}, by the box"} for n, point in enumerate(points)], **options)


# Each spells any number of points.
SPELLINGS = [
    tuples,
    json.dumps,
    records,
    lambda points: json.dumps(points, indent=2),
    lambda points: json.dumps({"points": points}),
    lambda points: json.dumps([{"x": x, "y": y, "confidence": 0.9} for x, y in points], indent=1),
    lambda points: json.dumps([{"id": n, "label": "a [cup]", "point": point} for n, point in enumerate(points)]),
    lambda points: json.dumps([{"bbox_2d": [0.1, 0.1, 0.2, 0.2], "point_2d": point} for point in points]),
    lambda points: json.dumps([{"point": [str(x), str(y)]} for x, y in points]),
    lambda points: str([{"point": list(point), "label": "cup"} for point in points]),
    lambda points: f"```json\n{records(points, 'point', indent=2)}\n```",
    lambda points: f"Sure! Here they are:\n```json\n{records(points)}\n```\nThey avoid the mug at (0.1, 0.1).",
    lambda points: "```python\npoints = [\n" + each("    ({x}, {y}),  # spot {n}", points, "\n") + "\n]\n```",
    lambda points: each('{{"point": [{x}, {y}]}}', points, "\n"),
    lambda points: each("({x}, {y})", points),
    lambda points: each("({x},{y})", points, ","),
    lambda points: each("({x}, {y})", points, " "),
    lambda points: each("[{x}, {y}]", points, "\n"),
    lambda points: each("[({x}, {y})]", points, "\n"),
    lambda points: each("{x}, {y}", points, "\n"),
    lambda points: each("{x}, {y}", points, "; "),
    lambda points: each("(x={x}, y={y})", points),
    lambda points: each("x: {x}, y: {y}", points, "\n"),
    lambda points: each("（{x}，{y}）", points, "、"),
    lambda points: each("**({x}, {y})**", points, " and "),
    lambda points: each("{n}. ({x}, {y})", points, "\n"),
    lambda points: each("Point {n}: ({x}, {y})", points, "\n"),
    lambda points: each("Point {n}: ({x}, {y})", points),
    lambda points: "I see these:\n\n" + each("- **Cup {n}**: ({x}, {y})", points, "\n") + "\n\nThat is all.",
    lambda points: "Spots:\n" + each("{n}. ({x}, {y}) - left of the mug at (0.1, 0.1)", points, "\n\n"),
    lambda points: "Spots:\n" + each("{n}. The cup at ({x}, {y})\n   - It is red.", points, "\n"),
    lambda points: "| cup | place |\n|---|---|\n" + each("| cup {n} | ({x}, {y}) |", points, "\n"),
    lambda points: each("Cup {n} is at ({x}, {y}).", points, " "),
    lambda points: "The free spots beside the box are " + each("({x}, {y})", points, " and ") + ".",
    lambda points: "The mug is at (0.1, 0.1), so I would use " + each("({x}, {y})", points) + ".",
    lambda points: "The mug is at (0.1, 0.1). The free spots are " + each("({x}, {y})", points) + ".",
    lambda points: "There is room in the corner, for example " + each("({x}, {y})", points) + ".",
    lambda points: f"Spots in the corner, away from the box: {tuples(points)}",
    lambda points: f"{tuples(points)}\n\nThe mug is at (0.1, 0.1), so these are free.",
    lambda points: f"{tuples(points)}\n\nExplanation:\n- Mug: (0.1, 0.1)\n- Plate: (0.2, 0.2)",
    lambda points: f"1. The mug is at (0.1, 0.1).\n2. The plate is at (0.2, 0.2).\n\n{tuples(points)}",
    lambda points: f"It sits at (0.1, 0.1), so beside it:\nAnswer: {tuples(points)}",
    lambda points: f"Candidates: [(0.1, 0.1), (0.2, 0.2)]\n**Final answer:**\n{tuples(points)}",
    lambda points: f"[(0.1, 0.1)]\nWait, that is wrong. It should be {tuples(points)}.",
    lambda points: f"<think>Perhaps [(0.1, 0.1)].</think>\n<answer>{tuples(points)}</answer>",
    lambda points: f"<|begin_of_box|>{json.dumps(points)}<|end_of_box|>",
    lambda points: f"The result is $\\boxed{{{tuples(points)}}}$.",
    lambda points: f"In the form [(x1, y1), (x2, y2), ...], with values in [0, 1]:\n{tuples(points)}",
    lambda points: "<points " + each('x{n}="{x}" y{n}="{y}"', points, " ") + ' alt="cups">cups</points>',
    lambda points: "Counting the <points " + each('x{n}="{x}" y{n}="{y}"', points, " ") + ">cups</points> shows 3.",
    lambda points: each('<point x="{x}" y="{y}" alt="the cup">the cup</point>', points, " "),
    lambda points: each("<point>{x} {y}</point>", points, ""),
    lambda points: each("<ref>a cup</ref><point>[[{x}, {y}]]</point>", points, "\n"),
    lambda points: f"As [y, x]: {json.dumps([point[::-1] for point in points])}",
]


def read(reply, cut=False, coordinates="unit", axis_order="xy"):
    stated = points_evidence(reply, SIZE, cut).answer or ()
    return [tuple(round(value, 6) for value in as_fractions(point, SIZE, coordinates, axis_order)) for point in stated]


@pytest.mark.parametrize("spell", SPELLINGS)
def test_every_spelling_gives_all_its_points(spell):
    for points in ([A], [A, B], [A, B, C]):
        assert read(spell(points)) == points, spell(points)


@pytest.mark.slow
def test_the_longest_count_is_read_whole_in_every_spelling():
    points = [((n + 20) / 100, (97 - n) / 100) for n in range(69)]
    for spell in SPELLINGS:
        assert read(spell(points)) == points, spell(points)[:300]


@settings(max_examples=40)
@given(st.sampled_from(SPELLINGS), st.lists(st.tuples(*[st.integers(2, 479)] * 2), min_size=1, max_size=6, unique=True))
def test_any_pixels_are_read_back(spell, points):
    assert [point.values for point in points_evidence(spell(points), SIZE).answer] == points


@pytest.mark.parametrize(
    ("reply", "points"),
    [
        ("[(0.25, 0.5), (0.25, 0.5), (0, 0), (1, 1)]", [A, A, (0, 0), (1, 1)]),
        ("[(0.25, 0.5), (0.75, 0.125)]\n[(0.25, 0.5), (0.75, 0.125)]", [A, B]),
        ("One spot is (0.25, 0.5). Another is (0.75, 0.125). I like (0.25, 0.5) best.", [A, B]),
        ("A free spot is (0.25, 0.5), next to the mug at (0.1, 0.1).", [A]),
        ("Put it next to the mug at (0.25, 0.5).", [A]),
        ("The red cup at (0.25, 0.5) and the blue cup at (0.75, 0.125).", [A, B]),
        ("It is not at (0.1, 0.1) but at (0.25, 0.5).", [A]),
        ("The picture runs from (0, 0) to (1, 1). The cup is at (0.25, 0.5).", [A]),
        ("Free:\n[(0.25, 0.5)]\nOccupied:\n[(0.1, 0.1), (0.2, 0.2)]", [A]),
        ("Answer: the first is at (0.25, 0.5), and the second at (0.75, 0.125).", [A, B]),
        ("(0.2, 0.4, 0.3, 0.6)", [A]),
        ('[{"bbox_2d": [0.2, 0.4, 0.3, 0.6]}, {"bbox_2d": [0.7, 0.1, 0.8, 0.15]}]', [A, B]),
        ('{"x1": 0.2, "y1": 0.4, "x2": 0.3, "y2": 0.6}', [A]),
        ("<|box_start|>(0.2,0.4),(0.3,0.6)<|box_end|>", [A]),
        ("Its top-left corner is (0.2, 0.4) and its bottom-right corner is (0.3, 0.6).", [A]),
        ("The box is [[0.1, 0.1, 0.9, 0.9]], and a good point is (0.25, 0.5).", [A]),
        ("[(25%, 50%), (75%, 12.5%)]", [A, B]),
        ("I cannot find room near the lamp at (0.1, 0.1).", []),
        ("[(0.25, 0.5)]. I was wrong.", []),
        ("<think>It may be [(0.25, 0.5)]", []),
        ("[]", []),
    ],
)
def test_what_a_reply_commits_to(reply, points):
    assert read(reply) == points


def test_a_list_that_is_cut_off_counts_as_far_as_it_goes_and_reasoning_does_not():
    assert read("Here:\n[(0.25, 0.5), (0.75, 0.125), (0.4, 0.9", cut=True) == [A, B]
    assert read('```json\n[{"point": [0.25, 0.5]}, {"point": [0.7', cut=True) == [A]
    assert read("Let me look.\nThe mug is at (0.25, 0.5), and the", cut=True) == []
    assert read("Let me look.\n1. The mug is at (0.25, 0.5).\n2. The plate", cut=True) == []


def test_the_declared_order_holds_unless_the_axes_are_named():
    assert read('[{"point": [500, 250]}, {"point": [125, 750]}]', False, "permille", "yx") == [A, B]
    assert read('<points coords="1 1 250 500 2 750 125">cups</points>', False, "permille", "yx") == [A, B]


def test_the_span_is_the_list_in_the_stored_reply():
    reply = "<think>(0.1, 0.1)</think> **Answer:** [(0.25, 0.5), (0.75, 0.125)] Done."
    evidence = points_evidence(reply, SIZE)
    assert (evidence.rule, reply[slice(*evidence.span)]) == (Rule.MARKED, "0.25, 0.5), (0.75, 0.125")


def test_prose_gives_every_place_only_if_the_question_asks_for_each():
    reply = "The left cup is at (0.25, 0.5), while the right cup is at (0.75, 0.125)."
    assert read(reply) == [A]
    assert [point.values for point in points_evidence(reply, SIZE, wants_all=True).answer] == [A, B]
