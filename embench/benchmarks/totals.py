"""Totals as functions of item weights: all ones give the score, and resampled weights give its interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from embench.kinds import kind_or_plain
from embench.metrics.vpb_progress.progress_rule import ratio
from embench.types import Score, Values

# By scope and metric: a value for each draw of the weights, which is NaN where no item counts.
Totals = dict[str, dict[str, np.ndarray]]
# Takes weights, with a row for each draw and a column for each item.
Totaller = Callable[[np.ndarray], Totals]


def values_of(score: Score, protocol: str) -> Values:
    """An item's values. Under the protocol `chance` they are those of a uniform guess, where there is such a thing."""
    if protocol == "chance":
        return kind_or_plain(score.facts["kind"]).chance(score) or {}
    return score.official if protocol == "official" else score.careful


def mean_where_defined(values: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """For each draw, the mean of those of the totals that are not NaN."""
    return ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))


@dataclass
class _Scope:
    """The items of one scope. `table` has a row for each: its values, and then a 1 for each value that it has."""

    metrics: list[str]
    items: np.ndarray
    table: np.ndarray

    def means(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        if len(self.items) < weights.shape[1]:
            weights = weights.take(self.items, axis=1)
        sums, counts = np.hsplit(weights @ self.table, 2)
        return {name: ratio(sums[:, at], counts[:, at]) for at, name in enumerate(self.metrics)}


def means(scores: Sequence[Score], protocol: str) -> Totaller:
    """Each metric's mean over the items of each scope that have a value for it."""
    members: dict[str, list[int]] = {}
    for at, score in enumerate(scores):
        for scope in dict.fromkeys(score.scopes):
            members.setdefault(scope, []).append(at)
    values = [values_of(score, protocol) for score in scores]
    scopes = {}
    for scope, items in members.items():
        kinds = dict.fromkeys(scores[at].facts["kind"] for at in items)
        names = list(dict.fromkeys(metric.name for kind in kinds for metric in kind_or_plain(kind).metrics))
        table = np.array([[values[at].get(name) for name in names] for at in items], dtype=float)
        scopes[scope] = _Scope(names, np.array(items), np.hstack([np.nan_to_num(table), ~np.isnan(table)]))
    return lambda weights: {name: scope.means(weights) for name, scope in scopes.items()}
