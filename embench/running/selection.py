"""Which benchmarks, data and items a command is about."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import xxhash

from embench.benchmarks import BENCHMARKS, Benchmark, get_benchmark, is_own
from embench.config import Options, PathLike
from embench.data.odd_rows import BY_REQUEST, OddRow, in_words, published_counts, warn_of
from embench.data.records import fold
from embench.data.source import Source, fingerprint, is_hub_id, open_source
from embench.errors import InputError, listing, repeated, unknown
from embench.scoring.coverage import gap_warnings
from embench.store.records import TaskData
from embench.types import Item

log = logging.getLogger("embench")
# The BENCHMARK argument that stands for every built-in one.
ALL = "all"


@dataclass
class Named:
    """A benchmark that a command names, before its data is opened.

    Args:
        benchmark: The benchmark.
        data: Where its data is, or None for the publisher's on the Hub.
        tasks: The tasks that were named. Empty means the usual ones.
        own: For a user's own table, the `columns` and `kind` to read it with.
        set_aside: The ids of items that the user wants left out.
        is_of_all: Whether only `all` named it, so that the command can go on without it.
        skipped: Why the command has gone on without it.
    """

    benchmark: Benchmark
    data: str | None
    tasks: Sequence[str] = ()
    own: dict[str, Any] | None = None
    set_aside: Sequence[str] = ()
    is_of_all: bool = False
    skipped: str | None = None

    def require_own_folder(self) -> None:
        """Under `all`, --data serves several benchmarks, so one that has no folder in it must not search the rest."""
        folders = _folders_for(self.benchmark.name)
        if self.is_of_all and self.data and not any(Path(self.data, each).expanduser().is_dir() for each in folders):
            raise InputError(f"{self.data} holds neither {' nor '.join(folders)}")

    def open(self, revision: str | None = None) -> Source:
        self.require_own_folder()
        source = open_source(self.benchmark.release, self.data, self.tasks, revision)
        if self.own is None and not source.repo:
            _refuse_others_files(source)
        return source


def _folders_for(name: str) -> tuple[str, str]:
    """Where a benchmark's release and its built dataset lie in a folder that serves several."""
    return f"{name}/", f"embench/{name}/"


def _refuse_others_files(source: Source) -> None:
    """A reader searches its folder, so in one that serves several benchmarks it may have found another's labels."""
    name = source.release.name
    others = tuple(folder for other in BENCHMARKS.built_in if other != name for folder in _folders_for(other))
    for files in source.files.values():
        for file in files:
            if file.startswith(others):
                raise InputError(f"{source.folder.root} has no folder {name}/, and {file} is another benchmark's")


@dataclass
class Selection:
    """`items` are the chosen ones, in the order in which they are stored. `tasks` describes each whole task."""

    benchmark: Benchmark
    source: Source
    items: list[Item]
    tasks: dict[str, TaskData]
    limit: int | None
    own: dict[str, Any] | None
    odd_rows: Sequence[OddRow] = ()
    set_aside: Sequence[str] = ()
    # The tasks that the command was after: those that it named, or else the usual ones.
    wanted_tasks: Sequence[str] = ()
    missing_shards: Sequence[str] = ()

    @property
    def absent_tasks(self) -> list[str]:
        """The wanted tasks that have no item."""
        present = {item.task for item in self.items}
        return [task for task in self.wanted_tasks if task not in present]

    def fetch_masks(self) -> None:
        """Downloads what scoring needs: the masks, and their pictures for their sizes and orientations."""
        masked = [item for item in self.items if item.mask]
        self.source.fetch(media for item in masked for media in (item.mask, item.picture))


def _unit(item: Item) -> str:
    """What is chosen or left out as a whole: an episode, or else one item."""
    return str(item.get("episode") or item.id)


def _limited(items: list[Item], limit: int | None) -> list[Item]:
    """The first `limit` items in a fixed pseudo-random order, and the rest of the last one's episode."""
    if limit is None or limit >= len(items):
        return items
    units = [_unit(item) for item in items]
    in_random_order = sorted(units, key=lambda unit: xxhash.xxh3_64_intdigest(unit.encode(errors="replace")))
    chosen = set(in_random_order[:limit])
    return [item for item, unit in zip(items, units, strict=True) if unit in chosen]


def _task_items(source: Source, task: str, task_of_id: dict[str, str]) -> tuple[list[Item], list[OddRow]]:
    """A task's items and odd rows. `task_of_id` holds the ids of the tasks before it, and gains this one's."""
    items = []
    repeats = []
    for item in source.items(task):
        first_task = task_of_id.setdefault(item.id, task)
        if first_task == task:
            items.append(item)
        else:
            repeats.append(OddRow(task, item.id, f"a row of {first_task} has the same id, and only that one is scored"))
    return items, source.odd_rows[task] + repeats


def warn_of_unknown_ids(ids: Sequence[str], selections: Sequence[Selection]) -> None:
    """Warns of the ids that --set-aside names in vain."""
    if unknown_ids := set(ids) - {row.name for selection in selections for row in selection.odd_rows}:
        example = selections[0].items[0].id
        log.warning("--set-aside %s names none of these items, whose ids are like %s", listing(unknown_ids), example)


def _unwanted(items: Sequence[Item], ids: Sequence[str]) -> list[OddRow]:
    """The items that --set-aside names, and the rest of their episodes."""
    named = [item for item in items if item.id in ids]
    units = {(item.task, _unit(item)) for item in named}
    return [OddRow(item.task, item.id, BY_REQUEST) for item in items if units and (item.task, _unit(item)) in units]


