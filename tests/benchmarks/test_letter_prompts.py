"""What a model is given on ERQA, CV-Bench, BLINK, EmbSpatial-Bench and SAT, and how its true answers are read."""

import re

import pytest
from helpers import adapter, lines, replies, summary
from letter_models import get_benchmark, key_of, number_of, numbered_pictures, scripted
from letter_releases import REQUEST, WRITERS, store_erqa
from PIL import Image

from embench.config import Scoring, Settings
from embench.data.source import open_source
from embench.prompts import built_in
from embench.strategies import with_shuffling
from embench.strategies.shuffled import reordered
from embench.types import Reply, Text

LETTERED = ["erqa", "cvbench", "blink", "embspatial"]
BY_TEXT = ["{text}", "{text}.", '"{text}"', "**{text}**", '{{"answer": "{text}"}}', "The answer is {text}."]
BY_TEXT += ["I think it is {text}.", "<think>A or B?</think>{text}", "{letter}. {text}", "({letter}) {text}"]
BY_LETTER = ["{letter}", "({letter})", "**{letter}**", '{{"answer": "{letter}"}}', "So the answer is ({letter})."]


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    return numbered_pictures(tmp_path_factory.mktemp("pictures"), 60)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("releases")


@pytest.fixture(scope="module")
def records(root, pictures):
    return {name: write(root / name, pictures) for name, write in WRITERS.items()}


def items_of(name, data):
    source = open_source(get_benchmark(name).release, data, ())
    return [item for task in source.tasks for item in source.items(task)]


def contents(name, item, **settings):
    """The request's texts and its pictures' numbers, in order."""
    request = get_benchmark(name).request(item, Settings(model="any", **settings), built_in("question"))
    return [part.text if isinstance(part, Text) else number_of(Image.open(part.media.open())) for part in request.parts]


def right_text(record):
    if "correct_answer" in record:
        return record["correct_answer"]
    if "answer_options" in record:
        return record["answer_options"][record["answer"]]
    if "choices" in record:
        return record["choices"]["ABCDEF".index(record["answer"][1])]
    return re.search(rf" {record['answer']}\. (.*?)\.", record["question"])[1]


@pytest.mark.parametrize("name", WRITERS)
def test_true_answers_in_ordinary_spellings_are_right_however_the_options_are_ordered(root, records, name):
    benchmark = get_benchmark(name)
    for item in items_of(name, root):
        backwards = reordered(item, dict(zip(item.options, reversed(list(item.options)), strict=True)))
        for asked in (item, backwards):
            for spelling in BY_TEXT + (BY_LETTER if name in LETTERED else []):
                reply = spelling.format(letter=asked.reference, text=asked.options[asked.reference].rstrip("."))
                assert benchmark.score(asked, Reply(item.id, reply), Scoring()).careful == {"accuracy": 1}, reply


@pytest.mark.parametrize("name", ["cvbench", "blink", "embspatial", "sat"])
def test_the_pictures_come_first_and_in_order_and_then_the_question(root, records, name):
    by_pictures = {tuple(int(each.stem) for each in record["pictures"]): record for record in records[name]}
    asked = [contents(name, item) for item in items_of(name, root)]
    assert sorted(tuple(each[:-1]) for each in asked) == sorted([*by_pictures] * (2 if name == "sat" else 1))
    for *numbers, text in asked:
        record = by_pictures[tuple(numbers)]
        before, question, after = text.partition(record.get("prompt", record["question"]))
        assert question and "never to be shown" not in text
        assert ("identify" in before) == (record.get("sub_task") in ("Art Style", "Forensic Detection", "Jigsaw"))
        if name == "blink":
            assert not after
        elif name == "cvbench":
            assert after == "\nReply with only the letter of the correct option."
        elif name == "embspatial":
            assert re.findall(r"^[A-D]\. (.*)", after, re.MULTILINE) == record["answer_options"]
        else:
            assert sorted(re.findall('"(.*?)"', after)) == sorted(record["answers"])
            assert not re.search(r"letter|\b[AB]\b", after)


@pytest.mark.parametrize("name", WRITERS)
def test_a_request_to_reason_is_the_only_request(root, records, name):
    for item in items_of(name, root):
        direct, cot = contents(name, item), contents(name, item, prompt="cot")
        text = "".join(part for part in cot if isinstance(part, str))
        assert "step by step" in text and not re.search("alone|only", text)
        assert all(option in text for option in item.options.values())
        assert [part for part in cot if isinstance(part, int)] == [part for part in direct if isinstance(part, int)]


@pytest.mark.parametrize("name", WRITERS)
def test_an_echo_of_the_prompt_is_no_answer_but_an_answer_after_it_is(root, records, name):
    benchmark = get_benchmark(name)
    for item in items_of(name, root):
        echo = "".join(part for part in contents(name, item) if isinstance(part, str))
        assert benchmark.score(item, Reply(item.id, echo), Scoring()).answer is None, echo
        answered = f"{echo}\nAnswer: {item.options[item.reference]}"
        assert benchmark.score(item, Reply(item.id, answered), Scoring()).answer == item.reference, answered


