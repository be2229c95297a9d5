"""A request's temperature and seed reach every back end, or the user is told that they do not."""

import re
from dataclasses import replace

import pytest
from api_server import error
from asking import every_provider, hosted, request
from helpers import adapter, replies

import embench
from embench.errors import InputError
from embench.media import views
from embench.types import Model, Reply

SAMPLED = replace(request("Why?"), temperature=0.7, seed=11)


def settings_of(call):
    return call.body.get("generationConfig") or call.body.get("parameters") or call.body


@every_provider
def test_a_hosted_model_is_sent_the_temperature_and_the_seed(provider, api):
    list(hosted(api, provider, temperature=0.7).generate([SAMPLED, request("Why?", id="plain")]))
    sampled, plain = map(settings_of, api.calls)
    assert sampled["temperature"] == 0.7 and "top_k" not in sampled
    assert sampled.get("seed") == (None if provider == "anthropic" else 11)
    assert "seed" not in plain and plain.get("temperature") == (0 if provider in ("openai", "gemini") else None)


@pytest.mark.parametrize(("provider", "name"), [("gemini", "gemini-3-flash"), ("openai", "google/gemini-3-flash")])
def test_the_flag_replaces_the_temperature_that_gemini_3_gets_otherwise(provider, name, api):
    model = hosted(api, provider, name, temperature=0.7)
    list(model.generate([SAMPLED, request("A caption?", id="caption")]))
    assert [settings_of(call)["temperature"] for call in api.calls] == [0.7, 1] and not model.identity()["model_arg"]


@pytest.mark.parametrize(
    ("provider", "field"), [("openai", "temperature"), ("openai", "seed"), ("anthropic", "temperature")]
)
def test_a_field_that_the_server_refuses_is_left_out_with_a_warning(provider, field, api):
    api.script = lambda call: error(400, f"`{field}` is not supported") if field in call.body else "A"
    first, second = hosted(api, provider).generate([SAMPLED, replace(SAMPLED, id="1")])
    assert first.text == second.text == "A" and len(api.calls) == 3 and f"refuses a {field}" in first.warnings[0]


def test_anthropic_says_that_it_takes_no_seed(api):
    (reply,) = hosted(api, "anthropic", seed=1).generate([SAMPLED])
    assert "--seed has no effect" in reply.warnings[0]


@pytest.mark.parametrize(
    "flags", [{"temperature": 1, "model_arg": {"temperature": 0.5}}, {"samples": 2, "model_arg": {"seed": 1}}]
)
def test_an_argument_that_would_undo_a_flag_is_refused(flags, api):
    with pytest.raises(InputError, match=r"exclude each other|the same seed"):
        hosted(api, "openai", **flags)


@pytest.mark.slow
def test_a_hosted_run_decodes_each_clip_once_for_all_passes_and_rotations(api, releases, tmp_path, count_calls):
    calls = count_calls((views, "load_clip"))
    flags = {"data": releases, "base_url": f"{api.url}/v1", "frames": 2, "max_pixels": 1024}
    found = embench.run("sawbench", "openai:m", tmp_path, samples=2, temperature=1, circular=True, **flags)["sawbench"]
    assert len(calls) == 4
    assert len({call.body["seed"] for call in api.calls}) == len(api.calls) == found["replies"]["total"] > 48


class Sampler:
    def generate(self, text, images, temperature=None, seed=None):
        return f"{temperature} {seed}"


class PlugIn(Model):
    def generate(self, requests):
        return [Reply(each.id, f"{each.temperature} {each.seed}") for each in requests]


class SamplingPlugIn(PlugIn):
    takes_sampling = True


@pytest.mark.parametrize(
    ("model", "gets_them", "warning"),
    [
        (Sampler(), True, None),
        (SamplingPlugIn(), True, None),
        (PlugIn(), True, "does not set takes_sampling"),
        (adapter("Says"), False, "Says.generate takes no temperature or seed"),
    ],
)
def test_a_users_model_gets_them_even_with_a_prompt_that_is_finished_late(
    model, gets_them, warning, releases, tmp_path
):
    flags = {"data": releases, "task": "general_object_pointing", "limit": 1, "coordinates": "pixel"}
    found = embench.run("bear", model, tmp_path, temperature=0.5, **flags)["bear"]
    (reply,) = replies(tmp_path / "bear")
    assert bool(re.fullmatch(r"0\.5 \d+", reply["text"])) == gets_them
    assert [warning in each for each in found["warnings"] if "temperature" in each] == ([True] if warning else [])
