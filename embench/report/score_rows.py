"""The page's table of scores: totals apart from tasks, each score on its bar, and each run's weakest task."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from embench.report.outcomes import worst_and_best
from embench.report.runs import Run, Summary, metrics_of
from embench.report.tables import figure, score_and_interval
from embench.types import PROTOCOLS, Metric

Row = dict[str, Any]
# If more tasks than this tie for the weakest, none is marked.
MOST_WEAKEST = 3


def chance_of(summary: Summary, scope: str, metric: Metric) -> float | None:
    return summary["chance"].get(scope, {}).get(metric.name) or None


def ramp_of(summary: Summary, protocol: str, scope: str, metric: Metric) -> float | None:
    """What progress that only counts upwards would score."""
    value: float | None = (summary.get("ramp") or {}).get(protocol, {}).get(scope, {}).get(metric.name)
    return value


def bar(summary: Summary, protocol: str, scope: str, metric: Metric) -> dict[str, Any]:
    """A score's text, and where it, its interval and its baseline lie on a bar, in percent."""
    value, bounds = score_and_interval(summary, protocol, scope, metric)
    baseline = chance_of(summary, scope, metric) or ramp_of(summary, protocol, scope, metric)
    low, high = metric.bounds

    def place(number: float | None) -> float | None:
        if number is None:
            return None
        percent = 100 * (number - low) / (high - low)
        return round(min(100, max(0, percent)), 1)

    return {
        "text": figure(value, metric),
        "bounds": "–".join(figure(bound, metric) for bound in bounds or ()),
        "at": place(value),
        "span": [place(bound) for bound in bounds or ()],
        "baseline": place(baseline),
    }


def _task_metrics(run: Run) -> dict[str, list[str]]:
    """Each task's own metrics. If a category has a task's name, the summary also has the category's total there."""
    scores = run.summary["scores"]["official"]
    of_items = {name for score in run.scores for name in score.careful}
    of_totals = {run.benchmark.headline} - of_items
    own = {}
    for task in run.summary["tasks"]:
        names = list(scores.get(task, {}))
        own[task] = [name for name in names if name not in of_totals] or names
    return own


def weakest_tasks(run: Run, protocol: str) -> dict[str, str]:
    """The tasks that come the least way from chance to the best value, each with its metric. None if all are level."""
    metrics = metrics_of(run.summary)
    standings = {}
    for task, names in _task_metrics(run).items():
        for metric in (metrics[name] for name in names[:1]):
            value, _ = score_and_interval(run.summary, protocol, task, metric)
            worst, best = worst_and_best(metric)
            floor = chance_of(run.summary, task, metric) or worst
            if value is not None and floor != best:
                standings[task, metric.name] = round((value - floor) / (best - floor), 9)
    if len(set(standings.values())) < 2:
        return {}
    lowest = min(standings.values())
    return dict(pair for pair, standing in standings.items() if standing == lowest)


def _in_words(names: Sequence[str]) -> str:
    return ", ".join(name.replace("_", " ") for name in names)


class ScoreRows:
    """The rows for one benchmark's runs."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.summaries = [run.summary for run in runs]
        self.metrics = metrics_of(*self.summaries)
        self.task_metrics = {
            (task, name) for run in runs for task, names in _task_metrics(run).items() for name in names
        }
        self.averages: Mapping[str, Sequence[str]] = getattr(runs[0].benchmark, "averages", {})
        self.columns = [(summary, protocol) for summary in self.summaries for protocol in PROTOCOLS]
        self.weakest = [weakest_tasks(run, protocol) for run in runs for protocol in PROTOCOLS]
        self.scopes: dict[str, dict[str, None]] = {}
        for summary in self.summaries:
            for scope, values in summary["scores"]["official"].items():
                self.scopes.setdefault(scope, {}).update(dict.fromkeys(values))
        # The tasks that have items in each scope.
        self.members: dict[str, dict[str, None]] = {}
        for score in (score for run in runs for score in run.scores):
            for scope in score.scopes:
                self.members.setdefault(scope, {})[score.task] = None

    def _made_of(self, scope: str) -> str:
        if parts := [part for part in self.averages.get(scope, ()) if part in self.scopes]:
            return f"the mean of {_in_words(parts)}"
        tasks = [task for task in self.members.get(scope, ()) if task != scope]
        return f"from {_in_words(tasks)}" if tasks and scope != "overall" else ""

    def _row(self, scope: str, label: str, metric: Metric) -> Row:
        bars = [bar(summary, protocol, scope, metric) for summary, protocol in self.columns]
        for each, weakest in zip(bars, self.weakest, strict=True):
            each["is_weakest"] = weakest.get(scope) == metric.name and len(weakest) <= MOST_WEAKEST
        chances = (chance_of(summary, scope, metric) for summary in self.summaries)
        ramps = (ramp_of(summary, protocol, scope, metric) for summary, protocol in self.columns)
        return {
            "scope": scope,
            "label": label.replace("_", " "),
            "has_items": scope in self.members and scope != "overall",
            "metric": metric,
            "bars": bars,
            "chance": _figures(chances, metric),
            "ramp": _figures(ramps, metric),
        }

    def _rows(self, scope: str, label: str) -> list[Row]:
        """A row for the scope's first metric, and for each other that has a value."""
        rows = [self._row(scope, label, self.metrics[name]) for name in self.scopes[scope]]
        return rows[:1] + [row for row in rows[1:] if any(each["at"] is not None for each in row["bars"])]

    def tables(self) -> dict[str, dict[str, list[Row]]]:
        """Each table's rows, in parts. The main table is under "", and a scope such as "design/dial" under "design"."""
        tasks = {task for summary in self.summaries for task in summary["tasks"]}
        tables: dict[str, dict[str, list[Row]]] = {"": {"overall": [], "totals": [], "tasks": []}}
        for scope in self.scopes:
            group, _, label = ("", "", scope) if scope in tasks else scope.rpartition("/")
            for row in self._rows(scope, label):
                title, part = group, "totals"
                if scope == "overall":
                    part = "overall"
                elif group or (scope, row["metric"].name) in self.task_metrics:
                    part = "tasks"
                if part != "tasks":
                    row["made_of"] = self._made_of(scope)
                if row["metric"].is_detail and not group and scope != "overall":
                    title = "split, further metrics"
                tables.setdefault(title, {}).setdefault(part, []).append(row)
        return tables


def _figures(values: Iterable[float | None], metric: Metric) -> str:
    """A baseline's value, or its range if the runs or the protocols do not agree on it."""
    known = [value for value in values if value is not None]
    if not known:
        return ""
    return " to ".join(dict.fromkeys(figure(value, metric) for value in (min(known), max(known))))
