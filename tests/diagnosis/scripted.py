"""Small tables, and models that answer them from the pixels, each with one known fault.

A clip shows the four colours one after another, above a white bar whose length is the task's progress.
"""

import json
import random
import re
import zlib

import numpy as np
from PIL import Image

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "yellow": (255, 255, 0)}
WIDTH, HEIGHT = 100, 32
CLIPS = 20
FORMS = {"first": "Which colour comes first?", "last": "Which colour comes last?"}


def colours_of(clip):
    return random.Random(clip).sample(list(COLOURS), 4)


def _frame(colour, progress):
    frame = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    frame[:16] = COLOURS[colour]
    frame[16:, :progress] = 255
    return frame


def draw(folder, write_clip):
    """Writes order.jsonl, progress.jsonl and points.jsonl, and their media."""
    tables = {"order": [], "progress": [], "points": []}
    for clip in range(CLIPS):
        generator = random.Random(f"labels {clip}")
        colours = colours_of(clip)
        progress = [0, generator.randint(40, 90), generator.randint(10, 90), generator.choice([20, 50, 100])]
        write_clip(folder / f"{clip}.mp4", map(_frame, colours, progress), rate=2)
        for task, question in FORMS.items():
            row = {"id": f"{task}{clip}", "task": task, "kind": "choice", "video": f"{clip}.mp4"}
            row |= {"question": f"Scene {clip}. {question}", "options": generator.sample(colours, 4)}
            tables["order"].append(row | {"answer": colours[0 if task == "first" else -1]})
        answer = "; ".join(f"{at / 2}: {value}" for at, value in enumerate(progress))
        row = {"id": f"bar{clip}", "kind": "progress", "video": f"{clip}.mp4", "question": "Fill the bar."}
        tables["progress"].append(row | {"answer": answer})

        spot = np.zeros((HEIGHT, WIDTH), np.uint8)
        spot[8:24, clip * 4 : clip * 4 + 12] = 255
        Image.fromarray(spot).save(folder / f"{clip}.png")
        row = {"id": f"spot{clip}", "kind": "point", "image": f"{clip}.png", "mask": f"{clip}.png"}
        tables["points"].append(row | {"question": "Point to the white spot."})
    tables["mixed"] = [*tables["order"][:4], *tables["progress"][:2], *tables["points"][:2]]
    fixed = {"id": "fixed", "kind": "choice", "image": "0.png", "question": "Which?", "answer": "A"}
    tables["mixed"].append(fixed | {"options": ["red", "blue", "Both A and B"]})
    for name, rows in tables.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def _colour(image):
    return min(COLOURS, key=lambda name: np.abs(np.array(image.getpixel((50, 4))) - COLOURS[name]).sum())


class Sound:
    """Reads the pixels, and errs on a fifth of its choices. Shown nothing, it guesses."""

    def __init__(self):
        self.requests = []

    def generate(self, text, images):
        self.requests.append((text, tuple(zlib.crc32(image.tobytes()) for image in images)))
        luck = random.Random(str(self.requests[-1]))
        if letters := {words: letter for letter, words in re.findall(r"^([A-D])\. (.+)$", text, re.M)}:
            return letters.get(self.choose(text, images, luck), "A")
        if "Point to" in text:
            return self.point(np.nonzero(np.asarray(images[0])[16, :, 0])[0].mean() / WIDTH if images else 0.5, 0.5)
        values = self.progress(images)
        if "Frame 1" in text:
            return "\n".join(f"Frame {at}: {value}%" for at, value in enumerate(values, 1))
        return "\n".join(f"Time: {at / 2}s, Progress: {value}%" for at, value in enumerate(values))

    def choose(self, text, images, luck):
        if not images or luck.random() < 0.2:
            return luck.choice(list(COLOURS))
        return _colour(images[0 if "first" in text else -1])

    def point(self, x, y):
        return f"({x:.3f}, {y:.3f})"

    def progress(self, images):
        return [int((np.asarray(image)[26, :, 1] > 128).sum()) for image in images] or [0, 33, 67, 100]


class AlwaysA(Sound):
    def choose(self, text, images, luck):
        return None


class BlindToOrder(Sound):
    """Takes the frames as a set."""

    def generate(self, text, images):
        return super().generate(text, sorted(images, key=lambda image: image.tobytes()))


class Memorised(Sound):
    def choose(self, text, images, luck):
        colours = colours_of(int(re.search(r"Scene (\d+)", text)[1]))
        return colours[0 if "first" in text else -1]


class InJson(Sound):
    def point(self, x, y):
        return json.dumps({"x": round(x, 3), "y": y})


class SwapsAxes(Sound):
    def point(self, x, y):
        return super().point(y, x)


class Ramp(Sound):
    def progress(self, images):
        return super().progress([])


class FailsBlind(Sound):
    def generate(self, text, images):
        if not images and "Scene 3." in text:
            raise RuntimeError("told to fail")
        return super().generate(text, images)
