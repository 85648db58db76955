"""Calls whose markers the backend erases, or that have another family's format."""

import json

import pytest

from support.backend import Backend, FakeModel, Output
from support.chat import TRACK, hermes, tool

NOT_FOUND = json.dumps({"error": "tool 'track' not found"}).encode() + b"\n"


def ollama(modelfile=""):
    return Backend("ollama", "0.32.5", {"m:latest": FakeModel(modelfile=modelfile)})


def test_a_call_in_another_format_arrives_with_a_notice(start, stream):
    gateway = start(family="gemma4")
    gateway.backend.play("One moment.\n" + hermes())
    answer = gateway.chat(stream=stream, tools=[tool()])
    assert (answer.text, answer.calls) == ("One moment.", [TRACK])
    assert 'notice="other_format"} 1' in gateway.get("/metrics").text


def test_the_model_goes_on_where_a_parser_ends_the_request_at_a_call(start, stream):
    gateway = start(ollama("PARSER ministral\n"), family="mistral-v13")
    first = '[TOOL_CALLS]track[ARGS]{"code": "P-7'
    gateway.backend.play(Output(first, raw=NOT_FOUND), Output('"}' + first, raw=NOT_FOUND), '"}')
    answer = gateway.chat(stream=stream, tools=[tool()])
    assert (answer.calls, answer.error) == ([TRACK, TRACK], {})
    prompts = gateway.backend.prompts
    assert prompts[1:3] == [prompts[0] + first, prompts[0] + first + '"}' + first]


def test_a_parser_that_fails_before_any_text_is_an_error(start):
    gateway = start(ollama("PARSER ministral\n"), family="mistral-v13")
    gateway.backend.play(Output("", raw=NOT_FOUND))
    assert gateway.chat(tools=[tool()]).code == "backend_error"


def test_thinking_is_switched_off_where_its_end_is_erased(start):
    gateway = start(ollama(), family="qwen3")
    assert "thinking_off" in gateway.chat(tools=[tool()]).headers["x-rawgate-notices"]


@pytest.mark.parametrize(
    ("entry", "fields"), [({}, {"enable_thinking": True}), ({}, {"reasoning_effort": "high"}), ({"thinking": True}, {})]
)
def test_thinking_that_was_asked_for_stays_on_where_its_end_is_erased(start, stream, entry, fields):
    gateway = start(ollama(), family="qwen3", **entry)
    gateway.backend.play("<think>Perhaps five.</think>Four", "It is four.")
    answer = gateway.chat(stream=stream, **fields)
    assert (answer.reasoning, answer.text) == ("Perhaps five.Four", "It is four.")
    assert gateway.backend.prompts[0].endswith("assistant\n")


def test_a_call_is_read_after_reasoning_whose_end_is_erased(start, stream):
    gateway = start(ollama(), family="qwen3")
    gateway.backend.play("<think>The parcel must be tracked.</think>\n" + hermes())
    answer = gateway.chat(stream=stream, tools=[tool()], enable_thinking=True)
    assert (answer.reasoning.strip(), answer.text, answer.calls) == ("The parcel must be tracked.", "", [TRACK])


def test_a_call_to_a_misnamed_tool_is_no_answer_where_markers_are_erased(start, stream):
    gateway = start(ollama(), family="mistral-v13")
    gateway.backend.play('[TOOL_CALLS]trace[ARGS]{"code": "P-7"}', '[TOOL_CALLS]track[ARGS]{"code": "P-7"}')
    answer = gateway.chat(stream=stream, tools=[tool()])
    assert (answer.text, answer.calls) == ("", [TRACK])


def test_a_model_that_always_thinks_answers_in_a_second_generation_where_the_end_is_erased(start, stream):
    gateway = start(ollama(), family="minimax-m2")
    gateway.backend.play("Perhaps five.</think>Four", "It is four.")
    answer = gateway.chat(stream=stream)
    assert (answer.reasoning, answer.text) == ("Perhaps five.Four", "It is four.")
    assert gateway.backend.prompts[1].rstrip().endswith("Perhaps five.Four\n</think>")


def test_reasoning_that_cannot_be_parted_from_the_answer_is_an_error(start):
    gateway = start(ollama(), family="minimax-m2")
    gateway.backend.play("Perhaps five.</think>Four")
    assert gateway.chat().code == "invalid_output"
