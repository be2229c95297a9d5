"""Local models."""

import importlib
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import inputs
import torch
from bench import Bench
from dotenv import dotenv_values

from embench.config import Options
from embench.models import get_model
from embench.types import Clip, Media, Request

SCRIPTS = Path(__file__).resolve().parents[1]


def engines(bench: Bench) -> None:
    settings = {name: value or "" for name, value in dotenv_values(SCRIPTS / "vllm_on_cpu.env").items()}
    command = [bench.vllm, str(SCRIPTS / "speed/engines.py"), str(bench.work), str(bench.repeats)]
    subprocess.run(command, env=settings | os.environ, check=True)


def _prefills_and_replies(parts: tuple[Any, Any], clip: Media, **flags: Any) -> tuple[int, dict[str, str]]:
    model: Any = get_model(parts, Options.of("run", flags))[1]
    media = (Clip(clip, count=4, frames_as=model.frames_as[0]),)
    calls: list[dict[str, Any]] = []
    with parts[0].register_forward_pre_hook(lambda module, args, kwargs: calls.append(kwargs), with_kwargs=True):
        replies = model.generate([Request(text, media, text, 12) for text in inputs.QUESTIONS])
        texts = {reply.id: reply.text for reply in replies}
    placeholders = torch.tensor([getattr(parts[0].config, f"{kind}_token_id", -1) for kind in ("image", "video")])
    over_the_clip = [call for call in calls if torch.isin(call["input_ids"], placeholders).any()]
    return sum(len(call["input_ids"]) for call in over_the_clip), texts


def prefills(bench: Bench) -> None:
    sys.path.append(str(SCRIPTS.parent / "tests"))
    tiny_models = importlib.import_module("tiny_models")
    clip = Media.of(inputs.clip(bench.work / "one.mp4", 10, 600, 800, 250))
    for family in ("qwen3_5", "gemma3"):
        parts = tiny_models.tiny(family)
        ours, replies = _prefills_and_replies(parts, clip)
        theirs, expected = _prefills_and_replies(parts, clip, no_share=True, batch_size=1)
        remark = "same replies" if replies == expected else "replies DIFFER"
        print(
            f"tiny {family}, 3 questions on a clip: {ours} prefill; a generate call each {theirs}; {remark}", flush=True
        )


ROWS = (engines, prefills)
