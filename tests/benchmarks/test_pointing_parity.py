"""The four pointing benchmarks give every case and total what their publishers' evaluators gave."""

import base64
import io
import json
from collections import Counter

import point_releases
import pytest
from helpers import DATA, lines, summary, write_lines
from PIL import Image

from embench.metrics.points_in_mask.points_in_mask import PointsInMask

READERS = {
    "fractions": ("unit", "xy"),
    "pixels": ("pixel", "xy"),
    "molmo": ("percent", "xy"),
    "gemini": ("permille", "yx"),
}
RULES = [
    *(("refspatial", reader) for reader in READERS),
    ("robospatial", "mask"),
    ("where2place", None),
    ("pointbench", "pixels"),
    ("pointbench", "gemini"),
]
USUAL_READERS = {"refspatial": "fractions", "robospatial": "mask", "where2place": None, "pointbench": "pixels"}


class Scripted:
    """Replies by a picture's colour, which is its case's number. `model_name` is the benchmark."""

    def __init__(self, model_name):
        self.cases = lines(DATA / f"parity/more/{model_name}.jsonl")

    def generate(self, text, images):
        (picture,) = images
        return self.cases[picture.getpixel((0, 0))[0]]["reply"]


def cases_of(name):
    cases = lines(DATA / f"parity/more/{name}.jsonl")
    rows_so_far = Counter()
    for number, case in enumerate(cases):
        case["mask"] = case["mask"] and base64.b64decode(case["mask"])
        size = case.get("image_size") or (Image.open(io.BytesIO(case["mask"])).size if case["mask"] else (8, 8))
        case["picture"] = point_releases.encoded(Image.new("RGB", size, (number, 0, 0)))
        task = case.get("split") or case["category"]
        own_id = case.get("id", case.get("question_id", case.get("image_filename", rows_so_far[task])))
        case["item"] = f"{task}/{own_id}"
        rows_so_far[task] += 1
    return cases


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("releases")
    for name in USUAL_READERS:
        getattr(point_releases, f"{name}_layout")(root / name, cases_of(name))
    return root


def flags(reader):
    return ["--coordinates", READERS[reader][0], "--axis-order", READERS[reader][1]] if reader in READERS else []


def verdicts_of(cases, reader):
    return [case["official"][reader] if reader else case["official"] for case in cases]


def published_totals(name, reader, cases):
    expected = json.loads((DATA / f"parity/more/{name}.expected.json").read_text())
    if name == "where2place":
        return {"overall": expected["accuracy"]}
    expected = expected[reader]
    if name == "robospatial":
        return expected["by_category"] | {"overall": expected["leaderboard_total"], "pooled": expected["accuracy"]}
    if name == "pointbench":
        overall = {"overall": expected["derived"]["average"], "pooled": expected["success"] / expected["total"]}
        return expected["derived"]["by_category"] | overall
    # The replies that stop the evaluator were withheld from it, and are wrong here.
    stopping = Counter(case["split"] for case in cases if case["official"][reader] == "raises")
    splits = {
        split: total["accuracy"] * total["evaluated"] / (total["evaluated"] + stopping[split])
        for split, total in expected.items()
    }
    return splits | {"overall": (splits["location"] + splits["placement"]) / 2}


def check(run, name, reader):
    cases = cases_of(name)
    verdicts = verdicts_of(cases, reader)
    scores = {score["id"]: score["official"]["accuracy"] for score in lines(run / name / "scores.jsonl")}
    wanted = [{"dropped": None, "raises": 0}.get(verdict, verdict) for verdict in verdicts]
    assert scores == pytest.approx({case["item"]: value for case, value in zip(cases, wanted, strict=True)}, abs=1e-9)

    result = summary(run / name)
    for scope, value in published_totals(name, reader, cases).items():
        found = result["scores"]["official"][scope]
        assert found.get("score", found["accuracy"]) == pytest.approx(value, abs=1e-4 if name == "refspatial" else 1e-9)
    assert result["headline"]["metric"] == "score" and result["complete"]
    said = "\n".join(result["departures"] + result["warnings"])
    assert (f"reader `{reader}`" in said) == (reader in READERS)
    assert (f"{verdicts.count('dropped')} item" in said and "dropped from" in said) == ("dropped" in verdicts)
    assert (f"{verdicts.count('raises')} replies that would stop" in said) == ("raises" in verdicts)


@pytest.mark.parametrize(("name", "reader"), RULES)
def test_the_module_gives_the_mean_of_the_publishers_verdicts(name, reader):
    cases = [case for case in cases_of(name) if case["mask"]]
    verdicts = verdicts_of(cases, reader)
    kept = [0 if verdict == "raises" else verdict for verdict in verdicts if verdict != "dropped"]
    result = PointsInMask(keep_in_memory=True).compute(
        predictions=[case["reply"] for case in cases],
        references=[{"mask": case["mask"], "image": case["picture"], "count": case.get("count")} for case in cases],
        benchmark=name,
        **dict(zip(("coordinates", "axis_order"), READERS.get(reader, ()), strict=False)),
    )
    counts = {fault: verdicts.count(fault) for fault in ("dropped", "raises")}
    assert result == pytest.approx({"accuracy": sum(kept) / len(kept), **counts}, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "reader"), RULES)
def test_a_run_and_a_result_file_match_the_publisher(cli, root, tmp_path, name, reader):
    chosen = [] if reader == USUAL_READERS[name] else flags(reader)
    model = ["--model", f"python:{__file__}:Scripted", "--model-arg", f"model_name={name}"]
    status, said = cli("run", name, "--data", root, *model, "--out", tmp_path / "run", *chosen)
    assert status == 0, said
    check(tmp_path / "run", name, reader)

    file = write_lines(tmp_path / "replies.jsonl", [{"id": c["item"], "text": c["reply"]} for c in cases_of(name)])
    status, said = cli("score", name, "--data", root, "--predictions", file, "--out", tmp_path / "file", *chosen)
    assert status == 0, said
    check(tmp_path / "file", name, reader)


@pytest.mark.slow
@pytest.mark.parametrize("name", USUAL_READERS)
def test_a_built_dataset_matches_too_and_scoring_again_changes_the_reader(cli, root, tmp_path, name):
    assert cli("build", name, "--data", root, "--out", tmp_path / "built")[0] == 0
    model = ["--model", f"python:{__file__}:Scripted", "--model-arg", f"model_name={name}"]
    assert cli("run", name, "--data", tmp_path / "built", *model, "--out", tmp_path)[0] == 0
    check(tmp_path, name, USUAL_READERS[name])
    if (name, "gemini") in RULES:
        assert cli("score", tmp_path / name, *flags("gemini"))[0] == 0
        check(tmp_path, name, "gemini")


@pytest.mark.slow
def test_refspatials_own_result_files_are_told_apart_by_their_names(cli, root, tmp_path):
    cases = cases_of("refspatial")
    files = []
    for split in ("location", "placement", "unseen"):
        records = [{"question_id": case["id"], "text": case["reply"]} for case in cases if case["split"] == split]
        files += ["--predictions", write_lines(tmp_path / f"{split.title()}.jsonl", records)]
    status, said = cli("score", "refspatial", "--data", root, *files, "--out", tmp_path)
    assert status == 0, said
    check(tmp_path, "refspatial", "fractions")
