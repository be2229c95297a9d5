"""Decoding pictures and clips, and sending them to an API."""

import compileall
import json
import shutil
import subprocess
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import bear_inputs
import inputs
from bench import EMBENCH, FIRST_RELEASE, Bench, Usage

from embench.media import sample_frames

_TRIVIAL_ADAPTER = """
class Trivial:
    def generate(self, text, images):
        if "(x1, y1" in text:
            return "(0.3, 0.3, 0.6, 0.6)"
        return "(0.5, 0.5)" if "(x, y)" in text else "A"
"""


def video(bench: Bench) -> None:
    for keyframes in (30, 250):
        path = inputs.clip(bench.work / f"720p-{keyframes}.mp4", 60, 1280, 720, keyframes)
        samplings: dict[str, dict[str, Any]] = {"16 frames": {"count": 16}, "2 fps": {"fps": 2}}
        for name, sampling in samplings.items():
            (ours,), (frames,) = bench.medians(partial(sample_frames, path, **sampling))
            command = [*bench.peers, "video", str(path), json.dumps(frames.indices), str(bench.repeats)]
            theirs, peer, checksums = json.loads(subprocess.check_output(command).splitlines()[-1])
            same = checksums == [zlib.crc32(image.tobytes()) for image in frames.images]
            megabits_a_second = path.stat().st_size * 8 / 60e6
            remark = f"{megabits_a_second:.1f} Mbit/s; pixels {'identical' if same else 'DIFFER'}"
            bench.report(f"{name}, keyframes every {keyframes}", ours, theirs, peer, remark)


def _hosted(
    bench: Bench, name: str, data: Path, requests: int, flags: Sequence[Any], *peers: Sequence[Any]
) -> list[float]:
    """The seconds of embench, then of each peer. A peer is a function of peers.py, with its last argument."""
    # An installed package has its bytecode, as the peers have. A checkout may not.
    for package in ("embench", "metrics"):
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    with inputs.loopback_api() as (url, served):
        served.clear()
        model = ["--model", "openai:m", "--base-url", url, "--concurrency", 32]
        sides = [partial(bench.process, *EMBENCH, "run", name, "--data", data, *model, *flags, "--out", bench.out)]
        for function, last_argument in peers:
            sides.append(partial(bench.process, *bench.peers, function, data, url, last_argument))
        seconds, _ = bench.medians(*sides)
    if len(served) != requests * len(seconds) * (bench.repeats + 1):
        raise SystemExit(f"the sides did not all send {requests} requests")
    return seconds


def api(bench: Bench) -> None:
    data = inputs.measurebench(bench.work / "400", 400)
    ours, theirs = _hosted(bench, "measurebench", data, 400, [], ("evalscope", bench.out))
    bench.report("400 pictures", ours, theirs, "EvalScope")


def clips(bench: Bench) -> None:
    data = inputs.sawbench(bench.work / "12", 12, 15)
    decoders = ("OpenCV, grabbing", "decord, threads=0", "torchcodec, approximate, threads=0")
    ours, *theirs = _hosted(bench, "sawbench", data, 36, ["--frames", 16], *(("bare", each) for each in decoders))
    best_seconds, best_decoder = min(zip(theirs, decoders, strict=True))
    bench.report("12 clips", ours, best_seconds, f"a bare client ({best_decoder})")


def _run_once(bench: Bench, program: Sequence[str], *arguments: Any, may_fail: bool = False) -> Usage:
    shutil.rmtree(bench.out, ignore_errors=True)
    return bench.process(*program, "run", *arguments, "--out", bench.out, may_fail=may_fail)


def bear(bench: Bench) -> None:
    """The harness's CPU time on a release of BEAR's size, with `echo` and with an adapter that only takes pictures."""
    data = bear_inputs.release(bench.work / f"bear-{bench.fraction:g}", bench.fraction)
    adapter = bench.work / "trivial.py"
    adapter.write_text(_TRIVIAL_ADAPTER)
    run = ["bear", "--data", data]
    trivial = ["--model", f"python:{adapter}:Trivial"]
    ways = {
        "with echo": ["--model", "echo"],
        "at full size": trivial,
        "within a megapixel": [*trivial, "--max-pixels", "1000000"],
    }
    for name, flags in ways.items():
        totals = [0.0, 0.0]
        for part, tasks in bear_inputs.PARTS.items():
            chosen = [word for task in tasks for word in ("--task", task)]
            ours, theirs = (_run_once(bench, side, *run, *flags, *chosen) for side in (EMBENCH, bench.first_release))
            bench.report(f"BEAR's {part} {name}, CPU", ours.cpu_seconds, theirs.cpu_seconds, FIRST_RELEASE)
            totals = [totals[0] + ours.cpu_seconds, totals[1] + theirs.cpu_seconds]
        bench.report(f"All of BEAR {name}, CPU", totals[0], totals[1], FIRST_RELEASE)


def long_clips(bench: Bench) -> None:
    """The memory that it takes to send two five-minute 720p clips at 2 fps, with three questions on each."""
    seconds = 10 * max(1, round(30 * bench.fraction))
    data = inputs.long_clips(bench.work / f"long-{seconds}", seconds)
    with inputs.loopback_api() as (url, served):
        run = ["sawbench", "--data", data, "--model", "openai:m", "--base-url", url, "--fps", 2]
        sides = [("embench", EMBENCH, "images"), ("embench", EMBENCH, "video")]
        for name, program, form in (*sides, (FIRST_RELEASE, bench.first_release, "images")):
            served.clear()
            used = _run_once(bench, program, *run, "--frames-as", form, may_fail=name == FIRST_RELEASE)
            sent = f"{len(served)} of 6 requests sent, {sum(served) / 1e6:.0f} MB"
            print(f"Two {seconds} s clips as {form}: {name} peaked at {used.peak:.0f} MB; {sent}", flush=True)


ROWS = (
    video,
    api,
    clips,
    bear,
    long_clips,
)
