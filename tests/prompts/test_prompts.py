"""The built-in prompts, and users' templates."""

import pytest
from helpers import DATA, lines, replies

import embench
from embench.types import Clip, Model, Picture, Reply, Text


def test_prompts_follow_the_flags(releases, tmp_path):
    def prompt(name, task="general_object_bbox", **flags):
        embench.run("bear", "echo", tmp_path / name, data=releases, task=task, limit=1, **flags)
        return replies(tmp_path / name / "bear")[0]["text"]

    assert "step by step" in prompt("a", prompt="cot") and "step by step" not in prompt("b")
    assert "(y1, x1, y2, x2)" in (text := prompt("c", coordinates="permille", axis_order="yx")) and "0 to 1000" in text
    assert "192x144 pixels" in prompt("d", coordinates="pixel", max_pixels=192 * 144)
    assert "last cell is the current observation" in prompt("e", "path_planning", frames_as="grid")
    (tmp_path / "own.j2").write_text("{{ kind }}: {{ question }} {{ options | length }}", encoding="utf-16")
    assert prompt("f", "path_planning", prompt_file=tmp_path / "own.j2") == "choice: Which block is lifted? 4"
    (tmp_path / "own.j2").write_text("{{ reference }}")
    with pytest.raises(embench.InputError, match=r"own.j2: 'reference' is undefined; the variables are"):
        prompt("g", prompt_file=tmp_path / "own.j2")


class Recorder(Model):
    """A plug-in back end that keeps the requests that it is given."""

    def __init__(self, takes_parts):
        self.takes_parts = takes_parts
        self.requests = []

    def generate(self, requests):
        self.requests += requests
        return (Reply(request.id, "A") for request in requests)


@pytest.mark.lengthy
def test_the_built_in_prompts_are_those_of_the_first_release(tmp_path):
    cases = lines(DATA / "prompts.jsonl")
    for number, case in enumerate(cases):
        out = tmp_path / str(number)
        embench.run(case["benchmark"], "echo", out, data=DATA / "format1", **case["flags"])
        assert replies(out / case["benchmark"])[0]["prompt"] == case["prompt"], case["flags"]
    assert len(cases) == 70


def test_the_built_in_prompt_for_a_chinese_question(releases, tmp_path):
    (tmp_path / "a.png").write_bytes(next(releases.rglob("*.png")).read_bytes())
    (tmp_path / "zh.csv").write_text("question,image,answer,unit\n读数是多少？,a.png,5,A", encoding="utf-8")
    plan = embench.run(tmp_path / "zh.csv", "echo", tmp_path, prompt="cot", dry_run=True)
    assert plan["zh"]["first_prompt"] == "读数是多少？\n请逐步推理。请在最后一行写“最终答案：”，后接读数及其单位。"


@pytest.fixture
def asked(releases, tmp_path):
    """The request that a template makes for a question on a clip and an observation."""

    def asked(template, takes_parts=True, **flags):
        (tmp_path / "mine.jinja").write_text(template)
        model = Recorder(takes_parts)
        flags |= {"data": releases, "task": "path_planning", "frames": 2, "prompt_file": tmp_path / "mine.jinja"}
        embench.run("bear", model, tmp_path / "out", **flags)
        return model.requests[-1]

    return asked


def layout(request):
    return [part.text if isinstance(part, Text) else type(part) for part in request.parts]


LIKE_BEARS = """{% system %}
You are a robot doing {{ task }}.
{% endsystem %}
So far: {{ clip }}
Now, at {{ size }}: {{ picture }}
{{ question }}
"""


def test_a_template_gives_a_system_message_and_places_the_media(asked):
    request = asked(LIKE_BEARS)
    assert request.system == "You are a robot doing path_planning."
    assert layout(request) == ["So far: ", Clip, "\nNow, at 384x288: ", Picture, "\nWhich block is lifted?"]


def test_a_back_end_that_takes_one_text_loses_none_of_it(asked):
    request = asked(LIKE_BEARS, takes_parts=False)
    assert request.text == (
        "You are a robot doing path_planning.\n\nSo far: [clip 1]\nNow, at 384x288: [picture 1]\nWhich block is lifted?"
    )
    assert list(map(type, request.media)) == [Clip, Picture]


@pytest.mark.parametrize(
    ("template", "flags", "expected"),
    [
        ("{{ question }} {{ picture }}", {}, [Clip, "Which block is lifted? ", Picture]),
        ("{{ picture }}\n{{ clip }}{{ kind }}", {}, [Picture, Clip, "choice"]),
        ("{% set all %}a{{ picture }}b{% endset %}{{ all | upper }}", {}, [Clip, "A", Picture, "B"]),
        ("{% if clip %}See {{ clip }}{% endif %}{{ kind }}", {"baseline": "blind"}, ["choice"]),
        ("{{ size.split('x') | first | int * 2 }} at {{ frame_times }}", {}, [Clip, Picture, "768 at 0, 1.83"]),
        ("{{ clip }}Now: {{ picture }}", {"frames_as": "grid"}, [Clip, Picture, "Now: (the last cell of the grid)"]),
        ("{{ picture }}{{ clip }}{{ size }}", {"max_pixels": 192 * 144}, [Picture, Clip, "192x144"]),
    ],
)
def test_media_that_a_template_leaves_out_come_first_and_values_are_real(template, flags, expected, asked):
    assert layout(asked(template, **flags)) == expected


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% system %}{{ clip }}{% endsystem %}", "a system message can hold only text"),
        ("{% system %}Hello", "mine.jinja, line 1: Unexpected end of template"),
        ("{{ picture[:-1] }}", "a filter has cut into a picture"),
    ],
)
def test_a_faulty_template_is_refused(template, cause, asked):
    with pytest.raises(embench.InputError, match=cause):
        asked(template)


def test_a_template_without_the_question_gets_a_warning(asked, caplog):
    asked("{{ question }}")
    assert "leaves out the question" not in caplog.text
    asked("{question} {choices}", ask_again=True)
    assert "mine.jinja leaves out the question of path_planning/0" in caplog.text
