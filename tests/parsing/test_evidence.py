"""A committed answer stands, whatever follows it, and each score says why its answer was read."""

import io
import random

import pytest
from PIL import Image

from embench.benchmarks.base import Benchmark
from embench.benchmarks.bear.official import BearPoint
from embench.config import Scoring
from embench.kinds.choice import Choice
from embench.metrics.interval_match.careful_rule import careful_verdict
from embench.parsing import parse_box, parse_choice, parse_point
from embench.parsing.choice import read_choice
from embench.parsing.curve import parse_curve
from embench.parsing.evidence import MEANINGS, Rule
from embench.report.items import how_it_was_read
from embench.store.records import StoredReply
from embench.types import Item, Media, Reply, Text

OPTIONS = ["Left", "Right", "Forward", "Backward"]


def letter(draw):
    at = draw.randrange(4)
    spelling = draw.choice(["{}", "({})", "{}. {}", "{}) {}"])
    return spelling.format("ABCD"[at], OPTIONS[at]), "ABCD"[at]


def point(draw):
    x, y = draw.randint(2, 98) / 100, draw.randint(2, 98) / 100
    return draw.choice(["({}, {})", "[{}, {}]", "x={}, y={}"]).format(x, y), (x, y)


def box(draw):
    corners = tuple(draw.randint(low, low + 40) / 100 for low in (2, 2, 52, 52))
    return draw.choice(["({}, {}, {}, {})", "[{}, {}, {}, {}]", "({},{}),({},{})"]).format(*corners), corners


def reading(draw):
    value = draw.randint(11, 999) / 10
    return f"{value} V", value


def curve(draw):
    points = [(time, draw.randint(0, 100)) for time in (0, 2, 5)]
    line = draw.choice(["Time: {}s, Progress: {}%", "{}s: {}%"])
    return "\n" + "\n".join(line.format(*each) for each in points) + "\n", points


def read_reading(reply):
    _, found = careful_verdict(reply, {"interval": [0, 1], "units": ["V"]})
    return found and found["value"]


