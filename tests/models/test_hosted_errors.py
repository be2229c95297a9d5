"""Spent quota, errors inside a 200, content filters, throttles and slow replies, through each real SDK."""

import json
import threading
import time

import pytest
from api_server import Trickle, coded_error, error, reply_body
from asking import ask, chat, every_provider, hosted, play, questions, shorten_waits
from helpers import free_port, summary

from embench.errors import InputError
from embench.models.hosted import pace, retry
from embench.types import Failure, Reply

pytestmark = pytest.mark.lengthy

OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    shorten_waits(monkeypatch)


def gemini_quota(period):
    violation = {"quotaId": f"GenerateRequests{period}PerProjectPerModel-FreeTier"}
    details = [{"violations": [violation]}, {"retryDelay": "0s"}]
    # The id comes late in a long message, as it does in the service's.
    return 429, {"error": {"code": 429, "message": OVER_QUOTA * 8, "details": details}}, {}


def inside_200(body):
    return 200, body, {}


@pytest.mark.parametrize(
    ("provider", "response"),
    [
        ("openai", coded_error(429, "insufficient_quota", OVER_QUOTA)),
        ("openai", coded_error(429, "credit_balance_exhausted")),
        ("openai", coded_error(429, "project_spend_limit_exceeded")),
        ("openai", error(402, "Insufficient credits")),
        ("openai", inside_200({"error": {"code": 402, "message": "Insufficient credits"}})),
        ("openai", inside_200({"choices": [{"message": {"content": "B"}, "error": {"code": 402, "message": "No"}}]})),
        ("anthropic", coded_error(400, "invalid_request_error", "Your credit balance is too low")),
        ("anthropic", inside_200({"type": "error", "error": {"type": "billing_error", "message": "No"}})),
        ("gemini", gemini_quota("PerDay")),
        ("gemini", inside_200({"candidates": [{"finishReason": "PUP_LIMITED_DISABLED"}]})),
        ("dashscope", coded_error(400, "Arrearage")),
        ("dashscope", coded_error(403, "AllocationQuota.FreeTierOnly")),
    ],
)
def test_spent_quota_or_a_disabled_account_stops_the_run_at_once(provider, response, api):
    play(api, "A", response)
    results = hosted(api, provider).generate(questions(12))
    assert next(results).text == "A"
    with pytest.raises(InputError, match="quota is spent or the account is disabled"):
        next(results)
    assert len(api.calls) == 2


def test_a_stop_keeps_the_replies_in_flight_and_the_model_can_be_asked_again(api):
    model = hosted(api, "openai", concurrency=2)
    both_sent = threading.Barrier(2)

    def script(call):
        both_sent.wait(30)
        if call.text == "Question 0":
            return error(402)
        model.retrier._stopped.wait(30)
        return "paid for"

    api.script = script
    results = model.generate(questions(12))
    assert next(results).text == "paid for"
    with pytest.raises(InputError):
        next(results)
    assert len(api.calls) == 2
    play(api)
    assert ask(model).text == "A"


def test_a_stop_does_not_wait_long_for_a_request_that_hangs(api, monkeypatch, caplog):
    monkeypatch.setattr(retry, "GRACE", 0.02)
    both_sent = threading.Barrier(2)
    api.script = lambda call: error(402) if both_sent.wait(30) else str(api.closing.wait(30))
    with pytest.raises(InputError):
        next(hosted(api, "openai", concurrency=2).generate(questions(2)))
    assert "still unanswered" in caplog.text


