"""A run's weakest tasks: those on which it has come the least way from chance towards people."""

from dataclasses import dataclass

from embench.benchmarks import Benchmark
from embench.diagnosis.points import BEST, in_points
from embench.report.runs import Summary, metrics_of
from embench.types import Metric

# A task that has come this share of the way is not weak, even if the others have come further.
_STRONG = 0.95


@dataclass
class Standing:
    """One task's score. For progress, `chance` is the ramp's."""

    task: str
    metric: Metric
    score: float
    chance: float | None
    human: float | None

    @property
    def share_of_way(self) -> float:
        """0 at chance, or else at the worst score. 1 at the human score, or else at the best."""
        start = 0 if self.chance is None else in_points(self.chance, self.metric)
        end = BEST if self.human is None else in_points(self.human, self.metric)
        # Where the truth is itself a ramp, there is no way to go, so every point of error counts as the whole of it.
        return 1 - (end - in_points(self.score, self.metric)) / max(end - start, 1)


def weakest_first(benchmark: Benchmark, summary: Summary, protocol: str) -> list[Standing]:
    """The tasks that fall short, each by its metric that has a human figure, or else by its first.

    There are none if only one task has a score, since there is nothing to rank it against.
    """
    humans = dict(zip(benchmark.published_columns, benchmark.published.get("Human", ()), strict=False))
    metrics = metrics_of(summary)
    ramp = (summary.get("ramp") or {}).get(protocol, {})
    standings = []
    for task in summary["tasks"]:
        values = summary["scores"][protocol].get(task, {})
        names = [name for name, value in values.items() if value is not None]
        if not names:
            continue
        name = next((name for name in names if (task, name) in humans), names[0])
        chances = summary["chance"].get(task, {}) | ramp.get(task, {})
        standings.append(Standing(task, metrics[name], values[name], chances.get(name), humans.get((task, name))))
    if len(standings) == 1:
        return []
    weak = [standing for standing in standings if standing.share_of_way < _STRONG]
    return sorted(weak, key=lambda standing: standing.share_of_way)
