"""How a benchmark's replies are read from result files, and written to them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from embench.config import Settings
from embench.data.records import Record, read_records
from embench.errors import InputError
from embench.types import Item, Reply

# Replies by prompt (direct, cot), each with its item.
Answered = Mapping[str, Sequence[tuple[Item, Reply]]]


class ResultFiles:
    """The plain form, of `id` and `text`. A benchmark overrides what its publisher's form does differently."""

    # The publisher's names for those two fields.
    id_fields: tuple[str, ...] = ()
    reply_fields: tuple[str, ...] = ()

    def prediction_records(self, path: Path) -> Iterator[Record]:
        return read_records(path, ("id", "text", *self.id_fields, *self.reply_fields))

    def reply_field(self, record: Record, prompt: str) -> str:
        return record.key("text", *self.reply_fields, "response", "reply", "prediction")

    def task_in_name(self, path: Path) -> str | None:
        """The task that a result file is named for, if the publisher keeps a file for each task."""
        return None

    def prediction_files(self, answered: Answered, model: str, settings: Settings) -> dict[str, str]:
        """The publisher's result files, as relative paths and their text."""
        return {
            f"{model}_{prompt}.jsonl": json_lines([_plain_record(item, reply) for item, reply in pairs])
            for prompt, pairs in answered.items()
        }


def _plain_record(item: Item, reply: Reply) -> dict[str, Any]:
    record: dict[str, Any] = {"id": item.id, "text": reply.text}
    if item.options:  # A letter means nothing without the order in which they were shown.
        record["options"] = dict(item.options)
    return record


def json_lines(records: Sequence[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def only_run(answered: Answered) -> Sequence[tuple[Item, Reply]]:
    if len(answered) > 1:
        raise InputError("this publisher's files hold one reply an item; write the direct and cot runs apart")
    return next(iter(answered.values()))


def by_task(pairs: Sequence[tuple[Item, Reply]]) -> dict[str, list[tuple[Item, Reply]]]:
    tasks: dict[str, list[tuple[Item, Reply]]] = {}
    for item, reply in pairs:
        tasks.setdefault(item.task, []).append((item, reply))
    return tasks


def publisher_id(text: str) -> int | str:
    """An id that is a plain number, as a number again."""
    return int(text) if re.fullmatch(r"0|[1-9][0-9]{0,17}", text) else text
