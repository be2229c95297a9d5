"""A run's headline on the page: its figure under each protocol, the outcomes behind it, and what to hold it against."""

import math
from collections.abc import Sequence
from typing import Any

from embench.report.outcomes import OUTCOMES, Tally, tally
from embench.report.runs import Run, metrics_of
from embench.report.score_rows import bar, chance_of, ramp_of, weakest_tasks
from embench.report.tables import figure, score_and_interval
from embench.types import PROTOCOLS, Metric


def headline_metric(runs: Sequence[Run]) -> Metric:
    """Summaries from the first release do not name theirs."""
    stated = (run.summary["headline"]["metric"] for run in runs if "headline" in run.summary)
    overall = runs[0].summary["scores"]["official"].get("overall", {})
    usual = runs[0].benchmark.headline
    name = next(stated, usual if usual in overall else next(iter(overall), usual))
    return metrics_of(*(run.summary for run in runs)).get(name, Metric(name))


def ranking_protocol(run: Run) -> str:
    """A user's own data has no publisher."""
    return "careful" if run.record.own else "official"


def _sum_in_words(counted: Tally, value: float | None, metric: Metric) -> str:
    """How the outcomes give the headline, or that they do not."""
    if not counted.scored:
        return "No item is scored."
    if not counted.marks:
        return f"The headline, {metric.name}, is not a share of items, so these outcomes do not add up to it."
    marks = [mark for own in counted.marks.values() for mark in own]
    share = math.fsum(marks) / len(marks)
    among = f"{len(marks):,} scored" + ("" if len(marks) == counted.scored else f" by {metric.name}")
    if set(marks) <= {0, 1}:
        said = f"{math.fsum(marks):,.0f} right ÷ {among} = {share:.3f}"
    else:
        sums = {name: math.fsum(counted.marks.get(name, ())) for name in OUTCOMES}
        earned = " and ".join(f"{name} items earn {total:,.2f} marks" for name, total in sums.items() if total)
        said = f"{earned.capitalize()}. Divided by {among}, that is {share:.3f}"
    if value is None:
        return f"{said}. There is no headline, because a part of it has no scored item."
    if math.isclose(share, value, abs_tol=1e-9):
        return f"{said}, the headline."
    return f"{said}. The headline is not this share of items."


def _baselines(run: Run, protocol: str, metric: Metric) -> list[str]:
    levels = {
        "chance": chance_of(run.summary, "overall", metric),
        "the ramp": ramp_of(run.summary, protocol, "overall", metric),
    }
    columns = [tuple(column) for column in run.benchmark.published_columns]
    human = run.benchmark.published.get("Human")
    if human and protocol == "official" and run.summary["beside_published"] and ("overall", metric.name) in columns:
        levels["people, as published"] = human[columns.index(("overall", metric.name))]
    return [f"{name} {figure(value, metric)}" for name, value in levels.items() if value is not None]


def _passes(run: Run, metric: Metric) -> str:
    samples = run.summary.get("samples")
    if not samples:
        return ""
    scores = ", ".join(figure(score, metric) for score in samples["scores"])
    deviation = figure(samples["sd"], metric)
    return f"{len(samples['scores'])} passes, official: {scores}. Their standard deviation is {deviation}."


def headline(run: Run, metric: Metric) -> dict[str, Any]:
    protocols = {}
    for protocol in PROTOCOLS:
        value, _ = score_and_interval(run.summary, protocol, "overall", metric)
        counted = tally(run.scores, protocol, metric)
        protocols[protocol] = {
            "bar": bar(run.summary, protocol, "overall", metric),
            "baselines": _baselines(run, protocol, metric),
            "outcomes": counted.counts,
            "sum": _sum_in_words(counted, value, metric),
        }
    return {
        "protocols": protocols,
        "passes": _passes(run, metric),
        "weakest": list(weakest_tasks(run, ranking_protocol(run))),
    }
