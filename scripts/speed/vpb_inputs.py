"""A generated VPB release whose labels have the real one's size, and runs on it."""

import io
import json
import random
import tarfile
from pathlib import Path
from typing import Any

import av
import numpy as np
from stand_ins import curve

import embench
from embench.benchmarks.vpb.release import VpbRelease
from embench.demo.drawing import made

FPS = 30
# The real training split has about 80 kB of JSON a record. Clips of these lengths, in frames, give the same.
_LENGTHS = range(240, 841, 60)


def _tiny_clip(frames: int) -> bytes:
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        stream: Any = container.add_stream("libx264", rate=FPS, options={"preset": "ultrafast"})
        stream.width = stream.height = 32
        for at in range(frames):
            picture = np.full((32, 32, 3), 255 * at // frames, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    return buffer.getvalue()


def _record(path: str, frames: int, is_expert: bool, draw: random.Random) -> dict[str, Any]:
    """An expert's progress rises to 100. Others' can fall, and end lower."""
    anchor_frames = [0, *sorted(draw.sample(range(1, frames - 1), draw.randint(4, 10))), frames - 1]
    values = [0, *sorted(draw.sample(range(1, 100), len(anchor_frames) - 2)), 100]
    if not is_expert:
        values = [max(0, value - draw.choice((0, 0, 30))) for value in values]
    dense = np.interp(range(frames), anchor_frames, values).round(4).tolist()
    task = f"Put block {draw.randrange(1000)} on the tray."
    return {
        "global_episode_id": path,
        "metadata": {
            "fps": FPS,
            "main_path": path,
            "available_views": ["front"],
            "task_instruction": task,
            "task_description": f"{task}\nReach the block: 20%\nLift it: 40%\nCarry it: 80%\nPut it down: 100%",
        },
        "frame_index": {at: {"front": f"__VLAC2_FRAMES_ROOT__/{path}/{at}-90.jpg"} for at in range(frames)},
        "dense_kinematic_progress": dict(enumerate(dense)),
        "semantic_anchors": [
            {"frame": frame, "human_annotated_progress": value}
            for frame, value in zip(anchor_frames, values, strict=True)
        ],
    }


def release(folder: Path, fraction: float = 1) -> Path:
    """The four test splits, with this fraction of their records. Each record has its own copy of a 32x32 clip."""
    if folder.exists():
        return folder
    draft = folder.with_name(f"{folder.name}-draft")
    draw = random.Random(0)
    clips = {frames: _tiny_clip(frames) for frames in _LENGTHS}
    with tarfile.open(made(draft / "data/test_videos.tar"), "w") as archive:
        for (split,), size in VpbRelease.sizes.items():
            if split in VpbRelease.on_request:
                continue
            records = []
            for at in range(max(1, round(size * fraction))):
                path = f"{split}/videos/chunk-000/observation.images.front/episode_{at:06}"
                frames = draw.choice(_LENGTHS)
                records.append(json.dumps(_record(path, frames, "nonexpert" not in split, draw)))
                member = tarfile.TarInfo(f"{path}.mp4")
                member.size = len(clips[frames])
                archive.addfile(member, io.BytesIO(clips[frames]))
            made(draft / f"splits/{split}.json").write_text(f"[{', '.join(records)}]")
    return draft.rename(folder)


def other_run(original: Path, folder: Path, seed: int) -> Path:
    """A finished run like the first release's `original`, with another model's replies. Both releases can read it."""
    if folder.exists():
        return folder
    draft = folder.with_name(f"{folder.name}-draft")
    draw = random.Random(seed)
    lines = []
    for path in (original / "replies").iterdir():
        for reply in map(json.loads, path.read_text().splitlines()):
            lines.append(json.dumps(reply | {"text": curve(reply["shown"][0]["times"][-1], draw)}) + "\n")
    made(draft / "replies/1.jsonl").write_text("".join(lines))
    record = json.loads((original / "run.json").read_text())
    record["settings"]["model"] = f"model-{seed}"
    (draft / "run.json").write_text(json.dumps(record))
    embench.score(draft)
    (draft / "run.json").write_text(json.dumps(record))  # Scoring has brought it up to a later format.
    return draft.rename(folder)
