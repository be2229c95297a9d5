"""Installs datasets and metrics in the caches of `datasets` and `evaluate`, where they load from any directory."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

from embench.config import PathLike
from embench.data.card import configs
from embench.data.source import MANIFEST
from embench.hub.built import built_datasets
from embench.hub.modules import METRICS, write_module
from embench.support.files import namespace, replacing

log = logging.getLogger("embench")
_CENTURY = 100 * 365 * 86400


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    """`datasets` would draw a bar for each split of each configuration."""
    import datasets

    were_shown = not datasets.are_progress_bars_disabled()
    datasets.disable_progress_bars()
    try:
        yield
    finally:
        if were_shown:
            datasets.enable_progress_bars()


def _install_dataset(folder: Path, manifest: dict[str, Any]) -> None:
    """Prepares every configuration of a built dataset in the cache of `datasets`."""
    import datasets

    version = xxhash.xxh3_64_hexdigest((folder / MANIFEST).read_bytes())
    cache_entry = Path(datasets.config.HF_DATASETS_CACHE) / f"embench___{folder.name}"
    with replacing(cache_entry) as draft, _without_progress_bars():
        for config in configs(manifest["tasks"]):
            # When no configuration is named, `datasets` loads the cached folder that was changed last, and refuses if
            # another configuration has a folder of the same name. So that it always loads the default, the default's
            # folder gets a name of its own and a date in the future.
            is_default = config == "default"
            folder_name = f"{version}all" if is_default else version
            target = draft / config / "0.0.0" / folder_name
            with tempfile.TemporaryDirectory(dir=draft) as scratch:
                builder = datasets.load_dataset_builder(str(folder), config, cache_dir=scratch)
                builder.download_and_prepare(str(target))
            if is_default:
                now = time.time()
                os.utime(target, (now, now + _CENTURY))


def _version_name(module: Path) -> str:
    """A folder name that changes with a module's files. `evaluate` looks only at names of 64 characters."""
    contents = b"".join(path.read_bytes() for path in sorted(module.iterdir()))
    digest = xxhash.xxh3_128_hexdigest(contents)
    return digest + digest


def _install_metric(name: str) -> None:
    """Writes a metric into the cache of `evaluate`, which imports it from there as a package."""
    from evaluate.loading import init_dynamic_modules

    cache_entry = Path(init_dynamic_modules(), "metrics", f"embench--{name}")
    with replacing(cache_entry) as draft:
        module = draft / "module"
        module.mkdir()
        write_module(name, module)
        version = _version_name(module)
        for package in (cache_entry.parent, draft, module):
            (package / "__init__.py").touch()
        module.rename(draft / version)


def install(root: PathLike | None) -> list[str]:
    """Copies ROOT's datasets and all the metrics into the libraries' caches, and returns the names that now load.

    Args:
        root: ROOT, or None for embench's own cache folder.
    """
    built = built_datasets(root)
    if not built:
        log.warning("%s holds no built dataset, so only the metrics are installed", namespace(root))
    for folder, manifest in built.items():
        log.info("Installing embench/%s", folder.name)
        _install_dataset(folder, manifest)
    for name in METRICS:
        _install_metric(name)
    dataset_names = [folder.name for folder in built]
    return [f"embench/{name}" for name in (*dataset_names, *METRICS)]
