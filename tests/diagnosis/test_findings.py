"""The verdicts and their sentences, on Scores."""

import json
import random
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from simulated import (
    as_lines,
    choice_runs,
    choice_trial,
    chooser,
    curve_runs,
    curve_trial,
    curves,
    findings,
    problems,
    questions,
    tracker,
)

from embench.benchmarks import get_benchmark
from embench.diagnosis.estimates import estimate
from embench.diagnosis.weakest import weakest_first


@pytest.fixture
def generator():
    return random.Random(0)


def found(runs):
    by_check = findings(runs)
    json.dumps([finding.as_json() for finding in by_check.values()], allow_nan=False)
    return by_check


def verdicts(runs):
    return {check: finding.verdict for check, finding in found(runs).items()}


@pytest.mark.slow
def test_a_sound_model_gets_no_problem_in_at_least_nine_trials_of_ten():
    assert fmean(not problems(choice_trial(seed)) for seed in range(40)) >= 0.9
    assert fmean(not problems(curve_trial(seed)) for seed in range(10)) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "check"), [("memorised", "blind"), ("blind to order", "frame_order"), ("leans to A", "position")]
)
def test_a_fault_is_found_in_spite_of_random_errors(fault, check):
    assert fmean(check in problems(choice_trial(seed, fault, [0.8])) for seed in range(20)) >= 0.8


def test_the_interval_covers_the_truth_when_items_of_a_cluster_are_alike():
    generator = np.random.default_rng(0)
    clusters = np.repeat(np.arange(12), [30, *[5] * 11])
    covered = []
    for _ in range(300):
        mean = estimate(generator.normal(0, 30, 12)[clusters], clusters)
        covered.append(mean.low < 0 < mean.high)
    assert 0.9 <= fmean(covered) < 1


def test_values_that_all_agree_still_have_an_interval():
    assert estimate([0] * 12, list("abcdefghijkl")).high == pytest.approx(26.5, abs=0.1)


@pytest.mark.parametrize("fault", [None, "always A", "memorised"])
def test_with_too_few_clusters_every_verdict_is_unclear(generator, fault):
    runs = choice_runs(questions(generator, 90, 9), chooser(generator, 1, fault))
    assert set(verdicts(runs).values()) == {"unclear"}
    assert set(verdicts(curve_runs(curves(generator, 18, 9), tracker(generator, 0))).values()) == {"unclear"}


def test_with_enough_data_a_sound_model_is_ok(generator):
    runs = choice_runs(questions(generator, 150, 50, counts=(2, 4)), chooser(generator, 0.9))
    assert set(verdicts(runs).values()) == {"ok"}
    assert set(verdicts(curve_runs(curves(generator, 40, 40), tracker(generator, 3))).values()) == {"ok"}


def test_controls_say_nothing_of_a_model_at_chance_even_if_it_refuses_to_answer_blind(generator):
    runs = choice_runs(
        questions(generator, 100, 50), lambda _, __, run: None if run == "blind" else generator.choice("ABCD")
    )
    for check in ("blind", "frame_order"):
        assert found(runs)[check].verdict == "unclear"
        assert found(runs)[check].says.startswith("It is not clearly above chance")


def test_replies_that_cannot_be_read_are_a_problem_of_format_and_of_nothing_else(generator):
    runs = choice_runs(questions(generator, 40, 20), lambda *_: None)
    assert verdicts(runs) == {"blind": "unclear", "frame_order": "unclear", "position": "unclear", "format": "problem"}
    runs["plain"] = [replace(score, status="truncated") for score in runs["plain"]]
    assert "cut off (raise --max-new-tokens)" in found(runs)["format"].says


def test_an_official_score_above_the_careful_one_is_no_loss(generator):
    runs = choice_runs(questions(generator, 40, 20), lambda *_: "A")
    runs["plain"] = [replace(score, official={"accuracy": 1}) for score in runs["plain"]]
    assert found(runs)["format"].verdict == "ok"
    assert "better than a careful reading" in found(runs)["format"].says


