import random

import pytest

from embench.config import Scoring
from embench.kinds.lopsided import lopsided_warnings
from embench.kinds.yes_no import YesNo
from embench.types import Score


def choices(truths, answers, letters="ABCD"):
    facts = {"kind": "choice", "options": dict.fromkeys(letters, "")}
    return [
        Score(str(at), "task", "ok" if answer else "unparsed", answer, facts=facts | {"truth": truth})
        for at, (truth, answer) in enumerate(zip(truths, answers, strict=True))
    ]


def test_a_model_that_always_answers_a_is_warned_of():
    (warning,) = lopsided_warnings(choices("ABCD" * 3, "A" * 12))
    assert warning.startswith("the model chose option A on 100% of 12 items, and that option is right on 25%")
    assert lopsided_warnings(choices("AAAB" * 20, "A" * 80))


def test_a_model_that_always_answers_yes_is_warned_of():
    truths = ["yes", "no"] * 10

    def warnings(answers):
        scores = [
            Score(str(at), "task", "ok", answer, facts={"kind": "yes_no", "truth": truth})
            for at, (truth, answer) in enumerate(zip(truths, answers, strict=True))
        ]
        return YesNo().warnings(scores + choices("ABCD" * 3, "A" * 12), Scoring())

    (warning,) = warnings(["yes"] * 20)
    assert 'answered "yes" on 100% of 20 items that ask for yes or no, and "yes" is right on 50%' in warning
    assert not warnings(truths)


def test_a_few_items_or_lopsided_labels_are_no_cause():
    assert not lopsided_warnings(choices("ABCD", "AAAA"))
    assert not lopsided_warnings(choices("A" * 50, "A" * 50))
    assert not lopsided_warnings(choices("ABCD" * 20, [None] * 80))


def test_an_item_counts_once_however_often_it_is_asked():
    rotations = [score for truth in "ABCD" for score in choices(truth * 20, "A" * 20)]
    assert "100% of 20 items, and that option is right on 25%" in lopsided_warnings(rotations)[0]
    assert not lopsided_warnings(choices("ABCD", "AAAA") * 10)


@pytest.mark.parametrize("letters", ["AB", "ABCD"])
def test_sound_models_are_never_warned_of(letters):
    for seed in range(100):
        generator = random.Random(seed)
        accuracy = generator.choice([1 / len(letters), 0.6, 0.9, 1])
        weights = [generator.choice([1, 20]), *[1] * (len(letters) - 1)]
        truths = generator.choices(letters, weights, k=generator.choice([8, 40, 200]))
        answers = [
            truth if generator.random() < accuracy else generator.choice(letters.replace(truth, "")) for truth in truths
        ]
        assert not lopsided_warnings(choices(truths, answers, letters)), seed
