"""SAW-Bench's layout: a first-person walk towards one coloured pillar, then a turn towards another."""

import itertools
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageDraw

from embench.demo.drawing import COLOURS, made, shuffled, write_clip

_WIDTH, _HEIGHT, _STEPS = 240, 320, 40


def _view(ahead: str, beside: str, side: int, step: int) -> Image.Image:
    """The first half of the steps go forward; the rest turn to `side` (-1 is left)."""
    walked, turned = min(1, 2 * step / _STEPS), max(0, 2 * (step + 1) / _STEPS - 1)
    image = Image.new("RGB", (_WIDTH, _HEIGHT), (214, 218, 224))
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, _HEIGHT // 2, _WIDTH, _HEIGHT), fill=(150, 146, 140))
    for colour, bearing in ((ahead, 0), (beside, side)):
        middle, half = _WIDTH / 2 + (bearing - side * turned) * _WIDTH, 14 + 22 * walked
        pen.rectangle(
            (middle - half, _HEIGHT / 2 - 3 * half, middle + half, _HEIGHT / 2 + 2 * half), fill=COLOURS[colour]
        )
    return image


def write_sawbench(folder: Path, size: int) -> None:
    draw, rows = random.Random(3), []
    routes = draw.sample([(*pair, side) for pair in itertools.permutations(COLOURS, 2) for side in (-1, 1)], 24)
    for walk in range(4 * size):
        ahead, beside, side = routes[walk % len(routes)]
        key = f"{walk // 2}_{walk % 2}"
        frames = [_view(ahead, beside, side, step) for step in range(_STEPS)]
        write_clip(folder / "videos_compressed" / f"Scene_{walk // 2}" / f"{key}.mp4", frames, 10)
        turn, back = ("Left", "Right")[::-side]
        questions = {
            "localization": ("Which pillar do you face at the end?", beside, list(COLOURS)),
            "direction": ("Which way do you turn?", turn, [turn, back]),
            "shape": ("Is your path a straight line, or does it bend?", "It bends", ["It bends", "A straight line"]),
            "revplan": ("Which way must you turn to face the first pillar again?", back, [turn, back]),
            "memory": ("Which pillar do you face at the start?", ahead, list(COLOURS)),
            "affordance": ("Which pillar could you touch at the end without turning?", beside, list(COLOURS)),
        }
        for task, (question, truth, options) in list(questions.items())[walk % 2 :: 2]:
            options = shuffled(options, draw)
            row = {
                "id": walk // 2,
                "task": task,
                "question": question,
                "options": options,
                "answer": options.index(truth),
            }
            rows.append(row | {"ground_truth": truth, "key": key})
    for name in ("all", *questions):
        table = pa.Table.from_pylist([row for row in rows if name in ("all", row["task"])])
        pq.write_table(table, made(folder / "data" / f"{name}.parquet"))
