"""The plain run against a control that takes something away, item by item."""

import enum
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from embench.diagnosis.estimates import Estimate, estimate, is_above_luck
from embench.diagnosis.findings import bounds, figures_of, number
from embench.diagnosis.points import BEST, LEAST_RAMP_ERROR, floor_of, is_curve, points_of
from embench.scoring.intervals import MIN_CLUSTERS
from embench.scoring.repeats import reply_scores
from embench.types import Score

# The equivalence margins, as shares of the plain run's lead over chance. A drop that is not clear must be clearly
# smaller than the first, and one that is clear must be clearly smaller than the second.
_MARGIN = 1 / 2
_SLIGHT = 1 / 5


class Outcome(enum.Enum):
    """What the control does."""

    TOO_FEW = enum.auto()
    SAME_ANSWERS = enum.auto()
    BETTER = enum.auto()
    AS_WELL = enum.auto()
    SLIGHTLY_WORSE = enum.auto()
    WORSE = enum.auto()
    # The plain run is not clearly above chance, so the control has nothing to take away.
    NO_LEAD = enum.auto()
    UNSURE = enum.auto()


@dataclass(frozen=True)
class Pair:
    """One item in both runs. `score` is the plain run's, and the numbers are points."""

    score: Score
    plain: float
    control: float
    floor: float
    is_answered: bool
    has_same_answer: bool
    # The share of the control's replies that give no answer.
    unanswered: float


def _pair(plain: Score, control: Score, curves_protocol: str) -> Pair | None:
    """A curve that the official rule cannot read on either side is compared under the careful protocol."""
    answers = [reply.answer for reply in reply_scores([plain])]
    is_answered = any(answer is not None for answer in answers)
    control_answers = [reply.answer for reply in reply_scores([control])]
    has_same_answer = answers == control_answers
    unanswered = fmean(answer is None for answer in control_answers)
    for protocol in (curves_protocol if is_curve(plain) else "careful", "careful"):
        before = points_of(plain, getattr(plain, protocol))
        after = points_of(control, getattr(control, protocol))
        if before is not None and after is not None:
            return Pair(plain, before, after, floor_of(plain, protocol), is_answered, has_same_answer, unanswered)
    return None


def paired(plain: Sequence[Score], control: Sequence[Score], curves_protocol: str) -> tuple[list[Pair], int]:
    """The control's items in both runs, and the number that are left out because they failed in either."""
    plain_by_id = {score.id: score for score in plain}
    pairs = []
    failed = 0
    for after in control:
        before = plain_by_id[after.id]
        if "failed" in (before.status, after.status):
            failed += 1
        elif pair := _pair(before, after, curves_protocol):
            pairs.append(pair)
    return pairs, failed


class Comparison:
    """Pairs that are all curves, or all something else. `comparisons` is how many such are searched for a finding."""

    def __init__(self, pairs: Sequence[Pair], comparisons: int = 1) -> None:
        self.pairs = pairs
        self.comparisons = comparisons
        self.is_curves = is_curve(pairs[0].score)
        self.clusters = [pair.score.cluster for pair in pairs]
        self.plain = np.array([pair.plain for pair in pairs])
        self.control = np.array([pair.control for pair in pairs])
        self.floor = np.array([pair.floor for pair in pairs])
        self.drop = self._estimate(self.plain - self.control)

    def _estimate(self, values: np.ndarray) -> Estimate:
        # A choice is right or wrong, whereas one curve differs from another by about as much as the ramp errs.
        step = max(BEST - fmean(self.floor), LEAST_RAMP_ERROR) if self.is_curves else BEST
        return estimate(values, self.clusters, step, self.comparisons)

    @property
    def is_truth_a_ramp(self) -> bool:
        return self.is_curves and BEST - fmean(self.floor) < LEAST_RAMP_ERROR

    @property
    def unanswered(self) -> float:
        """The percentage of the control's replies that give no answer."""
        return BEST * fmean(pair.unanswered for pair in self.pairs)

    def _has_same_answers(self) -> bool:
        answered_clusters = {pair.score.cluster for pair in self.pairs if pair.is_answered}
        return len(answered_clusters) >= MIN_CLUSTERS and all(pair.has_same_answer for pair in self.pairs)

    def _loses_less_than(self, share_of_lead: float) -> bool:
        margin = share_of_lead * (self.plain - self.floor)
        return self._estimate(self.plain - self.control - margin).high < 0

    @functools.cached_property
    def outcome(self) -> Outcome:
        if not self.drop.has_interval:
            return Outcome.TOO_FEW
        if self._has_same_answers():
            return Outcome.SAME_ANSWERS
        if self.drop.high < 0 < self._estimate(self.control - self.floor).low:
            return Outcome.BETTER
        if self._estimate(self.plain - self.floor).low <= 0:
            return Outcome.NO_LEAD
        if self.drop.low > 0:
            return Outcome.SLIGHTLY_WORSE if self._loses_less_than(_SLIGHT) else Outcome.WORSE
        return Outcome.AS_WELL if self._loses_less_than(_MARGIN) else Outcome.UNSURE

    @property
    def hints_at_drop(self) -> bool:
        """Whether the control may well do harm, though the interval does not prove it."""
        # A fall all the way to chance stands out by itself, however many tasks are searched.
        is_at_chance = fmean(self.control) <= fmean(self.floor)
        return is_above_luck(self.plain - self.control, self.clusters, 1 if is_at_chance else self.comparisons)

    def by_task(self) -> dict[str, "Comparison"]:
        """Each task's own comparison, or none if there is only one task."""
        tasks: dict[str, list[Pair]] = {}
        for pair in self.pairs:
            tasks.setdefault(pair.score.task, []).append(pair)
        if len(tasks) == 1:
            return {}
        return {task: Comparison(pairs, comparisons=len(tasks)) for task, pairs in tasks.items()}

    def _shown(self, points: np.ndarray) -> float:
        """A mean as a reader knows it: a score, or a curve's error."""
        return BEST - fmean(points) if self.is_curves else fmean(points)

    @property
    def _change(self) -> Estimate:
        return self.drop if self.is_curves else -self.drop

    def in_words(self) -> str:
        """Such as "from 80% to 25%, -55 points [-70, -40]"."""
        before, after = number(self._shown(self.plain)), number(self._shown(self.control))
        words = f"error from {before} to {after}" if self.is_curves else f"from {before}% to {after}%"
        if not self.drop.has_interval:
            return words
        return f"{words}, {number(self._change.value, '+')} points {bounds(self._change)}"

    def lead_in_words(self) -> str:
        plain, floor = number(self._shown(self.plain)), number(self._shown(self.floor))
        if self.is_curves:
            return f"It is not clearly better than the ramp (error {plain} against {floor})"
        if plain == "0":
            return "It scores 0%"
        if floor == "0":
            return f"It scores only {plain}%"
        return f"It is not clearly above chance ({plain}% against {floor}%)"

    def figures(self) -> dict[str, Any]:
        return {
            "measure": "error" if self.is_curves else "score",
            "plain": self._shown(self.plain),
            "control": self._shown(self.control),
            "chance": self._shown(self.floor),
            **figures_of(self._change),
            "changed_answers": sum(not pair.has_same_answer for pair in self.pairs),
            "control_unanswered": self.unanswered,
        }