@pytest.mark.parametrize(
    ("provider", "response"),
    [
        ("openai", inside_200({"error": {"code": 502, "message": "Provider returned error"}})),
        ("openai", inside_200({"choices": [{"message": {"content": "B"}, "error": {"code": 502, "message": "No"}}]})),
        ("openai", chat({})),
        ("openai", chat(None)),
        ("openai", chat({"role": "assistant", "content": None}, finish=None)),
        ("openai", chat({"content": ""}, usage={"completion_tokens": 0})),
        ("openai", chat({"content": {"text": "B"}})),
        ("openai", chat({"content": 7})),
        ("openai", chat({"content": [{"type": "text", "text": 7}]})),
        ("anthropic", inside_200({"type": "error", "error": {"type": "api_error", "message": "No"}})),
        ("anthropic", inside_200(reply_body("anthropic", 7))),
        ("anthropic", inside_200(reply_body("anthropic", "B") | {"content": None})),
        ("gemini", inside_200({"error": {"code": 500, "message": "No"}})),
        ("gemini", inside_200({"candidates": [{}]})),
        ("gemini", inside_200(reply_body("gemini", 7))),
        ("dashscope", inside_200({"code": "InternalError", "message": "No"})),
        ("dashscope", inside_200({"output": {"choices": [{"finish_reason": "stop", "message": {}}]}})),
        ("dashscope", inside_200(reply_body("dashscope", 7))),
    ],
)
def test_an_error_inside_a_200_is_retried_and_is_never_a_reply(provider, response, api):
    api.script = lambda call: response
    assert isinstance(ask(hosted(api, provider, max_retries=1)), Failure)
    assert len(api.calls) == 2


@pytest.mark.parametrize(
    ("provider", "response"),
    [
        ("openai", coded_error(400, "content_filter", "The response was filtered")),
        ("openai", coded_error(400, "data_inspection_failed")),
        ("openai", (403, {"error": {"code": 403, "message": "No", "metadata": {"flagged_input": "Why?"}}}, {})),
        ("anthropic", coded_error(400, "invalid_request_error", "Output blocked by content filtering policy")),
        ("gemini", inside_200({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})),
        ("dashscope", coded_error(400, "DataInspectionFailed", "Input data may contain inappropriate content.")),
    ],
)
def test_a_content_filter_is_the_models_refusal(provider, response, api):
    play(api, response)
    reply = ask(hosted(api, provider))
    assert (reply.text, reply.finish, reply.prompt, len(api.calls)) == ("", "refusal", "Why?", 1)


def test_a_picture_that_the_filter_cannot_read_is_no_refusal(api):
    play(api, coded_error(400, "InvalidParameter.DataInspection", "The media format is not supported"))
    assert isinstance(ask(hosted(api, "dashscope")), Failure)


def test_a_run_stops_for_spent_credit_and_completes_despite_a_filter(api, cli, releases, tmp_path):
    command = ["run", "sawbench", "--data", releases, "--task", "memory", "--frames", 1, "--out", tmp_path]
    command += [*api.flags("openai"), "--concurrency", 1]
    play(api, "A", coded_error(429, "insufficient_quota", OVER_QUOTA), coded_error(400, "content_filter"))
    status, said = cli(*command)
    assert status == 2 and "insufficient_quota" in said
    status, said = cli(*command)
    assert status == 0 and "content filter" in said and len(api.calls) == 3
    assert summary(tmp_path / "sawbench")["complete"]


@pytest.mark.parametrize(
    ("provider", "arguments", "response"),
    [
        ("openai", {}, coded_error(429, "rate_limit_exceeded")),
        ("openai", {}, inside_200({"error": {"code": 429, "message": "Later"}})),
        ("openai", {}, coded_error(429, "insufficient_quota", f"{OVER_QUOTA} See https://help.aliyun.com/")),
        ("openai", {"service": "alibaba"}, coded_error(429, "insufficient_quota", OVER_QUOTA)),
        ("anthropic", {}, coded_error(529, "overloaded_error")),
        ("gemini", {}, gemini_quota("PerMinute")),
        ("gemini", {}, error(503, "The model is overloaded.")),
        ("dashscope", {}, coded_error(429, "insufficient_quota", OVER_QUOTA)),
    ],
)
def test_a_throttle_is_announced_and_never_fails_an_item(provider, arguments, response, api, caplog):
    play(api, response, response, response)
    assert ask(hosted(api, provider, max_retries=0, model_arg=arguments)).text == "A"
    assert len(api.calls) == 4 and caplog.text.count("is throttling the run") == 1


