"""BEAR: a JSON file a task, beside its pictures, clips and masks."""

import functools
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from embench.data.folder import Folder
from embench.data.odd_rows import OddRow, question_of, read_rows
from embench.data.records import Record, as_text, fold, json_values, only_records, record_or_error, with_few_errors
from embench.data.release import Release, by_clip, lettered
from embench.errors import InputError, RowError, listing, quoted
from embench.types import MEDIA_COLUMNS, Media, Row

CATEGORIES = {
    "pointing": ("general_object_pointing", "spatial_relationship_pointing", "semantic_part_pointing"),
    "bbox": ("general_object_bbox", "spatial_relationship_bbox", "semantic_part_bbox"),
    "trajectory": ("gripper_trajectory", "human_hand_trajectory", "object_trajectory"),
    "spatial_reasoning": ("object_localization", "path_planning", "relative_direction"),
    "task_planning": ("next_action_prediction", "task_progress_reasoning"),
    "long_horizon": ("long_horizon",),
}
CATEGORY_OF = {task: category for category, tasks in CATEGORIES.items() for task in tasks}
# On these tasks the authors show the clip alone, even if the record also names an image.
VIDEO_ONLY_TASKS = ("object_localization", "next_action_prediction", "task_progress_reasoning")
_EPISODE_KEYS = ("episode", "episode_id", "episode_idx", "episode_index", "episode_name", "episode_number", "episodeid")
# Keys that hold a list of episodes, and keys that hold one episode's steps.
_WRAPPER_KEYS = ("episodes", "data")
_STEPS_KEYS = ("steps", "questions", "vqa", "qa", "items")
# Every other category is multiple choice.
_KIND_OF_CATEGORY = {"pointing": "point", "bbox": "box"}


def file_stem(task: str) -> str:
    return "vqa_all_episodes" if task == "long_horizon" else f"{task}_official"


def episode_of(record: Record) -> str:
    """The episode that a record names, or "" if it names none."""
    for key in _EPISODE_KEYS:
        episode = as_text(record.get(key))
        if episode:
            return episode
    return ""


def _group_name(group: Record) -> str:
    """The name of an object that holds an episode's steps, or "" if it has none."""
    if episode_of(group):
        return episode_of(group)
    for key in ("id", "name", "idx"):
        if key in group:
            return as_text(group[key])
    return ""


def _holds_questions(value: object) -> bool:
    return isinstance(value, dict | list) and "question" in str(value).lower()


def _questions_in(value: Any, where: str, episode: str = "") -> Iterator[Record | RowError]:
    """The questions in a JSON value, at any depth. One that names no episode gets the episode that encloses it."""
    if isinstance(value, list):
        for element in value:
            yield from _questions_in(element, where, episode)
        return

    record = record_or_error(value, where)
    if isinstance(record, RowError):
        yield record
        return
    nested = {}
    if "question" not in record:
        nested = {key: field for key, field in value.items() if _holds_questions(field)}
    if not nested:
        if episode and not episode_of(record):
            record["episode"] = episode
        yield record
        return

    name = _group_name(record)
    for key, field in nested.items():
        if name:  # {"episode_id": 7, "steps": [...]}
            yield from _questions_in(field, where, name)
        elif fold(key) in _WRAPPER_KEYS and isinstance(field, list):  # {"episodes": [...]}
            yield from _questions_in_list((element, where) for element in field)
        elif fold(key) in _WRAPPER_KEYS + _STEPS_KEYS:  # {"steps": [...]}
            yield from _questions_in(field, where, episode)
        else:  # {"make tea": [...]}, where the key names the episode
            yield from _questions_in(field, where, key)


def _questions_in_list(elements: Iterator[tuple[Any, str]]) -> Iterator[Record | RowError]:
    """The questions in a list. A group of questions is an episode. If it has no name, its index names it."""
    for index, (element, where) in enumerate(elements):
        is_question = isinstance(element, dict) and any(fold(key) == "question" for key in element)
        episode = "" if is_question else f"#{index}"
        yield from _questions_in(element, where, episode)


