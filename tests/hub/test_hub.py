"""Downloading, publishing and installing, with the real Hub clients against a loopback Hub."""

import shutil

import pytest
from helpers import EMBENCH, adapter, edit_json, process, python, summary, write_lines

pytestmark = pytest.mark.slow
USE = """
import datasets, evaluate, json, sys
sys.modules["embench"] = None  # Nothing that is loaded may need it.
bear, vpb = datasets.load_dataset("{0}/bear"), datasets.load_dataset("{0}/vpb")
boxes = datasets.load_dataset("{0}/bear", "general_object_bbox", split="test")
streamed = datasets.load_dataset("{0}/bear", split="test", streaming=True)
references = [row["reference"] for split in vpb.values() for row in split]
print(json.dumps([
    {{row["id"]: row["question"] for row in bear["test"]}}, [row["id"] for row in streamed], list(vpb),
    evaluate.load("{0}/vpb_progress").compute(
        predictions=[{{"frames": [0, 60], "progress": [0, 95]}}] * 4, references=references),
    evaluate.load("{0}/mask_iou").compute(predictions=[[0, 0, 1, 1]] * 2, references=boxes["mask"]),
    evaluate.load("{0}/point_in_mask").compute(predictions=[[0, 0], []], references=boxes["mask"]),
    evaluate.load("{0}/interval_match").compute(
        predictions=["1,200 g"], references=['{{"interval": [1200, 1200], "units": ["g"]}}'], protocol="careful"),
    evaluate.load("{0}/multiple_choice").compute(
        predictions=["It is a jar."], references=[{{"options": ["a mug", "a jar"], "answer": "B"}}]),
]))
"""


@pytest.fixture(scope="module")
def from_the_root(built):
    found = python(USE.format("embench"), cwd=built)
    assert len(found[0]) == len(found[1]) == 27 and found[4]["iou"] > 0
    assert found[6]["accuracy"] == found[7]["accuracy"] == 1
    return found


def test_only_what_the_tasks_need_is_downloaded(hub, releases, tmp_path):
    for name, repo in (
        ("bear", "yqi19/BEAR-benchmark"),
        ("sawbench", "ucsbai/SAW-Bench"),
        ("vpb", "InternRobotics/VLAC-Cut-Benchmark"),
    ):
        hub.add(repo, releases / name)
    hub.repos["datasets/InternRobotics/VLAC-Cut-Benchmark"] |= {
        "splits/train.json": b"[]",
        "data/train_videos.tar": b"",
    }

    def fetched(*command):
        hub.fetched.clear()
        said = process(*EMBENCH, *command, env=hub.env(tmp_path), cwd=tmp_path).stderr
        return sorted(hub.fetched), said

    files, said = fetched("build", "bear", "--task", "path_planning", "--out", "root")
    assert files == [
        f"spatial_reasoning/{name}"
        for name in ("images/path_planning_0.png", "path_planning_official.json", "videos/path_planning_0.mp4")
    ]
    assert "differs from the published counts" in said
    files, said = fetched("run", "sawbench", "--task", "memory", "--limit", 1, "--model", "echo", "--out", "run")
    assert len(files) == 2 and files[0] == "data/memory.parquet" and said.index("biometric") < said.index("Downloading")
    assert fetched("score", "run")[0] == []
    given = write_lines(
        tmp_path / "p.jsonl", [{"id": "demo/test_expert_seen/observation.images.front/episode_0", "text": ""}]
    )
    assert fetched("score", "vpb", "--predictions", given, "--task", "test_expert_seen", "--out", "run")[0] == [
        "checksums.sha256",
        "splits/test_expert_seen.json",
    ]
    files, _ = fetched("build", "vpb", "--out", "root")
    assert "data/test_videos.tar" in files and not any("train" in name for name in files)
    process(
        *EMBENCH,
        "run",
        "vpb",
        "--model",
        "echo",
        "--out",
        tmp_path / "offline",
        env=hub.env(tmp_path) | {"HF_HUB_OFFLINE": "1"},
    )


