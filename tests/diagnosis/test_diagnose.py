"""`embench diagnose` from end to end."""

import functools
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import clips
import pytest
import scripted
from helpers import EMBENCH, adapter, process, replies, summary

import embench
from embench.cli.arguments import parsers

pytestmark = pytest.mark.slow
SCRIPTED = Path(scripted.__file__)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    scripted.draw(folder, clips.write)
    return folder


@pytest.fixture
def diagnose(cli, tables, tmp_path):
    """Diagnoses a scripted model on a table, and returns the status, the output and the findings by check."""

    def run(table, model, *flags):
        arguments = [tables / f"{table}.jsonl", "--model", f"python:{SCRIPTED}:{model}", "--out", tmp_path]
        status, printed = cli("diagnose", *arguments, *flags)
        path = tmp_path / "diagnosis.json"
        findings = json.loads(path.read_text())[table] if path.exists() else []
        return status, printed, {finding["check"]: finding for finding in findings}

    return run


def verdicts(findings):
    return {check: finding["verdict"] for check, finding in findings.items()}


@pytest.mark.parametrize(
    ("table", "model", "check", "says"),
    [
        ("order", "AlwaysA", "position", "It picks A on 100% of rotations, and A is right on 25%"),
        ("order", "BlindToOrder", "frame_order", "Reversing the frames changes nothing: the model is not using their"),
        ("order", "Memorised", "blind", "It scores as well without the pictures"),
        ("points", "InJson", "format", "100 points [83, 100] are lost to format"),
        ("points", "SwapsAxes", "format", "Its coordinates fit another convention: score it with `--axis-order yx`"),
        ("progress", "Ramp", "ramp", "It does no better than the ramp"),
    ],
)
def test_each_known_fault_gets_its_finding(diagnose, table, model, check, says):
    status, printed, findings = diagnose(table, model)
    assert status == 0
    assert findings[check]["verdict"] == "problem"
    assert findings[check]["says"].startswith(says)
    assert says in " ".join(printed.split())
    assert ("the model chose option A on 100% of 40 items" in printed) == (model == "AlwaysA")
    assert "`embench diagnose` tests" not in " ".join(printed.split())


def test_a_sound_model_gets_no_problem_and_other_benchmarks_keep_their_findings(diagnose, tmp_path):
    _, printed, findings = diagnose("order", "Sound")
    assert verdicts(findings) == {"blind": "ok", "frame_order": "ok", "position": "unclear", "format": "ok"}
    results = printed[printed.index("\norder: ") : printed.index("\nFindings: ")]
    assert max(map(len, results.splitlines())) <= 100
    _, _, findings = diagnose("progress", "Sound", "--frame-order", "shuffled", "--method", "frames")
    assert verdicts(findings) == {"blind": "ok", "frame_order": "ok", "format": "unclear", "ramp": "ok"}
    assert "with them shuffled" in findings["frame_order"]["says"]
    assert list(json.loads((tmp_path / "diagnosis.json").read_text())) == ["order", "progress"]


@pytest.mark.parametrize("flags", [{}, {"samples": 2, "method": "frames"}])
def test_nothing_is_asked_twice_and_a_dry_run_counts_the_rest(tables, tmp_path, flags):
    model, table, passes = scripted.Sound(), tables / "mixed.jsonl", flags.get("samples", 1)
    # Of the 9 items, 6 have clips, and 4 have four options that can be rotated.
    expected = {"plain": 9 * passes, "blind": 9 * passes, "reversed": 6 * passes, "circular": 4 * 3 * passes}
    assert embench.diagnose(table, model, tmp_path, dry_run=True, **flags)["mixed"]["runs"] == expected
    assert not model.requests and not list(tmp_path.iterdir())

    plain = embench.run(table, model, tmp_path, **flags)
    plan = embench.diagnose(table, model, tmp_path, dry_run=True, **flags)["mixed"]
    assert plan["requests"] == sum(expected.values()) - expected["plain"]
    found = embench.diagnose(table, model, tmp_path, **flags)
    assert len(model.requests) == sum(expected.values())
    assert found == json.loads((tmp_path / "diagnosis.json").read_text())
    assert [finding["verdict"] for finding in found["mixed"]] == ["unclear"] * 5

    assert embench.diagnose(table, model, tmp_path, **flags) == found
    assert embench.run(table, model, tmp_path, **flags) == plain
    assert len(model.requests) == sum(expected.values())


@pytest.mark.parametrize("flags", [{}, {"samples": 2}])
@pytest.mark.parametrize("is_diagnosed_first", [False, True])
def test_a_circular_run_and_a_diagnosis_share_their_rotations(tables, tmp_path, flags, is_diagnosed_first):
    model, table, passes = scripted.Sound(), tables / "mixed.jsonl", flags.get("samples", 1)
    circular = functools.partial(embench.run, table, model, tmp_path, circular=True, **flags)
    diagnose = functools.partial(embench.diagnose, table, model, tmp_path, **flags)
    first, second = (diagnose, circular) if is_diagnosed_first else (circular, diagnose)
    first()
    assert len(model.requests) + second(dry_run=True)["mixed"]["requests"] == 36 * passes
    second()
    assert len(model.requests) == 36 * passes
    assert circular() == embench.run(table, model, tmp_path / "alone", circular=True, **flags)


