"""A built dataset's card. Its `configs` are what lets `load_dataset` find the shards."""

import json
from typing import Any

from embench.data.release import Release


def configs(tasks: dict[str, Any]) -> dict[str, dict[str, list[str]]]:
    """Each configuration's splits and their files: `default` for every task, and one for each."""
    found: dict[str, dict[str, list[str]]] = {"default": {}}
    for task, entry in tasks.items():
        found["default"].setdefault(entry["split"], []).extend(entry["files"])
        found[task] = {entry["split"]: list(entry["files"])}
    return found


def dataset_card(release: Release, tasks: dict[str, Any]) -> str:
    header = [f"pretty_name: {json.dumps(release.title)}", f"license: {release.licence_id}", "configs:"]
    for name, splits in configs(tasks).items():
        header += [f"- config_name: {name}", *(["  default: true"] if name == "default" else []), "  data_files:"]
        for split, files in splits.items():
            header += [f"  - split: {split}", "    path:", *(f"    - {file}" for file in files)]
    table = [f"| `{task}` | `{entry['split']}` | {entry['rows']:,} |" for task, entry in tasks.items()]
    body = [
        f"# {release.title}",
        f"Rows in embench's format, converted from files in the layout of "
        f"[{release.repo}](https://huggingface.co/datasets/{release.repo}). The benchmark is its authors' work.",
        f'```python\nload_dataset("embench/{release.name}")\n'
        f'load_dataset("embench/{release.name}", "{next(iter(tasks))}")\n```',
        "\n".join(["| configuration | split | rows |", "|---|---|--:|", *table]),
        "Each row holds its own media. Clips are stored undecoded, as `bytes`.",
        f"## Licence and terms\n\n{release.terms}",
        f"## Citation\n\n{release.citation}",
    ]
    return "\n".join(["---", *header, "---", "", "\n\n".join(body), ""])
