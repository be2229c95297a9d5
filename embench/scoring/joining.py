"""Joins the replies in people's result files to items, by id. Nothing is dropped unannounced."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

from embench.benchmarks import Benchmark
from embench.data.records import Record, as_text, fold
from embench.errors import MAX_CLIP_LENGTH, MAX_REPLY_CHARS, InputError, listing
from embench.kinds import kind_or_plain
from embench.scoring.shown_options import option_order, shown_options, stated_answer
from embench.types import Item, Reply, Shown

_LENGTH_STOPS = ("length", "max_tokens")


class _Notice(Enum):
    """What a warning says about some of the records."""

    UNKNOWN = "unknown ids, which match no chosen item, are not scored"
    REPEATED = "repeated ids count once, by their last reply"
    REPEATED_IN_DATA = "ids are repeated in the data too, so their first reply counts, as their first row does"
    EMPTY = "replies are empty, and count as the model's misses"
    OTHER_OPTIONS = "records list options that are not their item's, and are not scored"
    UNREAD_OPTIONS = "records have options that cannot be read, so their letters are taken to be the data's"
    OTHER_ANSWER = "records give another right letter (`gt`) than the data, which is what counts"


@dataclass
class Joined:
    replies: dict[str, Reply] = field(default_factory=dict)
    # By item, if its record lists the options in another order: the item's letter for each of the record's.
    option_orders: dict[str, dict[str, str]] = field(default_factory=dict)
    # By item, why its record cannot be scored.
    errors: dict[str, str] = field(default_factory=dict)
    # The tasks that the files have records for, and whether each file is named for its task.
    tasks: set[str] = field(default_factory=set)
    is_by_task: bool = True
    # The ids that each warning is about.
    noticed: dict[_Notice, list[str]] = field(default_factory=lambda: {notice: [] for notice in _Notice})

    def notes(self) -> list[str]:
        return [f"{len(ids)} {notice.value}: {listing(ids, 10)}" for notice, ids in self.noticed.items() if ids]


class _Index:
    """Items by their ids and by the publisher's, which are unique only within a task."""

    def __init__(self, items: Sequence[Item], set_aside: Collection[str]) -> None:
        # If an item's id is also that of a row that was set aside, the data repeats it.
        self.repeated = set(set_aside)
        self.exact: dict[str, list[Item]] = {}
        self.in_any_case: dict[str, list[Item]] = {}
        for item in items:
            names = {item.id, item.id.removeprefix(f"{item.task}/")}
            for name in names:
                self.exact.setdefault(name, []).append(item)
            for name in {name.casefold() for name in names}:
                self.in_any_case.setdefault(name, []).append(item)

    def find(self, record: Record, id: str, task: str | None) -> Item | None:
        # A spreadsheet may have written the id 17 as 17.0. BEAR's reader calls a file's second 17 "17#2".
        bare_id = re.sub(r"(?:\.0|#\d+)$", "", id) if record.get("idx") is not None else id.removesuffix(".0")
        matches = (self.exact.get(id), self.in_any_case.get(id.casefold()), self.exact.get(bare_id))
        for candidates in matches:
            # A whole id names its own task, whatever the file is called.
            found = [item for item in candidates or () if task in (None, item.task) or item.id == id]
            if len(found) > 1:
                tasks = listing(item.task for item in found)
                raise record.error(f"the id {id!r} is in several tasks ({tasks}); add --task, or write ids as TASK/ID")
            if found:
                return found[0]
        return None


def _frame_numbers(frames: Any) -> list[int] | None:
    """The frames as whole numbers, or None if they are not a rising list of those."""
    if not isinstance(frames, list):
        return None
    try:
        numbers = [float(frame) for frame in frames]
    except (TypeError, ValueError):
        return None
    are_frames = all(number.is_integer() and 0 <= number <= MAX_CLIP_LENGTH for number in numbers)
    if not are_frames or numbers != sorted(numbers):
        return None
    return [int(number) for number in numbers]


def _shown(record: Record, item: Item) -> Shown:
    """The frames that a record says the model saw, for an item that is scored on its input frames."""
    frames = record.literal("frames") if "input_frames" in item else None
    if not frames:
        return []
    numbers = _frame_numbers(frames)
    if numbers is None:
        raise record.error(f"'frames' must list frame numbers in rising order, not {str(frames)[:60]}")
    return [{"indices": numbers}]


