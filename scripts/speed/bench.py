"""What every measurement needs: a working folder, sides that take turns, and whole commands."""

import io
import json
import shutil
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

EMBENCH = [sys.executable, "-m", "embench"]
# A child's peak memory starts at its parent's, so a small process stands between this one and what it measures.
_LAUNCHER = (
    "import json, resource, subprocess, sys; status = subprocess.run(sys.argv[1:]).returncode; "
    "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
    "print(); print(json.dumps([status, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]))"
)
# The first release, which the harness's own cost is compared with.
FIRST_RELEASE = "b5b240f"


@dataclass
class Usage:
    """What a command used, with the processes that it started. `peak` is the largest one's memory, in MB."""

    status: int
    cpu_seconds: float
    peak: float


class Bench:
    def __init__(self, work: Path, peers: str, vllm: str, repeats: int, fraction: float) -> None:
        self.work = work
        work.mkdir(parents=True, exist_ok=True)
        self.out = work / "out"
        self.repeats = repeats
        self.vllm = vllm
        self.fraction = fraction
        self.peers = [str(Path(peers).absolute()), str(Path(__file__).resolve().with_name("peers.py"))]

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

    def process(self, *command: Any, may_fail: bool = False) -> Usage:
        """Runs a command to its end."""
        launcher = [sys.executable, "-S", "-c", _LAUNCHER]
        done = subprocess.run([*launcher, *map(str, command)], capture_output=True, check=True, cwd=self.work)
        usage = Usage(*json.loads(done.stdout.splitlines()[-1]))
        if usage.status and not may_fail:
            raise SystemExit(f"{command} failed:\n{done.stderr.decode()[-3000:]}")
        return usage

    @cached_property
    def first_release(self) -> list[str]:
        """The command that runs the first release, with this environment's libraries."""
        source, installed = self.work / "first-release-source", self.work / "first-release"
        if not installed.exists():
            archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=Path(__file__).parents[2])
            with tarfile.open(fileobj=io.BytesIO(archive)) as files:
                files.extractall(source, filter="data")
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(installed)]
            subprocess.run([*install, str(source)], check=True)
        return ["env", f"PYTHONPATH={installed}", *EMBENCH]

    @staticmethod
    def report(what: str, ours: float, theirs: float, peer: str, remark: str = "") -> None:
        print(f"{what}: embench {ours:.2f} s; {peer} {theirs:.2f} s; {theirs / ours:.2f}x. {remark}", flush=True)
