import pytest
from aiohttp import web

from doctor.endpoint import HERMES, WINDOW, Endpoint, error, words

PARTS = {"system_text", "earlier_turns", "past_calls", "earlier_results", "reasoning", "image"}
COUNTED = {"counts", "tool_definitions", "tool_result", "overflow", *PARTS}


def having(checks, verdict):
    return {name for name, check in checks.items() if check["verdict"] == verdict}


def test_a_sound_endpoint_passes_every_check_with_tiny_generations(examine):
    status, checks = examine(endpoint := Endpoint())
    assert (status, len(checks), having(checks, "ok")) == (0, 17, set(checks))
    assert checks["tool_result"]["evidence"] == {"as_tool": 400, "as_user": 400}
    assert {request["max_tokens"] for request in endpoint.requests} == {1, 64}


@pytest.mark.parametrize(
    ("quirk", "faults"),
    [
        ("drops tool role", {"tool_result"}),
        ("drops system role", {"system_text", "many_tools"}),
        ("drops tools", {"tool_definitions"}),
        ("names only", {"tool_definitions"}),
        ("truncates", {"overflow"}),
        ("leaks many", {"many_tools"}),
        ("ignores choice", {"required_call", "named_call", "no_call"}),
        ("ignores schema", {"schema"}),
        ("leaks stream", {"streaming"}),
        ("stream differs", {"streaming"}),
        ("stream breaks", {"streaming"}),
    ],
)
def test_each_fault_is_found_by_its_own_check_and_has_a_remedy(examine, quirk, faults):
    status, checks = examine(Endpoint(quirk))
    assert (status, having(checks, "fault")) == (1, faults)
    assert all(checks[name]["remedy"] for name in faults)


@pytest.mark.parametrize("quirk", ["thinks", "varies", "forced is cut", "results need tools"])
def test_a_harmless_quirk_raises_no_alarm(examine, quirk):
    assert examine(Endpoint(quirk))[0] == 0


@pytest.mark.parametrize(
    "text",
    [
        HERMES,
        '{"name": "get_weather", "parameters": {"city": "Paris"}}',
        "<function=get_weather>\n<parameter=city>\nParis\n</parameter>\n</function>\n</tool_call>",
        '<|tool_call>call:get_weather{city:<|"|>Paris<|"|>}<tool_call|>',
        "call:get_weather{city:Paris}",
        'get_weather{"city": "Paris"}',
        '[get_weather(city="Paris")]',
        "",
    ],
)
def test_a_call_that_is_left_in_the_text_or_swallowed_is_the_layers_fault(examine, text):
    status, checks = examine(Endpoint(says=text))
    assert (status, having(checks, "fault")) == (1, {"one_tool", "many_tools"})


@pytest.mark.parametrize(
    "text",
    [
        "It is sunny.",
        "You could use get_weather with the city Paris.",
        '{"name": "get_weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}',
        "<tool_call>the weather</tool_call>",
    ],
)
def test_no_call_at_all_is_the_models_weakness(examine, text):
    status, checks = examine(Endpoint(says=text))
    assert (status, having(checks, "model")) == (0, {"one_tool", "many_tools"})


def test_a_model_is_not_blamed_where_it_may_never_have_seen_the_tools(examine):
    assert examine(Endpoint("drops tools", says="No."))[1]["one_tool"]["verdict"] == "skipped"
    assert examine(Endpoint("no usage", says="No."))[1]["one_tool"]["verdict"] == "unknown"


@pytest.mark.parametrize("quirk", ["no usage", "cached", "constant count"])
@pytest.mark.parametrize("loss", [(), ("drops tool role", "drops tools")])
def test_useless_counts_prove_neither_soundness_nor_loss(examine, quirk, loss):
    status, checks = examine(Endpoint(quirk, "truncates", *loss))
    assert (status, having(checks, "unknown")) == (2, COUNTED)


def test_prose_up_to_the_limit_does_not_show_whether_a_call_was_required(examine):
    assert examine(Endpoint("ignores choice", "rambles"))[1]["required_call"]["verdict"] == "unknown"


@pytest.mark.parametrize("status", [400, 500])
def test_a_refusal_of_tools_is_a_finding(examine, status):
    refusing = Endpoint(intercept=lambda body: error(status, "m does not support tools") if "tools" in body else None)
    code, checks = examine(refusing)
    assert (code, having(checks, "fault")) == (1, {"tool_definitions"})
    assert "does not support tools" in checks["tool_definitions"]["detail"]


@pytest.mark.parametrize(
    ("field", "answer", "check", "verdict", "status"),
    [
        ("tool_choice", (422, "still wrong", "invalid_tool_call"), "named_call", "model", 0),
        ("tool_choice", (400, "tool_choice is not supported"), "named_call", "refused", 0),
        ("response_format", (400, "unknown field"), "schema", "refused", 0),
        ("stream_options", (400, "unknown field"), "streaming", "ok", 0),
        ("tools", (503, "busy with tools"), "tool_definitions", "unknown", 2),
    ],
)
def test_an_error_that_the_caller_sees_is_no_silent_loss(examine, field, answer, check, verdict, status):
    code, checks = examine(Endpoint(intercept=lambda body: error(*answer) if field in body else None))
    assert (code, checks[check]["verdict"]) == (status, verdict)


def test_the_over_long_prompt_is_an_early_turn_a_little_beyond_the_window(examine):
    examine(endpoint := Endpoint())
    first, *rest = endpoint.requests[-1]["messages"]
    assert WINDOW < words(first) < 1.5 * WINDOW
    assert words(rest) < 20


@pytest.mark.parametrize("quirks", [(), ("small bodies",)])
def test_truncation_is_found_where_no_window_is_shown(examine, quirks):
    assert having(examine(Endpoint("truncates", *quirks, routes={}))[1], "fault") == {"overflow"}


def test_a_prompt_that_fitted_proves_nothing(examine):
    status, checks = examine(Endpoint("truncates", routes={}), "--window", "1000")
    assert (status, checks["overflow"]["summary"]) == (2, "it fitted")


def test_a_trim_that_a_header_announces_is_not_silent(examine):
    def trim(body):
        if words(body) > WINDOW:
            reply = {"choices": [{"message": {}}], "usage": {"prompt_tokens": 20}}
            return web.json_response(reply, headers={"x-rawgate-notices": "trimmed"})
        return None

    assert examine(Endpoint(intercept=trim))[1]["overflow"]["summary"] == "trimmed, and says so"


def test_a_layer_that_timed_out_is_sent_nothing_more(examine):
    status, checks = examine(endpoint := Endpoint("hangs on tools"), "--timeout", "2")
    assert (status, checks["tool_definitions"]["summary"]) == (2, "timed out")
    assert sum("tools" in request for request in endpoint.requests) == 1
