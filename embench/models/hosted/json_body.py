"""A request as JSON whose pictures are written as it is sent, so that a long clip is never copied whole."""

import base64
import json
import math
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from embench.errors import InputError


@dataclass(frozen=True)
class DataUrl:
    """Stands for a `data:` URL in a request. It holds files in base64, with commas between them."""

    mime: str
    files: Sequence[bytes]

    @property
    def _start(self) -> bytes:
        return f"data:{self.mime};base64".encode()

    def __len__(self) -> int:
        return len(self._start) + sum(1 + 4 * math.ceil(len(file) / 3) for file in self.files)

    def __iter__(self) -> Iterator[bytes]:
        yield self._start
        for file in self.files:
            yield b"," + base64.b64encode(file)


class JsonBody:
    """A request's fields as JSON, a piece at a time."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._urls: list[DataUrl] = []
        self._placeholder = secrets.token_hex(16)
        text = json.dumps(fields, default=self._set_aside, allow_nan=False)
        self._texts = text.encode().split(self._placeholder.encode())

    def _set_aside(self, value: object) -> str:
        if not isinstance(value, DataUrl):
            raise InputError(f"--model-arg: a {type(value).__name__} cannot be sent as JSON")
        self._urls.append(value)
        return self._placeholder

    def __len__(self) -> int:
        return sum(map(len, self._texts)) + sum(map(len, self._urls))

    def __iter__(self) -> Iterator[bytes]:
        yield self._texts[0]
        for url, text in zip(self._urls, self._texts[1:], strict=True):
            yield from url
            yield text
