"""A dataset's row says how it is judged, and the modules go by it."""

import pytest
from PIL import Image

from embench.metrics.multiple_choice.multiple_choice import MultipleChoice
from embench.metrics.points_in_mask.points_in_mask import PointsInMask
from embench.metrics.points_in_mask.points_rule import Goal
from embench.metrics.points_in_mask.publishers import PUBLISHERS, benchmark_of


def accuracy(reply, goal, **options):
    mask = Image.new("L", (8, 8))
    mask.paste(255, (4, 0, 8, 8))
    row = {"kind": "points", "mask": mask, "reference": goal.as_reference()}
    return PointsInMask(keep_in_memory=True).compute(predictions=[reply], references=[row], **options)["accuracy"]


def test_each_benchmark_is_known_by_its_goal():
    assert [benchmark_of(publisher.goal()) for publisher in PUBLISHERS.values()] == list(PUBLISHERS)
    assert benchmark_of(PUBLISHERS["pointbench"].goal(3)) == "pointbench"
    assert benchmark_of(Goal()) is benchmark_of(Goal("all", 3)) is None


def test_a_row_of_points_chooses_the_rule_and_the_scale():
    goal = PUBLISHERS["pointbench"].goal()
    assert accuracy('[{"point": [6, 4]}, {"point": [1, 1]}]', goal) == 1
    assert accuracy("Either (6, 4) or (1, 1).", goal, protocol="careful") == 0
    assert accuracy("Either (0.7, 0.5) or (0.1, 0.1).", PUBLISHERS["where2place"].goal(), protocol="careful") == 0.5
    with pytest.raises(ValueError, match="rows of pointbench"):
        accuracy("[]", goal, benchmark="refspatial")


def test_a_row_of_a_users_table_has_no_official_rule():
    assert accuracy('[{"point_2d": [0.75, 0.5]}]', Goal()) == 1


def test_a_letter_is_no_answer_to_a_row_of_phrases():
    row = {"kind": "phrase", "options": ["rotated left", "rotated right"], "letters": ["A", "B"], "reference": "A"}
    module = MultipleChoice(keep_in_memory=True)
    scores = [module.compute(predictions=[reply], references=[row])["accuracy"] for reply in ("A", "B. Rotated left")]
    assert scores == [0, 1]
