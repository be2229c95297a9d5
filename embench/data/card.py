"""A built dataset's card. Its `configs` tell `load_dataset` where the shards are."""

from typing import Any

from embench.data.odd_rows import OddRow
from embench.data.release import Release

_TEXT = """\
# {release.title}

Rows in embench's format, converted from files in the layout of \
[{release.repo}](https://huggingface.co/datasets/{release.repo}). The benchmark is its authors' work.

```python
load_dataset("embench/{release.name}")
load_dataset("embench/{release.name}", "{first_task}")
```

| configuration | split | rows |
|---|---|--:|
{table_rows}

Each row holds its own media. Clips are stored undecoded, as `bytes`.
{odd_rows}
## Licence and terms

{release.terms}

## Citation

{release.citation}
"""


def configs(tasks: dict[str, Any]) -> dict[str, dict[str, list[str]]]:
    """The files of each configuration, by split. `default` holds all the tasks, and each task has one of its own."""
    found: dict[str, dict[str, list[str]]] = {"default": {}}
    for task, entry in tasks.items():
        if not entry["files"]:  # All its rows are set aside.
            continue
        found["default"].setdefault(entry["split"], []).extend(entry["files"])
        found[task] = {entry["split"]: list(entry["files"])}
    return found


def _config_metadata(name: str, splits: dict[str, list[str]]) -> dict[str, Any]:
    metadata: dict[str, Any] = {"config_name": name}
    if name == "default":
        metadata["default"] = True
    metadata["data_files"] = [{"split": split, "path": files} for split, files in splits.items()]
    return metadata


def _odd_rows_section(tasks: dict[str, Any]) -> str:
    odd_rows = [OddRow(**row) for entry in tasks.values() for row in entry.get("odd_rows", ())]
    lines = [f"- {'Kept' if row.is_scored else 'Left out'}: {row}\n" for row in odd_rows]
    return "\n## Odd rows\n\n" + "".join(lines) if lines else ""


def dataset_card(release: Release, tasks: dict[str, Any]) -> str:
    """The text of README.md, for the tasks of a manifest."""
    from huggingface_hub import DatasetCardData

    metadata = DatasetCardData(
        pretty_name=release.title,
        license=release.licence_id,
        configs=[_config_metadata(name, splits) for name, splits in configs(tasks).items()],
    )
    table_rows = [f"| `{task}` | `{entry['split']}` | {entry['rows']:,} |" for task, entry in tasks.items()]
    first_task = next(task for task, entry in tasks.items() if entry["files"])
    text = _TEXT.format(
        release=release, first_task=first_task, table_rows="\n".join(table_rows), odd_rows=_odd_rows_section(tasks)
    )
    return f"---\n{metadata.to_yaml()}\n---\n\n{text}"
