"""How each benchmark judges several points. Runs and the module both go by this table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from embench.metrics.points_in_mask.pointbench_rule import pointbench
from embench.metrics.points_in_mask.points_rule import Goal
from embench.metrics.points_in_mask.robospatial_rule import robospatial
from embench.metrics.points_in_mask.share_rules import refspatial, where2place
from embench.metrics.points_in_mask.verdict import Case, Verdict


@dataclass(frozen=True)
class Publisher:
    """One benchmark's rules.

    Args:
        official: The publisher's own.
        needs: What the careful protocol asks of the points, unless a question has a count. See `Goal`.
        foreground: Which of a mask's pixels it takes for right.
        coordinates: The scale that the publisher's prompt asks for.
        readers: If the publisher has a reader for each model family, the name of the one that each scale chooses.
    """

    official: Callable[[Case], Verdict]
    needs: str
    foreground: str
    coordinates: str = "unit"
    readers: Mapping[str, str] = field(default_factory=dict)

    def goal(self, count: int | None = None) -> Goal:
        return Goal(needs=self.needs if count is None else "all", count=count, foreground=self.foreground)


PUBLISHERS = {
    "refspatial": Publisher(
        refspatial,
        needs="share",
        foreground="first_channel",
        readers={"unit": "fractions", "pixel": "pixels", "percent": "molmo", "permille": "gemini"},
    ),
    "robospatial": Publisher(robospatial, needs="either", foreground="not_black"),
    "where2place": Publisher(where2place, needs="share", foreground="bright"),
    "pointbench": Publisher(
        pointbench,
        needs="first",
        foreground="bright",
        coordinates="pixel",
        readers={"unit": "pixels", "pixel": "pixels", "percent": "pixels", "permille": "gemini"},
    ),
}


def benchmark_of(goal: Goal) -> str | None:
    """The benchmark whose rows have this goal, or None if it is that of a user's own table."""
    for name, publisher in PUBLISHERS.items():
        # Only Point-Bench has questions with a count.
        if goal == publisher.goal(goal.count if name == "pointbench" else None):
            return name
    return None
