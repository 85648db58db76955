"""`logprobs`, `logit_bias` and `n`."""

import json

import openai
import pytest

from backends.openai_server import OpenAiServer
from support.backend import Backend, Output
from support.chat import ASK, PARCEL, hermes, tool


def complete(gateway, stream, **fields):
    """As the SDK puts it together."""
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none", max_retries=0) as client:
        if not stream:
            return client.chat.completions.create(model="m", messages=ASK, **fields)
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        usage = {"include_usage": True}
        for chunk in client.chat.completions.create(
            model="m", messages=ASK, stream=True, stream_options=usage, **fields
        ):
            state.handle_chunk(chunk)
        return state.current_completion_snapshot


def scored(choice):
    return "".join(item.token for item in choice.logprobs.content)


def test_the_tokens_are_those_of_the_answer_and_not_of_the_reasoning(start, kind, stream):
    gateway = start(Backend(kind), family="qwen3")
    gateway.backend.play("<think>\nIt is in Porto, as a note says.\n\n</think>\n\n It is in Porto, as a note says.")
    (choice,) = complete(gateway, stream, logprobs=True, top_logprobs=2).choices
    assert scored(choice).strip() == choice.message.content.strip() == "It is in Porto, as a note says."
    assert all(item.logprob == -len(item.token) / 4 for item in choice.logprobs.content)
    assert {len(item.top_logprobs) for item in choice.logprobs.content} == {2}


def test_no_alternatives_come_unasked(start, kind):
    (choice,) = complete(start(Backend(kind)), False, logprobs=True).choices
    assert [item.top_logprobs for item in choice.logprobs.content] == [[], []]


def test_calls_have_their_tokens_and_a_call_that_was_turned_down_has_none(start, kind, stream):
    gateway = start(Backend(kind))
    gateway.backend.play(hermes(arguments={"days": 2}), hermes())
    (choice,) = complete(gateway, stream, tools=[tool()], logprobs=True).choices
    assert '{"name": "track", "arguments": {"code": "P-7"}}' in scored(choice)
    assert "days" not in scored(choice)


def test_a_constrained_answer_has_its_tokens(start, kind, stream):
    gateway = start(Backend(kind))
    gateway.backend.play('{"code": "P-7"}')
    wanted = {"type": "json_schema", "json_schema": {"name": "parcel", "schema": PARCEL}}
    (choice,) = complete(gateway, stream, response_format=wanted, logprobs=True).choices
    assert scored(choice) == choice.message.content == '{"code": "P-7"}'


def test_the_form_of_the_completions_api_is_read_and_written(start):
    gateway = start(OpenAiServer("vllm"))
    gateway.backend.play("ab")
    body = gateway.post("/v1/completions", json={"model": "m", "prompt": "Say", "logprobs": 1, "n": 2}).json()
    wanted = {
        "tokens": ["a", "b"],
        "token_logprobs": [-0.25, -0.25],
        "top_logprobs": [{"a": -0.25}, {"b": -0.25}],
        "text_offset": [0, 1],
    }
    assert [(choice["index"], choice["logprobs"]) for choice in body["choices"]] == [(0, wanted), (1, wanted)]


def test_ollamas_api_has_them_too(start, stream):
    response = start().post("/api/chat", json={"model": "m", "messages": ASK, "logprobs": True, "stream": stream})
    lines = map(json.loads, response.text.splitlines())
    assert [item["token"] for line in lines for item in line.get("logprobs", ())] == ["Don", "e."]


def test_a_backend_that_gives_no_logprobs_is_an_error(start, stream):
    answer = start(OpenAiServer("completions")).chat(logprobs=True, stream=stream)
    assert (answer.status, answer.error["param"]) == (400, "logprobs")


@pytest.mark.parametrize("server", [Backend("llama-server"), OpenAiServer("vllm"), OpenAiServer("completions")])
def test_a_bias_reaches_the_backend(start, server):
    start(server).chat(logit_bias={"5": -100})
    assert server.requests[0]["logit_bias"] == {"5": -100}


def test_each_choice_is_checked_and_has_a_seed_of_its_own(start, stream):
    gateway = start(Backend("llama-server"))
    gateway.backend.play("No idea.", hermes(arguments={"days": 2}), hermes(), "Ask later.")
    reply = complete(gateway, stream, tools=[tool()], n=3, seed=7)
    assert [(choice.index, choice.finish_reason) for choice in reply.choices] == [
        (0, "stop"),
        (1, "tool_calls"),
        (2, "stop"),
    ]
    assert [choice.message.content or "" for choice in reply.choices] == ["No idea.", "", "Ask later."]
    assert [call.function.arguments for call in reply.choices[1].message.tool_calls] == ['{"code": "P-7"}']
    seeds = [request["seed"] for request in gateway.backend.requests]
    assert len({seeds[0], seeds[1], seeds[3]}) == 3
    assert reply.usage.completion_tokens == gateway.backend.pieces - len(gateway.backend.probes)


def test_a_choice_that_begins_again_leaves_the_earlier_ones(start):
    gateway = start()
    gateway.backend.play("First.", Output("Then ", forever="and so on, "), "Second.")
    assert [choice.message.content for choice in complete(gateway, False, n=2).choices] == ["First.", "Second."]


def test_a_failure_in_a_later_choice_fails_the_request(start, stream):
    gateway = start()
    gateway.backend.play("First.", Output("Half", end=None))
    assert gateway.chat(n=2, stream=stream).code == "backend_error"
