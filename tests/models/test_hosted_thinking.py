"""Thinking at each provider: the switch, the budget, and keeping it apart from the answer."""

import json

import pytest
from api_server import KEY, VERSION, error, reply_body
from asking import ask, chat, every_provider, hosted, play
from helpers import replies

import embench
from embench.errors import InputError
from embench.models.thinking import THINKING_TOKENS

pytestmark = pytest.mark.lengthy

QWEN = "Qwen/Qwen3.5-9B"
INSTRUCT = "Qwen/Qwen3-VL-8B-Instruct"


def settings(call):
    """The request's settings as text, with names in one style, because Gemini's SDK sends both."""
    fields = call.body.get("parameters") or call.body.get("generationConfig") or call.body
    return json.dumps(fields, sort_keys=True).replace("_", "").lower()


@pytest.mark.parametrize(
    ("provider", "name", "arguments", "flag", "sent"),
    [
        ("openai", QWEN, {}, "off", '"chattemplatekwargs": {"enablethinking": false}'),
        ("openai", "gemma-4-31b-it", {"chat_template_kwargs": {"x": 1}}, "on", '{"enablethinking": true, "x": 1}'),
        ("openai", "gpt-5.5", {}, "off", '"reasoningeffort": "none"'),
        ("openai", "prod", {"service": "azure"}, "on", '"reasoningeffort": "medium"'),
        ("openai", "gpt-5.5", {"reasoning_effort": "high"}, "on", '"reasoningeffort": "high"'),
        ("openai", QWEN, {"service": "openrouter"}, "off", '"reasoning": {"enabled": false}'),
        ("openai", "qwen3-vl-plus", {"service": "alibaba"}, "on", '{"enablethinking": true, "maxtokens"'),
        ("anthropic", "claude-opus-5", {}, "on", '"thinking": {"display": "summarized", "type": "adaptive"}'),
        ("anthropic", "claude-haiku-4-5", {}, "on", '"thinking": {"budgettokens": 4096, "type": "enabled"}'),
        ("anthropic", "claude-opus-5", {}, "off", '"thinking": {"type": "disabled"}'),
        ("gemini", "gemini-2.5-flash", {}, "off", '"thinkingconfig": {"thinkingbudget": 0}'),
        ("gemini", "gemini-2.5-flash-lite", {}, "on", '{"includethoughts": true, "thinkingbudget": -1}'),
        ("gemini", "gemini-3-flash", {}, "on", '{"includethoughts": true, "thinkinglevel": "high"}'),
        ("gemini", "gemini-3-flash", {}, None, '"thinkingconfig": {"includethoughts": true}'),
        ("dashscope", "qwen3.5-plus", {}, "off", '"enablethinking": false'),
        ("dashscope", "qwen3-vl-plus", {}, "on", '"enablethinking": true'),
    ],
)
def test_the_switch_reaches_each_provider(provider, name, arguments, flag, sent, api):
    model = hosted(api, provider, name, thinking=flag, model_arg=arguments)
    assert ask(model, tokens=8192).text == "A"
    assert model.takes_thinking and sent in settings(api.calls[0])


@pytest.mark.parametrize(
    ("provider", "name", "arguments", "flag", "cause"),
    [
        ("openai", "Qwen/Qwen3-VL-8B-Thinking", {}, "off", "always thinks"),
        ("openai", INSTRUCT, {}, "on", "no switch"),
        ("openai", "gpt-4o", {}, "on", "does not reason"),
        ("gemini", "gemini-3-pro", {}, "off", "cannot turn thinking off"),
        ("gemini", "gemini-2.5-pro", {}, "off", "cannot turn thinking off"),
        ("dashscope", "qwen3-vl-8b-thinking", {}, "off", "always thinks"),
        ("openai", QWEN, {"chat_template_kwargs": {"enable_thinking": False}}, "on", "contradicts"),
        ("openai", "gpt-5.5", {"reasoning_effort": "low"}, "off", "contradicts"),
        ("anthropic", "claude-opus-5", {"thinking": {"type": "adaptive"}}, "off", "contradicts"),
        ("gemini", "gemini-2.5-flash", {"thinking_budget": 0}, "on", "contradicts"),
        ("dashscope", "qwen3.5-plus", {"enable_thinking": True}, "off", "contradicts"),
    ],
)
def test_a_switch_that_cannot_work_is_refused(provider, name, arguments, flag, cause, api):
    with pytest.raises(InputError, match=cause):
        hosted(api, provider, name, thinking=flag, model_arg=arguments)


