import json

import pytest

from rawgate.families.library import Library
from support.backend import Backend, FakeModel, Output, count_tokens
from support.chat import PARCEL, TRACK, hermes, tool

GOOD = json.dumps(TRACK[1])
OTHER = tool("cancel", {"type": "object", "properties": {"why": {"type": "string"}}, "required": ["why"]})
NAMED = {"type": "function", "function": {"name": "track"}}


def test_a_coercion_needs_no_second_generation(start, stream):
    gateway = start()
    gateway.backend.play(hermes(arguments={"code": "P-7", "days": "5"}))
    assert gateway.chat(stream=stream, tools=[tool()]).calls == [("track", {"code": "P-7", "days": 5})]
    assert len(gateway.backend.requests) == 1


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


def test_an_unreadable_call_is_retried(start):
    gateway = start()
    gateway.backend.play('<tool_call>\n{"name": "track", "arguments": {"code" ! }}\n</tool_call>', hermes())
    assert gateway.chat(tools=[tool()]).calls == [TRACK]
    assert '{"code" ! }' in gateway.backend.prompts[1]


def test_constrained_decoding_comes_last(start):
    gateway = start()
    gateway.backend.play(*[hermes(arguments={"parcel": "P-7"})] * 2, f"{GOOD}\n\n\t\t")
    assert gateway.chat(tools=[tool()]).calls == [TRACK]
    assert ["format" in request for request in gateway.backend.requests] == [False, False, True]
    assert gateway.backend.prompts[2].endswith('<tool_call>\n{"name": "track", "arguments": ')


@pytest.mark.parametrize("strict", [False, True])
def test_forcing_may_change_a_value_only_for_a_strict_tool(start, strict):
    gateway = start()
    gateway.backend.play(*[hermes(arguments={"code": "P-7", "days": 0})] * 2, '{"code": "P-7", "days": 1}')
    answer = gateway.chat(tools=[tool(strict=strict)])
    assert answer.calls == [("track", {"code": "P-7", "days": 1})] * strict
    assert strict or "would have changed its value at /days" in answer.error["message"]


def test_another_tools_name_is_never_forced_under_auto(start, stream):
    gateway = start()
    gateway.backend.play(hermes("order_pizza"))
    answer = gateway.chat(stream=stream, tools=[tool()])
    assert (answer.status, answer.code, len(gateway.backend.requests)) == (422, "invalid_tool_call", 2)
    assert "`order_pizza`" in answer.error["message"]


def test_mending_is_bounded_however_many_calls_are_invalid(start):
    gateway = start()
    gateway.backend.play("\n".join(hermes(arguments={"n": n}) for n in range(30)))
    assert (gateway.chat(tools=[tool()]).code, len(gateway.backend.requests)) == ("invalid_tool_call", 2)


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


def test_a_forced_call_that_the_limit_cuts_ends_with_length(start):
    gateway = start()
    gateway.backend.play("No.", Output('{"code": "P-', end="length"))
    answer = gateway.chat(tools=[tool()], tool_choice="required")
    assert (answer.calls, answer.finish) == ([], "length")


def test_a_named_tool_rules_out_the_others(start):
    gateway = start()
    gateway.backend.play(hermes("cancel", {"why": "late"}), GOOD)
    assert gateway.chat(tools=[OTHER, tool()], tool_choice=NAMED).calls == [TRACK]


def test_a_required_call_is_forced_when_the_model_only_copies_an_example(start):
    gateway = start()
    gateway.backend.play(hermes("name_here", {"key": "value"}) + "\n<tool_call>\n{and so on}\n</tool_call>", GOOD)
    assert gateway.chat(tools=[tool()], tool_choice="required").calls == [TRACK]
    assert "format" in gateway.backend.requests[1]


def test_a_copied_example_does_not_take_the_place_of_the_one_call_allowed(start, stream):
    gateway = start()
    gateway.backend.play(f"{hermes('name_here', {'key': 'value'})}\n{hermes()}")
    answer = gateway.chat(stream=stream, tools=[tool()], tool_choice="required", parallel_tool_calls=False)
    assert (answer.calls, len(gateway.backend.requests)) == ([TRACK], 1)


def test_allowed_tools_are_enforced(start):
    gateway = start()
    gateway.backend.play(hermes("cancel", {"why": "late"}), hermes())
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [NAMED]}}
    assert gateway.chat(tools=[OTHER, tool()], tool_choice=choice).calls == [TRACK]
    assert "may not be called now" in gateway.backend.prompts[1]