def test_a_control_that_scores_better_is_a_problem(generator):
    runs = choice_runs(questions(generator, 40, 20), lambda _, truth, run: "A" if run == "plain" else truth)
    assert found(runs)["blind"].says.startswith("It scores better without the pictures")
    assert found(runs)["frame_order"].says.startswith("Reversing the frames improves its score")
    assert problems(runs) == {"blind", "frame_order"}


def test_tasks_that_need_no_order_do_not_hide_one_that_does(generator):
    runs = choice_runs(questions(generator, 72, 72, tasks=6), chooser(generator, 1))
    assert found(runs)["frame_order"].verdict == "ok"
    assert found(runs)["frame_order"].says.endswith('not on the tasks "task1", "task2", "task3" and 2 more')
    # Three items are too few to prove it, but they forbid saying that the order is unused.
    runs = choice_runs(questions(generator, 60, 60, tasks=20), chooser(generator, 1))
    assert found(runs)["frame_order"].verdict == "unclear"
    assert 'the task "task0" (from 100% to 0%)' in found(runs)["frame_order"].says


def test_one_memorised_task_is_named(generator):
    def model(question, truth, run):
        return generator.choice("ABCD") if run == "blind" and question.task != "task1" else truth

    blind = found(choice_runs(questions(generator, 60, 60, tasks=3), model))["blind"]
    assert blind.verdict == "problem"
    assert blind.says.startswith('It scores as well without the pictures on the task "task1" (from 100% to 100%')


def test_always_a_is_found_although_most_labels_are_a(generator):
    asked = questions(generator, 40, 12, share_of_a=0.9)
    position = found(choice_runs(asked, chooser(generator, 1, "always A")))["position"]
    assert (position.verdict, position.figures["picked"], position.figures["right"]) == ("problem", 100, 25)
    assert not problems(choice_runs(asked, chooser(generator, 1)))


def test_places_are_named_in_words_where_no_letter_names_them(generator):
    runs = choice_runs(questions(generator, 40, 40, counts=(2,)), lambda *_: "A", kind="phrase")
    assert found(runs)["position"].says.startswith("It picks the first option on 100% of rotations")
    runs = choice_runs(questions(generator, 40, 40, counts=(2, 3, 4)), lambda question, *_: question.letters[-1])
    assert found(runs)["position"].says.startswith("It picks the last option on 100% of rotations")


def test_a_place_that_is_never_picked_is_a_problem(generator):
    runs = choice_runs(
        questions(generator, 40, 40), lambda _, truth, run: generator.choice("ABC") if truth == "D" else truth
    )
    assert found(runs)["position"].says.startswith("It picks D on only 0% of rotations")


def test_true_progress_that_is_a_ramp_cannot_tell_a_model_from_one(generator):
    rows = curves(generator, 20, 20, are_ramps=True)
    sound = verdicts(curve_runs(rows, tracker(generator, 0)))
    assert (sound["ramp"], sound["blind"], sound["frame_order"]) == ("unclear", "unclear", "ok")
    assert problems(curve_runs(rows, tracker(generator, 0, "ramp"))) == {"frame_order"}


@pytest.mark.parametrize("seconds", [3, 9, 60])
def test_a_ramp_with_the_wrong_times_is_still_a_ramp(generator, seconds):
    runs = curve_runs(curves(generator, 20, 20), lambda *_: as_lines(np.linspace(0, 100, seconds)))
    assert "ramp" in problems(runs)


def test_curves_that_the_official_rule_cannot_read_are_lost_to_format(generator):
    runs = curve_runs(curves(generator, 12, 12), tracker(generator, 0, "JSON"))
    assert problems(runs) == {"format"}
    assert found(runs)["format"].says.startswith("100% [74, 100] of the curves are lost to format")


def test_a_run_in_which_every_item_failed_has_nothing_to_compare(generator):
    runs = choice_runs(questions(generator, 12, 12), chooser(generator, 1))
    failed = {"status": "failed", "answer": None, "official": {}, "careful": {}, "facts": {"kind": "choice"}}
    runs = {run: [replace(score, **failed) for score in scores] for run, scores in runs.items()}
    for finding in found(runs).values():
        assert finding.verdict == "unclear" and finding.says.endswith("12 failed items left out")


