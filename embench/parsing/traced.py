"""Text that can be cut and rewritten, and still tell where each of its parts came from."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

# Offsets into a text, as in `text[start:end]`.
Span = tuple[int, int]


class _Edit(NamedTuple):
    """The characters from `start` to `end` were replaced by `length` others."""

    start: int
    end: int
    length: int


def _before_edits(position: int, edits: Iterable[_Edit]) -> Span:
    """What the character at `position` was made from. Each one of a replacement stands for all that it replaced."""
    for edit in edits:
        if position < edit.start:
            break
        if position < edit.start + edit.length:
            return edit.start, edit.end
        position += edit.end - edit.start - edit.length
    return position, position + 1


class Traced:
    """A text, with the steps that made it from an original. The offsets are worked out only if they are asked for."""

    def __init__(self, text: str, steps: Sequence[Callable[[], Iterable[_Edit]]] = ()) -> None:
        self.text = text
        self._steps = steps

    def sub(self, pattern: re.Pattern[str], replacement: str | Callable[[re.Match[str]], str]) -> "Traced":
        """The text as `pattern.sub` rewrites it."""
        text = pattern.sub(replacement, self.text)
        if text == self.text:
            return self

        def edits() -> Iterator[_Edit]:
            for match in pattern.finditer(self.text):
                if callable(replacement):
                    written = replacement(match)
                else:
                    written = match.expand(replacement) if "\\" in replacement else replacement
                yield _Edit(match.start(), match.end(), len(written))

        return Traced(text, [*self._steps, edits])

    def keep(self, stretches: Sequence[slice]) -> "Traced":
        """These stretches of the text, with a line break between each and the next."""
        edits = []
        end = 0
        for index, stretch in enumerate(stretches):
            edits.append(_Edit(end, stretch.start, 1 if index else 0))
            end = stretch.stop
        return Traced("\n".join(self.text[stretch] for stretch in stretches), [*self._steps, lambda: edits])

    def part(self, start: int, end: int | None = None) -> "Traced":
        """The text from `start` to `end`, without the white space around it."""
        text = self.text[start:end]
        start += len(text) - len(text.lstrip())
        return self.keep([slice(start, start + len(text.strip()))])

    def origin(self, span: Span) -> Span:
        """The span of the original that a span of this text was made from."""
        start, end = span
        for edits in reversed(self._steps):
            last_character = max(start, end - 1)
            start, _ = _before_edits(start, edits())
            _, end = _before_edits(last_character, edits())
        return start, end
