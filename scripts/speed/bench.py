"""What every measurement needs: a working folder, sides that take turns, and whole commands."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

EMBENCH = [sys.executable, "-m", "embench"]
# A child's peak memory starts at its parent's, so a small process stands between this one and what it measures.
_LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


class Bench:
    def __init__(self, work: Path, peers: str, repeats: int) -> None:
        self.work = work
        self.out = work / "out"
        self.repeats = repeats
        self.peers = [peers, str(Path(__file__).with_name("peers.py"))]

    def medians(self, *sides: Callable[[], Any]) -> tuple[list[float], list[Any]]:
        """Each side's median seconds and last result. The sides take turns, after a round that is not counted."""
        seconds: list[list[float]] = [[] for _ in sides]
        results: list[Any] = [None] * len(sides)
        for _ in range(self.repeats + 1):
            for at, side in enumerate(sides):
                shutil.rmtree(self.out, ignore_errors=True)
                start = time.perf_counter()
                results[at] = side()
                seconds[at].append(time.perf_counter() - start)
        return [statistics.median(each[1:]) for each in seconds], results

    def process(self, *command: Any) -> float:
        """Runs a command to its end, and returns its peak memory in MB."""
        done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], capture_output=True)
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr.decode()[-3000:]}")
        return int(done.stdout.split()[-1]) / 1024

    @staticmethod
    def report(what: str, ours: float, theirs: float, peer: str, remark: str = "") -> None:
        print(f"{what}: embench {ours:.2f} s; {peer} {theirs:.2f} s; {theirs / ours:.2f}x. {remark}", flush=True)
