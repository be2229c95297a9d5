"""Options that stand inside a question, and options that have no letters."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embench.parsing.choice import parse_choice
from embench.parsing.choice_lists import listed_options, request_start
from embench.parsing.choice_phrases import phrase_evidence

REQUEST = " Please answer with the letter alone."


def found(question):
    return {letter: question[start:end] for letter, (start, end) in listed_options(question).items()}


@pytest.mark.parametrize("ending", ["", REQUEST, "\nReply with the option's letter.", " Answer with a single letter."])
@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("Which? Choices: A. A. B. B. C. C. D. D.", {"A": "A", "B": "B", "C": "C", "D": "D"}),
        ("Which? Choices: A. B. B. A. C. D. D. C.", {"A": "B", "B": "A", "C": "D", "D": "C"}),
        ("Did it? Choices: A. B. No. C. Yes. D.", {"B": "No", "C": "Yes"}),
        ("Where? A) [1 2] B) [3 4]", {"A": "[1 2]", "B": "[3 4]"}),
        ("Your options. A: [1 2] B: [3 4]", {"A": "[1 2]", "B": "[3 4]"}),
        ("Go to A. Then B. Where? Choices: A. Point B. B. Point C.", {"A": "Point B", "B": "Point C"}),
        ("How far? Choices: A. 1.5 m. B. Go. Stop. C. 2 m.", {"A": "1.5 m", "B": "Go. Stop", "C": "2 m"}),
        ("Next? Choices: A. Wait. B. Give the letter to him.", {"A": "Wait", "B": "Give the letter to him"}),
        ("Is (A) or (B) nearer?\n\n(A) A is closer\n(B) B is closer\n", {"A": "A is closer", "B": "B is closer"}),
        ("Which of the marks A to D is on the cap?", {}),
        ("Which picture? Choices: A. B. C. D.", {}),
    ],
)
def test_options_are_found_in_the_forms_that_questions_have(question, options, ending):
    assert found(question + ending) == options
    assert (question + ending)[: request_start(question + ending)].strip() == question.strip()


_TEXTS = st.lists(
    st.sampled_from(["mug", "Point A", "to C", "3", "1.5 m", "(left)", "B is closer"]), min_size=1, max_size=3
)


@given(st.lists(_TEXTS.map(" ".join), min_size=2, max_size=6), st.sampled_from([" {}. {}.", "\n({}) {}"]))
def test_any_list_of_options_is_read_back(texts, form):
    options = dict(zip("ABCDEF", texts, strict=False))
    assert found("Which? Choices:" + "".join(form.format(*each) for each in options.items())) == options


@given(st.lists(st.sampled_from(["A.", "B.", "(A)", "(B)", "C)", "C.", "x", "\n", "Please answer"]), max_size=60))
def test_the_spans_in_any_text_are_in_order_and_not_blank(words):
    question = " ".join(words)
    spans = list(listed_options(question).values())
    offsets = [offset for span in spans for offset in span]
    assert offsets == sorted(offsets) and all(question[start:end].strip() for start, end in spans)


@pytest.mark.parametrize(
    ("reply", "options", "letter"),
    [
        ("B. Closer", ["Closer", "Further"], "A"),
        ("It would be farther away.", ["Closer", "Further"], "B"),
        ("The camera did not rotate left, it rotated right.", ["rotated left", "rotated right"], "B"),
        ("You should turn right.", ["left by 58 degrees", "right by 58 degrees"], "B"),
        ("rotated left", ["rotated left and moved forward", "rotated left"], "B"),
        ("rotated left or rotated right", ["rotated left", "rotated right"], None),
        ("left", ["left by 41 degrees", "left by 14 degrees"], None),
        *((reply, ["yes", "no"], None) for reply in ["A", "(B)", "b.", "Answer: B", "**A**", "Option A", "#0", "1"]),
    ],
)
def test_only_its_words_name_an_option_that_has_no_letter(reply, options, letter):
    assert phrase_evidence(reply, dict(zip("AB", options, strict=True))).answer == letter


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("There are no chairs in the image.", "B"),
        ("None.", "B"),
        ("There are no pictures on the wall.", "B"),
        ("There are no more than 3 chairs.", None),
        ("There is no way to tell.", None),
        ("I see no image.", None),
    ],
)
def test_none_is_a_count_of_zero(reply, letter):
    assert parse_choice(reply, ["3", "0", "2"]) == letter
    assert parse_choice(reply, ["3", "1", "2"]) is None
