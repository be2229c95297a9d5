"""Writes each `evaluate` module as a folder that stands alone."""

import shutil
from pathlib import Path

from embench.config import PathLike
from embench.hub.bundle import bundle, source_path
from embench.support.files import namespace, replacing

METRICS = (
    "interval_match",
    "mask_iou",
    "multiple_choice",
    "point_in_mask",
    "points_in_mask",
    "relative_accuracy",
    "vpb_progress",
)
_REQUIREMENTS = "datasets\nevaluate\nnumpy\npillow\n"


def write_module(name: str, folder: Path) -> None:
    """Writes a metric's script, the files that it imports, its card and its requirements into an empty folder."""
    script = f"embench.metrics.{name}.{name}"
    for file_name, source in bundle(script).items():
        (folder / file_name).write_text(source, encoding="utf-8")
    shutil.copyfile(source_path(script).with_name("README.md"), folder / "README.md")
    (folder / "requirements.txt").write_text(_REQUIREMENTS, encoding="utf-8")


def export(root: PathLike | None) -> list[Path]:
    """Writes every metric as ROOT/embench/METRIC/, and returns those folders.

    Args:
        root: ROOT, or None for embench's own cache folder.
    """
    folders = [namespace(root) / name for name in METRICS]
    for folder in folders:
        with replacing(folder) as draft:
            write_module(folder.name, draft)
    return folders
