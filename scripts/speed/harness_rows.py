"""The harness's own work, with a model that takes no time."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import inputs
import vpb_inputs
from bench import EMBENCH, FIRST_RELEASE, Bench, Usage

_STAND_INS = Path(__file__).resolve().with_name("stand_ins.py")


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


def _two_ranks(bench: Bench, data: Path, seconds: float) -> tuple[float, float]:
    """The seconds from the first answer's start to the last one's end, and those of the whole command."""
    log = bench.work / "answers.log"
    log.write_text("")
    shutil.rmtree(bench.out, ignore_errors=True)
    model = [
        "--model",
        f"python:{_STAND_INS}:Sleeper",
        "--model-arg",
        f"seconds={seconds}",
        "--model-arg",
        f"log={log}",
    ]
    command = [*EMBENCH, "run", "measurebench", "--data", str(data), *model, "--out", str(bench.out)]
    start = time.perf_counter()
    ranks = [
        subprocess.Popen(
            command,
            env=os.environ | {"RANK": str(rank), "WORLD_SIZE": "2"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for rank in (0, 1)
    ]
    if [rank.wait() for rank in ranks] != [0, 0]:
        raise SystemExit(f"{command} failed on two ranks")
    whole = time.perf_counter() - start
    times = [float(each) for each in log.read_text().split()]
    return max(times) - min(times), whole


def uneven_ranks(bench: Bench) -> None:
    for items, seconds in ((37, 0.5), (400, 0.05)):
        seconds *= bench.fraction
        data = inputs.measurebench(bench.work / f"ranks-{items}", items)
        answering, whole = _two_ranks(bench, data, seconds)
        ideal = items / (1 / seconds + 1 / (4 * seconds))
        print(
            f"two ranks, one four times slower, {items} items: ideal {ideal:.2f} s; answering {answering:.2f} s; "
            f"{answering / ideal - 1:+.1%}. With start-up and scoring, {whole:.2f} s",
            flush=True,
        )


def _finished_vpb(bench: Bench, is_first_release: bool) -> tuple[list[object], Path]:
    """The command that resumes a finished run of VPB, and the run's folder."""
    work = bench.work / f"vpb-{bench.fraction:g}"
    data = vpb_inputs.release(work / "release", bench.fraction)
    out = work / ("first" if is_first_release else "ours")
    variables = bench.first_release[: -len(EMBENCH)] if is_first_release else []
    command: list[object] = [*variables, sys.executable, _STAND_INS, data, out]
    # Our own run is always brought up to date, since it is scored again after any change to the code.
    if not is_first_release or not (out / "vpb/summary.json").exists():
        bench.process(*command)
    return command, out / "vpb"


def _report_cpu(what: str, ours: Usage, theirs: Usage) -> None:
    memory = f"Peak memory {ours.peak:.0f} and {theirs.peak:.0f} MB"
    Bench.report(f"{what}, CPU time", ours.cpu_seconds, theirs.cpu_seconds, FIRST_RELEASE, memory)


def vpb_resume(bench: Bench) -> None:
    ours, folder = _finished_vpb(bench, is_first_release=False)
    theirs, _ = _finished_vpb(bench, is_first_release=True)
    first_release = bench.process(*theirs)
    _report_cpu("VPB, resuming a finished run", bench.process(*ours), first_release)
    (folder / "summary.json").unlink()
    _report_cpu("VPB, resuming a finished run that must be scored again", bench.process(*ours), first_release)


def vpb_compare(bench: Bench) -> None:
    _, original = _finished_vpb(bench, is_first_release=True)
    runs = [vpb_inputs.other_run(original, original.parents[1] / f"model-{seed}", seed) for seed in range(10)]
    five, ten = (bench.process(*EMBENCH, "compare", *runs[:count]) for count in (5, 10))
    _report_cpu("VPB, compare of ten runs", ten, bench.process(*bench.first_release, "compare", *runs))
    ratio = ten.cpu_seconds / five.cpu_seconds
    print(f"VPB, compare of five runs, CPU time: embench {five.cpu_seconds:.2f} s; ten take {ratio:.2f}x", flush=True)


ROWS = (scale, uneven_ranks, vpb_resume, vpb_compare)
