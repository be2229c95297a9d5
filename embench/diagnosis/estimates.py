"""The mean of a value that each item has, such as its difference between two runs, with a clustered interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from embench.diagnosis.points import BEST
from embench.scoring.intervals import MIN_CLUSTERS, t_quantile

# The chance that an interval misses on one given side.
_TAIL = 0.025
# The chance that values whose true mean is zero are taken to be above luck.
_LUCK = 0.05


@dataclass(frozen=True)
class Estimate:
    """With too few clusters the interval is endless, so that nothing is clearly above or below anything."""

    value: float
    low: float
    high: float
    items: int
    clusters: int

    @property
    def has_interval(self) -> bool:
        return math.isfinite(self.low)

    def __neg__(self) -> "Estimate":
        # Subtracting keeps -0.0 out of the figures.
        return Estimate(0 - self.value, -self.high, -self.low, self.items, self.clusters)


def _sums_by_cluster(values: ArrayLike, clusters: Sequence[str]) -> np.ndarray:
    _, cluster_of_item = np.unique(clusters, return_inverse=True)
    return np.bincount(cluster_of_item, weights=np.asarray(values, dtype=float))


def estimate(values: ArrayLike, clusters: Sequence[str], step: float = BEST, comparisons: int = 1) -> Estimate:
    """The values' mean and its 95% interval, from a jackknife that leaves out one cluster at a time.

    Args:
        values: A value for each item, in points. There must be at least one.
        clusters: Each item's cluster.
        step: How far an item can be expected to differ from the rest. Values that all agree do not prove that no other
            item would differ, so the interval allows for as many such items as a sample of this size can miss.
        comparisons: How many estimates are searched for a finding. Their intervals then hold together.
    """
    sums = _sums_by_cluster(values, clusters)
    sizes = _sums_by_cluster(np.ones(len(clusters)), clusters)
    items, count = len(clusters), len(sums)
    mean = float(sums.sum() / items)
    if count < MIN_CLUSTERS:
        return Estimate(mean, -math.inf, math.inf, items, count)

    tail = _TAIL / comparisons
    means_without_one = (sums.sum() - sums) / (items - sizes)
    standard_error = math.sqrt((count - 1) * means_without_one.var())
    missed_share = 1 - tail ** (1 / items)
    half_width = max(t_quantile(1 - tail, count - 1) * standard_error, step * missed_share)
    limit = max(BEST, abs(mean))
    return Estimate(mean, max(mean - half_width, -limit), min(mean + half_width, limit), items, count)


def is_above_luck(values: ArrayLike, clusters: Sequence[str], comparisons: int = 1) -> bool:
    """A one-sided test that needs no least number of clusters. It is weak evidence, used only to withhold a verdict."""
    sums = _sums_by_cluster(values, clusters)
    # If the true mean were zero, each cluster's sum would be as likely to have the other sign.
    spread = math.sqrt(sums @ sums)
    return bool(sums.sum() > NormalDist().inv_cdf(1 - _LUCK / comparisons) * spread)
