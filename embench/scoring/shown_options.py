"""A record in a result file may list the options as its model saw them. Its reply's letter refers to those."""

import re
import unicodedata
from collections.abc import Mapping

from embench.data.records import Record, as_text
from embench.data.release import lettered
from embench.errors import InputError
from embench.kinds.choice import table_options
from embench.types import Item

# The names of a field that lists the options. A record with `index2ans` keeps the data's order in `options`.
_FIELDS = ("index2ans", "options", "choices")
# BEAR's authors show a blank option as this.
_BLANK = "n/a"


def _comparable(text: str) -> str:
    """An option's text without what a file may change: letter case and width, spacing and a final full stop."""
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return " ".join(words).removesuffix(".")


def stated_answer(record: Record) -> str | None:
    """The right letter, if the record gives one."""
    letter = as_text(record.get("gt")).upper()
    return letter if re.fullmatch("[A-Z]", letter) else None


def shown_options(record: Record) -> dict[str, str]:
    """The record's options by letter; empty if it lists none. Raises InputError if they cannot be read."""
    field = next((name for name in _FIELDS if as_text(record.get(name))), None)
    given = table_options(Record({"options": record[field]}, record.where) if field else record)
    if not given:
        return {}
    choices = lettered(record, given)
    if any(text.startswith("{") for text in choices["options"]):
        raise InputError("these are objects, such as an API's `choices`, and not options")
    return dict(zip(choices["letters"], choices["options"], strict=True))


def _without_letters(options: Mapping[str, str]) -> dict[str, str]:
    """The options without the letters that a prompt puts before them, as in "A. Left" or "(A) Left"."""
    return {letter: re.sub(rf"^\(?{letter}[.):]\s*", "", text) for letter, text in options.items()}


def _matched(shown: Mapping[str, str], item: Item, right_letter: str | None) -> dict[str, str] | None:
    unmatched = {letter: _comparable(text) for letter, text in item.options.items()}
    order = {}
    # Where two options have one text, the record's right letter takes the item's, and the rest keep theirs if they can.
    for letter in sorted(shown, key=lambda letter: letter != right_letter):
        text = _comparable(shown[letter])
        same_text = [own for own, own_text in unmatched.items() if own_text == text]
        if not same_text:
            if text == _BLANK:
                continue
            return None
        preferred = item.reference if letter == right_letter else letter
        order[letter] = preferred if preferred in same_text else same_text[0]
        del unmatched[order[letter]]
    return None if unmatched else dict(sorted(order.items()))


def option_order(shown: Mapping[str, str], item: Item, right_letter: str | None) -> dict[str, str] | None:
    """The item's letter for each letter that was shown, or None if these are not the item's options.

    Args:
        shown: The record's options by letter.
        item: The item, as the data has it.
        right_letter: The letter that the record calls right, if it names one.
    """
    return _matched(shown, item, right_letter) or _matched(_without_letters(shown), item, right_letter)
