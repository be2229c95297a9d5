"""`hf:` and `vllm:` beside bare vLLM. This file runs in the environment that `make test-vllm` sets up."""

import re
import statistics
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import inputs
from bench import Bench
from PIL import Image

from embench.config import Options
from embench.models import get_model
from embench.models.hf.inputs import prepare
from embench.types import Clip, Media, Picture, Request

MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
THINGS = [
    "robot",
    "kettle",
    "river",
    "clock",
    "forest",
    "train",
    "kitchen",
    "garden",
    "bridge",
    "storm",
    "violin",
    "market",
]
# Each reply's text and its number of tokens, by its request's id.
Answers = dict[str, tuple[str, int]]


def mixed_lengths() -> list[Request]:
    forms = ("Write a long story about a {}.", "Is a {} alive? Answer yes or no.", "What is a {}?", "Describe a {}.")
    texts = [form.format(thing) for thing in THINGS for form in forms]
    return [Request(text, (), text, 96) for text in texts]


def pictures(work: Path) -> list[Request]:
    requests = []
    for at in range(4):
        path = work / f"{at}.png"
        Image.fromarray(inputs.texture(512, 512, at)).save(path)
        requests.append(Request(path.name, (Picture(Media.of(path)),), "Describe this.", 32, 512 * 512))
    return requests


def questions_on_a_clip(work: Path) -> list[Request]:
    clip = Clip(Media.of(inputs.clip(work / "one.mp4", 10, 600, 800, 250)), count=4, frames_as="video")
    ending = "\nA. One\nB. Two\nReply with only the letter of the correct option."
    return [Request(question, (clip,), question + ending, 16) for question in inputs.QUESTIONS]


def _forget(engine: Any) -> None:
    """No round may profit from the one before."""
    engine.reset_prefix_cache()
    engine.reset_mm_cache()
    engine.reset_encoder_cache()


def _ask(model: Any, requests: Sequence[Request]) -> Answers:
    if hasattr(model, "engine"):
        _forget(model.engine)
    return {reply.id: (reply.text, reply.usage["output_tokens"]) for reply in model.generate(requests)}


def _bare_side(llm: Any, processor: Any, requests: Sequence[Request]) -> Callable[[], Answers]:
    """`LLM.generate` on prompts that are already written, and frames that are already decoded and of the right size."""
    from vllm import SamplingParams

    from embench.models.vllm.inputs import GroupInputs

    prompts = []
    for request in requests:
        (question,) = prepare(processor, [request])
        tile = "<fake_token_around_image><global-img>(<image>)+<fake_token_around_image>"
        prompt: dict[str, Any] = {"prompt": re.sub(tile, "<image>", processor.tokenizer.decode(question.ids))}
        if request.media:
            group = GroupInputs(None, processor, question, "")
            prompt |= {"multi_modal_data": group.media, "mm_processor_kwargs": group.settings}
        prompts.append(prompt)
    settings = [SamplingParams(temperature=0, max_tokens=request.max_new_tokens) for request in requests]

    def answer() -> Answers:
        _forget(llm.llm_engine)
        replies = [output.outputs[0] for output in llm.generate(prompts, settings, use_tqdm=False)]
        pairs = zip(requests, replies, strict=True)
        return {request.id: (reply.text.strip(), len(reply.token_ids)) for request, reply in pairs}

    return answer


def main(work: str, repeats: str) -> None:
    from vllm import LLM

    bench = Bench(Path(work), peers="", vllm="", repeats=int(repeats), fraction=1)
    on_hf: Any = get_model(MODEL, Options.of("run", {"dtype": "float32"}))[1]
    plain = get_model(on_hf.parts, Options.of("run", {"no_share": True, "batch_size": 1}))[1]
    on_vllm = get_model(f"vllm:{MODEL}", Options.of("run", {"dtype": "float32", "model_arg": {"enforce_eager": True}}))[
        1
    ]
    llm = LLM(MODEL, dtype="float32", enforce_eager=True)
    work_loads = {
        "48 prompts with replies of mixed length": mixed_lengths(),
        "4 pictures": pictures(bench.work),
        "3 questions on 4 frames": questions_on_a_clip(bench.work),
    }
    for what, requests in work_loads.items():
        sides: dict[str, Callable[[], Answers]] = {
            "bare vLLM": _bare_side(llm, on_hf.processor, requests),
            "vllm:": partial(_ask, on_vllm, requests),
            "hf:": partial(_ask, on_hf, requests),
        }
        if isinstance(next(iter(requests[0].media), None), Clip):
            sides["a generate call each"] = partial(_ask, plain, requests)
        seconds, answers = bench.medians(*sides.values())
        lengths = [tokens for _, tokens in answers[0].values()]
        print(f"{what} ({min(lengths)} to {max(lengths)} tokens, {statistics.mean(lengths):.0f} on average):")
        for name, own_seconds, own_answers in zip(sides, seconds, answers, strict=True):
            same = sum(reply == answers[0][id] for id, reply in own_answers.items())
            rate = f"{seconds[0] / own_seconds:.2f} of bare vLLM's rate"
            print(f"  {name} {own_seconds:.2f} s; {rate}; {same} of {len(requests)} replies equal", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
