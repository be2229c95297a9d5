"""Keeps the report's items within its size, with a note of whatever was left out."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import xxhash

from embench.errors import counted
from embench.report.items import ItemWriter
from embench.report.matching import Matched
from embench.report.runs import Run

TEXT_BYTES = 18_000_000
MOST_ITEMS = 10_000
_LONGEST_TEXT = 8000
_SHORTEST_TEXT = 500


def embedded_json(value: Any) -> str:
    """JSON that cannot end or alter the script element that holds it."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")


def fair_shares(needs: Mapping[str, int], room: int) -> dict[str, int]:
    """Divides the room evenly. What one does not need goes to the others, so a small benchmark is listed whole."""
    shares: dict[str, int] = {}
    for name in sorted(needs, key=lambda name: needs[name]):
        shares[name] = min(needs[name], room // (len(needs) - len(shares)))
        room -= shares[name]
    return shares


def fitted_items(
    runs: Sequence[Run], matched: Sequence[Matched], count: int, room: float
) -> tuple[list[dict[str, Any]], list[str]]:
    """At most `count` of one benchmark's items, within `room` bytes, and notes on what is not there.

    To fit, texts are first cut shorter, and then fewer items are listed.
    """
    keys = [xxhash.xxh3_64_intdigest(item.id.encode(errors="replace")) for item in matched]
    in_random_order = sorted(range(len(matched)), key=lambda at: keys[at])
    longest = _LONGEST_TEXT
    while True:
        writer = ItemWriter(runs, longest)
        items = [writer.item(matched[at]) for at in sorted(in_random_order[:count])]
        excess = len(embedded_json(items).encode(errors="backslashreplace")) / room
        if excess <= 1 or not items:
            break
        may_be_long_texts = writer.shortened > 0 or longest > 2 * _SHORTEST_TEXT
        if longest > _SHORTEST_TEXT and may_be_long_texts:
            longest //= 2
        else:
            count = int(count / excess * 0.95)

    notes = []
    if count < len(matched):
        notes.append(
            f"Only {count:,} of the {len(matched):,} items are listed, drawn at random; scores.jsonl has them all."
        )
    if writer.shortened:
        texts = counted(writer.shortened, "text is", "texts are")
        notes.append(f"{texts} cut to {longest:,} characters; replies/ has every text whole.")
    return items, notes
