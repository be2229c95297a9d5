"""Notices when `--circular` or `--samples` has not done what the user expects of it."""

from collections.abc import Sequence

from embench.config import Settings
from embench.kinds import kind_or_plain
from embench.store.records import StoredReply
from embench.strategies.options import movable_letters
from embench.strategies.repeated import split_step_name
from embench.types import Item


def _rotation_warnings(items: Sequence[Item]) -> list[str]:
    questions = [item for item in items if kind_or_plain(item.kind).chooses_option]
    if not questions:
        return ["--circular had no effect, because no item has options"]
    if fixed := sum(len(movable_letters(item)) < 2 for item in questions):
        return [
            f"{fixed} of {len(questions)} questions with options were asked in one order only, "
            "because their options cannot be moved"
        ]
    return []


def _are_passes_alike(replies: Sequence[StoredReply]) -> bool:
    """Whether some request was answered in several passes, and none got two different replies."""
    said: dict[tuple[str, str, int], list[tuple[str, str]]] = {}
    for reply in replies:
        name, repeat = split_step_name(reply.step)
        said.setdefault((reply.id, name, repeat.rotation), []).append((reply.reasoning, reply.text))
    return len(said) < len(replies) and all(len(set(texts)) == 1 for texts in said.values())


def repeat_warnings(settings: Settings, items: Sequence[Item], replies: Sequence[StoredReply]) -> list[str]:
    warnings = _rotation_warnings(items) if settings.circular else []
    if settings.samples > 1 and _are_passes_alike(replies):
        advice = "" if settings.temperature else "; to sample them, give a --temperature above 0"
        warnings.append(f"all {settings.samples} passes gave the same replies{advice}")
    return warnings
