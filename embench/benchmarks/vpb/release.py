"""VPB: a large JSON file a split, streamed, and an archive of videos."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from embench.benchmarks.vpb.labels import RECORD_KEYS, columns_of
from embench.benchmarks.vpb.videos import videos_of
from embench.data.folder import Folder
from embench.data.label_cache import cached
from embench.data.odd_rows import OddRow, read_rows
from embench.data.records import fold, json_rows
from embench.data.release import Release
from embench.errors import RowError
from embench.types import Row


def _parsed(path: Path, task: str) -> Iterator[dict[str, Any]]:
    """A split's rows and odd rows, as plain values."""
    records = json_rows(path, RECORD_KEYS, "global_episode_id")
    row_of = functools.partial(columns_of, task)
    for row in read_rows(task, records, lambda record: record.text("global_episode_id"), row_of):
        yield {"odd_row": asdict(row)} if isinstance(row, OddRow) else row


class VpbRelease(Release):
    name = "vpb"
    title = "VPB, the Video Progress Benchmark"
    repo = "InternRobotics/VLAC-Cut-Benchmark"
    licence = "other (third-party terms)"
    terms = "The licence is \"other\": third parties' terms apply. Read the publisher's card before sharing the data."
    restricted = True
    citation = "VLAC-Cut, arXiv:2607.09776"
    sizes = {
        ("test_expert_seen",): 1043,
        ("test_expert_unseen",): 1043,
        ("test_nonexpert_seen",): 713,
        ("test_nonexpert_unseen",): 716,
        ("train",): 24652,
    }
    on_request = ("train",)

    def patterns(self, task: str) -> list[str]:
        return [f"splits/{task}.json", "checksums.sha256"]

    def label_files(self, folder: Folder) -> dict[str, list[str]]:
        # Files in splits/ come last, so that they replace any others of the same name.
        names = sorted(folder.files(".json", ".jsonl", depth=2), key=lambda name: "splits/" in name.lower())
        files = {fold(PurePosixPath(name).stem): name for name in names}
        return {task: [files[task]] for task in self.tasks if task in files}

    def rows(self, folder: Folder, task: str, files: Sequence[str]) -> Iterator[Row | OddRow]:
        base = PurePosixPath(files[0]).parent
        if fold(base.name) == "splits":  # The videos' folder is beside splits/.
            base = base.parent
        videos = videos_of(folder, str(base), "train_videos.tar" if task == "train" else "test_videos.tar")
        path = folder.path(files[0])
        for row in cached(path, folder.root, lambda: _parsed(path, task)):
            if "odd_row" in row:
                yield OddRow(**row["odd_row"])
                continue
            try:
                video = videos.media(row["main_path"], row["fps"], **row["video"])
            except RowError as error:
                yield OddRow(task, row["id"], error.cause)
                continue
            yield row | {
                "video": video,
                "dense_frames": np.frombuffer(row["dense_frames"], np.int64),
                "dense_progress": np.frombuffer(row["dense_progress"], np.float64),
            }
