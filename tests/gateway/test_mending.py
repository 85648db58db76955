import json

import pytest

from rawgate.families.library import Library
from support.backend import Backend, FakeModel, Output, count_tokens
from support.chat import PARCEL, TRACK, hermes, tool

GOOD = json.dumps(TRACK[1])
OTHER = tool("cancel", {"type": "object", "properties": {"why": {"type": "string"}}, "required": ["why"]})
NAMED = {"type": "function", "function": {"name": "track"}}


def test_a_retry_is_shown_the_error_and_keeps_text_siblings_and_usage(start, stream):
    gateway = start()
    sibling = hermes("cancel", {"why": "late"})
    gateway.backend.play(
        f"Looking.\n{hermes(arguments={'parcel': 'P-7'})}\n{sibling}", f"Sorry!\n{sibling}\n{hermes()}"
    )
    answer = gateway.chat(stream=stream, tools=[tool(), OTHER], stream_options={"include_usage": True})
    assert (answer.text, answer.calls) == ("Looking.", [TRACK, ("cancel", {"why": "late"})])
    assert '"code" is a required property' in gateway.backend.prompts[1]
    assert answer.usage["prompt_tokens"] == count_tokens(gateway.backend.prompts[0])


def test_constrained_decoding_comes_last(start):
    gateway = start()
    gateway.backend.play(*[hermes(arguments={"parcel": "P-7"})] * 2, f"{GOOD}\n\n\t\t")
    assert gateway.chat(tools=[tool(strict=True)]).calls == [TRACK]
    assert ["format" in request for request in gateway.backend.requests] == [False, False, True]
    assert gateway.backend.prompts[2].endswith('<tool_call>\n{"name": "track", "arguments": ')


@pytest.mark.parametrize("strict", [False, True])
def test_an_entry_may_pass_invalid_calls_of_tools_that_are_not_strict(start, strict):
    gateway = start(on_invalid_call="pass")
    gateway.backend.play(hermes(arguments={"parcel": "P-7"}))
    answer = gateway.chat(tools=[tool(strict=strict)])
    assert answer.status == (422 if strict else 200)
    assert strict or "required property" in answer.raw_calls[0]["rawgate_invalid"]


@pytest.mark.parametrize("family", [name for name, family in Library().items() if family.template])
def test_a_call_is_forced_in_every_family(start, family):
    gateway = start(family=family)
    gateway.backend.play("I would rather chat.", '"track"', GOOD)
    answer = gateway.chat(tools=[OTHER, tool()], tool_choice="required")
    assert (answer.calls, answer.text, answer.finish) == ([TRACK], "", "tool_calls")
    assert gateway.backend.requests[1]["format"] == {"enum": ["cancel", "track"]}
    assert "track" in gateway.backend.prompts[2].removeprefix(gateway.backend.prompts[0])


def test_llama_server_is_given_a_grammar_and_no_trigger(start):
    gateway = start(Backend("llama-server"))
    gateway.backend.play("I would rather chat.", hermes())
    assert gateway.chat(tools=[OTHER, tool()], tool_choice=NAMED).calls == [TRACK]
    sent = gateway.backend.requests[1]
    assert "track" in sent["grammar"]
    assert "cancel" not in sent["grammar"]
    assert "grammar_lazy" not in sent


def test_a_model_thinks_before_a_forced_call_but_does_not_chat_for_long(start, stream):
    gateway = start(family="qwen3.5")
    chat = " ".join(f"Point {n}." for n in range(5000))
    gateway.backend.play(Output(f"It is parcel seven.\n</think>\n\n{chat}", pace=0.0005), GOOD)
    answer = gateway.chat(stream=stream, tools=[tool()], tool_choice=NAMED)
    assert (answer.reasoning, answer.text, answer.calls) == ("It is parcel seven.", "", [TRACK])
    assert "<think>\nIt is parcel seven.\n</think>\n\n" in gateway.backend.prompts[1]
    assert gateway.backend.hung_up.wait(10)


