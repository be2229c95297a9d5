"""Reads JSON one value at a time, so that memory holds one record and not the whole file.

The standard decoder parses every value, and this module only steps over what lies between them. ijson cannot do
the job, because it refuses the NaN that Python writes into label files. json-stream accepts missing commas.
"""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from embench.data.text import unicode_blocks
from embench.errors import MAX_JSON_DEPTH, MAX_RECORD_CHARS, InputError, quoted, repeated

_SPACE = re.compile(r"\s*")
# Files that were joined end to end can have byte order marks and DOS's end-of-file mark, Ctrl-Z, between them.
_SPACE_AND_MARKS = re.compile(r"[\s\ufeff\x1a]*")
# A token that is cut by the buffer's end, such as "-Infinit", stops the decoder within this many characters of it.
_LONGEST_TOKEN = 16


class TooLong(InputError):
    """A value is over the limit of MAX_RECORD_CHARS."""


def _object_without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        duplicates = repeated(key for key, _ in pairs)
        raise ValueError(f"the key {quoted(duplicates[0])} appears twice in one object")
    return value


@contextmanager
def _collection_paused() -> Iterator[None]:
    """Parsed JSON has no cycles, and looking for them takes most of the time on a record of many small lists."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _is_too_deep(value: Any) -> bool:
    """Whether lists and objects are nested more than MAX_JSON_DEPTH levels deep."""
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        level = gc.get_referents(*level)  # All that the level's lists and objects hold, many times faster than a loop.
        if not level:
            return False
    return any(isinstance(each, dict | list) for each in level)


class _Reader:
    """A position in a JSON file, with a buffer of the text that follows it."""

    def __init__(self, path: Path, blocks: Iterator[str]) -> None:
        self._path = path
        self._blocks = blocks
        self._decoder = json.JSONDecoder(object_pairs_hook=_object_without_duplicates)
        self._buffer = ""
        self._position = 0
        self._line = 1

    @property
    def where(self) -> str:
        return f"{self._path}, line {self._line}"

    def invalid(self, cause: object) -> InputError:
        return InputError(f"{self.where}: not valid JSON ({cause})")

    def _move_to(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _check_length(self, length: int) -> None:
        if length > MAX_RECORD_CHARS:
            raise TooLong(f"{self.where}: a record is over the limit of {MAX_RECORD_CHARS:,} characters")

    def _read_more(self) -> bool:
        """Extends the buffer, and returns whether the file had any more text."""
        unread = self._buffer[self._position :]
        self._check_length(len(unread) - _LONGEST_TOKEN)
        # The buffer grows fast, so that a long record is parsed only a few times before it is complete.
        wanted = min(3 * len(unread), MAX_RECORD_CHARS - len(unread))
        added = []
        for block in self._blocks:
            added.append(block)
            wanted -= len(block)
            if wanted <= 0:
                break
        if not added:
            return False
        self._buffer = "".join([unread, *added])
        self._position = 0
        return True

    def peek(self, ignored: re.Pattern[str] = _SPACE) -> str:
        """Moves past ignored characters and returns the next one, or "" at the end of the file."""
        while True:
            match = ignored.match(self._buffer, self._position)
            if match:
                self._move_to(match.end())
            if self._position < len(self._buffer):
                return self._buffer[self._position]
            if not self._read_more():
                return ""

    def skip_character(self) -> None:
        self._move_to(self._position + 1)

    def _is_near_end(self, position: int) -> bool:
        return position >= len(self._buffer) - _LONGEST_TOKEN

    def value(self) -> Any:
        """Parses the value that starts at the position, and moves past it."""
        too_deep = f"{self.where}: the JSON is nested past the limit of {MAX_JSON_DEPTH} levels"
        while True:
            try:
                with _collection_paused():
                    value, end = self._decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                may_be_cut = self._is_near_end(error.pos) or error.msg.startswith("Unterminated string")
                if may_be_cut and self._read_more():
                    continue
                self._move_to(error.pos)
                raise self.invalid(error.msg.removesuffix(" at").removesuffix(" starting")) from None
            except RecursionError:
                raise InputError(too_deep) from None
            except ValueError as error:  # A key appears twice, or an integer has too many digits.
                raise self.invalid(error) from None
            # The first digits of a number are a valid number too.
            if isinstance(value, int | float) and self._is_near_end(end) and self._read_more():
                continue
            self._check_length(end - self._position)
            if _is_too_deep(value):
                raise InputError(too_deep)
            self._move_to(end)
            return value


def _peek_in_list(reader: _Reader) -> str:
    character = reader.peek()
    if not character:
        raise InputError(f"{reader.where}: the file ends before its list does")
    return character


def _elements(reader: _Reader) -> Iterator[tuple[Any, str]]:
    """The elements of the list whose opening bracket is at the reader's position."""
    reader.skip_character()
    if _peek_in_list(reader) == "]":
        reader.skip_character()
        return
    while True:
        character = _peek_in_list(reader)
        if character in (",", "]"):
            raise reader.invalid(f"the list has an extra comma: expected a value, found {character!r}")
        where = reader.where
        yield reader.value(), where

        character = _peek_in_list(reader)
        if character not in (",", "]"):
            raise reader.invalid(f"expected ',' or ']' after a value in the list, found {character!r}")
        reader.skip_character()
        if character == "]":
            return


def json_values(path: Path) -> Iterator[tuple[Any, str]]:
    """The elements of a JSON list, or values that follow one another as in JSON Lines, each with its file and line."""
    with closing(unicode_blocks(path)) as blocks:
        reader = _Reader(path, blocks)
        while character := reader.peek(_SPACE_AND_MARKS):
            if character == "[":
                yield from _elements(reader)
            elif character in (",", "]", "}"):
                raise reader.invalid(f"a stray {character!r} stands outside any list or object")
            else:
                where = reader.where
                yield reader.value(), where


def _expect(reader: _Reader, *characters: str) -> str:
    character = reader.peek()
    if character not in characters:
        raise reader.invalid(f"expected {' or '.join(map(repr, characters))}, found {character!r}")
    reader.skip_character()
    return character


class Member(NamedTuple):
    """The value under one of an object's keys, or one element of the list under it."""

    key: str
    value: Any
    where: str
    is_element: bool


def json_members(path: Path) -> Iterator[Member]:
    """What a file's one object holds, a piece at a time. It is for an object that is too long to parse at once."""
    with closing(unicode_blocks(path)) as blocks:
        reader = _Reader(path, blocks)
        separator = _expect(reader, "{")
        while separator != "}":
            if reader.peek() != '"':
                raise reader.invalid("expected a key in double quotes")
            key = reader.value()
            _expect(reader, ":")
            if reader.peek() == "[":
                for value, where in _elements(reader):
                    yield Member(key, value, where, is_element=True)
            else:
                where = reader.where
                yield Member(key, reader.value(), where, is_element=False)
            separator = _expect(reader, ",", "}")
        if reader.peek(_SPACE_AND_MARKS):
            raise reader.invalid("more follows the file's object")
