"""The publishers' rules and totals of ERQA, CV-Bench, BLINK, EmbSpatial-Bench and SAT."""

import json
import re

import pytest
from helpers import DATA, adapter, lines, summary, write_lines
from hypothesis import given
from hypothesis import strategies as st
from letter_models import get_benchmark, key_of, number_of, numbered_pictures, scripted
from letter_releases import WRITERS, store_cvbench, store_erqa, store_sat, write_blink, write_sat

from embench.config import Scoring
from embench.types import Item, Reply, Text

PARITY = DATA / "parity/more"


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    return numbered_pictures(tmp_path_factory.mktemp("pictures"), 240)


def expected(name):
    return json.loads((PARITY / f"{name}.expected.json").read_text())


def labels(case):
    return {key: value for key, value in case.items() if key not in ("reply", "official", "contents", "row", "order")}


def results(run):
    """Each item's official accuracy, by its id without the task, and the official totals."""
    scores = {score["id"].partition("/")[2]: score["official"].get("accuracy") for score in lines(run / "scores.jsonl")}
    return scores, summary(run)["scores"]["official"]


def run_and_import(cli, name, folder, model, predictions):
    """The results of a run, which must also be those of scoring the same replies from a file."""
    data = ["--data", folder / "release"]
    assert cli("run", name, *data, *model, "--out", folder / "run")[0] == 0
    path = write_lines(folder / "predictions.jsonl", predictions)
    assert cli("score", name, *data, "--predictions", path, "--out", folder / "imported")[0] == 0
    assert results(folder / "imported" / name) == results(folder / "run" / name)
    return results(folder / "run" / name)


