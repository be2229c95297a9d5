"""Mean relative accuracy, and how VSI-Bench's evaluator reads a reply."""

import math

import numpy as np

# The limits on the relative error are 50%, 45%, ... 5%. Worked out like this they are the evaluator's own doubles,
# some of which lie just below the round figure: an error of exactly 20% misses its limit.
_LIMITS = tuple((1 - np.linspace(0.5, 0.95, 10)).tolist())


def mean_relative_accuracy(answer: float | None, label: float) -> float:
    """The share of the ten limits that the answer's relative error is within. A label of 0 must be met exactly."""
    if answer is None:
        return 0.0
    if label == 0:
        return float(answer == 0)
    error = abs(answer - label) / abs(label)
    return sum(error <= limit for limit in _LIMITS) / len(_LIMITS)


def first_word(reply: str) -> str:
    """All that the evaluator reads: the reply up to its first space, without final dots and then white space."""
    word, _, _ = reply.partition(" ")
    return word.rstrip(".").strip()


def official_number(reply: str) -> float | None:
    """The reply's first word as a number, if it is a finite one."""
    try:
        number = float(first_word(reply))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
