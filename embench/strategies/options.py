"""Putting a question's options in another order without changing what they mean."""

import re
from collections.abc import Mapping

from embench.kinds import kind_or_plain
from embench.types import Item

# "None of the above" and its like make sense only after the others.
_REFERS_TO_OTHERS = re.compile(
    r"(?i)\b(?:none|all|neither|both) of (?:the (?:above|others?|options|previous)|these|them)\b|以上(?:都|均|皆)"
)
# An option such as "Both A and B" would change its meaning.
_NAMES_LETTERS = re.compile(r"(?:(?i:both|either|neither|options?) )?[A-H],? (?:and|or|nor|&) [A-H]\W*")


def movable_letters(item: Item) -> list[str]:
    """The letters of the options that can change places. There are none if the item must be asked as it stands."""
    if not kind_or_plain(item.kind).chooses_option or item.get("fixed_options"):
        return []
    if any(_NAMES_LETTERS.fullmatch(text) for text in item.options.values()):
        return []
    return [letter for letter, text in item.options.items() if not _REFERS_TO_OTHERS.search(text)]


def reordered(item: Item, order: Mapping[str, str]) -> Item:
    """The item with its options in another order. `order` gives the item's own letter for each new one."""
    options = {new: item.options[old] for new, old in order.items()}
    new_letters = {old: new for new, old in order.items()}
    # A faulty label may name no option, and it must not come to name one.
    faulty_label = "" if item.reference in options else item.reference
    return item.with_options(options, reference=new_letters.get(item.reference, faulty_label))


def rotations(item: Item) -> list[Item]:
    """The item itself, and then the item with its movable options moved up by one place, by two, and so on."""
    movable = movable_letters(item)
    in_place = {letter: letter for letter in item.options}
    rotated = [item]
    for shift in range(1, len(movable)):
        moved = dict(zip(movable, movable[shift:] + movable[:shift], strict=True))
        rotated.append(reordered(item, in_place | moved))
    return rotated
