"""Prompts are Jinja templates. docs/prompts.md lists their variables."""

import functools
from pathlib import Path
from typing import Any

import jinja2
import xxhash
from jinja2.sandbox import SandboxedEnvironment

from embench.errors import InputError

_ENVIRONMENT = SandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)


class Template:
    def __init__(self, text: str, name: str) -> None:
        self.name, self.digest = name, xxhash.xxh3_64_hexdigest(text.encode())
        try:
            self._template = _ENVIRONMENT.from_string(text)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"{name}, line {error.lineno}: {error.message}") from None
        except RecursionError:
            raise InputError(f"{name}: the template is nested too deeply") from None

    def render(self, **variables: Any) -> str:
        try:
            return self._template.render(variables).strip()
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{self.name}: {error}; the variables are {', '.join(variables)}") from None


@functools.cache
def built_in(name: str) -> Template:
    return Template(Path(__file__).with_name(f"{name}.jinja").read_text(encoding="utf-8"), f"{name}.jinja")