def test_the_weakest_task_has_come_the_least_way_from_chance_towards_people():
    scores = {"memory": 0.45, "affordance": 0.55, "shape": 0.9, "direction": None, "route": 1}
    summary = {
        "metrics": {"accuracy": {"name": "accuracy"}},
        "tasks": scores,
        "scores": {"official": {task: {"accuracy": value} for task, value in scores.items()}},
        "chance": {"memory": {"accuracy": 0.25}, "affordance": {"accuracy": 0.5}},
    }
    standings = weakest_first(get_benchmark("sawbench"), summary, "official")
    assert [(each.task, each.human) for each in standings] == [
        ("affordance", 0.7901),
        ("memory", 0.885),
        ("shape", 0.9762),
    ]
    assert not weakest_first(get_benchmark("sawbench"), summary | {"tasks": ["memory", "direction"]}, "official")


def test_declining_without_the_pictures_is_not_taken_for_using_them(generator):
    choices = choice_runs(questions(generator, 40, 20), lambda _, truth, run: None if run == "blind" else truth)
    progress = curve_runs(curves(generator, 12, 12), lambda truth, run: "No." if run == "blind" else as_lines(truth))
    for runs in (choices, progress):
        blind = found(runs)["blind"]
        assert (blind.verdict, blind.figures["control_unanswered"]) == ("ok", 100)
        assert "100% of those replies give no answer, which would hide memorised answers" in blind.says
        assert "uses the pictures" not in blind.says


def test_far_worse_than_the_ramp_is_a_problem_even_where_the_truth_is_one(generator):
    rows = curves(generator, 12, 12, are_ramps=True)
    ramp = found(curve_runs(rows, lambda truth, _: as_lines([50] * len(truth))))["ramp"]
    assert ramp.verdict == "problem" and ramp.says.startswith("It does far worse than the ramp")
    ramp = found(curve_runs(rows, tracker(generator, 6)))["ramp"]
    assert ramp.verdict == "unclear" and ramp.says.startswith("It does worse than the ramp")


@pytest.mark.parametrize(("wrong_in", "remark"), [("plain", ":"), ("reversed", " by more than luck would:")])
def test_the_order_is_said_to_change_nothing_only_if_it_does(generator, wrong_in, remark):
    def model(question, truth, run):
        return None if (question.id, run) == ("q0", wrong_in) else truth

    order = found(choice_runs(questions(generator, 40, 40), model))["frame_order"]
    assert order.verdict == "problem"
    assert order.says.startswith(f"Reversing the frames does not lower its score{remark}")


def test_a_position_that_is_preferred_on_one_task_is_named_and_a_slight_preference_is_not_denied(generator):
    model = chooser(generator, 1, "A on one task")
    asked = questions(generator, 120, 120, tasks=8)
    position = found(choice_runs(asked, model))["position"]
    assert position.verdict == "problem"
    assert position.says.startswith('On the task "task0" it picks A on 100% of rotations')
    runs = choice_runs(asked, model)
    runs["circular"] = [replace(score, task="all") for score in runs["circular"]]
    position = found(runs)["position"]
    assert position.verdict == "unclear" and position.says.startswith("It has a preference for a position, which may")


def test_nothing_is_said_to_be_lost_or_added_unless_it_is(generator):
    runs = choice_runs(questions(generator, 40, 20), lambda _, truth, __: generator.choice("ABCD".replace(truth, "")))
    assert found(runs)["format"].says.endswith("the official rule and a careful reading give the same score")
    assert found(runs)["blind"].says == "It scores 0%, so taking the pictures away shows nothing"
    # The official rule stretches curves with the wrong times into better ones.
    runs = curve_runs(curves(generator, 12, 12), lambda truth, _: as_lines(truth).replace("s,", "0s,"))
    assert found(runs)["format"].figures["added_error"] < -10
    assert found(runs)["format"].says.startswith("So far the official rule drops no curve")
