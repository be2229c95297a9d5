"""Ranks claim media groups as they become free. To claim a group is to create its file in the shared folder.

Each rank also posts its pace there, so that near the end a slow rank leaves what the others would finish sooner.
"""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from embench.support.launch import Place

# In seconds: how often a rank posts its progress, and reads the others'.
_POST_EVERY = 0.1
# Paces are noisy, so a rank leaves a last group to another only if that one is this many times as fast.
_CLEARLY_FASTER = 1.2
# A list cannot be cut short once a back end has it, so it gets only this share of the time that is left.
_LIST_SHARE = 0.5
# A list holds at most this many times the items that the rank's pace has been measured on.
_LIST_GROWTH = 4
# The first results of a batch say little, so a pace counts once this share of what a rank holds has been finished.
_MEASURED_SHARE = 1 / _LIST_GROWTH
# A first lot may include a model's warm-up, so its pace decides only about this many last groups for each rank.
_LAST_GROUPS = 4


class _Progress(NamedTuple):
    """`pace` is in items a second. It is None until it is known, and 0 once the rank takes no more work."""

    finished: int = 0
    pace: float | None = None


class _Timing(NamedTuple):
    items: int
    seconds: float


def _pace(timings: Sequence[_Timing]) -> float:
    seconds = sum(timing.seconds for timing in timings)
    return sum(timing.items for timing in timings) / max(seconds, 1e-6)


class Claims:
    """One rank's claims. It takes them in lots, and finishes each lot before it takes the next.

    Args:
        folder: An empty folder that the ranks share.
        place: This rank's place.
        sizes: The number of items in each group, in the order in which the groups are claimed.
        reserves_first: Whether the first groups are kept, one for each rank.
        clock: The time in seconds.
    """

    def __init__(
        self,
        folder: Path,
        place: Place,
        sizes: Sequence[int],
        reserves_first: bool,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.folder = folder
        self.place = place
        self.sizes = sizes
        self.clock = clock
        self.groups: list[int] = []
        self._total = sum(sizes)
        self._reserved = place.rank if reserves_first and place.rank < len(sizes) else None
        self._next = place.size if reserves_first else 0
        # Numbers of this rank's items.
        self._claimed = 0
        self._finished = 0
        self._finished_before_lot = 0
        self._lot_start = 0.0
        self._timings: dict[int, _Timing] = {}
        self._others = {rank: _Progress() for rank in range(place.size) if rank != place.rank}
        self._posted_at = self._read_at = clock()

    def lot(self, is_stream: bool) -> Iterator[int]:
        """Claims a group each time one is asked for, for as long as this rank should take more.

        Args:
            is_stream: Whether a group is asked for only when the back end has room for it.
        """
        self._lot_start = self.clock()
        self._read_others()
        if self._reserved is not None:
            group, self._reserved = self._reserved, None
            yield self._hold(group)
        while self._next < len(self.sizes):
            group = self._next
            claim = self.folder / str(group)
            if not claim.exists() and not self._should_take(group, is_stream):
                return
            self._next += 1
            try:
                claim.touch(exist_ok=False)
            except FileExistsError:
                continue
            yield self._hold(group)

    def _hold(self, group: int) -> int:
        self.groups.append(group)
        self._claimed += self.sizes[group]
        return group

    def _should_take(self, group: int, is_stream: bool) -> bool:
        if self.clock() - self._read_at > _POST_EVERY:
            self._read_others()
        size = self.sizes[group]
        held = self._claimed - self._finished
        if held and not is_stream and held + size > _LIST_GROWTH * self._finished:
            return False
        is_near_end = len(self.sizes) - group <= _LAST_GROUPS * self.place.size
        if not held and len(self._timings) < 2 and not is_near_end:
            return True

        # A rank whose pace is unknown, this one too, is taken to be as fast as the others.
        own_pace = self._own_pace()
        paces = [other.pace for other in self._others.values() if other.pace != 0]
        other_paces = [pace if pace and own_pace else own_pace or 1 for pace in paces]
        if not other_paces:
            return True
        own_seconds = (held + size) / (own_pace or 1)
        left_to_others = self._total - self._claimed - sum(other.finished for other in self._others.values())
        others_seconds = max(left_to_others / sum(other_paces), _CLEARLY_FASTER * size / max(other_paces))
        if held and not is_stream:
            return own_seconds <= _LIST_SHARE * others_seconds
        return own_seconds <= others_seconds

    def _own_pace(self) -> float | None:
        timings = list(self._timings.values())
        if not timings or _MEASURED_SHARE * (self._claimed - self._finished) > self._finished:
            return None
        return max(_pace(timings), _pace(timings[1:]))  # The first lot may have been slowed by a warm-up.

    def count_finished(self, items: int = 1) -> None:
        """Notes that items of the current lot have got their replies, or have failed."""
        self._finished += items
        timing = _Timing(self._finished - self._finished_before_lot, self.clock() - self._lot_start)
        self._timings[self._finished_before_lot] = timing
        if self.clock() - self._posted_at > _POST_EVERY:
            self._post(self._own_pace())
            self._read_others()

    def end_lot(self) -> None:
        self.count_finished(self._claimed - self._finished)
        self._finished_before_lot = self._finished
        self._post(self._own_pace())

    def leave(self) -> None:
        """Tells the other ranks not to count on this one any more."""
        self._post(0)

    @property
    def finished_by_all(self) -> int:
        return self._finished + sum(other.finished for other in self._others.values())

    def _post(self, pace: float | None) -> None:
        self._posted_at = self.clock()
        # This is only advice to the other ranks, so it is not worth a sync to disk.
        draft = self.folder / f"rank{self.place.rank}.tmp"
        draft.write_text(json.dumps(_Progress(self._finished, pace)))
        os.replace(draft, draft.with_suffix(".json"))

    def _read_others(self) -> None:
        self._read_at = self.clock()
        for rank in self._others:
            with suppress(OSError, ValueError):
                self._others[rank] = _Progress(*json.loads((self.folder / f"rank{rank}.json").read_bytes()))