def _reply(record: Record, item: Item, value: Any) -> Reply:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, list | dict):
        raise record.error(f"the reply to {item.id} must be text, not {str(value)[:60]}")
    text = value if isinstance(value, str) else as_text(value)
    if len(text) > MAX_REPLY_CHARS:
        raise record.error(f"the reply to {item.id} is over the limit of {MAX_REPLY_CHARS:,} characters")
    is_cut = fold(record.get("finish") or record.get("finish_reason")) in _LENGTH_STOPS
    return Reply(item.id, text, "length" if is_cut else "stop", shown=_shown(record, item))


def _follow_options(record: Record, item: Item, joined: Joined) -> None:
    """Notes the order of a record's own options. If they are not the item's, its reply is taken out again."""
    try:
        shown = shown_options(record)
    except InputError:
        joined.noticed[_Notice.UNREAD_OPTIONS].append(item.id)
        return
    right_letter = stated_answer(record)
    order = option_order(shown, item, right_letter) if shown else {letter: letter for letter in item.options}
    if order is None:
        del joined.replies[item.id]
        given, own = listing(shown.values()), listing(item.options.values())
        joined.errors[item.id] = f"its record has the options {given:.120}, but the data has {own:.120}"
        return
    if any(letter != own for letter, own in order.items()):
        joined.option_orders[item.id] = order
    if right_letter and order.get(right_letter, right_letter) != item.reference:
        joined.noticed[_Notice.OTHER_ANSWER].append(item.id)


def _join_file(benchmark: Benchmark, index: _Index, path: Path, prompt: str, joined: Joined) -> None:
    file_task = benchmark.task_in_name(path.absolute())
    known_tasks = {fold(task) for task in benchmark.release.tasks}
    is_empty = True
    has_reply_field = False
    missing_field: InputError | None = None
    for record in benchmark.prediction_records(path):
        is_empty = False
        id = record.text("id", *benchmark.id_fields)
        record_task = fold(record.get("task"))
        item = index.find(record, id, record_task if record_task in known_tasks else file_task)
        if item is None:
            joined.noticed[_Notice.UNKNOWN].append(id)
            continue
        joined.tasks.add(item.task)
        if not file_task:
            joined.is_by_task = False
        try:
            value = record[benchmark.reply_field(record, prompt)]
        except InputError as error:  # This item has no reply. If none has, the field's name is the fault.
            missing_field = error
            continue
        has_reply_field = True
        is_null = not isinstance(value, str) and not as_text(value)
        if is_null:
            continue
        if item.id in joined.replies or item.id in joined.errors:
            if item.id in index.repeated:
                joined.noticed[_Notice.REPEATED_IN_DATA].append(id)
                continue
            joined.noticed[_Notice.REPEATED].append(id)
            joined.errors.pop(item.id, None)
            joined.option_orders.pop(item.id, None)
        joined.replies[item.id] = _reply(record, item, value)
        if kind_or_plain(item.kind).chooses_option:
            _follow_options(record, item, joined)

    if is_empty:
        raise InputError(f"{path} holds no predictions")
    if missing_field and not has_reply_field:
        advice = "; --prompt chooses the reply" if "_reply" in str(missing_field) else ""
        raise InputError(f"{missing_field}{advice}")


def join(
    benchmark: Benchmark, items: Sequence[Item], paths: Sequence[Path], prompt: str, set_aside: Collection[str] = ()
) -> Joined:
    """The replies that the files hold for these items. `set_aside` names the data's rows that are not scored."""
    index = _Index(items, set_aside)
    joined = Joined()
    for path in paths:
        _join_file(benchmark, index, path, prompt, joined)
    joined.noticed[_Notice.EMPTY] = [id for id, reply in joined.replies.items() if not reply.text.strip()]
    joined.noticed[_Notice.OTHER_OPTIONS] = list(joined.errors)
    if joined.replies:
        return joined
    if joined.errors:
        id, error = next(iter(joined.errors.items()))
        raise InputError(f"{listing(paths)}: no record's options are its item's. For {id}, {error}")
    unknown = joined.noticed[_Notice.UNKNOWN]
    examples = f"such as {listing(unknown, 3)}; the data's are like {items[0].id}"
    raise InputError(f"{listing(paths)}: no reply matches an item ({len(unknown)} unknown ids, {examples})")
