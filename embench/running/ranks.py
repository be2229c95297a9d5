"""The processes that share a run folder. They talk through files in it, so there is no collective to time out.

Each rank writes its state to a file of its own. It also holds a lock for as long as it lives, which keeps a second run
out and shows when a rank has died. Rank 0 checks the folder, lists the work and scores it.
"""

import json
import logging
import secrets
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from embench.config import differences
from embench.errors import InputError, listing
from embench.support.files import write_atomically
from embench.support.launch import Place

log = logging.getLogger("embench")
State = dict[str, Any]
# In seconds: when a rank says that it is waiting, and when one that may have no peers stops looking for them.
_REPORT_AFTER = 20
_ALONE_AFTER = 10
_ADVICE = "Give every rank the same benchmarks and --out. If only this process runs embench, add --no-shard"


def _pause(waited: float) -> None:
    time.sleep(min(0.5, max(0.02, waited / 100)))


class Ranks:
    """One rank's view of a run folder. Alone, it only locks the folder."""

    def __init__(self, run_folder: Path, place: Place | None = None) -> None:
        self.run_folder = run_folder
        self.folder = run_folder / ".ranks"
        self.place = place or Place()
        self.is_main = self.place.rank == 0
        # The nonce tells this run's files from those that an earlier run left.
        self._state: State = {"nonce": secrets.token_hex(8)}
        self._watched: set[int] = set()
        self._lock = FileLock(self.folder / f"{self.place.rank}.lock")

    @property
    def _peers(self) -> Sequence[int]:
        """The ranks that this one talks to."""
        return range(1, self.place.size) if self.is_main else [0]

    def __enter__(self) -> "Ranks":
        self.folder.mkdir(parents=True, exist_ok=True)
        busy = InputError(f"another run is using {self.run_folder}; wait for it, or choose another --out")
        try:
            self._lock.acquire(timeout=0.5)  # A peer may be holding the lock for a moment, to see if this rank lives.
        except Timeout:
            raise busy from None
        seen = [int(path.stem) for path in self.folder.glob("[0-9]*.lock")]
        if self.is_main and any(self._is_alive(rank) for rank in seen if rank >= self.place.size):
            self._lock.release()
            raise busy
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def _is_alive(self, rank: int) -> bool:
        try:
            with FileLock(self.folder / f"{rank}.lock").acquire(timeout=0):
                return False
        except Timeout:
            return True

    def _write(self, **changes: Any) -> None:
        self._state |= changes
        if self.place.size > 1:
            write_atomically(self.folder / f"{self.place.rank}.json", json.dumps(self._state))

    def _read(self, rank: int) -> State:
        try:
            return dict(json.loads((self.folder / f"{rank}.json").read_bytes()))
        except (OSError, ValueError):
            return {}

    def _absent_peers(self) -> list[int]:
        """One step of the handshake. Each peer echoes rank 0's nonce, and rank 0 then echoes theirs.

        Each looks at the other's lock before it answers, while the other must still be waiting. On a file system whose
        locks do not span machines a live rank looks dead, so such a rank is not watched, and its death cannot be seen.
        """
        if self.is_main:
            states = {rank: self._read(rank) for rank in self._peers}
            arrived = {
                rank: state["nonce"] for rank, state in states.items() if state.get("main") == self._state["nonce"]
            }
            if list(arrived.values()) != self._state.get("arrived"):
                self._watched |= {rank for rank in arrived if self._is_alive(rank)}
                self._write(arrived=list(arrived.values()))
            return [rank for rank in states if rank not in arrived]
        main = self._read(0)
        if main.get("nonce") != self._state.get("main"):
            self._watched = {0} if self._is_alive(0) else set()
            self._write(main=main.get("nonce"))
        return [] if self._state["nonce"] in main.get("arrived", ()) else [0]

    def wait_for_start(self, timeout: float) -> None:
        """Waits until the other ranks have started. Raises InputError after `timeout` seconds."""
        start = time.monotonic()
        has_reported = False
        while absent := self._absent_peers():
            waited = time.monotonic() - start
            if self.place.may_be_alone and waited > _ALONE_AFTER and not self._state["arrived"]:
                log.info("No other Slurm task has started embench, so this process does all the work")
                self.place = replace(self.place, size=1)
                return
            who = f"rank {listing(absent, 8)} of {self.place.size}"
            if waited > timeout:
                raise InputError(
                    f"{who} did not arrive at {self.run_folder} within {timeout:g} seconds. "
                    f"{_ADVICE}; if a rank is only slow to start, raise --rank-timeout"
                )
            if waited > _REPORT_AFTER and not has_reported:
                has_reported = True
                log.warning("%s has not arrived after %d s; giving up at %g s. %s", who, waited, timeout, _ADVICE)
            _pause(waited)

    def _wait_for(self, rank: int, reached: Callable[[State], bool], purpose: str) -> bool:
        """Waits, for as long as it takes, until a rank's state has `reached` a point. False if the rank died first."""
        start = time.monotonic()
        has_reported = False
        while not reached(self._read(rank)):
            if rank in self._watched and not self._is_alive(rank):
                return reached(self._read(rank))
            waited = time.monotonic() - start
            if waited > _REPORT_AFTER and not has_reported:
                has_reported = True
                log.info("Rank %d is waiting for rank %d to %s", self.place.rank, rank, purpose)
            _pause(waited)
        return True

    def _receive(self, rank: int, key: str, purpose: str) -> Any:
        """What a peer writes under `key`. None if rank 0 has finished this run and begun another."""

        def is_another_run(state: State) -> bool:
            return rank == 0 and state.get("nonce") != self._state["main"]

        if not self._wait_for(rank, lambda state: key in state or is_another_run(state), purpose):
            raise InputError(
                f"rank {rank} stopped before it could {purpose}. Unless it gave a reason, run the command again"
            )
        state = self._read(rank)
        return None if is_another_run(state) else state[key]

    def wait_for_turn(self, purpose: str) -> None:
        """Waits until rank 0 has got to `share_error` with this purpose."""
        if not self.is_main:
            self._receive(0, purpose, purpose)

    def share_error(self, purpose: str, error: str | None) -> str | None:
        """Every rank gives its error, if it had one, and gets that of the lowest rank that did."""
        self._write(**{purpose: error})
        verdict = f"{purpose}: verdict"
        if not self.is_main:
            shared: str | None = self._receive(0, verdict, purpose)
            return shared
        for rank in self._peers:
            theirs = self._receive(rank, purpose, purpose)
            if theirs and not error:
                error = f"on rank {rank}, {theirs}"
        self._write(**{verdict: error})
        return error

    def check_agreement(self, settings: Mapping[str, Any], data_place: Any) -> bool:
        """Raises InputError if a rank was started with other settings than rank 0.

        Returns whether all the ranks read their data from the same place.
        """
        self._write(settings=dict(settings), data_place=data_place)
        for rank in self._peers:
            theirs = self._receive(rank, "settings", "plan the run")
            if theirs is None:
                raise InputError("rank 0 was started again before it had planned the run; start this rank again too")
            main, other = (settings, theirs) if self.is_main else (theirs, settings)
            if changed := differences(main, other):
                described = [
                    f"{name} is {json.dumps(value)} there and {json.dumps(main_value)} on rank 0"
                    for name, (main_value, value) in changed.items()
                ]
                raise InputError(
                    f"rank {rank or self.place.rank} was started with other settings than rank 0: "
                    f"{listing(described, 3)}. Give every rank the same command"
                )
        return all(self._read(rank).get("data_place") == data_place for rank in self._peers)

    @property
    def claims_folder(self) -> Path:
        """Its name is new for each run, so that no machine can have cached what an earlier one held."""
        return self.folder / f"claims-{self._state['nonce' if self.is_main else 'main']}"

    def _remove_claims(self) -> None:
        for folder in self.folder.glob("claims-*"):
            shutil.rmtree(folder, ignore_errors=True)

    def announce_work(self, groups: list[list[str]]) -> None:
        """On rank 0: tells the other ranks the ids that are to be answered, in the groups in which they are claimed."""
        self._remove_claims()
        if self._peers:
            self.claims_folder.mkdir()
        self._write(work=groups)

    def receive_work(self) -> list[list[str]]:
        return self._receive(0, "work", "list the work") or []

    def announce_done(self, groups: list[int]) -> None:
        """Says that this rank takes no more work, and which groups it has been through."""
        self._write(done=groups)

    def can_score_now(self) -> bool:
        return self.is_main and all("done" in self._read(rank) for rank in self._peers)

    def wait_for_replies(self) -> set[int]:
        """On rank 0: waits until every other rank is done or dead. Returns the groups that have been gone through."""
        groups = set(self._state["done"])
        for rank in self._peers:
            if self._wait_for(rank, lambda state: "done" in state, "finish"):
                groups.update(self._read(rank)["done"])
            else:
                log.warning("%s: rank %d died; rank 0 takes over any items that it left", self.run_folder.name, rank)
        return groups

    def announce_results(self) -> None:
        self._remove_claims()
        self._write(scored=True, work=[])

    def wait_for_results(self) -> None:
        self._receive(0, "scored", "score the run")
