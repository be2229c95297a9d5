"""Bootstrap intervals. Clusters are resampled and the metric itself is recomputed, since many are not plain means."""

import functools
import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np

from embench.benchmarks.totals import Totaller, Totals
from embench.types import Metric, Score, Values

DRAWS = 1000
SEED = 0
MIN_CLUSTERS = 10
# An interval that is no wider than this has only the width of rounding errors.
_NO_WIDTH = 1e-9
# Draws are made in blocks of about this many weights, which fit in the processor's cache.
_BLOCK_WEIGHTS = 400_000


def point_estimates(totaller: Totaller, items: int) -> dict[str, Values]:
    """The totals by scope, with every item counted once."""
    return {
        scope: {name: None if np.isnan(value[0]) else float(value[0]) for name, value in metrics.items()}
        for scope, metrics in totaller(np.ones((1, items))).items()
    }


def cluster_counts(scores: Sequence[Score]) -> dict[str, int]:
    """For each scope, the number of clusters that have a reply."""
    clusters: dict[str, set[str]] = {}
    for score in scores:
        for scope in score.scopes:
            members = clusters.setdefault(scope, set())
            if score.status != "failed":
                members.add(score.cluster)
    return {scope: len(members) for scope, members in clusters.items()}


def _concatenated(blocks: Sequence[Totals]) -> Totals:
    return {
        scope: {name: np.concatenate([block[scope][name] for block in blocks]) for name in metrics}
        for scope, metrics in blocks[0].items()
    }


def resample(totallers: Sequence[Totaller], scores: Sequence[Score]) -> list[Totals]:
    """Each totaller's values under the same draws, which depend on the clusters' names but not on the items' order."""
    clusters, cluster_of_item = np.unique([score.cluster for score in scores], return_inverse=True)
    generator = np.random.default_rng(SEED)
    block_size = min(DRAWS, max(1, _BLOCK_WEIGHTS // len(scores)))
    blocks: list[list[Totals]] = [[] for _ in totallers]
    for start in range(0, DRAWS, block_size):
        picks = generator.integers(len(clusters), size=(min(block_size, DRAWS - start), len(clusters)))
        times_picked = np.array([np.bincount(draw, minlength=len(clusters)) for draw in picks], dtype=float)
        weights = times_picked.take(cluster_of_item, axis=1)
        for own_blocks, totaller in zip(blocks, totallers, strict=True):
            own_blocks.append(totaller(weights))
    return [_concatenated(own_blocks) for own_blocks in blocks]


def t_quantile(share: float, freedom: int) -> float:
    """A quantile of Student's t, from the first terms of the series that gives it from the normal one."""
    z = NormalDist().inv_cdf(share)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


@functools.cache
def _tail(clusters: int) -> float:
    """The share to cut from each end. Plain 2.5% is too narrow for few clusters; this widens it as Student's t does."""
    freedom = clusters - 1
    return NormalDist().cdf(-t_quantile(0.975, freedom) * math.sqrt(clusters / freedom))


def interval(draws: np.ndarray, clusters: int) -> list[float] | None:
    """The 95% interval. None with too few clusters, or if the metric is undefined in more than 1% of the draws."""
    if clusters < MIN_CLUSTERS or np.isnan(draws).mean() > 0.01:
        return None
    tail = _tail(clusters)
    return list(np.quantile(draws[~np.isnan(draws)], [tail, 1 - tail]).tolist())


def _score_interval(draws: np.ndarray, clusters: int, metric: Metric) -> list[float] | None:
    bounds = interval(draws, clusters)
    if not metric.is_fraction or bounds is None or _has_width(bounds):
        return bounds
    # No resampling can vary a score that is all right or all wrong, so it gets the exact binomial bound.
    edge = 0.025 ** (1 / clusters)
    if bounds[0] > 1 - _NO_WIDTH:
        return [edge, 1.0]
    if bounds[1] < _NO_WIDTH:
        return [0.0, 1 - edge]
    return bounds


def _has_width(bounds: list[float] | None) -> bool:
    return bounds is not None and bounds[1] - bounds[0] > _NO_WIDTH


def _scope_intervals(
    draws: Mapping[str, np.ndarray], clusters: int, metrics: Mapping[str, Metric]
) -> dict[str, list[float] | None]:
    found = {name: _score_interval(values, clusters, metrics[name]) for name, values in draws.items()}
    # No resampling can vary a mean of tasks that are each all right or all wrong, although its items do differ.
    is_unvaried = found.get("score") is not None and not _has_width(found["score"])
    if is_unvaried and any(_has_width(interval(values, clusters)) for values in draws.values()):
        found["score"] = None
    return found


def intervals(
    draws: Totals, clusters: Mapping[str, int], metrics: Mapping[str, Metric]
) -> dict[str, dict[str, list[float] | None]]:
    return {scope: _scope_intervals(own, clusters.get(scope, 0), metrics) for scope, own in draws.items()}