def select(named: Named, limit: int | None, revision: str | None = None) -> Selection:
    source = named.open(revision)
    items: list[Item] = []
    odd_rows: list[OddRow] = []
    tasks = {}
    task_of_id: dict[str, str] = {}
    for task in source.tasks:
        whole, odd = _task_items(source, task, task_of_id)
        if not whole and not odd:
            log.warning("%s has no items in %s", task, source.folder.root)
            continue
        tasks[task] = TaskData(rows=len(whole), fingerprint=fingerprint(whole))
        items += _limited(whole, limit)
        odd_rows += odd
    if unwanted := _unwanted(items, named.set_aside):
        unwanted_ids = {row.name for row in unwanted}
        items = [item for item in items if item.id not in unwanted_ids]
        odd_rows += unwanted
    if not items:
        why = f" but those that are set aside: {in_words(odd_rows)}" if odd_rows else ""
        raise InputError(f"{source.folder.root} holds no items{why}")

    # A row of no known task is met once for each task.
    taskless = dict.fromkeys(row for row in odd_rows if not row.task)
    odd_rows = [*taskless, *(row for row in odd_rows if row.task)]
    release = named.benchmark.release
    warn_of(release.name, odd_rows)
    if source.repo == release.repo:
        counts = published_counts({task: data.rows for task, data in tasks.items()}, odd_rows)
        if odd_sizes := release.size_differences(counts):
            log.warning("The download differs from the published counts: %s", listing(odd_sizes))
    selection = Selection(named.benchmark, source, items, tasks, limit, named.own, odd_rows, named.set_aside)
    selection.wanted_tasks = named.tasks or release.usual_tasks
    selection.missing_shards = source.missing_shards(source.tasks)
    for warning in gap_warnings(selection.absent_tasks, selection.missing_shards):
        log.warning("%s: %s", release.name, warning)
    if not named.is_of_all:  # Under `all`, an id may be another benchmark's.
        warn_of_unknown_ids(named.set_aside, [selection])
    return selection


def _table_name(place: str) -> str:
    """The name of a user's own benchmark: its file's, its folder's or its repository's."""
    path = Path(place).expanduser()
    if not path.exists() and is_hub_id(place):
        return path.name
    return path.resolve().stem if path.is_file() else path.resolve().name


def _name_own(place: str, options: Options) -> Named:
    if options.data:
        raise InputError(f"{place} is itself the data, so --data has no use")
    own = {"columns": options.column, "kind": options.kind}
    return Named(get_benchmark(_table_name(place), own), place, own=own)


def _can_read(benchmark: Benchmark, place: str) -> bool:
    try:
        open_source(benchmark.release, place, ())
    except InputError:
        return False
    return True


def _is_namesake_table(name: str, options: Options) -> bool:
    """Whether a folder here holds a user's own table, under a name that embench has since given to a benchmark."""
    is_later_name = name.lower() not in BENCHMARKS.reserved and BENCHMARKS.is_ours(name.lower())
    if options.data or not is_later_name or not Path(name).exists():
        return False
    return _can_read(_name_own(name, options).benchmark, name) and not _can_read(get_benchmark(name), name)


def _name_one(name: str, options: Options) -> Named:
    if is_own(name):
        return _name_own(name, options)
    if _is_namesake_table(name, options):
        log.warning("%s is taken to be your table ./%s; for the benchmark, run from another folder", name, name)
        return _name_own(name, options)
    return _name_registered(name, options)


def _name_registered(name: str, options: Options) -> Named:
    if options.column or options.kind:
        raise InputError(f"--column and --kind describe your own table, not {name}")
    return Named(get_benchmark(name), str(options.data) if options.data else None)


def _name_all(options: Options) -> list[Named]:
    """Every built-in benchmark, or for the ramp baseline, those that ask for progress."""
    if options.data and not Path(options.data).expanduser().is_dir():
        raise InputError(f"{options.data} is no folder; with `all`, --data holds a folder for each benchmark")
    found = [replace(_name_registered(name, options), is_of_all=True) for name in BENCHMARKS.built_in]
    if options.baseline == "ramp":
        return [named for named in found if "progress" in (named.benchmark.official_rules or {})]
    return found


def tasks_among(benchmark: Benchmark, names: Sequence[str]) -> list[str]:
    """Those of `names` that can be the benchmark's tasks. A table's tasks are not known before it is read."""
    known = benchmark.release.tasks
    if not known:
        return list(names)
    return [fold(name) for name in names if fold(name) in known]


def name_benchmarks(argument: PathLike | Sequence[str], options: Options) -> list[Named]:
    """The benchmarks that a BENCHMARK argument names."""
    if isinstance(argument, list | tuple):
        names = list(argument)
    elif Path(str(argument)).exists():  # A path may hold a comma.
        names = [str(argument)]
    else:
        names = str(argument).split(",")
    names = list(dict.fromkeys(str(name).strip() for name in names))
    found = [_name_one(name, options) for name in names if name.lower() != ALL]
    if len(found) < len(names):
        by_name = {named.benchmark.name for named in found if named.own is None}
        found += [named for named in _name_all(options) if named.benchmark.name not in by_name]
    if repeated(named.benchmark.name for named in found):
        raise InputError("two of these benchmarks have one name, so they would share a run folder")
    for task in options.task:
        if not any(tasks_among(named.benchmark, [task]) for named in found):
            raise unknown("task", task, [each for named in found for each in named.benchmark.release.tasks])

    chosen = []
    for named in found:
        named.tasks = tasks_among(named.benchmark, options.task)
        named.set_aside = options.set_aside
        if named.tasks or not options.task:
            chosen.append(named)
        elif not named.is_of_all:
            log.warning("%s is left out: no --task is one of its tasks", named.benchmark.name)
    return chosen