def erqa_item(folder, pictures, question, indices, answer="B"):
    record = {"question_id": "ERQA_1", "question": question, "question_type": "Other", "answer": answer}
    store_erqa(folder, [record | {"visual_indices": indices, "pictures": pictures[: len(indices)]}])
    return items_of("erqa", folder)[0]


def test_erqas_offsets_count_the_question_as_it_is_stored(pictures, tmp_path):
    item = erqa_item(tmp_path, pictures, " Cafe\u0301:  which? A. x. B. y. ", [7, 8, 27])
    assert contents("erqa", item) == [" Cafe\u0301:", 0, " ", 1, " which? A. x. B. y.", 2, " "]


def test_erqas_pictures_keep_their_places_when_its_options_move(pictures, tmp_path):
    question = f"See: which? Choices: A. a long option. B. short. Look: {REQUEST}".replace(". Look", ".\nLook")
    item = erqa_item(tmp_path, pictures, question, [len(question), 4, question.index(" Please")])
    moved = reordered(item, {"A": "B", "B": "A"})
    wanted = ["See:", 1, " which? Choices: A. short. B. a long option.\nLook:", 2, f" {REQUEST}", 0]
    assert contents("erqa", moved) == wanted
    score = get_benchmark("erqa").score(moved, Reply(item.id, "A"), Scoring())
    assert score.official == {"accuracy": 1} and "A. short." in score.facts["question"]


@pytest.mark.parametrize(
    ("question", "indices"),
    [
        ("Which mark is on the cap? Choices: A. A. B. B. C. C. D. D.", [0]),
        ("Which comes first? Choices: A. this one . B. that .", [40, 50]),
        ("Which of the marks is on the cap?", [0]),
    ],
)
def test_options_that_cannot_move_are_asked_as_they_stand(pictures, tmp_path, question, indices):
    item = erqa_item(tmp_path, pictures, question, indices)
    benchmark = get_benchmark("erqa")
    for flags in [{"circular": True}, *({"shuffle_options": seed} for seed in range(5))]:
        settings = Settings(model="any", **flags)
        (asked,) = with_shuffling(benchmark.strategy, settings).variants(item).values()
        assert contents("erqa", asked) == contents("erqa", item)
        score = benchmark.score(asked, Reply(item.id, "B"), Scoring())
        assert score.official == score.careful == {"accuracy": 1}
        assert "1 question keeps its order" in benchmark.departures(settings, Scoring(), [score])[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", LETTERED)
def test_a_model_that_finds_the_right_text_is_right_in_every_order(cli, root, records, tmp_path, name):
    script = {}
    for record in records[name]:
        pattern = rf"(?m)(?:^\(?|[.:] )(?P<letter>[A-F])[.)] {re.escape(right_text(record))}(?:\.|$)"
        script[key_of(record)] = [[pattern, "{letter}"]]
    model = scripted(tmp_path / "script.json", script)
    prompts = {}
    for out, flags in {"plain": [], "shuffled": ["--shuffle-options", 3], "circular": ["--circular"]}.items():
        assert cli("run", name, "--data", root, *model, *flags, "--out", tmp_path / out)[0] == 0
        assert [totals["overall"]["score"] for totals in summary(tmp_path / out / name)["scores"].values()] == [1, 1]
        prompts[out] = {reply["prompt"] for reply in replies(tmp_path / out / name)}
    assert prompts["shuffled"] != prompts["plain"] and prompts["plain"] < prompts["circular"]
    assert len(prompts["circular"]) == sum(len(item.options) for item in items_of(name, root))
    said = " ".join(summary(tmp_path / "shuffled" / name)["departures"])
    assert ("not as the mark's" in said) == (name == "blink")


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_a_built_dataset_loads_and_gives_the_releases_requests_and_scores(
    cli, root, records, tmp_path, name, monkeypatch
):
    import datasets

    assert cli("build", name, "--data", root, "--out", tmp_path / "built")[0] == 0
    from_release = [contents(name, item) for item in items_of(name, root)]
    assert [contents(name, item) for item in items_of(name, tmp_path / "built")] == from_release
    for out, data in {"one": root, "other": tmp_path / "built"}.items():
        flags = ["--model", adapter("Hasher"), "--shuffle-options", 1]
        assert cli("run", name, "--data", data, *flags, "--out", tmp_path / out)[0] == 0
    assert lines(tmp_path / "one" / name / "scores.jsonl") == lines(tmp_path / "other" / name / "scores.jsonl")

    monkeypatch.chdir(tmp_path / "built")
    rows = datasets.load_dataset(f"embench/{name}", split="test")
    shown = [[number_of(image) for image in row.get("images") or [row["image"]]] for row in rows]
    assert shown == [[part for part in each if isinstance(part, int)] for each in from_release]


@pytest.mark.parametrize(("prompt", "is_ours"), [("direct", False), ("cot", True)])
def test_erqas_prompt_is_a_departure_only_if_we_change_it(cli, root, records, tmp_path, prompt, is_ours):
    cli("run", "erqa", "--data", root, "--model", "echo", "--limit", 1, "--prompt", prompt, "--out", tmp_path)
    assert ("our wording of the prompt" in summary(tmp_path / "erqa")["departures"]) == is_ours
