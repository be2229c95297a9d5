"""A generated release with as many pictures, masks and clips as BEAR has.

The sizes of BEAR's own media are not known. Here a picture is a JPEG of 2, 5 or 12 megapixels, in equal shares, and a
clip is 5 seconds of 640x480 H.264. Every picture and mask is different. The clips are links to a few files.
"""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import inputs
from PIL import Image, ImageDraw

from embench.benchmarks.bear.release import CATEGORY_OF, BearRelease, file_stem
from embench.demo.drawing import made
from embench.support.threads import cores

_PICTURE_SIZES = ((1920, 1080), (2592, 1944), (4032, 3024))
_CLIP_SIZE = (640, 480)
_CLIP_SECONDS = 5
_DIFFERENT_CLIPS = 16
_STEPS_IN_AN_EPISODE = 7
_WITH_OBSERVATION = ("path_planning", "relative_direction")
_WITH_MASK = ("pointing", "bbox")
_WITHOUT_CLIP = (*_WITH_MASK, "trajectory")
PARTS = {
    "pictures": [task for task, category in CATEGORY_OF.items() if category in _WITHOUT_CLIP],
    "clips": [task for task, category in CATEGORY_OF.items() if category not in _WITHOUT_CLIP],
}


def _save_picture(path: Path, scene: Image.Image, size: tuple[int, int], draw: random.Random) -> None:
    left, top = draw.randrange(scene.width - size[0]), draw.randrange(scene.height - size[1])
    scene.crop((left, top, left + size[0], top + size[1])).save(made(path), quality=90)


def _save_mask(path: Path, size: tuple[int, int], draw: random.Random) -> None:
    """An object that is from a tenth to four tenths of the picture's width, and likewise of its height."""
    left, top = (draw.uniform(0, 0.6) * side for side in size)
    width, height = (draw.uniform(0.1, 0.4) * side for side in size)
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).ellipse((left, top, left + width, top + height), fill=255)
    mask.save(made(path))


def _record(folder: Path, scene: Image.Image, clips: list[Path], task: str, at: int) -> dict[str, Any]:
    """Writes an item's files, and returns its record."""
    category = CATEGORY_OF[task]
    draw = random.Random(f"{task} {at}")
    record: dict[str, Any] = {"idx": at, "question": f"What is asked in question {at}?"}
    has_clip = category not in _WITHOUT_CLIP
    has_picture = not has_clip or task in _WITH_OBSERVATION
    if task == "long_horizon":  # Its steps show a picture, a clip or both.
        has_picture, has_clip = at % 3 != 0, at % 3 != 1
        record["episode"] = at // _STEPS_IN_AN_EPISODE
    # An observation is a frame from the camera that made the clip.
    size = _PICTURE_SIZES[at % len(_PICTURE_SIZES)] if category in _WITHOUT_CLIP else _CLIP_SIZE
    if has_picture:
        record["image"] = f"images/{task}-{at}.jpg"
        _save_picture(folder / category / record["image"], scene, size, draw)
    if has_clip:
        record["video"] = f"videos/{task}-{at}.mp4"
        link = made(folder / category / record["video"])
        link.unlink(missing_ok=True)
        link.hardlink_to(draw.choice(clips))
    if category in _WITH_MASK:
        record["mask"] = f"masks/{task}-{at}.png"
        _save_mask(folder / category / record["mask"], size, draw)
        return record
    return record | {
        "options": dict(zip("ABCD", ("Left", "Right", "Up", "Down"), strict=True)),
        "gt": draw.choice("ABCD"),
    }


def release(folder: Path, fraction: float) -> Path:
    """Writes the release, with this fraction of each task's items, unless it is there. In full it takes about 4 GB."""
    done = folder / "done"
    if done.exists():
        return folder
    scene = Image.fromarray(inputs.texture(4400, 3400, seed=0))
    paths = [folder.with_name("bear-clips") / f"{seed}.mp4" for seed in range(_DIFFERENT_CLIPS)]
    clips = [inputs.clip(path, _CLIP_SECONDS, *_CLIP_SIZE, 250, seed) for seed, path in enumerate(paths)]
    with ThreadPoolExecutor(cores()) as pool:
        for tasks, size in BearRelease.sizes.items():
            count = max(1, round(fraction * size / len(tasks)))
            for task in tasks:
                records = list(pool.map(partial(_record, folder, scene, clips, task), range(count)))
                made(folder / CATEGORY_OF[task] / f"{file_stem(task)}.json").write_text(json.dumps(records))
    done.touch()
    return folder
