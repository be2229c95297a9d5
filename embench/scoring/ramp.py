"""The ramp's totals, which stand beside a run's progress scores."""

from collections.abc import Sequence

from embench.benchmarks import Benchmark
from embench.kinds.progress_ramp import ramp_scores
from embench.scoring.intervals import point_estimates
from embench.types import PROTOCOLS, Score, Values


def ramp_totals(benchmark: Benchmark, scores: Sequence[Score]) -> dict[str, dict[str, Values]]:
    """By protocol and scope, what the ramp scores on a run's scored progress items. Empty if there are none."""
    ramps = ramp_scores(scores)
    if not ramps:
        return {}
    return {protocol: point_estimates(benchmark.totals(ramps, protocol), len(ramps)) for protocol in PROTOCOLS}
