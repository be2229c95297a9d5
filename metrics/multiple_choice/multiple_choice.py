"""The `evaluate` module `multiple_choice`."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from embench.errors import InputError, listing
from embench.metrics.base import CheckedMetric, Options, mean
from embench.metrics.inputs import as_python, described, is_missing, raw_reply, require_keys
from embench.parsing.choice import choice_evidence
from embench.parsing.choice_phrases import phrase_evidence
from embench.parsing.reply_text import is_cut_off

_USAGE = """
Args:
    predictions: For each row, one of these. None, "" and [] are no answer.
        The model's reply, as a string. A letter alone is a reply too.
        {"reply": ..., "truncated": whether it hit the length limit}.
    references: For each row, {"options": [...], "answer": "B"}, or a whole row of an embench dataset.
        options: The texts in order from A, or a dict from letters to texts. A blank text is no option.
        answer: The right option's letter, or its place among the options, counted from 0.
        letters: The options' letters, if they do not run from A without a gap.
        kind: "phrase" if the options were offered without letters, as SAT's are. Then a letter is no answer.
    protocol: "official" (the default) or "careful". Both read carefully, so neither gives the official score
        of ERQA, CV-Bench, VSI-Bench, BLINK or SAT, whose publishers have rules of their own.

Returns:
    accuracy: The share of replies that commit to the right option.
"""
_LETTERS = tuple(ascii_uppercase)


def _letter(value: Any) -> str:
    letter = str(value).strip().upper()
    if letter not in _LETTERS:
        raise InputError(f"an option's letter must be one of A to Z, not {described(value)}")
    return letter


def _texts_by_letter(reference: Mapping[str, Any]) -> dict[str, Any]:
    """Every option of a reference in its order, blank ones included."""
    options = as_python(reference["options"])
    letters = as_python(reference.get("letters"))
    if isinstance(options, Mapping):
        letters = list(options)
        options = list(options.values())
    if not isinstance(options, Sequence) or isinstance(options, str):
        raise InputError(f"'options' must be a list of texts or a dict from letters to texts, not {described(options)}")
    if len(options) > len(_LETTERS):
        raise InputError(f"it has {len(options)} options, and there are only {len(_LETTERS)} letters")

    if is_missing(letters):
        letters = _LETTERS[: len(options)]
    if not isinstance(letters, Sequence) or len(letters) != len(options):
        raise InputError(f"'letters' must have one for each of the {len(options)} options, not {described(letters)}")
    texts = {_letter(letter): as_python(text) for letter, text in zip(letters, options, strict=True)}
    if len(texts) < len(options):
        raise InputError(f"two options have the same letter: {listing(letters, 26)}")
    return texts


def _right_letter(reference: Mapping[str, Any], letters: list[str]) -> str:
    # A dataset's row has the letter as `reference`. Its `answer`, if it has one, is the publisher's own field.
    key = "reference" if "reference" in reference else "answer"
    require_keys(reference, [key])
    answer = as_python(reference[key])
    if isinstance(answer, str):
        return answer.strip().upper()
    if type(answer) is int and 0 <= answer < len(letters):
        return letters[answer]
    raise InputError(f"{key!r} must be a letter or a place from 0 to {len(letters) - 1}, not {described(answer)}")


class MultipleChoice(CheckedMetric):
    """The share of replies that commit to the right option of a multiple-choice question."""

    usage = _USAGE
    source = "BEAR, arXiv:2510.08759; SAW-Bench, arXiv:2602.16682"

    def check_prediction(self, prediction: Any) -> dict[str, Any]:
        return raw_reply(prediction)

    def check_reference(self, reference: Any) -> dict[str, Any]:
        reference = as_python(reference)
        if not isinstance(reference, Mapping):
            raise InputError(
                f'it must be like {{"options": [...], "answer": "B"}}, not {described(reference)}. '
                "The options are needed, because a reply may name one by its text"
            )
        require_keys(reference, ["options"])
        texts = _texts_by_letter(reference)
        options = {letter: str(text) for letter, text in texts.items() if not is_missing(text) and str(text).strip()}
        if not options:
            raise InputError("it has no options, so it is not a multiple-choice question")

        answer = _right_letter(reference, list(texts))
        # A dataset keeps a row whose label is no option, as the publisher does, and no reply earns anything on it.
        if answer not in options and "reference" not in reference:
            raise InputError(
                f"the answer is {answer[:60]!r}, but the options that are not blank are {listing(options, 26)}. "
                "If the options skip a letter, pass the row's 'letters' too"
            )
        return {"options": options, "answer": answer, "is_phrase": reference.get("kind") == "phrase"}

    def score(self, predictions: list[Any], references: list[Any], options: Options) -> dict[str, Any]:
        verdicts = []
        for prediction, reference in zip(predictions, references, strict=True):
            cut = is_cut_off(prediction["reply"], prediction["truncated"])
            read = phrase_evidence if reference["is_phrase"] else choice_evidence
            letter = read(prediction["reply"], reference["options"], cut).answer
            verdicts.append(letter == reference["answer"])
        return {"accuracy": mean(verdicts)}
