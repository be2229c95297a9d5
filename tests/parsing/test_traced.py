"""Spans in plain text lead back to the words that the model wrote."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embench.parsing.reply_text import own_turn

NOISE = st.lists(
    st.sampled_from(
        [
            *("**bold**", "<think>hm</think>", "½", "m²", "\\text{kg}", "$\\frac{1}{2}$", "…", "：", "e\u0301", "\r\n"),
            *("*slanted*", "<|box_start|>", "\\boxed{7}", "\\times", "\u200b", "😀", "words", "<answer>", "°"),
        ]
    ),
    max_size=12,
).map(" ".join)


@given(NOISE, NOISE)
def test_a_word_is_traced_to_its_place(before, after):
    reply = f"{before} needle {after}"
    turn, _ = own_turn(reply)
    at = turn.text.index("needle")
    assert turn.origin((at, at + 6)) == (len(before) + 1, len(before) + 7)


@pytest.mark.parametrize(
    ("reply", "said", "ran_on"),
    [
        ("B<|im_end|>", "B", False),
        ("B<|im_end|>\n<|im_start|>user\nAnd now?<|im_end|>\n<|im_start|>assistant\nC", "B", True),
        ("<|im_start|>assistant\nB", "B", False),
        ("B\nuser\nAnd now?\nassistant\nC", "B", True),
        ("USER: Which one? A or B ASSISTANT: B</s>", "B", False),
        ("<s>[INST] A or B? [/INST] B [INST] Sure? [/INST] A", "B", True),
        ("B\n\n### Human: Thanks.\n### Assistant: C", "B", True),
    ],
)
def test_only_the_models_own_turn_is_kept(reply, said, ran_on):
    turn, went_on = own_turn(reply)
    assert (turn.text, went_on) == (said, ran_on)