def test_under_none_the_model_goes_on_in_words_after_a_marked_call(start, stream):
    gateway = start()
    gateway.backend.play(f"Looking.\n{hermes()}", " It is near.")
    answer = gateway.chat(stream=stream, tools=[tool()], tool_choice="none")
    assert (answer.text, answer.calls, answer.finish) == ("Looking. It is near.", [], "stop")
    assert gateway.backend.prompts[1].endswith("assistant\nLooking.")


def test_under_none_a_model_that_only_calls_is_an_error_and_its_markup_stays_out(start, stream):
    gateway = start()
    gateway.backend.play(f"Looking.\n{hermes()}")
    answer = gateway.chat(stream=stream, tools=[tool()], tool_choice="none")
    assert (answer.code, answer.calls) == ("invalid_output", [])
    assert "tool_call" not in answer.text


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"tools": [tool(), tool()]}, "Two tools are named `track`"),
        ({"tools": [OTHER], "tool_choice": NAMED}, "`track`, which is not among"),
        ({"tool_choice": "required"}, "no tool is offered"),
        ({"tools": [tool(parameters={"type": "dict"}, strict=True)]}, "`track` cannot be used: /type"),
        (
            {"tools": [OTHER, tool(parameters={"required": True})], "tool_choice": NAMED},
            "`track` cannot be used: /required",
        ),
        ({"tools": [tool(parameters={"$ref": "http://127.0.0.1:9/x"})]}, "`track` cannot be used: /$ref"),
        ({"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "list"}}}}, "/type"),
    ],
)
def test_what_cannot_be_enforced_is_a_400(start, fields, words):
    answer = start().chat(**fields)
    assert answer.status == 400
    assert words in answer.error["message"]


class TestResponseFormat:
    @staticmethod
    def ask(gateway, **fields):
        return gateway.chat(response_format={"type": "json_schema", "json_schema": {"schema": PARCEL}}, **fields)

    def test_the_model_is_bound_from_its_first_token_and_not_shown_the_schema(self, start, kind, stream):
        gateway = start(Backend(kind))
        gateway.backend.play(Output(f"{GOOD}\n\n\t", end="length"))
        answer = self.ask(gateway, stream=stream, stop=["P-"])
        assert (answer.text, answer.finish) == (GOOD, "stop")
        assert "minimum" not in gateway.backend.prompts[0]
        assert gateway.backend.requests[0]["format" if kind == "ollama" else "json_schema"]["required"] == ["code"]

    @pytest.mark.parametrize("tools", [None, [tool()]])
    def test_descriptions_are_always_shown_and_the_schema_where_no_constraint_binds(self, start, tools):
        gateway = start()
        gateway.backend.play(GOOD)
        schema = PARCEL | {"properties": {"code": {"type": "string", "description": "As on the label."}}}
        gateway.chat(response_format={"type": "json_schema", "json_schema": {"schema": schema}}, tools=tools)
        assert "As on the label." in gateway.backend.prompts[0]
        assert (json.dumps(schema) in gateway.backend.prompts[0]) == bool(tools)

    def test_the_constraint_applies_after_reasoning_and_bad_text_is_never_streamed(self, start, stream):
        gateway = start(family="qwen3")
        gateway.backend.play("<think>\nSeven.\n</think>\n\nIt is P-7.", GOOD)
        answer = self.ask(gateway, stream=stream)
        assert (answer.reasoning, answer.text) == ("Seven.", GOOD)
        assert gateway.backend.prompts[1].endswith("<think>\nSeven.\n</think>\n\n")

    def test_a_runner_that_ignores_the_schema_gets_one_retry_and_then_a_422(self, start, stream):
        gateway = start(Backend(models={"m:latest": FakeModel(format="safetensors")}))
        gateway.backend.play("Sure!")
        answer = self.ask(gateway, stream=stream)
        assert (answer.status, answer.code, len(gateway.backend.requests)) == (422, "invalid_output", 2)