def test_a_switch_that_the_server_refuses_stops_the_run(api):
    play(api, error(400, "Unsupported value: 'reasoning_effort' does not support 'none' with this model."))
    with pytest.raises(InputError, match="does not take --thinking off"):
        ask(hosted(api, "openai", "o3", thinking="off"))


def test_a_switch_that_the_server_ignores_is_reported(api, caplog):
    play(api, "<think>B?</think>A")
    assert ask(hosted(api, "openai", QWEN, thinking="off")).text == "A"
    assert "thinks in spite of --thinking off" in caplog.text


@pytest.mark.parametrize(
    ("provider", "name", "flags", "budget"),
    [
        ("openai", "gpt-5-mini", {}, 8192),
        ("openai", "openai/o4-mini", {}, 8192),
        ("openai", "google/gemini-2.5-pro", {}, 8192),
        ("openai", "gpt-4o", {}, 512),
        ("openai", INSTRUCT, {}, 512),
        ("openai", "Qwen/Qwen3-VL-8B-Thinking", {}, THINKING_TOKENS),
        ("openai", QWEN, {}, THINKING_TOKENS),
        ("openai", QWEN, {"thinking": "off"}, 512),
        ("openai", QWEN, {"model_arg": {"chat_template_kwargs": {"enable_thinking": False}}}, 512),
        ("openai", "my-model", {"thinking": "on"}, THINKING_TOKENS),
        ("openai", "my-model", {"model_arg": {"reasoning_effort": "low"}}, 8192),
        ("dashscope", "qwen3.5-plus", {}, THINKING_TOKENS),
        ("dashscope", "qwen3-vl-plus", {}, 512),
    ],
)
def test_a_thinking_model_gets_a_budget_that_fits(provider, name, flags, budget, api):
    assert hosted(api, provider, name, **flags).token_budget(512) == budget


@pytest.mark.parametrize(
    ("name", "message", "finish", "expected"),
    [
        (QWEN, {"content": "A", "reasoning_content": "B?"}, "stop", ("A", "B?", "stop")),
        (QWEN, {"content": "A", "reasoning": "B?"}, "stop", ("A", "B?", "stop")),
        (QWEN, {"content": "A, as", "reasoning": "B?"}, "length", ("A, as", "B?", "length")),
        (QWEN, {"content": None, "reasoning": "B?"}, "length", ("", "B?", "length")),
        ("m", {"content": [{"thinking": [{"text": "B?"}]}, {"text": "A"}]}, "stop", ("A", "B?", "stop")),
        # These come from a server without a reasoning parser.
        (QWEN, {"content": "B?</think>\n\nA"}, "stop", ("A", "B?", "stop")),
        (QWEN, {"content": "B?</think>A, as"}, "length", ("A, as", "B?", "length")),
        (QWEN, {"content": "The answer is B, or"}, "length", ("", "The answer is B, or", "length")),
        (INSTRUCT, {"content": "The answer is B, as"}, "length", ("The answer is B, as", "", "length")),
        # These come from a server that puts all the text in the reasoning field.
        (INSTRUCT, {"content": None, "reasoning": "A"}, "stop", ("A", "", "stop")),
        (QWEN, {"content": "", "reasoning": "B?</think>A"}, "stop", ("A", "B?", "stop")),
        (QWEN, {"content": None, "reasoning": "B?"}, "stop", ("", "B?", "stop")),
        ("m", {"content": None, "reasoning": "B?"}, "stop", ("", "B?", "stop")),
    ],
)
def test_thinking_is_kept_apart_from_the_answer(name, message, finish, expected, api):
    play(api, chat(message, finish))
    reply = ask(hosted(api, "openai", name))
    assert (reply.text, reply.reasoning, reply.finish) == expected


