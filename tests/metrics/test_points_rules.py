"""The publishers' rules for several points, in the corners that the generated cases do not reach."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from embench.metrics.points_in_mask.publishers import PUBLISHERS
from embench.metrics.points_in_mask.verdict import Case

LEVELS = np.random.default_rng(0).integers(0, 3, (9, 12), dtype=np.uint8) * 100
RIGHT_HALF = Image.fromarray(np.repeat([[0] * 5 + [255] * 5], 10, axis=0).astype(np.uint8))


def verdict(name, reply, coordinates="unit", mask=RIGHT_HALF, count=None):
    order = "yx" if coordinates == "permille" else "xy"
    result = PUBLISHERS[name].official(Case(reply, mask, mask.size, mask.size, count, coordinates, order))
    return result.fault or result.value


def mean_of(pixels, levels):
    worth = [levels[y, x] if 0 <= x < 12 and 0 <= y < 9 else 0 for x, y in pixels]
    return np.mean(worth) if worth else 0


@settings(max_examples=60)
@given(st.tuples(*[st.integers(-4, 16)] * 4), st.tuples(*[st.integers(-2, 13)] * 2))
def test_a_box_is_worth_what_its_pixels_are_one_by_one(box, point):
    x1, y1, x2, y2 = box
    reply = f"{box} and {point}"
    mask = Image.fromarray(LEVELS)
    pixels = [(x, y) for x in range(x1, x2) for y in range(y1, y2)]
    expected = "dropped" if x2 < x1 or y2 < y1 else pytest.approx(mean_of([*pixels, point], LEVELS > 0))
    assert verdict("refspatial", reply, "pixel", mask) == expected
    if min(x2, y2) >= 0:  # From the far edge there would be too many pixels to list.
        sliced = [(x, y) for x in range(640)[x1:x2] for y in range(480)[y1:y2]]
        assert verdict("where2place", reply, mask=mask) == pytest.approx(mean_of([*sliced, point], LEVELS / 255))


@pytest.mark.parametrize(
    ("name", "coordinates", "reply", "expected"),
    [
        ("refspatial", "pixel", "(7.0, 1) (1, 1, 2.0, 2)", "dropped"),
        ("refspatial", "pixel", "(7., 1) (1, 1, 2, 2)", "raises"),
        ("refspatial", "unit", "(0.7, -0.06)", 1),
        ("refspatial", "unit", "(0.7, 0.5, 0.7, 0.9)", 0),
        ("refspatial", "percent", 'x1="70" y2="-6" x2="+70" y2="5"', 1),
        ("refspatial", "permille", '```\n[{"point": ["1", "700"]}]```', "dropped"),
        ("refspatial", "permille", '```\n{"points": []}```', "dropped"),
        ("refspatial", "permille", '```\n{"label": 1}```', 0),
        ("refspatial", "permille", '```\n[[1, 700], "cup", {"point": [1, 700]}]```', 1),
        ("refspatial", "permille", '```json [{"point": [1, 700]}]```', 0),
        ("where2place", "unit", "(-635, 0, -630, 2)", 1),
        ("robospatial", "unit", "( .5 , 9 ]", 0),
        ("robospatial", "unit", "[0.51, -3.)", 1),
        ("robospatial", "unit", "[[(1e-1, 0), (2e-1, 0)], (9e-1, 0)]", 0),
        ("robospatial", "unit", "[[(1e-1, 0)], (9e-1, 0)]", 1),
        ("pointbench", "pixel", '[{"point": [7, -0.6]}, 3]', 1),
        ("pointbench", "pixel", '[{"point": ["7.0", "1"]}]', 0),
        ("pointbench", "permille", '[{"point": [1, 700]}, {"point": ["1", 700]}]', 0),
        ("pointbench", "permille", "[[1 , 100], [1, 700]]", 1),
    ],
)
def test_a_rules_quirks(name, coordinates, reply, expected):
    assert verdict(name, reply, coordinates) == expected


def test_a_palette_mask_is_read_by_its_indices_where_the_publisher_does_so():
    mask = RIGHT_HALF.point(lambda level: level // 255)
    mask.putpalette([0, 0, 0, 0, 255, 0])
    assert verdict("refspatial", "(0.7, 0.5)", mask=mask) == verdict("robospatial", "(0.7, 0.5)", mask=mask) == 1
    assert verdict("pointbench", '[{"point": [7, 5]}]', "pixel", mask) == 0
