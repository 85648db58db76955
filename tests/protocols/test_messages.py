import json

import anthropic
import pydantic
import pytest

from rawgate.core.errors import ContextLengthExceeded
from rawgate.core.events import Finish, Reasoning, Text, Usage
from rawgate.core.request import Attachment, Image
from rawgate.protocols.messages import Messages
from support.backend import Backend, Output, count_tokens
from support.chat import ASK, PARCEL, TRACK, hermes

TOOL = {"name": "track", "input_schema": PARCEL}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
BODY = {"model": "m", "max_tokens": 32000, "messages": ASK}
CALL = {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "track", "input": TRACK[1]}]}


def sdk(gateway):
    return anthropic.Anthropic(base_url=gateway.url, api_key="none", max_retries=0, timeout=20)


def ask(gateway, stream=False, **fields):
    with sdk(gateway) as client:
        if not stream:
            return client.messages.parse(**BODY | fields)
        with client.messages.stream(**BODY | fields) as events:
            return events.get_final_message()


def post(gateway, **fields):
    return gateway.post("/v1/messages?beta=true", json=BODY | fields)


def events_of(text):
    return [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: ")]


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def result(call_id="c1", **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": "In Porto.", **fields}


def test_thinking_text_and_a_call_survive_the_round_trip(start, stream):
    gateway = start(family="qwen3")
    fields = {"tools": [TOOL], "thinking": {"type": "enabled", "budget_tokens": 1024}}
    written = f"<think>\nLook it up.\n</think>\n\nOne moment.\n{hermes()}"
    gateway.backend.play(written, "In Porto.")
    first = ask(gateway, stream, **fields)
    thought, text, call = first.content
    assert (thought.thinking, text.text, (call.name, call.input)) == ("Look it up.", "One moment.", TRACK)
    assert first.stop_reason == "tool_use" and thought.signature
    history = [*ASK, {"role": "assistant", "content": first.content}, user(result(call.id))]
    second = ask(gateway, stream, messages=history, **fields)
    assert (second.stop_reason, second.content[0].text) == ("end_turn", "In Porto.")
    assert gateway.backend.prompts[1].startswith(gateway.backend.prompts[0] + written)


@pytest.mark.parametrize(
    ("thinking", "on", "budget"),
    [(None, None, None), ({"type": "adaptive"}, True, None), ({"type": "enabled", "budget_tokens": 9}, True, 9)],
)
def test_thinking_has_a_switch_and_a_budget(thinking, on, budget):
    request = Messages(BODY | {"thinking": thinking}).request
    assert (request.thinking, request.max_reasoning_tokens) == (on, budget)


def test_interleaved_blocks_open_and_close_one_at_a_time():
    exchange = Messages(BODY)
    sent = [Text("a"), Text("b"), Reasoning("c"), Text("d"), Finish("stop", Usage())]
    events = events_of(b"".join(map(exchange.frame, sent)).decode())[1:-2]
    assert " ".join(f"{event['type'].split('_')[-1]}{event['index']}" for event in events) == (
        "start0 delta0 delta0 stop0 start1 delta1 delta1 stop1 start2 delta2 stop2"
    )


def test_heartbeats_do_not_change_the_message(start):
    gateway = start(heartbeat_seconds=0.02)
    gateway.backend.play(Output("Hi you", wait=0.2, pace=0.1))
    events = events_of(post(gateway, stream=True).text)
    assert [event["type"] for event in events[:2]] == ["message_start", "ping"]
    assert {"type": "text_delta", "text": ""} in [event.get("delta") for event in events]
    assert [block.text for block in ask(gateway, stream=True).content] == ["Hi you"]


def test_usage_splits_cached_from_new_tokens(start, stream):
    gateway = start(Backend("llama-server"))
    usage = ask(gateway, stream).usage
    assert (usage.input_tokens, usage.cache_read_input_tokens) == (count_tokens(gateway.backend.prompts[0]) - 3, 3)


def test_the_count_is_that_of_the_prompt_and_generates_nothing(start):
    gateway, fields = start(), {"model": "m", "system": "Be brief.", "tools": [TOOL]}
    with sdk(gateway) as client:
        counted = client.messages.count_tokens(messages=ASK, **fields).input_tokens
        too_long = [*ASK, {"role": "assistant", "content": "word " * 9000}]
        assert client.messages.count_tokens(messages=too_long, **fields).input_tokens > 45000
    assert not gateway.backend.prompts
    first = events_of(post(gateway, stream=True, **fields).text)[0]
    assert counted == first["message"]["usage"]["input_tokens"] == count_tokens(gateway.backend.prompts[0])


def test_a_stop_sequence_is_named(start, stream):
    gateway = start()
    gateway.backend.play("Yes. END and more")
    message = ask(gateway, stream, stop_sequences=["END"])
    assert (message.stop_reason, message.stop_sequence) == ("stop_sequence", "END")
    assert message.content[0].text.strip() == "Yes."


def test_a_structured_answer_is_parsed_by_the_sdk(start, stream):
    class Place(pydantic.BaseModel):
        city: str

    gateway = start()
    gateway.backend.play('{"city": "Porto"}')
    assert ask(gateway, stream, output_format=Place).parsed_output == Place(city="Porto")


def test_the_model_sees_that_a_call_failed_and_what_was_said_around_it(start):
    gateway = start()
    reminder = {"role": "system", "content": "Stay calm."}
    ask(gateway, messages=[*ASK, CALL, user(result(is_error=True), {"type": "text", "text": "Try again."}), reminder])
    prompt = gateway.backend.prompts[0]
    assert prompt.index("call failed.\nIn Porto.") < prompt.index("Try again.") < prompt.index("Stay calm.")


@pytest.mark.parametrize(
    ("block", "parts"),
    [
        ({"type": "image", "source": {"type": "base64", "data": "aGk="}}, (Image("aGk="),)),
        ({"type": "image", "source": {"type": "url", "url": "x"}}, (Attachment("image given by url"),)),
        ({"type": "document", "title": "T", "source": {"type": "text", "data": "Body"}}, ("T", "Body")),
        ({"type": "document", "source": {"type": "content", "content": [{"type": "text", "text": "B"}]}}, ("B",)),
        ({"type": "document", "source": {"type": "base64", "data": "aGk="}}, (Attachment("document"),)),
        ({"type": "search_result", "title": "T", "source": "S", "content": "Body"}, ("T", "S", "Body")),
    ],
)
def test_every_block_is_kept_in_a_message_and_in_a_result(block, parts):
    request = Messages(BODY | {"messages": [user(block), CALL, user(result(content=[block]))]}).request
    assert [message.parts for message in request.messages] == [parts, (), parts]


def test_an_unknown_block_is_an_attachment_in_a_message_and_data_in_a_result():
    block = {"type": "hologram"}
    request = Messages(BODY | {"messages": [user(block), CALL, user(result(content=[block]))]}).request
    assert [message.parts for message in request.messages] == [
        (Attachment("hologram"),),
        (),
        ('[{"type": "hologram"}]',),
    ]


def test_a_header_block_does_not_change_the_prompt(start):
    gateway = start()
    for mark in ("a1", "b2"):
        ask(
            gateway, system=[{"type": "text", "text": t} for t in (f"x-anthropic-billing-header: cch={mark};", "Code.")]
        )
    first, second = gateway.backend.prompts
    assert first == second and "Code." in first


def test_a_hosted_tool_is_left_out_and_reported(start):
    response = post(start(), tools=[SEARCH, TOOL])
    assert response.status_code == 200 and "tools_left_out" in response.headers["x-rawgate-notices"]


def test_tool_choice_names_a_tool_and_can_forbid_parallel_calls():
    choice = {"type": "tool", "name": "track", "disable_parallel_tool_use": True}
    request = Messages(BODY | {"tools": [TOOL], "tool_choice": choice}).request
    assert (request.tool_choice.mode, request.tool_choice.names, request.parallel_calls) == (
        "required",
        ("track",),
        False,
    )


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"tools": [SEARCH, TOOL], "tool_choice": {"type": "tool", "name": "web_search"}}, "hosted"),
        ({"tools": [SEARCH], "tool_choice": {"type": "any"}}, "hosted"),
        ({"tools": [{"name": "track"}]}, "`tools[0].input_schema` is missing"),
        ({"messages": [user(*CALL["content"])]}, "needs the role `assistant`"),
        ({"container": "container_1"}, "`container`"),
        ({"max_tokens": None}, "`max_tokens` is missing"),
        ({"system": "word " * 9000}, "prompt is too long"),
    ],
)
def test_what_cannot_be_honoured_is_refused_in_anthropics_shape(start, fields, words):
    response = post(start(), **fields)
    body = response.json()
    assert (response.status_code, body["type"], body["error"]["type"]) == (400, "error", "invalid_request_error")
    assert words in body["error"]["message"]


