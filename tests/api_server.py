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
PROVIDERS = ("openai", "anthropic", "gemini", "dashscope")
_STOPS = {
    "openai": {"stop": "stop", "length": "length", "refusal": "content_filter", "odd": "eos"},
    "anthropic": {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal", "odd": "pause_turn"},
    "gemini": {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY", "odd": "SOMETHING_NEW"},
    "dashscope": {"stop": "stop", "length": "length", "refusal": "content_filter", "odd": "null"},
}


@dataclass
class Call:
    provider: str
    body: dict
    text: str
    media: list
    at: float

    @property
    def key(self):
        return self.text, tuple(each if isinstance(each, str) else hash(each.tobytes()) for each in self.media)


def _picture(mime, data):
    image = Image.open(io.BytesIO(base64.b64decode(data.replace("-", "+").replace("_", "/"), validate=True)))
    assert Image.MIME[image.format] == mime
    return image.convert("RGB")


def _from_url(url):
    return _picture(*url.removeprefix("data:").split(";base64,"))


def _read(provider, body):
    """A request's text and media. The media must come first."""
    if provider == "gemini":
        (message,) = body["contents"]
        *media, last = message["parts"]
        assert body["generationConfig"]["maxOutputTokens"] > 0
        # The service takes fields in either case, and the SDK sends both.
        media = [
            {k.replace("_", "").lower(): v for k, v in (part.get("inlineData") or part["fileData"]).items()}
            for part in media
        ]
        return last["text"], [each.get("fileuri") or _picture(each["mimetype"], each["data"]) for each in media]
    (message,) = (body["input"] if provider == "dashscope" else body)["messages"]
    *media, last = message["content"]
    assert message["role"] == "user"
    if provider == "dashscope":
        assert body["parameters"]["max_tokens"] > 0
        return last["text"], [_from_url(part["image"]) for part in media]
    assert last["type"] == "text"
    if provider == "anthropic":
        assert body["max_tokens"] > 0 and "temperature" not in body
        assert all(part["type"] == "image" and part["source"]["type"] == "base64" for part in media)
        return last["text"], [_picture(part["source"]["media_type"], part["source"]["data"]) for part in media]
    assert ("max_completion_tokens" in body) != ("max_tokens" in body)
    assert all(part["type"] == "image_url" for part in media)
    return last["text"], [_from_url(part["image_url"]["url"]) for part in media]


def _reply(provider, text, stop):
    reason = _STOPS[provider][stop]
    if provider == "openai":
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": reason}
        return {
            "id": "1",
            "object": "chat.completion",
            "choices": [choice],
            "usage": {"prompt_tokens": 10, "completion_tokens": 2},
        }
    usage = {"input_tokens": 10, "output_tokens": 2}
    if provider == "anthropic":
        content = [{"type": "thinking", "thinking": "D?", "signature": ""}] + [{"type": "text", "text": text}] * bool(
            text
        )
        return {
            "id": "1",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": content,
            "stop_reason": reason,
            "usage": usage,
        }
    if provider == "gemini":
        content = (
            {"content": {"role": "model", "parts": [{"text": "D?", "thought": True}, {"text": text}]}} if text else {}
        )
        return {
            "candidates": [{**content, "finishReason": reason}],
            "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 2},
        }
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


class ApiServer(LoopbackServer):
    """`script(call)` returns a text, a (text, stop) pair, or an `error(...)`."""

    def __init__(self):
        super().__init__()
        self.script = lambda call: "A"
        self.calls, self.malformed, self.uploads, self.deleted = [], [], [], []
        self.in_flight = self.most_in_flight = 0
        self._lock = threading.Lock()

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
        provider, header = {
            "/v1/chat/completions": ("openai", "Authorization"),
            "/v1/messages": ("anthropic", "Authorization"),
            "/api/v1/services/aigc/multimodal-generation/generation": ("dashscope", "Authorization"),
        }.get(path) or ("gemini", "x-goog-api-key")
        try:
            assert provider != "gemini" or (re.fullmatch(r"/v1(beta)?/models/[\w-]+:generateContent", path))
            call = Call(provider, json.loads(body), *_read(provider, json.loads(body)), time.monotonic())
        except (AssertionError, LookupError, ValueError, OSError) as fault:
            self.malformed.append(f"{path}: {fault!r}")
            return error(400, "malformed")
        with self._lock:
            self.calls.append(call)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        given = headers.get(header, "").removeprefix("Bearer ")
        result = self.script(call) if given == KEY else error(401, f"Incorrect API key provided: {given}")
        with self._lock:
            self.in_flight -= 1
        if isinstance(result, tuple) and len(result) == 3:
            return result
        reply = _reply(provider, *(result if isinstance(result, tuple) else (result, "stop")))
        return (
            (200, _stream(reply), {"Content-Type": "text/event-stream"})
            if call.body.get("stream")
            else (200, reply, {})
        )
