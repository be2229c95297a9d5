"""The harness's own work, with a model that takes no time."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import inputs
from bench import EMBENCH, Bench, Usage


def _fresh_run(bench: Bench, root: Path, run: Path) -> Usage:
    shutil.rmtree(run, ignore_errors=True)
    return bench.process(*EMBENCH, "run", "measurebench", "--data", root, "--model", "echo", "--out", run)


def scale(bench: Bench) -> None:
    steps: dict[str, list[Callable[[], Usage]]] = {"build": [], "run": [], "score": []}
    for rows in (4000, 40_000):
        data = inputs.measurebench(bench.work / str(rows), rows)
        root = bench.work / f"root-{rows}"
        run = bench.work / f"run-{rows}"
        build = [*EMBENCH, "build", "measurebench", "--data", data, "--out", root]
        steps["build"].append(partial(bench.process, *build))
        steps["run"].append(partial(_fresh_run, bench, root, run))
        steps["score"].append(partial(bench.process, *EMBENCH, "score", run))
    size = sum(path.stat().st_size for path in data.rglob("*.parquet")) / 2**20
    for name, sides in steps.items():
        (small, large), used = bench.medians(*sides)
        times = f"4,000 rows {small:.1f} s; 40,000 rows {large:.1f} s; {large / small:.1f}x"
        memory = f"peak memory {used[0].peak:.0f} and {used[1].peak:.0f} MB"
        print(f"{name}: {times}; {memory}, with {size / 10:.0f} and {size:.0f} MB of pictures", flush=True)


ROWS = (scale,)