@pytest.mark.slow
def test_erqa_gives_the_publishers_contents_and_scores(api, cli, pictures, tmp_path):
    cases = lines(PARITY / "erqa.jsonl")
    own = [pictures[4 * at : 4 * at + case["image_count"]] for at, case in enumerate(cases)]
    store_erqa(tmp_path / "release", [labels(case) | {"pictures": own[at]} for at, case in enumerate(cases)])
    api.script = lambda call: cases[number_of(call.media[0]) // 4]["reply"]

    scores, totals = run_and_import(cli, "erqa", tmp_path, api.flags("openai"), cases)
    assert scores == {case["question_id"]: case["official"] for case in cases}
    assert totals["overall"]["score"] == pytest.approx(expected("erqa")["accuracy"], abs=1e-9)
    several = [case["official"] for case in cases if case["image_count"] > 1]
    assert totals["multi_image"]["accuracy"] == pytest.approx(sum(several) / len(several))

    assert len(api.calls) == len(cases)
    for call in api.calls:
        contents = [part if isinstance(part, str) else number_of(part) % 4 for part in call.parts]
        assert contents == cases[number_of(call.media[0]) // 4]["contents"]


@pytest.mark.slow
def test_cvbench_gives_the_publishers_scores(cli, pictures, tmp_path):
    cases = lines(PARITY / "cvbench.jsonl")
    store_cvbench(tmp_path / "release", [labels(case) | {"pictures": [pictures[case["idx"]]]} for case in cases])
    model = scripted(tmp_path / "script.json", {case["idx"]: [["", case["reply"]]] for case in cases})

    scores, totals = run_and_import(cli, "cvbench", tmp_path, model, cases)
    assert scores == {str(case["idx"]): case["official"] for case in cases}
    wanted = expected("cvbench")
    by_source = {source: totals[source.lower()]["accuracy"] for source in wanted["by_source"]}
    assert by_source == pytest.approx(wanted["by_source"], abs=1e-9)
    assert totals["2d"]["score"] == pytest.approx((by_source["ADE20K"] + by_source["COCO"]) / 2)
    assert totals["overall"] == pytest.approx({"score": wanted["accuracy"], "accuracy": wanted["mean_over_rows"]})


@pytest.mark.slow
def test_sat_gives_the_publishers_scores(cli, pictures, tmp_path):
    cases = lines(PARITY / "sat.jsonl")
    stored = [labels(case) | {"pictures": [pictures[case["row"]]]} for case in cases if case["order"] == 0]
    store_sat(tmp_path / "release", stored)
    script = {case["row"]: [] for case in cases}
    for case in cases:
        script[case["row"]].append(['"{}".*"{}"'.format(*case["answers"]), case["reply"]])

    scores, totals = run_and_import(cli, "sat", tmp_path, scripted(tmp_path / "script.json", script), cases)
    assert scores == {f"{case['row']}_{case['order']}": case["official"] for case in cases}
    wanted = expected("sat")
    assert {task: totals[task]["accuracy"] for task in wanted["by_type"]} == pytest.approx(wanted["by_type"], abs=1e-9)
    assert totals["overall"] == pytest.approx(wanted["derived"] | {"score": wanted["derived"]["accuracy"]}, abs=1e-9)


def official(name, reply, options=("mug", "sofa", "lamp")):
    kind = "phrase" if name == "sat" else "choice"
    item = Item("id", "task", kind, [Text("Which?")], "B", options=dict(zip("ABC", options, strict=False)))
    return get_benchmark(name).official_rule(item).grade(item, Reply("id", reply), Scoring())


_PIECES = ["answer is", "Answer:", "answer: ", "is located ", "1.", "###", "(highlighted by", "sofa", "B", "b", "a"]
_REPLIES = st.lists(st.sampled_from([*_PIECES, *" \n\xa0().:,"]), max_size=6).map("".join)


@given(_REPLIES, st.sampled_from([".", ".:,"]))
def test_cvbenchs_pattern_does_what_the_publishers_steps_do(reply, trailing):
    text = reply.lower().split("answer is")[-1].split("answer:")[-1]
    text = text.strip().rstrip(trailing).lstrip("(").rstrip(")")
    assert official("cvbench", reply).values["accuracy"] == text.startswith("b")


@given(_REPLIES)
def test_sats_rule_says_where_it_read(reply):
    grade = official("sat", reply)
    span = grade.facts["official_span"]
    assert grade.answer == (reply[slice(*span)].lower() if span else None)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("1. sofa 1. mug", "sofa"),
        ("It is 1.5 m away", "5 m away"),
        ("It is located on the sofa", "on"),
        ("Answer:  sofa", None),
        ("Answer:sofa", "answer:sofa"),
        ("Answer: sofa\nsurely so", "sofa\nsurely"),
        ("It is located answer: sofa", "answer:"),
    ],
)
def test_sats_cuts_are_made_in_turn(reply, answer):
    assert official("sat", reply).answer == answer


def test_sats_label_loses_its_parentheses_but_the_reply_does_not():
    options = ["mug", "Sofa (red)"]
    assert [official("sat", reply, options).values["accuracy"] for reply in ("sofa red", "sofa (red)")] == [1, 0]


@pytest.mark.parametrize(
    ("reply", "letter", "is_by_rule"),
    [
        ("B", "B", True),
        ("(B)", "B", True),
        ("E", "E", True),
        ("It is not (A) but the sofa.", "A", True),
        ("(A) is far and (C) is too.\n\nSo (B) it is, yes (B)", "B", True),
        ("(A) is far.\n\nThe answer is (B).", "A", True),
        ("(D) is no option, so (B) then", "B", True),
        ("(A) is far.\n(B) is near.\nAnswer: B", "B", False),
        ("The answer is (B).", "B", False),
        ("b", "B", False),
        ("I cannot tell.", None, False),
    ],
)
def test_blinks_rule_comes_before_the_careful_one(reply, letter, is_by_rule):
    grade = official("blink", reply)
    assert (grade.answer, grade.values["accuracy"]) == (letter, letter == "B")
    assert grade.facts["left_to_judge"] != is_by_rule


