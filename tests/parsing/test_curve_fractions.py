"""Curves whose progress is written as fractions."""

import pytest

from embench.parsing.curve import curve_evidence, official_curve, parse_curve

FRACTIONS = [
    '[{"time": 0, "progress": 0}, {"time": 0.5, "progress": 0.18}, {"time": 2, "progress": 1}]',
    'It is 50% done by then.\nAnswer: {"times": [0, 0.5, 2], "progress": [0, 0.18, 1.0]}',
    "Time: 0s, Progress: 0\nTime: 0.5s, Progress: 0.18\nTime: 2s, Progress: 1",
    "| Time | Progress |\n|---|---|\n| 0 | 0 |\n| 0.5 | 0.18 |\n| 2 | 1 |",
]


@pytest.mark.parametrize("reply", FRACTIONS)
def test_fractions_are_read_as_percentages(reply):
    assert parse_curve(reply) == [(0, 0), (0.5, 18), (2, 100)]
    assert curve_evidence(reply, as_written=True).answer == [(0, 0), (0.5, 0.18), (2, 1)]
    assert official_curve(reply, [0, 1]) == []


@pytest.mark.parametrize(
    ("reply", "last"),
    [
        ("Time: 0s, Progress: 0\nTime: 2s, Progress: 0.5 %", 0.5),
        ("Time: 0s, Progress: 0\nTime: 2s, Progress: 0.5 percent", 0.5),
        ("| Time | Progress (%) |\n|---|---|\n| 0 | 0 |\n| 2 | 0.5 |", 0.5),
        ('[{"time": 0, "progress": 0}, {"time": 2, "progress": 1}]', 1),
        ('[{"time": 0, "progress": 0.5}, {"time": 2, "progress": 1.5}]', 1.5),
    ],
)
def test_values_that_may_be_percentages_stay_as_they_are(reply, last):
    assert parse_curve(reply)[-1] == (2, last)