def test_only_the_first_call_is_delivered_when_parallel_calls_are_off(start):
    gateway = start()
    gateway.backend.play(f"{hermes()}\n{hermes('cancel', {})}")
    assert gateway.chat(tools=[OTHER, tool()], parallel_tool_calls=False).calls == [TRACK]


@pytest.mark.parametrize(
    ("second", "text"), [(" It is near.", "Looking. It is near."), (f"Looking.{hermes()}", f"Looking.{hermes()}")]
)
def test_under_none_a_marked_call_is_retried_once_and_then_text(start, stream, second, text):
    gateway = start()
    gateway.backend.play(f"Looking.\n{hermes()}", second)
    answer = gateway.chat(stream=stream, tools=[tool()], tool_choice="none")
    assert (answer.text, answer.calls, answer.finish) == (text, [], "stop")
    assert gateway.backend.prompts[1].endswith("assistant\nLooking.")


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


def test_one_sloppy_tool_does_not_stop_an_agent(start):
    gateway = start()
    gateway.backend.play(hermes())
    assert gateway.chat(tools=[tool(), tool("mcp", {"type": "dict"})], tool_choice="required").calls == [TRACK]


class TestResponseFormat:
    @staticmethod
    def ask(gateway, **fields):
        return gateway.chat(response_format={"type": "json_schema", "json_schema": {"schema": PARCEL}}, **fields)

    def test_the_model_is_shown_the_schema_and_bound_from_its_first_token(self, start, kind, stream):
        gateway = start(Backend(kind))
        gateway.backend.play(Output(f"{GOOD}\n\n\t", end="length"))
        answer = self.ask(gateway, stream=stream, stop=["P-"])
        assert (answer.text, answer.finish) == (GOOD, "stop")
        assert json.dumps(PARCEL) in gateway.backend.prompts[0]
        assert gateway.backend.requests[0]["format" if kind == "ollama" else "json_schema"]["required"] == ["code"]

    def test_the_constraint_applies_after_reasoning_and_bad_text_is_never_streamed(self, start, stream):
        gateway = start(family="qwen3")
        gateway.backend.play("<think>\nSeven.\n</think>\n\nIt is P-7.", GOOD)
        answer = self.ask(gateway, stream=stream)
        assert (answer.reasoning, answer.text) == ("Seven.", GOOD)
        assert gateway.backend.prompts[1].endswith("<think>\nSeven.\n</think>\n\n")

    def test_with_tools_the_model_may_call_or_answer(self, start):
        gateway = start()
        gateway.backend.play(hermes(), '```json\n{"code": "P-7", "days": "2"}\n```')
        assert self.ask(gateway, tools=[tool()]).calls == [TRACK]
        assert self.ask(gateway, tools=[tool()]).text == '{"code": "P-7", "days": 2}'

    def test_a_cut_answer_is_length(self, start):
        gateway = start()
        gateway.backend.play(Output('{"code": "P', end="length"))
        assert self.ask(gateway).finish == "length"

    @pytest.mark.parametrize("text", ['{"code": "x", "days": 0}', '{"code": 1.5, "code": "x"}', "Sure!"])
    def test_a_runner_that_ignores_the_schema_gets_one_retry_and_then_a_422(self, start, stream, text):
        gateway = start(Backend(models={"m:latest": FakeModel(format="safetensors")}))
        gateway.backend.play(text)
        answer = self.ask(gateway, stream=stream)
        assert (answer.status, answer.code, len(gateway.backend.requests)) == (422, "invalid_output", 2)

    @pytest.mark.parametrize(("words", "notices"), [("Looking.\n", "text_withheld"), ("", None)])
    def test_words_beside_a_call_are_left_out_with_a_notice(self, start, words, notices):
        gateway = start()
        gateway.backend.play(words + hermes())
        answer = self.ask(gateway, tools=[tool()])
        assert (answer.text, answer.calls, answer.headers.get("x-rawgate-notices")) == ("", [TRACK], notices)

    def test_bare_json_mode_takes_any_object_and_nothing_else(self, start):
        gateway = start()
        gateway.backend.play("[1]", '{"a": 1}')
        assert gateway.chat(response_format={"type": "json_object"}).text == '{"a": 1}'