@pytest.mark.slow
def test_blinks_totals_are_means_of_tasks_and_its_own_result_files_are_read(cli, pictures, tmp_path):
    records = write_blink(tmp_path / "release", pictures)
    is_right = re.compile("val_(Counting|Relative_Depth)").match
    replies = {record["idx"]: record["answer"] if is_right(record["idx"]) else "(Z)" for record in records}
    saved = {"val": [{"idx": idx, "full_prediction": text, "prediction": "(A)"} for idx, text in replies.items()]}
    for content in (replies, saved | {"test": [{"idx": "test_Counting_1", "full_prediction": "A"}]}):
        path = write_lines(tmp_path / "saved.json", [content])
        assert cli("score", "blink", "--data", tmp_path / "release", "--predictions", path, "--out", tmp_path)[0] == 0
        _, totals = results(tmp_path / "blink")
        assert totals["overall"] == pytest.approx({"score": 2 / 14, "accuracy": 5 / 29})
        assert (totals["depth_and_relation"]["score"], totals["embodied"]["score"]) == pytest.approx((1 / 2, 2 / 5))
    assert any("GPT-3.5" in departure for departure in summary(tmp_path / "blink")["departures"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "reply", "official_letter"),
    [
        ("erqa", "Hard to say", None),
        ("cvbench", "Hard to say", None),
        ("sat", "Hard to say", None),
        ("embspatial", "Hard to say", "B"),
        ("blink", "Hard to say", "B"),
        ("blink", "(A)", "A"),
    ],
)
def test_a_judge_changes_an_official_score_only_where_the_publisher_has_no_rule(
    api, cli, pictures, tmp_path, name, reply, official_letter
):
    WRITERS[name](tmp_path / "release", pictures)
    api.script = lambda call: "B"
    model = ["--model", adapter("Says"), "--model-arg", f"model_name={reply}"]
    judge = ["--judge", "openai:judge", "--judge-all", "--base-url", f"{api.url}/v1"]
    assert cli("run", name, "--data", tmp_path / "release", *model, *judge, "--out", tmp_path)[0] == 0
    for score in lines(tmp_path / name / "scores.jsonl"):
        truth = score["facts"]["truth"]
        assert score["careful"]["accuracy"] == (truth == "B")
        assert score["official"]["accuracy"] == (truth == official_letter)
        assert score["disagree"] == (score["official"] != score["careful"])


@pytest.mark.slow
def test_sat_sends_no_bare_letter_to_a_judge(api, cli, pictures, tmp_path):
    write_sat(tmp_path / "release", pictures)
    flags = ["--model", adapter("Says"), "--judge", "openai:judge", "--base-url", f"{api.url}/v1", "--limit", 1]
    assert cli("run", "sat", "--data", tmp_path / "release", *flags, "--out", tmp_path)[0] == 0
    # One item of each of the five tasks brings its other order with it.
    assert summary(tmp_path / "sat")["counts"]["unparsed"] == 10 and not api.calls


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--shuffle-options", 1], ["--circular"]])
def test_a_model_that_repeats_sats_first_option_is_never_right_in_both_orders(cli, pictures, tmp_path, flags):
    records = write_sat(tmp_path / "release", pictures)
    script = {key_of(record): [['"(?P<letter>.*?)"', "{letter}"]] for record in records}
    model = scripted(tmp_path / "script.json", script)
    assert cli("run", "sat", "--data", tmp_path / "release", *model, *flags, "--out", tmp_path)[0] == 0
    for totals in summary(tmp_path / "sat")["scores"].values():
        assert (totals["overall"]["score"], totals["overall"]["both_orders"]) == (0.5, 0)


@pytest.mark.slow
def test_a_question_with_one_order_unanswered_is_left_out_of_both_orders(cli, pictures, tmp_path):
    records = write_sat(tmp_path / "release", pictures)
    replies = [{"row": 0, "order": order, "reply": records[0]["correct_answer"]} for order in (0, 1)]
    path = write_lines(tmp_path / "replies.jsonl", [*replies, {"row": 1, "order": 0, "reply": "wrong"}])
    cli("score", "sat", "--data", tmp_path / "release", "--predictions", path, "--out", tmp_path)
    _, totals = results(tmp_path / "sat")
    assert totals["overall"] == pytest.approx({"score": 2 / 3, "accuracy": 2 / 3, "both_orders": 1})
