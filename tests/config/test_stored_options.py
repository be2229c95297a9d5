"""What `embench score` stores for the next time, and how each stored option is undone."""

import json
from dataclasses import fields

import pytest
from helpers import adapter, summary

import embench
from embench.config import Scoring

CHANGES = [
    ("--coordinates permille", "--coordinates unit"),
    ("--coordinates native --model Qwen2.5-VL", "--coordinates unit"),
    ("--axis-order yx", "--axis-order xy"),
    (f"--judge {adapter('Says')} --judge-all", "--judge none"),
    ("--eval-points dense", "--eval-points 1"),
    ("--success-threshold 0", "--success-threshold 90"),
    ("--clip-range -5,5", "--clip-range none"),
    ("--no-interpolate", "--interpolate"),
]


def stored(folder):
    return json.loads((folder / "run.json").read_text())["scoring"]


@pytest.mark.lengthy
def test_every_stored_option_is_kept_until_it_is_undone(cli, releases, tmp_path):
    first = embench.run("vpb", adapter("Looker"), tmp_path, data=releases, frames=2, limit=1)["vpb"]
    defaults, touched = stored(tmp_path / "vpb"), set()
    for change, undoing in CHANGES:
        assert cli("score", tmp_path, *change.split())[0] == cli("score", tmp_path)[0] == 0
        changed = {name for name, value in stored(tmp_path / "vpb").items() if value != defaults[name]}
        assert changed, change
        touched |= changed
        assert cli("score", tmp_path, *undoing.split())[0] == 0
        assert stored(tmp_path / "vpb") == defaults and summary(tmp_path / "vpb") == first
    # A run's replies are always read by the method that they were asked by.
    assert touched == {each.name for each in fields(Scoring)} - {"method"}


@pytest.mark.parametrize(
    ("change", "undoing", "name"),
    [
        ({"no_interpolate": True}, {"no_interpolate": False}, "interpolate"),
        ({"judge": adapter("Says"), "judge_all": True}, {"judge_all": False}, "judge_all"),
        ({"clip_range": (0, 1)}, {"clip_range": []}, "clip_range"),
    ],
)
def test_undoing_from_python(change, undoing, name, releases, tmp_path):
    embench.run("sawbench", "echo", tmp_path, data=releases, frames=1, task="memory", **change)
    assert stored(tmp_path / "sawbench")[name] != getattr(Scoring(), name)
    embench.score(tmp_path, **undoing)
    assert stored(tmp_path / "sawbench")[name] == getattr(Scoring(), name)


def test_scoring_a_part_does_not_narrow_the_next_score(releases, tmp_path):
    whole = embench.run("sawbench", adapter("Looker"), tmp_path, data=releases)
    part = embench.score(tmp_path, task="memory", limit=1)["sawbench"]
    assert part["counts"]["total"] == 1 and "1 of 2 items (--limit 1)" in part["departures"]
    assert embench.score(tmp_path) == whole
