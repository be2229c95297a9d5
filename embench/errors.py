"""The errors that users meet, and the limits past which input is refused.

Exported metrics bundle this file, so it imports only the standard library.
"""

import difflib
import reprlib
from collections import Counter
from collections.abc import Iterable

MAX_PICTURE_PIXELS = 100_000_000
MAX_FRAMES = 4096
MAX_CLIP_PIXELS = 2_000_000_000
MAX_CLIP_LENGTH = 2_000_000
MAX_REPLY_CHARS = 4_000_000
# Parsed, a record can take 45 bytes of memory for each of its characters.
MAX_RECORD_CHARS = 10_000_000
MAX_TEXT_FILE_BYTES = 100_000_000
MAX_JSON_DEPTH = 64
# A file with this many rows that cannot be read, and little else, is refused without reading on.
MAX_BAD_ROWS = 1000
_MAX_MESSAGE_CHARS = 1200


def shortened(text: str, most: int = _MAX_MESSAGE_CHARS) -> str:
    """The text, or if it is longer than `most`, its start and its end, which name the file and the cure."""
    if len(text) <= most:
        return text
    kept = (most - len(" ... ")) // 2
    return f"{text[:kept]} ... {text[-kept:]}"


def quoted(value: object) -> str:
    """A value as a message quotes it. However large the value is, this is short and quickly made."""
    brief = reprlib.Repr()
    brief.maxstring = 80
    brief.maxlevel = 2
    return shortened(brief.repr(value), 120)


class InputError(ValueError):
    """Bad arguments or input. The message names the file, the item and the cause. The command exits with status 2."""

    def __str__(self) -> str:
        return shortened(super().__str__())


class ItemError(InputError):
    """A fault that fails only the items it touches, such as a corrupt clip. The run goes on."""


class RowError(InputError):
    """A fault in one row of a file. A release sets the row aside; elsewhere it stops the command."""

    def __init__(self, where: str, cause: str) -> None:
        super().__init__(where, cause)
        self.where = where
        self.cause = shortened(cause, 400)

    def __str__(self) -> str:
        return f"{shortened(self.where, 600)}: {self.cause}"


def unknown(what: str, given: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name: the nearest match if there is one, else the choices."""
    names = list(known)
    near = difflib.get_close_matches(given[:200].lower(), names, n=1)
    hint = f"did you mean {near[0]!r}?" if near else f"choose from {listing(names, 20)}"
    return InputError(f"unknown {what} {quoted(given)}; {hint}")


def repeated(names: Iterable[str]) -> list[str]:
    """The names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def counted(number: int, one: str, several: str) -> str:
    """A number with the words that agree with it, such as "1 row is" or "2 rows are"."""
    return f"{number:,} {one if number == 1 else several}"


def listing(names: Iterable[object], most: int = 5) -> str:
    """The first few names, and a count of the rest."""
    texts = [shortened(str(name), 300) for name in names]
    if not texts:
        return "none"
    shown = ", ".join(texts[:most])
    if len(texts) > most:
        return f"{shown} and {len(texts) - most} more"
    return shown
