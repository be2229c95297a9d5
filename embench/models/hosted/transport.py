"""HTTP for OpenAI's API. A request's pictures are written as it is sent, so a long clip is never copied whole.

OpenAI's SDK is not used: it takes a second to import, and holds each request's body several times over.
"""

import base64
import json
import math
import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from embench.errors import InputError
from embench.models.hosted.faults import Fault

_OPENAI_URL = "https://api.openai.com/v1"
# The variables that OpenAI's SDK turns into headers.
_HEADER_VARIABLES = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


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


def _headers(key: str) -> dict[str, str]:
    headers = {"Authorization": f"Bearer {key}", "Accept": "application/json", "User-Agent": "embench"}
    for header, variable in _HEADER_VARIABLES.items():
        if value := os.environ.get(variable):
            headers[header] = value
    for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines():
        name, colon, value = line.partition(":")
        if colon:
            headers[name.strip()] = value.strip()
    return {name.lower(): value for name, value in headers.items()}


class Transport:
    """Gives a response's JSON, or its text if it holds none. Every error is raised as a Fault.

    Args:
        url: The API's address, or None for OpenAI's own.
        key: The API key.
        timeout: How many seconds to wait for the server.
    """

    def __init__(self, url: str | None, key: str, timeout: float) -> None:
        import httpx2

        try:
            self.url = httpx2.URL(url or _OPENAI_URL)
        except httpx2.InvalidURL as error:
            raise InputError(f"--base-url is not an address ({error})") from None
        unlimited = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
        self.client = httpx2.Client(headers=_headers(key), timeout=timeout, limits=unlimited, follow_redirects=True)

    def get(self, path: str, timeout: float) -> Any:
        return self._request("GET", path, timeout=timeout)

    def post(self, path: str, fields: Mapping[str, Any]) -> Any:
        body = JsonBody(fields)
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        return self._request("POST", path, content=body, headers=headers)

    def _request(self, method: str, path: str, **options: Any) -> Any:
        import httpx2

        url = self.url.copy_with(path=self.url.path.rstrip("/") + path)
        try:
            response = self.client.request(method, url, **options)
        except httpx2.RequestError as error:
            timed_out = isinstance(error, httpx2.TimeoutException)
            cause = "Request timed out." if timed_out else "Connection error."
            raise Fault(None, f"{cause} {error}", reached=timed_out) from None
        try:
            content = response.json()
        except ValueError:
            content = response.text
        if response.is_success:
            return content
        # The whole error is kept, because its code is what tells spent credit from a throttle.
        said = content.get("error", content) if isinstance(content, dict) else content
        raise Fault(response.status_code, said or response.reason_phrase, response.headers)

    def __del__(self) -> None:
        if hasattr(self, "client"):
            self.client.close()
