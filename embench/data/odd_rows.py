"""Rows that are not as their file's layout says. Each is set aside or scored as its publisher would, and is named."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OddRow:
    """What a summary says about one odd row. Built datasets and run folders store these.

    Args:
        task: The row's task.
        name: The item's id, or else the row's file and line.
        cause: What is odd about it, and what is done about that if it is still scored.
        is_scored: False if the row is set aside.
    """

    task: str
    name: str
    cause: str
    is_scored: bool = False
