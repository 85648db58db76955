"""Each part of a conversation, behind layers that lose it and behind sound ones that look alike."""

import json

import pytest
from aiohttp import web

from doctor.endpoint import WINDOW, Endpoint, error
from rawgate.commands.doctor.blame import first_faulty
from rawgate.commands.doctor.results import Layer, Result

THOUGHTS = ("reasoning", "reasoning_content")


def faults(checks):
    return {name for name, check in checks.items() if check["verdict"] == "fault"}


def without(*keys):
    return lambda messages: [{key: value for key, value in m.items() if key not in keys} for m in messages]


def before_this_turn(rewrite):
    def rewritten(messages):
        start = max(place for place, message in enumerate(messages) if message["role"] == "user")
        return rewrite(messages[:start]) + messages[start:]

    return rewritten


def blanking(role):
    return lambda messages: [m | {"content": ""} if m["role"] == role else m for m in messages]


def short_system(messages):
    return [m | {"content": m["content"][:500]} if m["role"] == "system" else m for m in messages]


def last_result_only(messages):
    return blanking("tool")(messages[:-1]) + messages[-1:]


def text_only(messages):
    return [m | {"content": m["content"][0]["text"]} if isinstance(m["content"], list) else m for m in messages]


def system_as_user(messages):
    return [m | {"role": "user"} if m["role"] == "system" else m for m in messages]


def refuses_images(body):
    return error(500, "this model has no projector") if "image_url" in json.dumps(body) else None


@pytest.mark.parametrize(
    ("rewrite", "lost"),
    [
        (short_system, {"system_text", "many_tools"}),
        (blanking("assistant"), {"earlier_turns"}),
        (before_this_turn(blanking("user")), {"earlier_turns", "overflow"}),
        (without("tool_calls"), {"past_calls"}),
        (before_this_turn(without("tool_calls")), {"past_calls"}),
        (before_this_turn(blanking("tool")), {"earlier_results"}),
        (last_result_only, {"earlier_results"}),
        (text_only, {"image"}),
    ],
)
def test_a_lost_part_is_found_with_no_other_layer_to_compare(examine, rewrite, lost):
    status, checks = examine(Endpoint(rewrite=rewrite))
    assert (status, faults(checks)) == (1, lost)


@pytest.mark.parametrize(
    "settings",
    [
        {"rewrite": system_as_user},
        {"rewrite": before_this_turn(without(*THOUGHTS))},
        {"rewrite": without(*THOUGHTS)},
        {"intercept": refuses_images},
        {"intercept": lambda body: error(400, "unknown field") if "reasoning" in json.dumps(body) else None},
    ],
)
@pytest.mark.parametrize("layers", [1, 2])
def test_a_sound_stack_raises_no_alarm(examine, settings, layers):
    assert examine(*(Endpoint(**settings) for _ in range(layers)))[0] == 0


def test_reasoning_that_the_layer_behind_shows_is_lost(examine):
    status, checks = examine(Endpoint(), Endpoint(rewrite=without(*THOUGHTS)))
    assert (status, faults(checks)) == (1, {"reasoning"})


def test_a_lone_endpoint_that_drops_a_thinking_models_reasoning_is_not_called_sound(examine):
    def reasons(body):
        if body["max_tokens"] == 1 or len(body.get("tools", ())) != 1 or {"tool_choice", "stream"} & body.keys():
            return None
        call = {"function": {"name": "get_weather", "arguments": '{"city": "Paris"}'}}
        return web.json_response({"choices": [{"message": {"reasoning": "Hm.", "tool_calls": [call]}}]})

    status, checks = examine(Endpoint(intercept=reasons, rewrite=without(*THOUGHTS)))
    assert (status, checks["reasoning"]["verdict"]) == (2, "unknown")


def test_a_proxy_that_looks_like_its_server_is_not_told_to_change_the_template(examine):
    routes = {"/props": {"default_generation_settings": {"n_ctx": WINDOW}}}
    _, checks = examine(Endpoint(routes=routes), Endpoint(routes=routes, rewrite=without("tool_calls")))
    assert "Layer 1 gets this right" in checks["past_calls"]["remedy"]


def test_the_headline_passes_over_a_fault_that_a_later_layer_repairs(run):
    layers = Endpoint("ignores schema"), Endpoint(), Endpoint(rewrite=without("tool_calls"))
    said = " ".join(run(*layers).stdout.split())  # a narrow console wraps it
    assert f"Layer 1 ({layers[0].url}) has faults, but a later layer makes up for them." in said
    assert f"Layer 3 ({layers[2].url}) is the first that loses something." in said
    assert json.loads(run(*layers, "--json").stdout)["first_faulty_layer"] == 3


def layer(kind, error="", **verdicts):
    checks = {name: Result(verdict, "") for name, verdict in verdicts.items()}
    return Layer(url="", model="m", kind=kind, error=error, checks=checks)


@pytest.mark.parametrize(
    ("layers", "blamed"),
    [
        ([layer("ollama", template="fault", one_tool="fault"), layer("rawgate", one_tool="model")], None),
        ([layer("ollama", overflow="fault"), layer("rawgate", overflow="fault")], 2),
        ([layer("ollama", control_tokens="fault"), layer("rawgate", control_tokens="fault")], 1),
        ([layer("ollama", control_tokens="fault"), layer("endpoint", schema="fault")], 1),
        ([layer("ollama", overflow="fault"), layer("endpoint", overflow="unknown")], 1),
        ([layer("ollama", overflow="fault"), layer("endpoint", "down")], 1),
        ([layer("rawgate", overflow="fault"), layer("rawgate", overflow="fault")], 1),
        ([layer("endpoint", schema=verdict) for verdict in ("fault", "ok", "fault")], 3),
    ],
)
def test_a_fault_is_blamed_unless_it_is_shown_to_be_repaired(layers, blamed):
    assert first_faulty(layers) == blamed
