"""Prompts are Jinja templates. docs/prompts.md lists their variables."""

import copy
import functools
import re
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import xxhash
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import SandboxedEnvironment

from embench.errors import InputError
from embench.types import SHOWN_SIZE, SHOWN_TIMES, Clip, Part, Picture, Shown, Text, shown_clip, shown_picture

# Jinja writes only text. So each picture, and each end of the system message, is written as a marker that no question
# can hold, and `Template.compose` cuts the text at the markers. They have no letters, so that filters leave them whole.
_MARKER = f"\0{secrets.randbits(64)}:"
_SYSTEM_START = _MARKER + "<\0"
_SYSTEM_END = _MARKER + ">\0"
_SYSTEM = re.compile(f"{_SYSTEM_START}(.*?){_SYSTEM_END}", re.DOTALL)
_MEDIUM = re.compile(f"{_MARKER}([0-9]+)\0")


class _SystemTag(Extension):
    """`{% system %} ... {% endsystem %}`."""

    tags = {"system"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        body = parser.parse_statements(("name:endsystem",), drop_needle=True)
        return [nodes.Output([nodes.Const(_SYSTEM_START)]), *body, nodes.Output([nodes.Const(_SYSTEM_END)])]


_ENVIRONMENT = SandboxedEnvironment(
    undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, extensions=[_SystemTag]
)


class Prompt(NamedTuple):
    system: str | None
    parts: list[Part]


class Template:
    # What the prompt says of the picture's size and the frames' times. `showing` gives the real values.
    size = SHOWN_SIZE
    frame_times = SHOWN_TIMES

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.digest = xxhash.xxh3_64_hexdigest(text.encode())
        try:
            self._template = _ENVIRONMENT.from_string(text)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"{name}, line {error.lineno}: {error.message}") from None
        except RecursionError:
            raise InputError(f"{name}: the template is nested too deeply") from None

    def showing(self, shown: Shown) -> "Template":
        """The same template, for a model that is shown this."""
        template = copy.copy(self)
        template.size = "x".join(map(str, shown_picture(shown).get("size", ())))
        clip = shown_clip(shown)
        # Frames in another order are given rising times, since their own would give the true order away.
        times = sorted(clip["times"]) if "order" in clip else clip.get("times", ())
        template.frame_times = ", ".join(f"{round(time, 2):g}" for time in times)
        return template

    def render(self, **variables: Any) -> str:
        try:
            return self._template.render(variables).strip()
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{self.name}: {error}; the variables are {', '.join(variables)}") from None

    def compose(self, parts: Mapping[str, Sequence[Part]], **variables: Any) -> Prompt:
        """Renders the template into a system message and ordered parts.

        Args:
            parts: The variables that can hold pictures and clips. Those that the template leaves out come first.
            variables: The other variables.
        """
        media: list[Picture | Clip] = []
        for name, held in parts.items():
            variables[name] = ""
            for part in held:
                if isinstance(part, Text):
                    variables[name] += part.text
                else:
                    variables[name] += f"{_MARKER}{len(media)}\0"
                    media.append(part)

        text = self.render(**variables)
        system = "\n".join(message.strip() for message in _SYSTEM.findall(text))
        if _MARKER in system:
            raise InputError(f"{self.name}: a system message can hold only text, not a picture or a clip")

        # Splitting gives text and the numbers of media in turn.
        pieces = _MEDIUM.split(_SYSTEM.sub("", text).strip())
        if any(_MARKER in piece for piece in pieces):
            raise InputError(f"{self.name}: a filter has cut into a picture or a clip; print these as they are")
        placed = {int(number) for number in pieces[1::2]}
        ordered: list[Part] = [medium for number, medium in enumerate(media) if number not in placed]
        for at, piece in enumerate(pieces):
            if at % 2:
                ordered.append(media[int(piece)])
            elif piece.strip():
                ordered.append(Text(piece))
        return Prompt(system or None, ordered)


@functools.cache
def built_in(name: str) -> Template:
    return Template(Path(__file__).with_name(f"{name}.jinja").read_text(encoding="utf-8"), f"{name}.jinja")


def format_choices(options: Mapping[str, str]) -> str:
    return "\n".join(f"{letter}. {text}" for letter, text in options.items())
