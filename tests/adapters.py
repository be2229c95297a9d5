"""Adapters in BEAR's own style: an optional `model_name`, and `generate(text, images)`."""

import math
import os
import re
import time
import zlib
from pathlib import Path

import numpy as np

COLOURS = {"red": (220, 40, 40), "green": (40, 170, 70), "blue": (40, 90, 220), "yellow": (240, 200, 30)}


def where(image, colour):
    """The rows and columns of the pixels of a colour."""
    return np.nonzero(np.abs(np.asarray(image, dtype=int) - COLOURS[colour]).sum(axis=2) < 60)


class Looker:
    """Answers the demo's questions from the pixels alone. Shown nothing, it gives one fixed guess."""

    def __init__(self, model_name=None):
        self.model_name = model_name

    def generate(self, text, images):
        if not images:
            return "A\nTime: 0s, Progress: 50%\n(0.5, 0.5) (0.25, 0.25, 0.75, 0.75)\nFinal Answer: A 5 bar"
        options = {words.lower(): letter for letter, words in re.findall(r"^([A-D])\. (.+)$", text, re.M)}
        if options:
            return options[self.choose(text, images)]
        if "Progress" in text:
            times = re.search(r"in seconds: (.*)\.", text)[1].split(", ")
            progress = [(where(image, "red")[1].mean() - 50) / 2.7 for image in images]
            return "\n".join(f"Time: {at}s, Progress: {value:.0f}%" for at, value in zip(times, progress, strict=True))
        if "pressure" in text:
            rows, columns = where(images[0], "red")
            angle = math.degrees(math.atan2(columns.mean() - 160, 160 - rows.mean()))
            return f"Final Answer: {(angle + 135) / 27:.1f} bar"
        if not (named := re.search("(red|green|blue|yellow) block", text)):
            return "I cannot read this."
        (rows, columns), (width, height) = where(images[0], named[1]), images[0].size
        if "Point to" in text:
            return f"({columns.mean() / width:.4f}, {rows.mean() / height:.4f})"
        corners = (columns.min() / width, rows.min() / height, columns.max() / width, rows.max() / height)
        return "({:.4f}, {:.4f}, {:.4f}, {:.4f})".format(*corners)

    def choose(self, text, images):
        def seen(image):
            return {colour: found for colour in COLOURS if len((found := where(image, colour))[0]) > 200}

        first, last = seen(images[0]), seen(images[-2 if "observation" in text else -1])
        if "lifted" in text:
            return max(first, key=lambda colour: first[colour][0].mean() - last[colour][0].mean())
        if "furthest left" in text:
            return min(first, key=lambda colour: first[colour][1].mean())
        if "line end" in text:
            rows, columns = np.nonzero(np.asarray(images[0]).sum(axis=2) < 30)
            return min(first, key=lambda colour: abs(first[colour][1].mean() - columns[rows.argmax()]))
        if "pillar do" in text or "could you touch" in text:
            return next(iter(first if "start" in text else last))
        if "bend" in text:
            return "it bends" if first.keys() != last.keys() else "a straight line"
        drifts_left = where(images[len(images) * 3 // 4 - 1], next(iter(first)))[1].mean() < images[0].width / 2
        return "right" if drifts_left != ("again" in text) else "left"


class Hasher:
    """A reply that depends on every pixel and word. The environment can slow it, log its calls or make it fail."""

    def __init__(self, model_name="hasher"):
        self.model_name = model_name

    def generate(self, text, images):
        code = zlib.crc32((self.model_name + text).encode() + b"".join(image.tobytes() for image in images))
        if path := os.environ.get("HASHER_CALLS"):
            with Path(path).open("a") as file:
                file.write(f"{code}\n")
        time.sleep(float(os.environ.get("HASHER_SECONDS", 0)))
        if os.environ.get("HASHER_FAILS", "\0") in text:
            raise RuntimeError("told to fail")
        if os.environ.get("HASHER_DIES") == os.environ.get("RANK", ""):
            os._exit(9)
        return f"{'ABCD'[code % 4]}\n(0.{code % 97:02}, 0.{code % 89:02})\n{code}"


class Says:
    """Replies with its `model_name`."""

    def __init__(self, model_name="A"):
        self.model_name = model_name

    def generate(self, text, images):
        return self.model_name
