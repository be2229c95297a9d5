"""Turns a VPB record into a row's columns. They depend on the record alone, so that they can be cached."""

import json
import math
from typing import Any

import numpy as np

from embench.benchmarks.vpb.videos import pack_frames, suspicious_paths
from embench.data.records import Record, as_text, fold
from embench.errors import MAX_CLIP_LENGTH, quoted
from embench.metrics.vpb_progress.sampling import frames_at_rate
from embench.types import Row

RECORD_KEYS = {"global_episode_id", "metadata", "frame_index", "dense_kinematic_progress", "semantic_anchors"}
_VIEW_PREFIX = "observation.images."


def _number(value: Any) -> float:
    """A label as a number, or NaN if it is none."""
    try:
        return float(value)
    except (OverflowError, TypeError, ValueError):
        return math.nan


def _by_frame(record: Record, name: str) -> dict[int, Any]:
    """A field whose keys are frame numbers."""
    field = record[record.key(name)]
    if not isinstance(field, dict):
        raise record.error(f"{name!r} must map frame numbers to values, not {quoted(field)}")
    try:
        return dict(zip(map(int, field), field.values(), strict=True))
    except ValueError as error:
        raise record.error(f"{name!r} has a key that is not a frame number ({error})") from None


def _fps(metadata: Record) -> float:
    text = metadata.text("fps")
    fps = _number(text)
    if not 0.01 <= fps <= 10_000:
        raise metadata.error(f"fps is {quoted(text)}, but it must be from 0.01 to 10,000")
    return fps


def _dense_labels(record: Record, frames: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Those of the frames that have a finite progress value, and those values."""
    if frames and max(-frames[0], frames[-1]) > MAX_CLIP_LENGTH:
        raise record.error(f"its frames must be numbered from 0 to at most {MAX_CLIP_LENGTH:,}")
    values = _by_frame(record, "dense_kinematic_progress")
    progress = np.array([_number(values.get(frame)) for frame in frames], dtype=np.float64)
    is_valid = np.isfinite(progress)
    valid_frames = np.array(frames, dtype=np.int64)[is_valid]
    if len(valid_frames) == 0 or valid_frames[0] != 0:
        raise record.error("its frames with a progress value must start at frame 0")
    return valid_frames, progress[is_valid]


def _anchors(record: Record) -> list[tuple[int, float]]:
    """The frames whose progress a person labelled, in order. As the evaluator does, it skips any without numbers."""
    marks = record.get("semantic_anchors") or []
    if not isinstance(marks, list):
        raise record.error(f"'semantic_anchors' must be a list, not {quoted(marks)}")
    anchors = []
    for mark in marks:
        fields = {fold(key): value for key, value in mark.items()} if isinstance(mark, dict) else {}
        frame = _number(fields.get("frame"))
        progress = _number(fields.get("human_annotated_progress"))
        if abs(frame) <= MAX_CLIP_LENGTH and math.isfinite(progress):
            anchors.append((int(frame), progress))
    if len(anchors) < len(marks):
        record.note(f"{len(marks) - len(anchors)} of its {len(marks)} anchors lack a frame or a value, and are skipped")
    return sorted(anchors, key=lambda anchor: anchor[0])


def _view(metadata: Record, main_path: str, frame_index: dict[int, dict[str, str]]) -> str:
    """The camera view that the video's path names, or else the first that the record lists."""
    for part in main_path.split("/"):
        if part.startswith(_VIEW_PREFIX):
            return part.removeprefix(_VIEW_PREFIX)
    available = metadata.get("available_views")
    if available and isinstance(available, list):
        return as_text(available[0])
    indexed_views = {view for views in frame_index.values() for view in views}
    return as_text(min(indexed_views, default=""))


def _frame_paths(frame_index: dict[int, dict[str, str]], view: str) -> dict[int, str]:
    """The path of each extracted frame in the record's view. A view may be named with or without its prefix."""
    paths = {}
    prefixed = _VIEW_PREFIX + view
    for frame, views in frame_index.items():
        path = views.get(view) or views.get(prefixed)
        if path:
            paths[frame] = str(path)
    return paths


def _task_text(record: Record, metadata: Record) -> str:
    """The evaluator needs no task text, so a record without one is kept."""
    for key in ("task_description", "task_instruction"):
        if as_text(metadata.get(key)) and not isinstance(metadata[key], list | dict):
            if key == "task_instruction" and "task_description" in metadata:
                record.note("its task_description holds no text, so its task_instruction is shown instead")
            return as_text(metadata[key])
    record.note("it has no task text")
    return ""


def _context(record: Record, metadata: Record) -> str | None:
    """The record's other fields, as JSON. They are stored with the row, and are never shown to a model."""
    context = {key: value for key, value in record.items() if key not in RECORD_KEYS}
    for key, value in metadata.items():
        if "reference" in key or "context" in key:
            context[key] = value
    return json.dumps(context, ensure_ascii=False).encode(errors="replace").decode() if context else None


def columns_of(task: str, record: Record) -> Row:
    """A record's row in plain values: its arrays are bytes, and `video` holds what is needed to find the video."""
    id = record.text("global_episode_id")
    record.where += f" ({id})"
    if not isinstance(record[record.key("metadata")], dict):
        raise record.error(f"'metadata' must be an object, not {quoted(record['metadata'])}")
    metadata = Record(record["metadata"], f"{record.where}, metadata")
    main_path = metadata.text("main_path")
    fps = _fps(metadata)

    listed = _by_frame(record, "frame_index")
    frame_index: dict[int, dict[str, str]] = {
        frame: listed[frame] if isinstance(listed[frame], dict) else {} for frame in sorted(listed)
    }
    view = _view(metadata, main_path, frame_index)
    paths = _frame_paths(frame_index, view)
    frames, progress = _dense_labels(record, list(frame_index))
    scored_frames = frames_at_rate(frames, fps, 1)
    anchors = _anchors(record)
    # The videos of one execution differ only in the part of their paths that names the view.
    execution = "/".join(part for part in main_path.split("/") if not part.startswith(_VIEW_PREFIX))
    return {
        "id": id,
        "task": task,
        "kind": "progress",
        "question": _task_text(record, metadata),
        "cluster": execution,
        "reference": {
            "split": task,
            "frames": scored_frames,
            "progress": progress[np.searchsorted(frames, scored_frames)].tolist(),
            "anchor_frames": [frame for frame, _ in anchors],
            "anchor_progress": [value for _, value in anchors],
        },
        "video": {"packed_frames": pack_frames(paths), "suspicious": suspicious_paths(paths), "where": record.where},
        "global_episode_id": id,
        "task_instruction": as_text(metadata.get("task_instruction")),
        "main_path": main_path,
        "view": view,
        "fps": fps,
        "frame_count": max(frame_index) + 1,
        "input_frames": frames_at_rate(frames, fps, 2),
        "dense_frames": frames.tobytes(),
        "dense_progress": progress.tobytes(),
        "context": _context(record, metadata),
    }