def test_a_bad_checksum_or_an_absent_repository_stops_the_build(hub, releases, tmp_path):
    def build(status):
        return process(*EMBENCH, "build", "vpb", "--out", tmp_path, env=hub.env(tmp_path), status=status).stderr

    assert "--data" in (said := build(2)) and "Traceback" not in said
    hub.add("InternRobotics/VLAC-Cut-Benchmark", releases / "vpb")
    hub.repos["datasets/InternRobotics/VLAC-Cut-Benchmark"]["data/test_videos.tar"] += b"!"
    assert "data/test_videos.tar: its sha256 checksum" in build(2) and not (tmp_path / "embench/vpb").exists()


def test_what_is_published_loads_in_an_empty_cache_with_the_same_rows_and_scores(hub, built, from_the_root, tmp_path):
    def publish(*flags, status=0):
        done = process(
            *EMBENCH,
            "publish",
            "--namespace",
            "lab",
            "--root",
            built,
            *flags,
            env=hub.env(tmp_path / "author"),
            status=status,
        )
        return done.stdout + done.stderr

    assert "CC BY-NC 4.0" in publish("--dry-run") and "--accept-terms sawbench" in publish(status=2) and not hub.repos
    publish("--accept-terms", "bear,sawbench,vpb")
    published = {repo: dict(files) for repo, files in hub.repos.items()}
    hub.repos["datasets/lab/bear"]["data/old.parquet"] = b"stale"
    publish("--accept-terms", "bear,sawbench,vpb")
    assert hub.repos == published and len(published) == 11 and all(hub.private.values())

    env = hub.env(tmp_path / "reader")
    assert python(USE.format("lab"), env=env, cwd=tmp_path) == from_the_root
    process(
        *EMBENCH,
        "run",
        "sawbench",
        "--data",
        "lab/sawbench",
        "--model",
        adapter("Looker"),
        "--out",
        "run",
        env=env,
        cwd=tmp_path,
    )
    assert summary(tmp_path / "run/sawbench")["scores"]["official"]["overall"]["accuracy"] == 1
    hub.private["datasets/lab/bear"] = False
    assert "exists and is public" in publish("--accept-terms", "bear,sawbench,vpb", status=2)


def test_after_install_the_names_load_anywhere_and_a_rebuild_is_picked_up(
    hub, built, own_releases, from_the_root, tmp_path
):
    root, env = shutil.copytree(built, tmp_path / "root"), hub.env(tmp_path)
    process(*EMBENCH, "install", "--root", root, env=env)
    offline = env | {"HF_HUB_OFFLINE": "1", "HF_EVALUATE_OFFLINE": "1"}
    assert python(USE.format("embench"), env=offline, cwd=own_releases) == from_the_root

    edit_json(
        own_releases / "bear/bbox/general_object_bbox_official.json", lambda rows: rows[0].update(question="New?")
    )
    process(*EMBENCH, "build", "bear", "--data", own_releases, "--out", root)
    process(*EMBENCH, "install", "--root", root, env=env)
    shutil.rmtree(root)
    found = python(USE.format("embench"), env=env, cwd=own_releases)  # Online, at a Hub that has no such names.
    assert found[0] == from_the_root[0] | {"general_object_bbox/0": "New?"} and found[1:] == from_the_root[1:]


def test_your_own_benchmark_from_the_hub(hub, built, tmp_path):
    shard = next((built / "embench/measurebench/data/real_world").iterdir()).read_bytes()
    hub.repos["datasets/lab/gauges"] = {
        "data/test-00000-of-00001.parquet": shard,
        "data/train-00000-of-00001.parquet": b"unread",
    }
    process(
        *EMBENCH, "run", "lab/gauges", "--model", adapter("Looker"), "--out", "run", env=hub.env(tmp_path), cwd=tmp_path
    )
    process(*EMBENCH, "score", "run", env=hub.env(tmp_path), cwd=tmp_path)
    assert summary(tmp_path / "run/gauges")["scores"]["official"]["overall"]["accuracy"] == pytest.approx(1 / 3)