def _give_keys(questions: Sequence[Record]) -> None:
    """Gives each record an `id`, which is unique within its task. A repeated idx 3 gives "3", "3#2", and so on."""
    keys = [as_text(record["idx"]) for record in questions]
    # If `idx` starts again in each episode, the key needs the episode too.
    in_episodes = [episode_of(record) for record in questions]
    if len(set(zip(in_episodes, keys, strict=True))) > len(set(keys)):
        keys = [f"{episode}/{key}" for episode, key in zip(in_episodes, keys, strict=True)]
    counts: Counter[str] = Counter()
    for key, record in zip(keys, questions, strict=True):
        counts[key] += 1
        record.id = key
        if counts[key] > 1:
            record.id = f"{key}#{counts[key]}"
            record.note("an earlier row has the same idx")


def _questions(path: Path) -> list[Record | RowError]:
    found = list(with_few_errors(_questions_in_list(json_values(path))))
    questions = [record for record in found if isinstance(record, Record)]

    # A file's only group, if it has no name, is a wrapper and not an episode.
    episodes = {episode_of(record) for record in questions}
    if len(episodes) == 1 and questions[0].get("episode") == "#0":
        for record in questions:
            record.pop("episode", None)
    _give_keys([record for record in questions if as_text(record.get("idx"))])
    return found


def _key_of(record: Record) -> str:
    record.text("idx")  # This refuses a record whose idx is missing, blank or not text.
    return record.id


def records(path: Path) -> list[tuple[str, Record]]:
    """The questions of a result file, each with its key within the task."""
    return [(_key_of(record), record) for record in only_records(_questions(path))]


def _media_columns(folder: Folder, base: str, record: Record) -> dict[str, Media | None]:
    media: dict[str, Media | None] = {}
    for column in MEDIA_COLUMNS:
        value = record.get(column)
        path = as_text(value) if value else ""
        if path and not isinstance(value, str):
            raise record.error(f"{column!r} must be one file's path, not {quoted(value)}")
        media[column] = folder.media(path, base, record.where) if path else None
    return media


def _choice_columns(record: Record) -> dict[str, Any]:
    """The authors' scorer only compares letters, so a row is kept whatever its `gt` is."""
    options = record.literal(record.key("options"))
    choices = lettered(record, options)
    reference = as_text(record.get("gt")).upper()
    if reference not in choices["letters"]:
        with_blanks = lettered(record, options, blank="N/A")
        if reference in with_blanks["letters"]:
            choices = with_blanks
            record.note(f"its gt {reference} names a blank option, which is shown as N/A")
        elif reference:
            record.note(f"its gt {quoted(record['gt'])} is none of {listing(choices['letters'])}, so no reply is right")
        else:
            record.note("its gt is blank, so no reply is right")
    return {**choices, "reference": reference}


def _check_labels(path: Path, rows: Sequence[Row | OddRow]) -> None:
    """Refuses a file of several questions in which no `gt` is an option's letter."""
    choices = [row for row in rows if isinstance(row, dict) and row["kind"] == "choice"]
    if len(choices) > 1 and not any(row["reference"] in row["letters"] for row in choices):
        labels = listing(quoted(row["reference"]) for row in choices)
        raise InputError(f"{path}: no row's gt is the letter of one of its options; they are {labels}")


def _whole_episodes(questions: Sequence[Record | RowError], rows: Sequence[Row | OddRow]) -> Iterator[Row | OddRow]:
    """Sets aside the rest of each episode that has lost a step, since a shorter episode is easier to get right."""
    kept = Counter(row["episode"] for row in rows if isinstance(row, dict))
    listed = Counter(episode_of(record) for record in questions if isinstance(record, Record))
    for row in rows:
        if isinstance(row, dict) and kept[row["episode"]] < listed[row["episode"]]:
            yield OddRow(row["task"], row["id"], f"another step of its episode, {quoted(row['episode'])}, is set aside")
        else:
            yield row


