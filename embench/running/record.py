"""Describes a run as run.json stores it."""

import functools
import os
from contextlib import suppress
from importlib import metadata

import embench
from embench.config import Scoring, Settings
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


def describe_run(folder: RunFolder, selection: Selection, settings: Settings, scoring: Scoring) -> RunRecord:
    odd_rows = [row for row in selection.odd_rows if row.task in selection.tasks or not row.task]
    data = Data(**selection.source.origin(), tasks=selection.tasks, odd_rows=odd_rows)
    if data.path:  # With a relative path, a run and its data can be moved together.
        with suppress(ValueError):
            data.relative = os.path.relpath(data.path, folder.path)
    return RunRecord(
        benchmark=selection.benchmark.name,
        own=selection.own,
        settings=settings,
        scoring=scoring,
        selection=Chosen(tasks=list(selection.tasks), limit=selection.limit, set_aside=list(selection.set_aside)),
        data=data,
        versions=_versions(),
    )
