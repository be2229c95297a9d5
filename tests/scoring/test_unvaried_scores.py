"""Intervals of scores that no resampling varies."""

import pytest

from embench.benchmarks import get_benchmark
from embench.scoring.intervals import intervals, resample
from embench.scoring.totals import run_clusters
from embench.types import Score


def headline_interval(name, **tasks):
    """Each task has a count of items, and the value of them all."""
    benchmark = get_benchmark(name)
    scores = []
    for task, (count, value) in tasks.items():
        values = {"accuracy": value}
        scopes = benchmark.scopes({"task": task, "kind": "points"})
        shared = {"official": values, "scopes": scopes, "facts": {"kind": "points"}}
        scores += [Score(f"{task}/{at}", task, "ok", cluster=f"{task}/{at}", **shared) for at in range(count)]
    (draws,) = resample([benchmark.totals(scores, "official")], scores)
    return intervals(draws, run_clusters(benchmark, scores), benchmark.metrics_of(scores))["overall"]["score"]


def test_only_the_clusters_that_count_towards_the_headline_bound_it():
    found = headline_interval("refspatial", location=(14, 1), placement=(11, 1), unseen=(6, 0))
    assert found == pytest.approx([0.025 ** (1 / 25), 1])
    assert headline_interval("refspatial", unseen=(12, 0)) == pytest.approx([0, 1 - 0.025 ** (1 / 12)])


def test_a_mean_of_tasks_that_are_all_right_or_all_wrong_claims_no_certainty():
    assert headline_interval("robospatial", context=(14, 0), compatibility=(11, 1), configuration=(13, 1)) is None


def test_a_score_that_is_the_same_on_every_cluster_keeps_its_interval():
    assert headline_interval("where2place", seen=(14, 0.5), unseen=(11, 0.5)) == [0.5, 0.5]