def test_an_unknown_model_is_not_found(start):
    with pytest.raises(anthropic.NotFoundError) as caught:
        ask(start(), model="absent")
    assert caught.value.body["error"]["type"] == "not_found_error"


def test_an_overflow_keeps_its_wording_inside_a_stream():
    error = ContextLengthExceeded(4096, 5000)
    frame = Messages(BODY).error_frame(error).decode()
    assert frame.startswith("event: error\n") and events_of(frame)[0]["error"]["message"] == error.message


def test_lost_context_is_an_error_even_after_text_was_sent(start, stream):
    gateway = start()
    gateway.backend.play(Output("Looks fine.", counted=63))
    with pytest.raises(anthropic.APIStatusError, match="63 of the") as caught:
        ask(gateway, stream, system="word " * 600)
    assert caught.value.body["error"]["code"] == "context_lost"


def test_an_invalid_call_is_an_error_or_is_flagged(start, stream):
    strict, lenient = start(), start(on_invalid_call="pass")
    for gateway in (strict, lenient):
        gateway.backend.play(hermes(arguments={"days": 2}))
    with pytest.raises(anthropic.APIStatusError, match="stayed invalid"):
        ask(strict, stream, tools=[TOOL])
    assert "code" in ask(lenient, stream, tools=[TOOL]).content[0].rawgate_invalid


def test_a_cut_off_call_is_not_delivered(start, stream):
    gateway = start()
    gateway.backend.play(Output(f"Wait.\n{hermes()[:-18]}", end="length"))
    message = ask(gateway, stream, tools=[TOOL])
    assert (message.stop_reason, [block.type for block in message.content]) == ("max_tokens", ["text"])


def test_a_backend_that_dies_mid_stream_ends_it_with_an_error(start):
    gateway = start()
    gateway.backend.play(Output("Half an ans", die=True, pace=0.01))
    *earlier, last = events_of(post(gateway, stream=True).text)
    assert {event["type"] for event in earlier} == {"message_start", "content_block_start", "content_block_delta"}
    assert (last["type"], last["error"]["type"]) == ("error", "api_error")
    with pytest.raises(anthropic.APIStatusError, match="broke off"):
        ask(gateway, stream=True)


def test_the_sdk_reads_a_models_name_and_window(start):
    [model, *_] = sdk(start(context=4096)).models.list()
    assert (model.type, model.display_name, model.max_input_tokens) == ("model", "m", 4096)
