"""`min_call_probability`."""

import json
import logging
import math

import pytest

from backends.openai_server import OpenAiServer
from monitoring.programs import eventually
from rawgate.core.logprobs import Logprob
from rawgate.families.library import Library
from rawgate.guards.confidence import confidence_in_call
from support.backend import Backend, Output
from support.chat import ASK, TRACK, hermes, step, tool

TOOLS = [tool()]


def call(probability, before="", **others):
    scores = {"<tool_call>": {"<tool_call>": probability, "```": 0.005, **others}}
    return Output(before + hermes(), scores=scores)


def test_a_sure_call_is_delivered_and_its_probability_logged(start, kind, stream, caplog):
    caplog.set_level(logging.INFO, "rawgate.requests")
    gateway = start(Backend(kind), min_call_probability=0.9)
    gateway.backend.play(call(0.95))
    assert gateway.chat(tools=TOOLS, stream=stream).calls == [TRACK]
    [line] = eventually(
        lambda: [record for record in caplog.records if record.name == "rawgate.requests"], "a log line"
    )
    assert json.loads(line.message)["call_probability"] == pytest.approx(0.95)


def test_an_unsure_call_gives_way_to_the_models_next_choice_on_the_same_prompt(start, kind, stream):
    gateway = start(Backend(kind), min_call_probability=0.9, stream_calls=True)
    gateway.backend.play(call(0.8, Which=0.1), " parcel do you mean?")
    reply = gateway.chat(tools=TOOLS, stream=stream)
    assert (reply.text, reply.raw_calls, reply.finish) == ("Which parcel do you mean?", [], "stop")
    first, second = gateway.backend.prompts
    assert second == first + "Which"


@pytest.mark.parametrize(
    "first", [[call(0.8)], [call(0.8, I=0.1), " will look.\n" + hermes()]], ids=["no word", "insists"]
)
def test_otherwise_the_model_is_shown_no_tools_and_told_to_ask_or_decline(start, first):
    gateway = start(min_call_probability=0.9)
    gateway.backend.play(*first, "I need its code.")
    reply = gateway.chat(tools=TOOLS)
    assert (reply.text, reply.calls, reply.headers["x-rawgate-guards"]) == ("I need its code.", [], "unsure_call")
    assert "ask me for it" in gateway.backend.prompts[-1] and "Finds it." not in gateway.backend.prompts[-1]


def test_after_reasoning_only_the_call_is_weighed_and_the_reasoning_is_kept(start, stream):
    gateway = start(family="qwen3", min_call_probability=0.4)
    thought = "<think>\nA <tool_call> may do.\n</think>"
    gateway.backend.play(call(0.5, thought))
    assert gateway.chat(tools=TOOLS, stream=stream).calls == [TRACK]
    gateway.backend.play(call(0.3, thought, No=0.2), " idea.")
    reply = gateway.chat(tools=TOOLS, stream=stream)
    assert (reply.reasoning.strip(), reply.text) == ("A <tool_call> may do.", "No idea.")
    assert gateway.backend.prompts[1].endswith("may do.\n</think>\n\nNo")


@pytest.mark.parametrize(
    ("entry", "before", "fields"),
    [
        ({}, "", {"tool_choice": "required"}),
        ({"must_call": ["track"]}, "", {}),
        ({}, "I will look it up.\n", {}),
        ({}, "", {"messages": [*ASK, *step("Unknown.", arguments={"code": "P-1"})]}),
        ({}, "", {"rawgate": {"min_call_probability": 0}}),
    ],
    ids=["required", "owed", "after words", "after a result", "set by the request"],
)
def test_it_does_not_act(start, entry, before, fields):
    gateway = start(min_call_probability=0.9, **entry)
    gateway.backend.play(call(0.1, before))
    assert gateway.chat(tools=TOOLS, **fields).calls == [TRACK]


def test_without_the_setting_no_logprobs_are_asked_for(start):
    gateway = start()
    gateway.backend.play(call(0.1))
    assert gateway.chat(tools=TOOLS).calls == [TRACK]
    assert "logprobs" not in gateway.backend.requests[0]


def test_vllm_gives_the_probability(start):
    gateway = start(OpenAiServer("vllm"), min_call_probability=0.999)
    gateway.backend.play(hermes(), "Which one?")
    reply = gateway.chat(tools=TOOLS)
    assert (reply.calls, reply.headers["x-rawgate-guards"]) == ([], "unsure_call")


def test_a_server_without_logprobs_refuses_the_setting(start):
    backend = Backend()
    backend._piece = lambda body, model, piece, scores: backend._line({"response": piece})
    gateway = start(backend, min_call_probability=0.9)
    reply = gateway.chat(tools=TOOLS)
    assert reply.status == 400 and "`min_call_probability` needs logprobs" in reply.error["message"]


def test_a_server_that_erases_the_opener_refuses_the_setting(start):
    gateway = start(Backend(version="0.40.4"), family="mistral-v7", min_call_probability=0.9)
    reply = gateway.chat(tools=TOOLS)
    assert reply.status == 400 and "erases that token" in reply.error["message"]


@pytest.mark.parametrize(
    ("family", "tokens", "probability"),
    [
        ("qwen2.5", [("\n", 0.5), ("<tool_call>", 0.8), ("{", 0.1)], 0.4),
        ("qwen2.5", [("", 0.8), ("<tool_call>", None), ("{", 0.1)], 0.8),
        (
            "gpt-oss",
            [("Hm.", 0.1), ("<|end|><|start|>assistant", 0.1), ("<|channel|>", 0.9), ("commentary", 0.5), (" {", 0.1)],
            0.45,
        ),
    ],
    ids=["after a space", "held back", "a shared header"],
)
def test_the_tokens_up_to_the_deciding_one_count(family, tokens, probability):
    pieces = [(text, (Logprob(text, math.log(p)),) if p else ()) for text, p in tokens]
    assert confidence_in_call(Library()[family], pieces, "{", False).probability == pytest.approx(probability)


def test_the_words_that_stand_in_for_a_call_meet_the_review(start):
    gateway = start(min_call_probability=0.9)
    gateway.backend.play(call(0.8, It=0.1), " says <tool_response>Oslo</tool_response>", hermes(), "Which parcel?")
    reply = gateway.chat(tools=TOOLS)
    assert (reply.text, reply.calls) == ("Which parcel?", [])
