"""A benchmark whose leaderboard has one total, `score`, which is a mean of items or a mean of other means."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from embench.benchmarks.base import Benchmark
from embench.benchmarks.result_files import Answered
from embench.benchmarks.totals import Totaller, Totals, mean_where_defined, means, values_of
from embench.config import Scoring, Settings
from embench.errors import InputError
from embench.kinds import get_kind
from embench.metrics.vpb_progress.progress_rule import ratio
from embench.prompts import Template
from embench.types import Failure, Metric, Reply, Request, Score

SCORE = Metric("score", "The total that the benchmark's leaderboard and published reports give.")
# These publishers ask for the answer alone, and some leave no room for more.
_REASONING_TOKENS = 1024


class LeaderboardBenchmark(Benchmark):
    """Every scope has the means of its items' metrics. `overall` and the scopes in `averages` also have `score`."""

    headline = "score"
    metrics: Sequence[Metric] = (SCORE,)
    official_rules = {}
    # The scopes whose `score` is the unweighted mean of other scopes, each after its parts. If a scope has no parts,
    # as `overall` has by default, its `score` is the mean over its items.
    averages: Mapping[str, Sequence[str]] = {}

    def token_limit(self, settings: Settings) -> int:
        if settings.prompt == "cot":
            return max(self.max_new_tokens, _REASONING_TOKENS)
        return self.max_new_tokens

    def request(self, row: Mapping[str, Any], settings: Settings, template: Template, caption: str = "") -> Request:
        self._check_kind(row["kind"])
        return super().request(row, settings, template, caption)

    def score(self, row: Mapping[str, Any], reply: Reply | Failure, scoring: Scoring) -> Score:
        self._check_kind(row["kind"])
        return super().score(row, reply, scoring)

    def _check_kind(self, kind: str) -> None:
        module = type(get_kind(kind)).__module__
        if not module.startswith("embench."):
            raise InputError(
                f"{self.name} needs embench's own kind {kind!r}, but {module} has registered another under that name; "
                "rename it, or uninstall its package"
            )

    def prediction_files(self, answered: Answered, model: str, settings: Settings) -> dict[str, str]:
        """The plain files, in a folder of the benchmark's name, by which `embench score all` knows them again."""
        files = super().prediction_files(answered, model, settings)
        return {f"{self.name}/{path}": text for path, text in files.items()}

    def groups(self, row: Mapping[str, Any]) -> list[str]:
        """The scopes that an item belongs to, besides its task and the averages."""
        return []

    def scopes(self, row: Mapping[str, Any]) -> list[str]:
        scopes = [row["task"], *self.groups(row)]
        for scope, parts in self.averages.items():
            if not parts or set(parts) & set(scopes):
                scopes.append(scope)
        return list(dict.fromkeys(["overall", *scopes]))

    def in_headline(self, scores: Sequence[Score]) -> Sequence[Score]:
        """The scores that count towards the headline."""
        parts = set(self.averages.get("overall", ()))
        counted = [score for score in scores if parts.intersection(score.scopes)]
        return counted if any(score.status != "failed" for score in counted) else scores

    def totals(self, scores: Sequence[Score], protocol: str) -> Totaller:
        metric_means = means(scores, protocol)
        item_means = _item_means(scores, protocol)
        averages = {**self.averages, "overall": self.averages.get("overall", ())}
        # A part that is absent, or has no graded item, is left out. The departures then say that the run is partial.
        present = {scope for scope, value in item_means(np.ones((1, len(scores)))).items() if not np.isnan(value[0])}

        def totaller(weights: np.ndarray) -> Totals:
            totals = metric_means(weights)
            worth = item_means(weights)
            for scope, parts in averages.items():
                if scope not in totals:
                    continue
                # Without any of its parts, as in a run of one other task, a scope is the mean over its items.
                if values := [worth[part] for part in parts if part in present]:
                    worth[scope] = mean_where_defined(values)
                totals[scope] = {SCORE.name: worth[scope], **totals[scope]}
            order = dict.fromkeys(["overall", *self.main_scopes, *self.release.tasks, *totals])
            return {scope: totals[scope] for scope in order if scope in totals}

        return totaller


def _item_means(scores: Sequence[Score], protocol: str) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """Each scope's mean over its items, each of which counts with the first metric of its kind."""
    members: dict[str, list[int]] = {}
    worth = np.empty(len(scores))
    for at, score in enumerate(scores):
        value = values_of(score, protocol).get(get_kind(score.facts["kind"]).metrics[0].name)
        worth[at] = np.nan if value is None else value
        for scope in score.scopes:
            members.setdefault(scope, []).append(at)
    is_graded = ~np.isnan(worth)
    worth = np.nan_to_num(worth)

    def means_by_scope(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {
            scope: ratio(weights[:, items] @ worth[items], weights[:, items] @ is_graded[items])
            for scope, items in members.items()
        }

    return means_by_scope
