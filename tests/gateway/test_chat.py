import http.client
import json

import openai
import pytest

from support.backend import Backend, Output, count_tokens
from support.chat import ASK, TRACK, hermes, step, tool


def test_reasoning_text_and_parallel_calls_arrive_apart(start, kind, stream):
    gateway = start(Backend(kind), family="qwen3")
    gateway.backend.play(f"<think>\nTwo.\n</think>\n\nLooking.\n{hermes()}\n{hermes(arguments={'code': 'P-8'})}")
    answer = gateway.chat(stream=stream, tools=[tool()], stream_options={"include_usage": True})
    assert (answer.reasoning, answer.text, answer.finish) == ("Two.", "Looking.", "tool_calls")
    assert answer.calls == [TRACK, ("track", {"code": "P-8"})]
    assert len({call["id"] for call in answer.raw_calls}) == 2
    assert answer.usage["prompt_tokens"] == count_tokens(gateway.backend.prompts[0])


def test_the_official_stream_wrapper_finishes_a_tool_loop(start):
    gateway = start()
    gateway.backend.play(hermes(), "In Porto.")
    client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none")
    with client.chat.completions.stream(model="m", messages=ASK, tools=[tool(strict=True)]) as events:
        message = events.get_final_completion().choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "at the Porto depot"}
    reply = client.chat.completions.create(model="m", messages=[*ASK, message.model_dump(), result], tools=[tool()])
    assert reply.choices[0].message.content == "In Porto."
    assert f"{hermes()}<|im_end|>\n<|im_start|>user\n<tool_response>\nat the Porto depot" in gateway.backend.prompts[1]


def test_the_shapes_that_clients_send_all_reach_the_prompt(start):
    gateway = start()
    past = step([{"type": "text", "text": "first part"}, {"type": "text", "text": "second part"}])
    past[0] |= {"refusal": None, "audio": None, "function_call": None, "name": "researcher", "annotations": None}
    past[0]["tool_calls"][0]["function"]["arguments"] = '{"code": "P-'
    history = [{"role": "system"}, {"role": "developer", "content": "Be brief."}, *ASK, *past]
    answer = gateway.chat(history, tools=[tool()], user="ana", store=False, n=1, logprobs=False, invented=1)
    assert answer.text == "Done."
    for said in ("system\nBe brief.", "first part\nsecond part", "P-"):
        assert said in gateway.backend.prompts[0]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"n": 0}, "n"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"logit_bias": {"5": 1}}, "logit_bias"),
        ({"functions": [{"name": "f"}]}, "functions"),
        ({"guided_json": {"type": "object"}}, "guided_json"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"temperature": "hot"}, "temperature"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "robot"}]}, "messages[0].role"),
        ({"tools": [{"type": "function", "function": {}}]}, "tools[0].function.name"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_named(start, fields, param):
    answer = start().chat(**fields)
    assert (answer.status, answer.error["param"]) == (400, param)
    assert param in answer.error["message"]


@pytest.mark.parametrize("body", [b"", b"[1]", b'{"model":', b'{"a": NaN}', b"\xff", b"[" * 50_000])
def test_a_body_that_is_no_json_object_is_a_400(start, body):
    response = start().post("/v1/chat/completions", content=body)
    assert response.status_code == 400
    assert "JSON" in response.json()["error"]["message"]


def test_half_a_surrogate_pair_is_replaced(start):
    gateway = start()
    assert gateway.chat([{"role": "user", "content": "cut \ud83d, whole 🙂"}]).text == "Done."
    assert "cut \ufffd, whole 🙂" in gateway.backend.prompts[0]


def test_sampling_and_limits_reach_the_backend(start, kind):
    gateway = start(Backend(kind), sampling={"top_k": 7, "top_p": 0.1})
    gateway.chat(temperature=0, top_p=0.5, seed=42, presence_penalty=1, max_tokens=9, max_completion_tokens=30)
    sent = gateway.backend.requests[0]
    sent = sent.get("options", sent)
    wanted = {"temperature": 0, "top_p": 0.5, "top_k": 7, "seed": 42, "presence_penalty": 1, "repeat_penalty": 1}
    assert {name: sent[name] for name in wanted} == wanted
    assert sent["num_predict" if kind == "ollama" else "n_predict"] == 30


def test_a_callers_stop_word_ends_text_but_neither_reasoning_nor_a_call(start, stream):
    gateway = start(family="qwen3")
    gateway.backend.play(f"<think>\nSTOP here\n</think>\n\n{hermes(arguments={'code': 'STOP'})}", "Two ST STOP three")
    first = gateway.chat(stream=stream, tools=[tool()], stop="STOP")
    assert (first.reasoning, first.calls) == ("STOP here", [("track", {"code": "STOP"})])
    second = gateway.chat(stream=stream, stop=["STOP"])
    assert (second.text, second.finish) == ("Two ST ", "stop")


def test_a_cut_off_call_is_never_delivered(start, kind, stream):
    gateway = start(Backend(kind))
    gateway.backend.play(Output(hermes()[:-20], end="length"))
    answer = gateway.chat(stream=stream, tools=[tool()])
    assert (answer.calls, answer.finish) == ([], "length")


def test_an_empty_call_list_leads_to_an_answer_in_words(start, stream):
    gateway = start(family="smollm2")
    gateway.backend.play("<tool_call>[]</tool_call>", "Hello there.")
    answer = gateway.chat(stream=stream, tools=[tool()])
    assert (answer.text, answer.finish) == ("Hello there.", "stop")
    assert ["<tools>" in prompt for prompt in gateway.backend.prompts] == [True, False]


@pytest.mark.parametrize("output", [Output(wait=60), Output(forever="x", pace=0.5)], ids=["prefill", "writing"])
def test_a_client_that_leaves_stops_the_backend(start, kind, stream, output):
    gateway = start(Backend(kind))
    gateway.backend.play(output)
    connection = http.client.HTTPConnection(gateway.url.removeprefix("http://"))
    connection.request("POST", "/v1/chat/completions", json.dumps({"model": "m", "messages": ASK, "stream": stream}))
    assert gateway.backend.started.wait(10)
    connection.close()
    assert gateway.backend.hung_up.wait(10)


def test_a_silent_backend_gives_heartbeats_and_then_the_deadline(start):
    gateway = start(heartbeat_seconds=0.05, timeout_seconds=1)
    gateway.backend.play(Output(wait=60))
    answer = gateway.chat(stream=True)
    assert (answer.status, answer.code) == (200, "deadline_exceeded")
    assert answer.heartbeats


def test_a_base_url_without_v1_gets_a_hint(start):
    response = start().post("/chat/completions", json={})
    assert response.status_code == 404
    assert "/v1" in response.json()["error"]["message"]


def test_a_per_request_header_line_does_not_change_the_prompt(start):
    gateway = start()
    for tag in ("a1", "b2"):
        system = f"x-anthropic-billing-header: cc_version=2.1.7; cch={tag};\nBe brief."
        assert (
            gateway.chat([{"role": "system", "content": system}, *ASK]).headers["x-rawgate-notices"] == "header_removed"
        )
    assert len(set(gateway.backend.prompts)) == 1
    assert "system\nBe brief." in gateway.backend.prompts[0]
