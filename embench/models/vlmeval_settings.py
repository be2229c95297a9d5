"""Finds and changes the settings for generation that a VLMEvalKit wrapper keeps. Its `generate` takes none."""

import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from embench.models.sampling import without_greedy_filters
from embench.types import Request


def holders_of(wrapper: Any) -> list[dict[str, Any]]:
    """Each place where a wrapper may keep a setting: first its attributes, and then its settings for generation."""
    holders = [vars(wrapper)]
    for name, value in vars(wrapper).items():
        if re.search("kwargs|gen.*config|sampling_params", name):
            holders.append(value if isinstance(value, dict) else getattr(value, "__dict__", {}))
    return holders


def _temperature_holders(wrapper: Any) -> list[dict[str, Any]]:
    """Settings that have `do_sample` are for transformers, which takes a temperature too."""
    attributes, *others = holders_of(wrapper)
    found = [attributes] if "temperature" in attributes else []
    return found + [holder for holder in others if "temperature" in holder or "do_sample" in holder]


def sampling_taken(wrapper: Any, is_api: bool) -> list[str]:
    """Which of a request's temperature and seed can be given to the wrapper."""
    taken = ["temperature"] if _temperature_holders(wrapper) else []
    return taken if is_api else [*taken, "seed"]


def _changes(holder: dict[str, Any], temperature: float, given: Collection[str]) -> dict[str, Any]:
    changes: dict[str, Any] = {"temperature": temperature}
    if "do_sample" in holder:
        changes["do_sample"] = temperature > 0
    if temperature:
        filters = without_greedy_filters(holder.get("top_k"), holder.get("top_p"))
        changes |= {name: value for name, value in filters.items() if name not in given}
    return changes


@contextmanager
def sampling_as_asked(wrapper: Any, request: Request, given: Collection[str]) -> Iterator[None]:
    """Sets the request's temperature and seed for one call. `given` names the user's own arguments, which stay."""
    if request.seed is not None and (torch := sys.modules.get("torch")):
        torch.manual_seed(request.seed)
    undoing = []
    if request.temperature is not None:
        for holder in _temperature_holders(wrapper):
            changes = _changes(holder, request.temperature, given)
            undoing.append((holder, changes, {name: holder[name] for name in changes if name in holder}))
            holder.update(changes)
    try:
        yield
    finally:
        for holder, changes, before in reversed(undoing):
            for name in changes:
                holder.pop(name, None)
            holder.update(before)
