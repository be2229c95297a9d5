"""Local models."""

import statistics
from collections.abc import Sequence
from functools import partial
from typing import Any

import inputs
from bench import Bench
from PIL import Image

from embench.config import Options
from embench.demo import MODEL
from embench.models import get_model
from embench.types import Clip, Media, Picture, Reply, Request


def _local(bench: Bench, requests: Sequence[Request], what: str, peer: str, **slow: Any) -> None:
    parts = get_model(MODEL, Options.of("run", {"dtype": "float32"}))[1].parts  # type: ignore[attr-defined]

    def answer(**flags: Any) -> dict[str, Any]:
        results = get_model(parts, Options.of("run", flags))[1].generate(requests)
        return {each.id: (each.text, each.usage["output_tokens"]) for each in results if isinstance(each, Reply)}

    (ours, theirs), (fast, plain) = bench.medians(answer, partial(answer, **slow))
    same = sum(reply == plain.get(id) for id, reply in fast.items())
    length = statistics.mean(tokens for _, tokens in plain.values())
    remark = f"{same} of {len(requests)} replies equal; {length:.0f} tokens on average"
    bench.report(what, ours, theirs, peer, remark)


def sharing(bench: Bench) -> None:
    clip = Clip(Media.of(inputs.clip(bench.work / "one.mp4", 10, 600, 800, 250)), count=8, frames_as="video")
    texts = (
        f"{question}\nA. One\nB. Two\nReply with only the letter of the correct option."
        for question in inputs.QUESTIONS
    )
    requests = [Request(text, (clip,), text, 16) for text in texts]
    _local(bench, requests, "3 questions on 8 frames", "a generate call each", no_share=True, batch_size=1)


def batching(bench: Bench) -> None:
    things = "robot kettle river clock forest train kitchen garden bridge storm violin market desert ship cat city"
    texts = [f"Write a long story about a {thing}." for thing in things.split()]
    _local(
        bench,
        [Request(text, (), text, 64) for text in texts],
        "16 short prompts",
        "batch size 1",
        no_share=True,
        batch_size=1,
    )


def pictures(bench: Bench) -> None:
    paths = [bench.work / f"{at}.png" for at in range(8)]
    for at, path in enumerate(paths):
        Image.fromarray(inputs.texture(224, 224, at)).save(path)
    requests = [
        Request(path.name, (Picture(Media.of(path)),), "Describe this at length.", 64, 512 * 512) for path in paths
    ]
    _local(bench, requests, "8 short prompts with a picture each", "batch size 1", no_share=True, batch_size=1)


ROWS = (
    sharing,
    batching,
    pictures,
)