def test_rotations_are_not_taken_from_another_model_or_another_request(tables, tmp_path):
    table = tables / "mixed.jsonl"
    embench.diagnose(table, scripted.Sound(), tmp_path)
    for model, flags in ((scripted.AlwaysA(), {}), (scripted.Sound(), {"max_new_tokens": 77})):
        shutil.rmtree(tmp_path / "mixed")
        embench.run(table, model, tmp_path, circular=True, **flags)
        assert len(model.requests) == 9 + 4 * 3


def test_the_report_leaves_out_a_diagnosis_of_other_results(diagnose, cli, tables, tmp_path):
    def is_shown():
        assert cli("report", tmp_path, "--out", tmp_path / "page.html")[0] == 0
        page = (tmp_path / "page.html").read_text()
        assert ("It uses the pictures" in page) != ("Run `embench diagnose` again" in page)
        return "It uses the pictures" in page

    diagnose("points", "Sound")
    assert is_shown()
    cli("score", tmp_path, "--coordinates", "pixel")
    assert not is_shown()
    cli("score", tmp_path, "--coordinates", "unit")
    assert is_shown()
    # This model gives the very same answers.
    shutil.rmtree(tmp_path / "points")
    embench.run(tables / "points.jsonl", scripted.AlwaysA(), tmp_path)
    assert not is_shown()


def test_the_help_lists_no_flag_that_is_refused():
    _, commands = parsers()
    for flag in ("--baseline", "--circular", "--captioner"):
        assert flag in commands["run"].format_help() and flag not in commands["diagnose"].format_help()


def test_a_stopped_diagnosis_carries_on(tables, tmp_path):
    class Stopped(scripted.Sound):
        stops = [12, 20, 30]

        def generate(self, text, images):
            if self.stops[:1] == [len(self.requests)]:
                self.stops.pop(0)
                raise KeyboardInterrupt
            return super().generate(text, images)

    model = Stopped()
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            embench.diagnose(tables / "mixed.jsonl", model, tmp_path)
    embench.diagnose(tables / "mixed.jsonl", model, tmp_path)
    assert len(model.requests) == 36


def test_failed_items_are_left_out_of_both_sides_and_flagged(diagnose, caplog):
    status, printed, findings = diagnose("order", "FailsBlind", "--task", "first", "--frames", "1")
    assert status == 3
    assert "item 'first3' failed" in printed + caplog.text
    assert "INCOMPLETE" in printed and "the control blind is incomplete" in printed
    assert (findings["blind"]["items"], findings["blind"]["failed"]) == (19, 1)
    assert findings["blind"]["says"].endswith("; 1 failed item left out.")
    assert list(findings) == ["blind", "position", "format"]


def test_flags_that_it_sets_itself_and_a_damaged_file_are_refused_before_anything_is_asked(diagnose, cli, tmp_path):
    for flags in (["--circular"], ["--baseline", "blind"]):
        status, printed, _ = diagnose("order", "Sound", *flags)
        assert status == 2 and f"for {flags[0]} alone, use `embench run`" in printed
    assert cli("diagnose", "bear", "--out", tmp_path) == (2, "error: the following argument is required: --model\n")
    (tmp_path / "diagnosis.json").write_text("[")
    status, printed = cli("diagnose", "bear", "--model", "echo", "--out", tmp_path)
    assert status == 2 and "diagnosis.json is damaged" in printed
    assert [path.name for path in tmp_path.iterdir()] == ["diagnosis.json"]


def test_the_weakest_tasks_stand_against_chance_and_people(cli, releases, tmp_path):
    arguments = ["--data", releases, "--task", "memory", "--task", "shape", "--frames", "2", "--out", tmp_path]
    status, printed = cli("diagnose", "all", "--model", adapter("Says"), *arguments)
    assert status == 0
    scores = summary(tmp_path / "sawbench")["scores"]["official"]
    assert re.search(rf"memory +accuracy +{scores['memory']['accuracy']:.3f} +0.250 +0.885\n", printed)
    assert "The human figures are published for the whole release" in printed


def test_two_ranks_share_the_controls_and_only_the_first_prints(tables, tmp_path):
    arguments = [tables / "mixed.jsonl", "--model", f"python:{SCRIPTED}:Sound", "--out", tmp_path]
    command = [*EMBENCH, "diagnose", *arguments]
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda rank: process(*command, env={"RANK": rank, "WORLD_SIZE": "2"}), "01")
    assert "Findings: " in first.stdout and not second.stdout
    assert (first.stderr + second.stderr).count("Control: blind") == 1
    folders = [tmp_path, *(tmp_path / "controls" / name for name in ("blind", "reversed", "circular"))]
    assert [len(replies(folder / "mixed")) for folder in folders] == [9, 9, 6, 16]
