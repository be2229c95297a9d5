"""A release that lacks a file gives a run that says so wherever its score stands."""

import json
import re
import shutil

import letter_releases
import point_releases
import pytest
from helpers import adapter, edit_json, summary
from letter_models import numbered_pictures

import embench
from embench.data.folder import Folder
from embench.data.missing_shards import missing_shards

BLIND = ["--model", adapter("Says"), "--baseline", "blind"]


@pytest.fixture
def pictures(tmp_path):
    return numbered_pictures(tmp_path / "pictures", 40)


def write_half_of_erqa(folder, pictures):
    letter_releases.write_erqa(folder, pictures)
    (folder / "data/test-00000-of-00001.parquet").rename(folder / "data/test-00000-of-00002.parquet")


def without_partial(stored):
    """A summary as earlier releases wrote it."""
    del stored["partial"]


@pytest.mark.parametrize(
    ("names", "missing"),
    [
        (["a-00000-of-00002.parquet", "a-00001-of-00002.parquet"], []),
        (["a-00001-of-00002.parquet", "a-00002-of-00002.parquet"], []),
        (["a-00000-of-00002-9f.parquet", "a-00001-of-00002-3c.parquet"], []),
        (["a-00001-of-00002.parquet", "b-00000-of-00002.parquet"], ["a-00000-of-00002.parquet"]),
        (["a-2-of-2.jsonl"], ["a-1-of-2.jsonl"]),
        (["a.parquet"], []),
    ],
)
def test_shards_are_missed_by_their_names(names, missing, tmp_path):
    for name in names:
        (tmp_path / name).touch()
    assert missing_shards(Folder(tmp_path), names[:1]) == missing


@pytest.mark.slow
def test_each_kind_of_gap_is_named_and_makes_the_run_partial(cli, pictures, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    write_half_of_erqa(data / "erqa", pictures)
    for name in ("blink", "sat"):
        letter_releases.WRITERS[name](data / name, pictures)
    shutil.rmtree(data / "blink/Jigsaw")
    point_releases.write_pointbench(data / "pointbench", pictures)
    (data / "pointbench/pixmo_metadata.csv").unlink()
    gaps = {"erqa": "test-00001-of-00002.parquet", "blink": "no items of jigsaw", "pointbench": "no items of steerable"}

    ran = cli("run", "erqa,blink,pointbench,sat", "--data", data, "--out", out, *BLIND)
    for status, said in (ran, cli("score", out)):
        assert status == 0 and re.search(r"\nsat .* complete\n", said)
        for name, gap in gaps.items():
            assert re.search(rf"\n{name}: .*\(partial\)\n", said) and re.search(rf"\n{name} .* partial\n", said)
            assert summary(out / name)["complete"] and gap in summary(out / name)["warnings"][0]
        assert "only 13 of 14 tasks, without jigsaw" in said
        assert said.count("no pixmo_metadata.csv") == 2  # Once as a warning, and once as a departure.

    edit_json(out / "blink/summary.json", without_partial)
    (row,) = json.loads(cli("table", out, "--format", "json")[1])["rows"]
    assert {name for name, flags in row["flags"].items() if "partial" in flags} == set(gaps)
    assert cli("compare", out)[1].count("(partial)") == 3
    assert list(json.loads(cli("compare", out, "--json")[1])["benchmarks"]) == list(row["flags"])

    chosen = embench.score(out / "blink", task="counting")["blink"]
    cli("run", "blink", "--data", data, "--out", tmp_path / "chosen", "--task", "counting", *BLIND)
    for found in (chosen, summary(tmp_path / "chosen/blink")):
        assert found["partial"] and "no items of" not in " ".join(found["warnings"])


@pytest.mark.slow
def test_a_build_remembers_a_missing_shard_and_installs_without_progress_bars(cli, pictures, tmp_path, monkeypatch):
    write_half_of_erqa(tmp_path / "erqa", pictures)
    said = cli("build", "erqa", "--data", tmp_path / "erqa", "--out", tmp_path / "root")[1]
    assert "lacks data/test-00001-of-00002.parquet" in said
    cli("run", "erqa", "--data", tmp_path / "root", "--out", tmp_path / "out", *BLIND)
    found = summary(tmp_path / "out/erqa")
    assert found["partial"] and "test-00001-of-00002" in found["warnings"][0]

    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("embench.hub.caches.METRICS", ())
    status, said = cli("install", "--root", tmp_path / "root")
    assert status == 0 and "Installing embench/erqa" in said and "Generating" not in said
