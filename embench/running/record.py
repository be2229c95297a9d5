"""Describes a run as run.json stores it."""

import functools
import os
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata

import embench
from embench.config import Options, Scoring, Settings
from embench.running.selection import Selection
from embench.store.folder import RunFolder
from embench.store.records import Chosen, Data, RunRecord

_LIBRARIES = (
    *("av", "pillow", "numpy", "torch", "transformers", "accelerate"),
    *("openai", "anthropic", "google-genai", "dashscope"),
)


@functools.cache
def _versions() -> dict[str, str]:
    found = {"embench": embench.__version__}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def run_names(folders: Sequence[RunFolder], options: Options) -> list[str | None]:
    """What each folder's run is to be called: --name, or else the name that it has. None stands for the model's.

    A benchmark that joins a run takes the name that the others share.
    """
    if options.name is not None:
        return [str(options.name).strip() or None] * len(folders)
    stored = {folder.path: folder.read_run().name for folder in folders if folder.has_begun}
    in_use = set(stored.values())
    shared = in_use.pop() if len(in_use) == 1 else None
    return [stored.get(folder.path, shared) for folder in folders]


def describe_run(folder: RunFolder, selection: Selection, settings: Settings, scoring: Scoring) -> RunRecord:
    odd_rows = [row for row in selection.odd_rows if row.task in selection.tasks or not row.task]
    data = Data(**selection.source.origin(), tasks=selection.tasks, odd_rows=odd_rows)
    data.missing_shards = list(selection.missing_shards)
    if data.path:  # With a relative path, a run and its data can be moved together.
        with suppress(ValueError):
            data.relative = os.path.relpath(data.path, folder.path)
    chosen = Chosen(
        tasks=list(selection.tasks),
        limit=selection.limit,
        set_aside=list(selection.set_aside),
        absent_tasks=selection.absent_tasks,
    )
    return RunRecord(
        benchmark=selection.benchmark.name,
        own=selection.own,
        settings=settings,
        scoring=scoring,
        selection=chosen,
        data=data,
        versions=_versions(),
    )
