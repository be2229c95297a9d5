"""A judge that will not read a reply does not keep the run incomplete."""

from helpers import adapter, lines, summary


def test_a_verdict_that_cannot_be_read_leaves_the_rules_reading_and_is_not_asked_again(api, cli, releases, tmp_path):
    command = ["run", "sawbench", "--data", releases, "--task", "memory", "--out", tmp_path, "--model", adapter("Says")]
    command += ["--model-arg", "model_name=Answer: A", "--judge", "openai:judge", "--judge-all"]
    command += ["--base-url", f"{api.url}/v1"]
    verdicts = ["B", "I would rather not say."]
    api.script = lambda call: verdicts.pop()
    assert cli(*command)[0] == 0 and cli(*command)[0] == 0 and len(api.calls) == 2

    scores = lines(tmp_path / "sawbench/scores.jsonl")
    assert sorted((score["answer"], score["facts"]["evidence"]["rule"]) for score in scores) == [
        ("A", "marked"),
        ("B", "judge"),
    ]
    assert any("declined to read 1" in warning for warning in summary(tmp_path / "sawbench")["warnings"])
