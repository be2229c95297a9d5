"""Under `all`, a command goes on past a benchmark whose data cannot be had, or that cannot take one of the flags."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from embench.errors import InputError
from embench.running.ranks import Ranks
from embench.running.selection import Named

log = logging.getLogger("embench")


class Outcome(NamedTuple):
    """What a command made of its benchmarks: a result for each that it got through, and why it skipped each other."""

    results: dict[str, dict[str, Any]]
    skipped: dict[str, str]


@contextmanager
def skipping_on_error(named: Named, ranks: Ranks | None = None, purpose: str = "") -> Iterator[None]:
    """If the block fails for a benchmark that `all` named, sets its `skipped` and raises nothing.

    Args:
        named: The benchmark.
        ranks: The ranks that also run the block. Rank 0 goes first, so that the others find its downloads in the cache.
            If any of them fails, they all skip the benchmark.
        purpose: What the block does, such as "open the data". The ranks tell their steps apart by it.
    """
    if not named.is_of_all:
        yield
        return
    if ranks:
        ranks.wait_for_turn(purpose)
    try:
        yield
    except (InputError, OSError) as error:
        named.skipped = str(error)
    if ranks:
        named.skipped = ranks.share_error(purpose, named.skipped)
    if named.skipped and (ranks is None or ranks.is_main):
        log.warning("%s is skipped: %s", named.benchmark.name, named.skipped)


def causes_of_skipping(benchmarks: Sequence[Named]) -> dict[str, str]:
    """Why each skipped benchmark was skipped. Raises InputError if no other is left."""
    causes = {named.benchmark.name: named.skipped for named in benchmarks if named.skipped}
    if causes and len(causes) == len(benchmarks):
        name, cause = next(iter(causes.items()))
        raise InputError(f"every benchmark is skipped. The first is {name}: {cause}")
    return causes
