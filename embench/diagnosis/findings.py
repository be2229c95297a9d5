"""A finding, and the phrases that the checks share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from embench.diagnosis.estimates import Estimate
from embench.errors import counted, listing
from embench.scoring.intervals import MIN_CLUSTERS

Verdict = Literal["problem", "ok", "unclear"]


@dataclass(frozen=True)
class Finding:
    """What one check shows.

    Args:
        check: The check's name.
        verdict: "problem" and "ok" each rest on an interval. All else is "unclear".
        says: One sentence, without its full stop.
        figures: The numbers behind it. Scores and shares are in points, from 0 to 100.
    """

    check: str
    verdict: Verdict
    says: str
    figures: dict[str, Any] = field(default_factory=dict)

    def without_failed(self, count: int) -> "Finding":
        """The finding, flagged if it had to leave out failed items."""
        says = self.says
        if count:
            says += f"; {counted(count, 'failed item', 'failed items')} left out"
        return replace(self, says=says, figures=self.figures | {"failed": count})

    def as_json(self) -> dict[str, Any]:
        return {"check": self.check, "verdict": self.verdict, "says": f"{self.says}.", **self.figures}


def number(value: float, sign: str = "") -> str:
    """Whole points, but one decimal place for a small value that has one. With `sign` "+", a gain gets a plus."""
    rounded = round(value, 1 if abs(value) < 10 else 0)
    return f"{rounded:{sign}g}" if rounded else "0"


def bounds(estimate: Estimate, sign: str = "+") -> str:
    return f"[{number(estimate.low, sign)}, {number(estimate.high, sign)}]"


def figures_of(estimate: Estimate) -> dict[str, Any]:
    return {
        "difference": estimate.value,
        "interval": [estimate.low, estimate.high] if estimate.has_interval else None,
        "items": estimate.items,
        "clusters": estimate.clusters,
    }


def the_tasks(remarks: Mapping[str, str]) -> str:
    """Such as 'the tasks "near" (remark), "far"', given a remark on each task, which may be empty."""
    named = [f'"{task}" ({remark})' if remark else f'"{task}"' for task, remark in remarks.items()]
    return f"the {'task' if len(named) == 1 else 'tasks'} {listing(named, 3)}"


def too_few(clusters: int) -> str:
    return f"Too little data: it takes {MIN_CLUSTERS} separate clips, pictures or episodes, and there are {clusters}"


def nothing_to_compare(check: str, why: str = "no item has a reply") -> Finding:
    figures = {"difference": None, "interval": None, "items": 0, "clusters": 0}
    return Finding(check, "unclear", f"Nothing to compare: {why}", figures)
