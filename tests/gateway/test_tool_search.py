import pytest

from support.chat import ASK, TRACK, hermes, step, tool

RECORD = {"type": "object", "properties": {"record": {"type": "string", "description": "As the ledger shows it. " * 8}}}
LEDGERS = [tool(f"ledger_{letter}{other}", RECORD) for letter in "abcdefg" for other in "abcdefg"]
WEATHER = tool("weather", description="Gives the forecast for a city.")
TOOLS = [*LEDGERS, WEATHER, tool()]
VAGUE = [{"role": "user", "content": "See to that."}]


def is_defined(name, prompt):
    return f'{{"name": "{name}", "description"' in prompt


def test_every_name_stays_in_sight_and_the_likely_definition_is_shown(start):
    gateway = start(tool_search=True)
    answer = gateway.chat([{"role": "user", "content": "Any forecasts for Oslo?"}], tools=TOOLS)
    [prompt] = gateway.backend.prompts
    assert all(offered["function"]["name"] in prompt for offered in TOOLS)
    assert (is_defined("weather", prompt), is_defined("track", prompt)) == (True, False)
    assert answer.headers["x-rawgate-notices"] == "tool_search"


def test_a_tool_that_the_model_reaches_for_is_loaded_within_the_request(start, stream):
    gateway = start(tool_search=True, stream_calls=True)
    gateway.backend.play(hermes(arguments={"code": "a guess " * 30}), hermes())
    assert gateway.chat(VAGUE, tools=TOOLS, stream=stream).calls == [TRACK]
    first, second = gateway.backend.prompts
    assert second.startswith(first.rpartition("<|im_end|>")[0])
    assert is_defined("track", second)


def test_a_made_up_result_does_not_take_the_place_of_the_loaded_call(start, stream):
    gateway = start(tool_search=True)
    gateway.backend.play(hermes(), "It is in Oslo.")
    answer = gateway.chat(VAGUE, tools=TOOLS, stream=stream)
    assert answer.calls == [TRACK]
    assert not answer.text


def test_the_prefix_holds_as_tools_are_used_and_asked_for(start):
    gateway = start(tool_search=True)
    used = [*VAGUE, *step("Near.")]
    asked = [*used, {"role": "assistant", "content": "Near."}, {"role": "user", "content": "And the forecast?"}]
    for history in (VAGUE, used, asked):
        gateway.chat(history, tools=TOOLS)
    first, second, third = gateway.backend.prompts
    assert second.startswith(first)
    assert third.startswith(second)
    assert [is_defined("track", second), is_defined("weather", second), is_defined("weather", third)] == [1, 0, 1]


def test_conversations_share_the_list_of_names_in_the_cache(start):
    gateway = start(tool_search=True)
    for question in ("Any forecasts for Oslo?", "Track it."):
        gateway.chat([{"role": "user", "content": question}], tools=TOOLS)
    first, second = (prompt.partition("<tools>")[0] for prompt in gateway.backend.prompts)
    assert first == second
    assert "ledger_gg" in first


def test_a_tool_that_must_be_called_is_shown(start):
    gateway = start(tool_search=True)
    gateway.backend.play(hermes())
    gateway.chat(VAGUE, tools=TOOLS, tool_choice={"type": "function", "function": {"name": "track"}})
    [prompt] = gateway.backend.prompts
    assert is_defined("track", prompt)


@pytest.mark.parametrize(
    ("setting", "context", "outcome"),
    [
        (None, 8192, "searched"),
        (False, 8192, "context_length_exceeded"),
        (None, 24_000, None),
        ("auto", 8192, "searched"),
        ("auto", 100_000, None),
    ],
)
def test_by_default_it_only_saves_a_request_that_is_too_long(start, setting, context, outcome):
    answer = start(tool_search=setting, context=context).chat(ASK, tools=TOOLS)
    searched = "tool_search" in answer.headers.get("x-rawgate-notices", "")
    assert (answer.code or ("searched" if searched else None)) == outcome


def test_loading_a_tool_is_not_the_success_that_another_requires(start):
    gateway = start(tool_search=True, requires={"ledger_aa": ["track"]})
    gateway.backend.play(hermes(), hermes("ledger_aa", {}))
    assert gateway.chat(VAGUE, tools=TOOLS).code == "call_out_of_order"
