"""The `evaluate` module `relative_accuracy`."""

import math
from collections.abc import Mapping
from typing import Any

from embench.errors import InputError
from embench.metrics.base import CheckedMetric, Options, mean
from embench.metrics.inputs import as_python, described, is_no_answer, number, raw_reply, require_keys
from embench.metrics.relative_accuracy.estimate_rule import mean_relative_accuracy, official_number
from embench.parsing.estimates import estimate_evidence
from embench.parsing.reply_text import is_cut_off

_USAGE = """
Args:
    predictions: For each row, one of these. None, "" and [] are no answer.
        A number.
        The model's reply, as a string.
        {"reply": ..., "truncated": whether it hit the length limit}.
    references: For each row, the right number, {"answer": ..., "question": ...}, or a whole row of an embench dataset.
    protocol: "official" (the default) reads a reply's first word, and "careful" reads the number that it states.

Returns:
    mra: Mean relative accuracy, from 0 to 1.
"""


class RelativeAccuracy(CheckedMetric):
    """Mean relative accuracy: how near counts, lengths and areas are to the right ones."""

    usage = _USAGE
    source = "VSI-Bench, arXiv:2412.14171"

    def check_prediction(self, prediction: Any) -> dict[str, Any]:
        if isinstance(prediction, str | Mapping) or is_no_answer(prediction):
            return raw_reply(prediction)
        return {"number": number(prediction, "a prediction that is no reply")}

    def check_reference(self, reference: Any) -> dict[str, Any]:
        reference = as_python(reference)
        if not isinstance(reference, Mapping):
            reference = {"answer": reference}
        key = "reference" if "reference" in reference else "answer"
        require_keys(reference, [key])
        label = number(as_python(reference[key]), "the right answer")
        if not math.isfinite(label):
            raise InputError(f"the right answer must be a finite number, not {described(label)}")
        return {"label": label, "question": str(reference.get("question") or "")}

    def score(self, predictions: list[Any], references: list[Any], options: Options) -> dict[str, Any]:
        values = []
        for prediction, reference in zip(predictions, references, strict=True):
            answer = _answer(prediction, reference["question"], options.protocol)
            values.append(mean_relative_accuracy(answer, reference["label"]))
        return {"mra": mean(values)}


def _answer(prediction: Mapping[str, Any], question: str, protocol: str) -> float | None:
    if "number" in prediction:
        return float(prediction["number"])
    if protocol == "official":
        return official_number(prediction["reply"])
    cut = is_cut_off(prediction["reply"], prediction["truncated"])
    return estimate_evidence(prediction["reply"], question, cut).answer
