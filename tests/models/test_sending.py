"""How requests reach a server: their bodies, their headers, and the pace at which they are taken."""

import base64
import json
import tracemalloc

import pytest
from asking import ask, hosted, questions

from embench.models.hosted import chat_completions
from embench.models.hosted.json_body import DataUrl, JsonBody


@pytest.mark.parametrize("sizes", [[1], [2], [3], [4, 5, 6]])
def test_a_body_is_the_json_of_its_fields_and_knows_its_length(sizes):
    files = [bytes(range(size)) for size in sizes]
    url = "data:video/jpeg;base64," + ",".join(base64.b64encode(file).decode() for file in files)
    text = 'é "表" \\ \ud83d'
    body = JsonBody({"parts": [DataUrl("video/jpeg", files), text, {"url": DataUrl("video/jpeg", files)}]})
    assert json.loads(b"".join(body)) == {"parts": [url, text, {"url": url}]}
    assert len(body) == len(b"".join(body))


def test_a_long_video_is_never_copied_whole():
    video = DataUrl("video/jpeg", [bytes(30_000)] * 600)
    tracemalloc.start()
    try:
        sent = sum(len(piece) for piece in JsonBody({"url": video}))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert sent > 24_000_000 and peak < 1_000_000


@pytest.mark.parametrize("streamed_from", [0, 10**6])
def test_a_request_states_its_type_and_length(streamed_from, api, pictures, monkeypatch):
    monkeypatch.setattr(chat_completions, "_STREAM_FROM_BYTES", streamed_from)
    seen = {}
    respond = api.respond

    def record(method, path, headers, body):
        seen.update({name.lower(): value for name, value in headers.items()}, length=len(body))
        return respond(method, path, headers, body)

    monkeypatch.setattr(api, "respond", record)
    assert ask(hosted(api, "openai"), *pictures, "Why?").text == "A"
    assert (seen["content-type"], int(seen["content-length"])) == ("application/json", seen["length"])
    assert "transfer-encoding" not in seen


def test_requests_are_taken_only_as_there_is_room_for_them(api):
    taken = []
    model = hosted(api, "openai", concurrency=2)
    results = model.generate(taken.append(request) or request for request in questions(12))
    answered = []
    for result in results:
        # Two are in flight, two are prepared, and one shows where the last group ends.
        assert len(taken) - len(answered) <= 5
        answered.append(result.id)
    assert model.streams and sorted(answered, key=int) == [request.id for request in questions(12)]