def test_with_thinking_off_text_in_the_reasoning_field_is_the_reply(api):
    play(api, chat({"content": None, "reasoning": "A"}))
    assert ask(hosted(api, "openai", QWEN, thinking="off")).text == "A"


@every_provider
def test_reasoning_and_the_version_are_kept_without_keys(provider, api):
    body = reply_body(provider, f"<think>{KEY}</think>A")
    if provider in ("openai", "dashscope"):
        body.get("output", body)["choices"][0]["message"]["reasoning_content"] = "D?"
    play(api, (200, body, {}))
    reply = ask(hosted(api, provider))
    assert (reply.text, reply.reasoning) == ("A", "D?\n[redacted]")
    assert reply.model_version == ("" if provider == "dashscope" else VERSION)  # DashScope's responses name none.


@every_provider
@pytest.mark.parametrize(
    "arguments",
    [{"n": 3}, {"best_of": 2}, {"candidateCount": 2}, {"extra_body": {"n": 2}}, {"logprobs": True}, {"stream": True}],
)
def test_an_argument_whose_output_would_be_thrown_away_is_refused(provider, arguments, api):
    with pytest.raises(InputError, match=r"only one would be kept|thrown away"):
        hosted(api, provider, model_arg=arguments)


def test_an_argument_that_asks_for_no_more_is_sent(api):
    ask(hosted(api, "openai", model_arg={"n": 1, "logprobs": False}))
    assert api.calls[0].body["n"] == 1


@pytest.mark.parametrize(
    ("provider", "name", "arguments", "sent", "recorded", "earlier"),
    [
        ("gemini", "gemini-3.1-pro-preview", {}, 1, {"temperature": 1}, {"temperature": 0}),
        ("gemini", "gemini-3-flash", {"temperature": 0}, 0, {"temperature": 0}, {"temperature": 0}),
        ("openai", "google/gemini-3-flash", {}, 1, {"temperature": 1}, {"temperature": 0}),
        ("gemini", "gemini-2.5-flash", {}, 0, {}, {}),
    ],
)
def test_gemini_3_gets_the_temperature_that_google_advises(provider, name, arguments, sent, recorded, earlier, api):
    model = hosted(api, provider, name, model_arg=arguments)
    ask(model)
    body = api.calls[0].body
    assert body.get("generationConfig", body)["temperature"] == sent
    assert model.identity() == {"model_arg": recorded} and model.earlier_arguments() == earlier


def test_a_switch_that_your_own_server_would_ignore_does_not_count_as_off(api):
    play(api, chat({"content": "The answer is A. Wait"}, "length"))
    model = hosted(api, "openai", QWEN, model_arg={"enable_thinking": False})
    reply = ask(model)
    assert model.token_budget(512) == THINKING_TOKENS and (reply.text, reply.reasoning) == ("", "The answer is A. Wait")
    assert "give --thinking on or off instead" in reply.warnings[0]


def test_once_a_model_is_seen_to_think_its_cut_off_text_is_thinking_and_the_summary_says_so(api, releases, tmp_path):
    play(api, chat({"content": "Hm.</think>B"}), chat({"content": "The answer is A. Wait"}, "length"))
    _, spec, _, url = api.flags("openai", "my-finetune")
    flags = {"data": releases, "task": "memory", "frames": 1, "concurrency": 1, "base_url": url}
    found = embench.run("sawbench", spec, tmp_path, **flags)["sawbench"]
    assert [reply["text"] for reply in replies(tmp_path / "sawbench")] == ["B", ""]
    assert ["was not expected to think" in warning for warning in found["warnings"]] == [True]
    assert embench.score(tmp_path)["sawbench"]["warnings"] == found["warnings"]


def test_a_servers_cap_on_tokens_names_the_flag(api):
    play(api, (400, {"error": {"message": "Range of max_tokens should be [1, 8192]"}}, {}))
    assert ask(hosted(api, "openai", QWEN), tokens=32768).error.endswith("lower --max-new-tokens from 32,768")
