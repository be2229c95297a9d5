"""A loopback stand-in for the four providers. It checks each request's wire format and plays a script of faults."""

import base64
import io
import json
import re
import threading
import time
from dataclasses import dataclass

from helpers import LoopbackServer
from PIL import Image

KEY = "sk-loopback-0123456789"
VERSION = "test-model-2026-01-31"
PROVIDERS = ("openai", "anthropic", "gemini", "dashscope")
_STOPS = {
    "openai": {"stop": "stop", "length": "length", "refusal": "content_filter", "odd": "eos"},
    "anthropic": {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal", "odd": "pause_turn"},
    "gemini": {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY", "odd": "SOMETHING_NEW"},
    "dashscope": {"stop": "stop", "length": "length", "refusal": "content_filter", "odd": "null"},
}


@dataclass(frozen=True)
class Upload:
    uri: str


@dataclass
class Video:
    frames: list

    @property
    def size(self):
        return len(self.frames), *self.frames[0].size


@dataclass
class Call:
    """`parts` is the user's message in order: texts, pictures, and an `Upload` or a `Video` for each clip."""

    provider: str
    body: dict
    system: str | None
    parts: list
    at: float

    @property
    def text(self):
        return "".join(part for part in self.parts if isinstance(part, str))

    @property
    def media(self):
        return [part for part in self.parts if not isinstance(part, str)]

    @property
    def key(self):
        return self.text, tuple(each if isinstance(each, Upload) else hash(each.tobytes()) for each in self.media)


def _picture(mime, data):
    image = Image.open(io.BytesIO(base64.b64decode(data.replace("-", "+").replace("_", "/"), validate=True)))
    assert Image.MIME[image.format] == mime
    return image.convert("RGB")


def _from_url(url):
    return _picture(*url.removeprefix("data:").split(";base64,"))


def _turns(messages):
    """The content of the system turn, if there is one, and of the user's turn."""
    roles = [message["role"] for message in messages]
    assert roles in (["user"], ["system", "user"])
    system = messages[0]["content"] if len(messages) == 2 else None
    return system, messages[-1]["content"]


def _read_openai_part(part):
    if part["type"] == "text":
        return part["text"]
    if part["type"] == "image_url":
        return _from_url(part["image_url"]["url"])
    mime, data = part["video_url"]["url"].split(";base64,")
    assert mime == "data:video/jpeg"
    frames = [_picture("image/jpeg", frame) for frame in data.split(",")]
    assert len({frame.size for frame in frames}) == 1
    return Video(frames)


def _read_openai(body):
    system, content = _turns(body["messages"])
    return system, [_read_openai_part(part) for part in content]


def _read_anthropic(body):
    assert body["max_tokens"] > 0 and "seed" not in body
    system_turn, content = _turns(body["messages"])
    assert system_turn is None
    parts = []
    for part in content:
        if part["type"] == "text":
            assert part["text"].strip(), "text content blocks must contain non-whitespace text"
            parts.append(part["text"])
        else:
            assert part["type"] == "image" and part["source"]["type"] == "base64"
            parts.append(_picture(part["source"]["media_type"], part["source"]["data"]))
    return body.get("system"), parts


def _read_gemini(body):
    assert body["generationConfig"]["maxOutputTokens"] > 0
    (message,) = body["contents"]
    parts = []
    for part in message["parts"]:
        if "text" in part:
            parts.append(part["text"])
            continue
        # The service takes a field's name in snake case or in camel case, and the SDK sends both.
        medium = part.get("inlineData") or part["fileData"]
        fields = {name.replace("_", "").lower(): value for name, value in medium.items()}
        parts.append(Upload(fields["fileuri"]) if "fileuri" in fields else _picture(fields["mimetype"], fields["data"]))
    system = body["systemInstruction"]["parts"][0]["text"] if "systemInstruction" in body else None
    return system, parts


def _read_dashscope(body):
    assert body["parameters"]["max_tokens"] > 0
    system, content = _turns(body["input"]["messages"])
    parts = [part["text"] if "text" in part else _from_url(part["image"]) for part in content]
    return system[0]["text"] if system else None, parts


# Each gives a request's system message and its parts.
_READERS = {"openai": _read_openai, "anthropic": _read_anthropic, "gemini": _read_gemini, "dashscope": _read_dashscope}


def reply_body(provider, text, stop="stop", input_tokens=10, output_tokens=2):
    reason = _STOPS[provider][stop]
    if provider == "openai":
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": reason}
        return {
            "id": "1",
            "object": "chat.completion",
            "model": VERSION,
            "choices": [choice],
            "usage": {"prompt_tokens": input_tokens, "completion_tokens": output_tokens},
        }
    usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    if provider == "anthropic":
        content = [{"type": "thinking", "thinking": "D?", "signature": ""}]
        if text:
            content.append({"type": "text", "text": text})
        return {
            "id": "1",
            "type": "message",
            "role": "assistant",
            "model": VERSION,
            "content": content,
            "stop_reason": reason,
            "usage": usage,
        }
    if provider == "gemini":
        candidate = {"finishReason": reason}
        if text:
            candidate["content"] = {"role": "model", "parts": [{"text": "D?", "thought": True}, {"text": text}]}
        usage = {"promptTokenCount": input_tokens, "candidatesTokenCount": output_tokens}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": VERSION}
    choice = {"finish_reason": reason, "message": {"role": "assistant", "content": text and [{"text": text}]}}
    return {"request_id": "1", "output": {"choices": [choice]}, "usage": usage}


def _stream(message):
    events = [
        {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "text_delta", "text": message["content"][-1]["text"]},
        },
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": {"output_tokens": 2}},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()


def error(status, message="it went wrong", **headers):
    body = {"error": {"code": status, "message": message}, "code": "Error", "message": message, "request_id": "1"}
    return status, body, {name.replace("_", "-"): value for name, value in headers.items()}


def coded_error(status, code, message="it went wrong"):
    """An error whose `code` is a word, where both OpenAI's and DashScope's SDKs look for it."""
    body = {"error": {"code": code, "type": code, "message": message}, "code": code, "message": message}
    return status, body | {"request_id": "1"}, {}


class Trickle(bytes):
    """A body that is sent a byte at a time."""


class _Trickling:
    def __init__(self, file, closing):
        self.file, self.closing = file, closing

    def write(self, data):
        if not isinstance(data, Trickle):
            return self.file.write(data)
        for byte in data:
            self.file.write(bytes([byte]))
            self.closing.wait(0.02)
        return len(data)

    def __getattr__(self, name):
        return getattr(self.file, name)


class ApiServer(LoopbackServer):
    """`script(call)` returns a text, a (text, stop) pair, or (status, body, headers) as `error(...)` does."""

    def __init__(self):
        super().__init__()
        self.script = lambda call: "A"
        self.calls, self.malformed, self.uploads, self.deleted = [], [], [], []
        self.in_flight = self.most_in_flight = 0
        self._lock = threading.Lock()
        # What the list of models gives as `owned_by`, which is how vLLM names itself.
        self.owner = "library"
        self.closing = closing = threading.Event()

        class Handler(self.RequestHandlerClass):
            def setup(self):
                super().setup()
                self.wfile = _Trickling(self.wfile, closing)

        self.RequestHandlerClass = Handler

    def server_close(self):
        self.closing.set()
        super().server_close()

    def flags(self, provider, name="test-model"):
        suffix = {"openai": "/v1", "dashscope": "/api/v1"}.get(provider, "")
        return ["--model", f"{provider}:{name}", "--base-url", self.url + suffix]

    def _files(self, method, path, body):
        if path.startswith("/upload/"):
            return 200, {}, {"X-Goog-Upload-URL": f"{self.url}/files/new"}
        with self._lock:
            if method == "POST":
                self.uploads.append(body)
            name = f"files/f{len(self.uploads)}" if method == "POST" else path.split("/", 2)[2]
        if method == "DELETE":
            self.deleted.append(name)
        file = {"name": name, "uri": f"{self.url}/{name}", "mimeType": "video/mp4", "state": "ACTIVE"}
        if method == "POST":
            return 200, {"file": {**file, "state": "PROCESSING"}}, {"X-Goog-Upload-Status": "final"}
        return 200, file if method == "GET" else {}, {}

    def respond(self, method, path, headers, body):
        if "/files" in path:
            return self._files(method, path, body)
        if path == "/v1/models":
            return 200, {"object": "list", "data": [{"id": "m", "object": "model", "owned_by": self.owner}]}, {}
        provider, header = {
            "/v1/chat/completions": ("openai", "Authorization"),
            "/v1/messages": ("anthropic", "Authorization"),
            "/api/v1/services/aigc/multimodal-generation/generation": ("dashscope", "Authorization"),
        }.get(path) or ("gemini", "x-goog-api-key")
        try:
            assert provider != "gemini" or (re.fullmatch(r"/v1(beta)?/models/[\w.-]+:generateContent", path))
            call = Call(provider, json.loads(body), *_READERS[provider](json.loads(body)), time.monotonic())
        except (AssertionError, LookupError, ValueError, OSError) as fault:
            self.malformed.append(f"{path}: {fault!r}")
            return error(400, "malformed")
        with self._lock:
            self.calls.append(call)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        given = (headers.get(header) or headers.get("x-api-key", "")).removeprefix("Bearer ")
        result = self.script(call) if given == KEY else error(401, f"Incorrect API key provided: {given}")
        with self._lock:
            self.in_flight -= 1
        if not isinstance(result, tuple):
            result = (result, "stop")
        if len(result) == 3:
            return result
        reply = reply_body(provider, *result)
        if call.body.get("stream"):
            return 200, _stream(reply), {"Content-Type": "text/event-stream"}
        return 200, reply, {}