def _names_none(record: Record, *columns: str) -> RowError:
    """The error for a record without such a file. Its keys are listed only if a key may be misspelt."""
    cause = f"it names no {' or '.join(columns)}"
    if not any(column in record for column in columns):
        cause += f"; its keys are {listing(record, 12)}"
    return record.error(cause)


class BearRelease(Release):
    name = "bear"
    title = "BEAR"
    repo = "yqi19/BEAR-benchmark"
    licence = "CC BY 4.0"
    licence_id = "cc-by-4.0"
    terms = "CC BY 4.0 by the publisher's card. Some of the datasets that it draws on allow only non-commercial use."
    restricted = True
    citation = "BEAR, arXiv:2510.08759"
    sizes = {
        ("general_object_pointing",): 340,
        ("spatial_relationship_pointing", "semantic_part_pointing"): 620,
        ("general_object_bbox",): 340,
        ("spatial_relationship_bbox",): 306,
        ("semantic_part_bbox",): 300,
        ("gripper_trajectory",): 312,
        ("human_hand_trajectory",): 297,
        ("object_trajectory",): 300,
        ("object_localization",): 307,
        ("path_planning",): 207,
        ("relative_direction",): 300,
        ("next_action_prediction",): 300,
        ("task_progress_reasoning",): 300,
        ("long_horizon",): 240,
    }

    def patterns(self, task: str) -> list[str]:
        return [f"*/{file_stem(task)}.json"]

    def label_files(self, folder: Folder) -> dict[str, list[str]]:
        names = folder.files(".json", ".jsonl")
        found = {}
        for task in self.tasks:
            files = [name for name in names if fold(Path(name).stem) == file_stem(task)]
            if files:
                found[task] = files
        return found

    def unused_media(self, row: Row) -> tuple[str, ...]:
        return ("image",) if row["task"] in VIDEO_ONLY_TASKS and row["video"] else ()

    def rows(self, folder: Folder, task: str, files: Sequence[str]) -> Iterator[Row | OddRow]:
        if len(files) > 1:
            raise InputError(f"{folder.root}: more than one file holds {task}: {listing(files)}")
        path = folder.path(files[0])
        questions = _questions(path)
        row_of = functools.partial(self._row, folder, task, posixpath.dirname(files[0]))
        rows = list(read_rows(task, questions, lambda record: f"{task}/{_key_of(record)}", row_of))
        _check_labels(path, rows)
        return by_clip(_whole_episodes(questions, rows) if task == "long_horizon" else rows)

    def _row(self, folder: Folder, task: str, base: str, record: Record) -> Row:
        key = _key_of(record)
        record.where += f" (idx {key})"
        media = _media_columns(folder, base, record)
        shown = media["video"] or media["image"]
        if not shown:
            raise _names_none(record, "image", "video")

        kind = _KIND_OF_CATEGORY.get(CATEGORY_OF[task], "choice")
        if kind == "choice":
            answer = _choice_columns(record)
        elif media["mask"]:
            answer = {"options": [], "letters": [], "reference": None}
        else:
            raise _names_none(record, "mask")

        episode = None
        if task == "long_horizon":
            episode = episode_of(record)
            if not episode:
                raise record.error(
                    f"no key names its episode ({listing(_EPISODE_KEYS, 3)}); its keys are {listing(record, 12)}"
                )
        return {
            "id": f"{task}/{key}",
            "task": task,
            "kind": kind,
            "question": question_of(record),
            "cluster": f"episode {episode}" if episode else shown.name,
            **answer,
            **media,
            "idx": record.text("idx"),
            "category": CATEGORY_OF[task],
            "publisher_category": as_text(record.get("category")),
            "episode": episode,
        }