KINDS = {
    "choice": (letter, lambda reply: parse_choice(reply, OPTIONS)),
    "point": (point, lambda reply: parse_point(reply, (640, 480))),
    "box": (box, lambda reply: parse_box(reply, (640, 480))),
    "reading": (reading, read_reading),
    "progress": (curve, parse_curve),
}
COMMITMENTS = [
    *("Answer: {}", "**Final Answer:** {}", "The answer is {}.", "<answer>{}</answer>", "答案：{}"),
    *("I looked at every frame.\n\nFinal answer: {}", "<think>It may be hidden.</think>\nAnswer: {}"),
]
REMARKS = [
    "I hope this helps, and I look forward to the next one.",
    "There is no need to wait for the other frames.",
    "The light is actually rather poor on the left.",
    "Actually, the picture is sharp enough.",
    "Wait, let me check once more. Yes, that holds.",
    "This answer is based on 3 of the 8 frames.",
]
REJECTIONS = [
    "If the picture were mirrored, the answer would be: {}",
    "Had the camera moved, the answer would be: {}",
    "A tempting but wrong answer is: {}",
    "The second most likely answer is: {}",
    "It is not: {}",
    "Seen from the other side, the answer is: {}",
]
TURNS = [
    "Question: What does the next picture show?\nAnswer: {}",
    "What does the second picture show?\nFinal Answer: {}",
    "<|im_end|>\n<|im_start|>user\nAre you sure?<|im_end|>\n<|im_start|>assistant\nSorry, I was wrong. Answer: {}",
    "Human: And now?\n\nAssistant: Final answer: {}",
    "问题：下一张呢？\n答案：{}",
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_committed_answer_stands_whatever_is_appended(kind):
    make, read = KINDS[kind]
    draw = random.Random(kind)
    for _ in range(150):
        written, answer = make(draw)
        tails = draw.sample(REMARKS + REJECTIONS, draw.randint(0, 3)) + draw.sample(TURNS, draw.randint(0, 1))
        reply = draw.choice(COMMITMENTS).format(written)
        for tail in tails:
            reply += draw.choice(["\n", "\n\n"]) + tail.format(make(draw)[0])
        assert read(reply) == answer, reply


@pytest.mark.parametrize("kind", KINDS)
def test_a_committed_answer_yields_to_a_retraction(kind):
    make, read = KINDS[kind]
    draw = random.Random(kind)
    for retraction in ("Wait, that is wrong. The answer is {}", "Correction: {}", "Sorry, I meant {}"):
        for commitment in COMMITMENTS:
            written, answer = make(draw)
            reply = commitment.format(make(draw)[0]) + "\n" + retraction.format(written)
            assert read(reply) == answer, reply


def test_a_reply_that_ran_on_to_the_length_limit_had_finished_its_own_turn():
    options = dict(zip("ABCD", OPTIONS, strict=True))
    assert read_choice("The wearer moves forward.\n\nQuestion: Where is the", options, cut=True) == "C"
    assert read_choice("The wearer moves forward. And then the", options, cut=True) is None


class Plain(Benchmark):
    official_rules = {"point": BearPoint()}


def white_mask():
    file = io.BytesIO()
    Image.new("L", (8, 8), 255).save(file, "PNG")
    file.seek(0)
    return file


def score(kind, text):
    options = dict(zip("ABCD", OPTIONS, strict=True))
    item = Item("1", "task", kind, [Text("Where?")], "B", options=options, mask=Media("mask", white_mask))
    return Plain().score(item, Reply("1", text), Scoring())


@pytest.mark.parametrize(
    ("kind", "reply", "rule", "words", "official"),
    [
        ("choice", "<think>Answer: A</think>Hm… ½ way. **Answer：** Ｂ. Done", "marked", "Answer：** Ｂ", "B"),
        ("choice", "\n\n**B. Right**\n\nThe wall slides.", "alone", "B. Right", "B"),
        ("choice", "Answer: A\nWait, no, it is D.", "corrected", "it is D.", "D"),
        ("choice", "I see a door.\r\nSo the wearer turns right.", "concluded", "So the wearer turns right.", "B"),
        ("choice", "Answer: A or B", "hedged", "Answer: A or B", None),
        ("choice", "Answer: E", "no_option", "Answer: E", None),
        ("choice", "Hello. I cannot tell.", "declined", "I cannot tell.", None),
        ("point", "<think>(0.1, 0.1)</think>Answer: $(0.5,\\ 0.25)$", "marked", "0.5,\\ 0.25", "[0.1, 0.1]"),
        ("point", "[512, 240]", "off_picture", "512, 240", None),
    ],
)
def test_a_score_holds_the_rule_and_the_span_in_the_stored_reply(kind, reply, rule, words, official):
    scored = score(kind, reply)
    start, end = scored.facts["evidence"]["span"]
    assert (scored.facts["evidence"]["rule"], reply[start:end], scored.facts["official_read"]) == (
        rule,
        words,
        official,
    )
    shown = how_it_was_read(scored, StoredReply(id="1", text=reply))
    assert shown == {"why": MEANINGS[rule], "quote": words, "officialRead": official or "no answer"}


def test_the_report_has_words_for_every_rule():
    assert set(MEANINGS) == set(Rule)


def test_a_kind_that_overrides_read_is_still_asked(monkeypatch):
    class Contrary(Choice):
        def read(self, item, reply, scoring):
            return {"A": "B"}[super().read(item, reply, scoring)]

    monkeypatch.setattr("embench.benchmarks.base.get_kind", lambda name: Contrary())
    scored = score("choice", "Answer: A")
    assert scored.answer == "B" and "evidence" not in scored.facts


OPTION_SETS = [
    ["A straight line", "It bends"],
    ["Yes", "No", "Not enough information"],
    ["2", "3", "4", "12"],
    ["To my left", "In front of me", "Behind me"],
    ["Go straight", "Turn left, then go straight", "Turn around"],
    ["The red mug", "An oven", "None of the above"],
    ["Point A", "Point B"],
    ["红色杯子", "蓝色碗"],
]


@pytest.mark.parametrize("options", OPTION_SETS)
@pytest.mark.parametrize("line", ["{}. {}", "({}) {}", "- **{})** {}", "{}: {}"])
@pytest.mark.parametrize("gap", ["\n", "\n\n", " "])
def test_an_echo_of_the_prompt_is_no_answer_and_hides_none(options, line, gap):
    for order in (options, options[::-1]):
        choices = gap.join(line.format(*pair) for pair in zip("ABCD", order, strict=False))
        echo = f"Which is it?{gap}{choices}\nReply with only the letter of the correct option."
        assert parse_choice(echo, order) is None, echo
        assert parse_choice(f"{echo}\n\nB", order) == "B", echo
