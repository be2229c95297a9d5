"""The errors that users meet, and the limits past which input is refused.

Exported metrics bundle this file, so it imports only the standard library.
"""

import difflib
from collections import Counter
from collections.abc import Iterable

MAX_PICTURE_PIXELS = 100_000_000
MAX_FRAMES = 4096
MAX_CLIP_PIXELS = 2_000_000_000
MAX_CLIP_LENGTH = 2_000_000
MAX_REPLY_CHARS = 4_000_000
MAX_RECORD_CHARS = 200_000_000
MAX_JSON_DEPTH = 64


class InputError(ValueError):
    """Bad arguments or input. The message names the file, the item and the cause. The command exits with status 2."""


class ItemError(InputError):
    """A fault that fails only the items it touches, such as a corrupt clip. The run goes on."""


class RowError(InputError):
    """A fault in one row of a file. A release sets the row aside; elsewhere it stops the command."""

    def __init__(self, where: str, cause: str) -> None:
        super().__init__(where, cause)
        self.where = where
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}"


def unknown(what: str, given: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name: the nearest match if there is one, else the choices."""
    names = list(known)
    near = difflib.get_close_matches(given.lower(), names, n=1)
    hint = f"did you mean {near[0]!r}?" if near else f"choose from {listing(names, 20)}"
    return InputError(f"unknown {what} {given!r}; {hint}")


def repeated(names: Iterable[str]) -> list[str]:
    """The names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def listing(names: Iterable[object], most: int = 5) -> str:
    """The first few names, and a count of the rest."""
    texts = [str(name)[:200] for name in names]
    if not texts:
        return "none"
    shown = ", ".join(texts[:most])
    if len(texts) > most:
        return f"{shown} and {len(texts) - most} more"
    return shown
