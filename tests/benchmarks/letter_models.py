"""Numbered pictures, and an adapter that knows a question by them."""

import functools
import json
import re
from pathlib import Path

from PIL import Image

from embench import benchmarks

# Each look-up reads the installed packages' entry points.
get_benchmark = functools.cache(benchmarks.get_benchmark)


def numbered_pictures(folder, count):
    """Picture files, each of which has its number as its colour."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number}.png" for number in range(count)]
    for number, path in enumerate(paths):
        Image.new("RGB", (32, 32), (number, 0, 0)).save(path)
    return paths


def number_of(image):
    return image.getpixel((0, 0))[0]


def key_of(record):
    return str(min(int(picture.stem) for picture in record["pictures"]))


class Scripted:
    """Its file gives, under the lowest number among a question's pictures, pairs of a pattern and a reply.

    The first pattern that the prompt matches decides. In its reply, {letter} is the pattern's group of that name.
    """

    def __init__(self, script):
        self.script = json.loads(Path(script).read_text())

    def generate(self, text, images):
        for pattern, reply in self.script[str(min(map(number_of, images)))]:
            if match := re.search(pattern, text):
                return reply.replace("{letter}", match.groupdict().get("letter", ""))
        raise AssertionError(f"no reply for {text!r}")


def scripted(path, script):
    """The flags for a model that plays this script."""
    path.write_text(json.dumps(script))
    return ["--model", f"python:{__file__}:Scripted", "--model-arg", f"script={path}"]