def test_a_throttle_holds_back_the_other_items_too(api):
    model = hosted(api, "openai", concurrency=2)

    def script(call):
        if call is api.calls[0]:
            return error(429, Retry_After=0.3)
        while model.retrier.pace._gap == 0:  # The other request in flight ends once the throttle has been seen.
            time.sleep(0.005)
        return "A"

    api.script = script
    assert len(list(model.generate(questions(4)))) == 4
    assert len(api.calls) == 5 and api.calls[2].at - api.calls[0].at >= 0.3


@pytest.mark.slow
def test_a_run_settles_at_the_rate_that_a_server_allows(api, monkeypatch):
    monkeypatch.setattr(pace, "FIRST_GAP", 0.1)
    monkeypatch.setattr(pace, "LONGEST_PAUSE", 30)
    accepted, lock = [0.0], threading.Lock()

    def five_a_second(call):
        with lock:
            if call.at - accepted[-1] < 0.2:
                return error(429)
            accepted.append(call.at)
        return "A"

    api.script = five_a_second
    results = list(hosted(api, "openai", concurrency=8, max_retries=0).generate(questions(24)))
    assert [type(result) for result in results] == [Reply] * 24
    assert len(api.calls) < 2 * 24


@pytest.mark.parametrize("response", [error(429), error(429, Retry_After=3000)])
def test_a_throttle_that_never_lifts_stops_the_run_and_fails_no_item(response, api):
    api.script = lambda call: response
    with pytest.raises(InputError, match=r"longer than 0\.1 s.*max_wait"):
        next(hosted(api, "openai", concurrency=2, model_arg={"max_wait": 0.1}).generate(questions(6)))


def test_a_request_that_no_wait_can_help_fails_alone(api):
    play(api, coded_error(429, "rate_limit_exceeded", "Request too large for gpt-5 on tokens per min (TPM)"))
    assert [type(result) for result in hosted(api, "openai").generate(questions(2))] == [Failure, Reply]


def test_no_wait_is_silent(api, monkeypatch, caplog):
    monkeypatch.setattr(retry, "LONG_WAIT", 0.02)
    monkeypatch.setattr(retry, "SILENCE", 0.02)
    monkeypatch.setattr(pace, "NOTICE_EVERY", 0.02)
    responses = [error(500, Retry_After=0.03), error(429, Retry_After=0.3)]
    api.script = lambda call: responses.pop(0) if responses else str(time.sleep(0.15))
    ask(hosted(api, "openai"))
    for notice in ("will be asked again in", "is still throttling", "Still waiting for"):
        assert notice in caplog.text


@every_provider
def test_the_timeout_bounds_a_reply_that_trickles_in(provider, api):
    body = Trickle(b" " * 500 + json.dumps(reply_body(provider, "too late")).encode())
    play(api, (200, body, {}))
    assert "timed out" in ask(hosted(api, provider, max_retries=0, model_arg={"timeout": 0.15})).error


@every_provider
def test_a_lost_connection_fails_the_item(provider, api):
    model = hosted(api, provider, max_retries=0, base_url=f"http://127.0.0.1:{free_port()}")
    assert isinstance(ask(model), Failure) and model.retrier.unreached_in_a_row == 1


@pytest.mark.parametrize("events", [b"", b'event: error\ndata: {"error": {"type": "overloaded_error"}}\n\n'])
def test_a_broken_stream_is_asked_for_again(events, api):
    play(api, (200, events, {"Content-Type": "text/event-stream"}))
    assert ask(hosted(api, "anthropic"), tokens=30_000).text == "A" and len(api.calls) == 2
