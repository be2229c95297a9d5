"""Decoding pictures and clips, and sending them to an API."""

import json
import subprocess
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import inputs
from bench import EMBENCH, Bench

from embench.media import sample_frames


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


ROWS = (
    video,
    api,
    clips,
)
