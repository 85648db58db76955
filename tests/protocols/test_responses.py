import json

import openai
import pydantic
import pytest

from rawgate.core.events import Finish, Heartbeat, Reasoning, Text, Usage
from rawgate.protocols.responses import Responses
from support.backend import Output, count_tokens
from support.chat import ASK, PARCEL, TRACK, hermes

TOOL = {"type": "function", "name": "track", "parameters": PARCEL}
PATCH = {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: X"}}
SEARCH = {"type": "web_search"}


def space(name, *tools):
    return {"type": "namespace", "name": name, "description": f"Run by {name}.", "tools": list(tools)}


def sdk(gateway):
    return openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none", max_retries=0, http_client=gateway).responses


def ask(gateway, stream=False, input=ASK, **fields):
    if not stream:
        return sdk(gateway).create(model="m", input=input, **fields)
    with sdk(gateway).stream(model="m", input=input, **fields) as events:
        return list(events)[-1].response


def post(gateway, **fields):
    return gateway.post("/v1/responses", json={"model": "m", "input": ASK, **fields})


def events_of(text):
    return [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: ")]


def replayed(response):
    return [item.model_dump(mode="json") for item in response.output]


def result(call, output="In Porto."):
    return {"type": f"{call.type}_output", "call_id": call.call_id, "output": output}


def test_a_tool_step_gives_the_model_the_same_prompt_as_chat_does(start, stream):
    gateway = start(family="qwen3")
    gateway.backend.play(
        f"<think>\nLook it up.\n</think>\n\nOne moment.\n{hermes()}\n{hermes(arguments={'code': 'é'})}"
    )
    first = ask(gateway, stream, tools=[TOOL], instructions="Be brief.")
    thought, _, *calls = first.output
    assert (first.status, thought.summary[0].text, first.output_text) == ("completed", "Look it up.", "One moment.")
    assert [(call.name, json.loads(call.arguments)) for call in calls] == [TRACK, ("track", {"code": "é"})]
    assert first.usage.input_tokens == count_tokens(gateway.backend.prompts[0])

    gateway.backend.play("Both in Porto.")
    history = [*ASK, *replayed(first), *map(result, calls)]
    assert ask(gateway, stream, history, tools=[TOOL], instructions="Be brief.").output_text == "Both in Porto."
    past = [{"id": call.call_id, "function": {"name": call.name, "arguments": call.arguments}} for call in calls]
    turn = {"role": "assistant", "content": "One moment.", "reasoning": "Look it up.", "tool_calls": past}
    results = [{"role": "tool", "tool_call_id": call.call_id, "content": "In Porto."} for call in calls]
    gateway.chat([{"role": "system", "content": "Be brief."}, *ASK, turn, *results], tools=[{"function": TOOL}])
    ours, chats = gateway.backend.prompts
    assert ours == chats and "Look it up." in ours


def test_events_come_in_the_order_that_clients_need(start):
    gateway = start()
    gateway.backend.play(f"Hi\n{hermes()}")
    events = events_of(post(gateway, tools=[TOOL], stream=True).text)
    assert [event["type"].removeprefix("response.") for event in events] == [
        *("created", "in_progress", "output_item.added", "content_part.added", "output_text.delta"),
        *("output_text.done", "content_part.done", "output_item.done", "output_item.added"),
        *("function_call_arguments.delta", "function_call_arguments.done", "output_item.done", "completed"),
    ]
    assert [event["sequence_number"] for event in events] == list(range(13))
    assert events[-1]["response"]["output"] == [events[7]["item"], events[11]["item"]]


def test_interleaved_text_and_reasoning_become_items_in_their_order():
    exchange = Responses({"model": "m", "input": "Hi", "stream": True})
    sent = [Text("a"), Heartbeat(), Text("b"), Reasoning("c"), Heartbeat(), Text("d"), Finish("stop", Usage())]
    output = events_of(b"".join(map(exchange.frame, sent)).decode())[-1]["response"]["output"]
    items = [(item["type"], (item.get("content") or item["summary"])[0]["text"]) for item in output]
    assert items == [("message", "ab"), ("reasoning", "c"), ("message", "d")]


def test_heartbeats_are_events_that_the_stream_wrapper_takes(start):
    gateway = start(heartbeat_seconds=0.02)
    gateway.backend.play(Output("Hello there.", wait=0.3, pace=0.1))
    with sdk(gateway).stream(model="m", input="Hi") as stream:
        events = list(stream)
        assert stream.get_final_response().output_text == "Hello there."
    assert sum(event.type == "response.in_progress" for event in events) > 1
    assert "" in [event.delta for event in events if event.type == "response.output_text.delta"]


def test_a_structured_answer_is_parsed_by_the_sdk(start, stream):
    class Place(pydantic.BaseModel):
        city: str

    gateway = start()
    gateway.backend.play('{"city": "Porto"}')
    whole = lambda: sdk(gateway).parse(model="m", input=ASK, text_format=Place)  # noqa: E731
    assert (ask(gateway, True, text_format=Place) if stream else whole()).output_parsed == Place(city="Porto")


def test_namespaced_tools_get_distinct_names_and_are_restored(start, stream):
    tools = [space("post", TOOL), space("sea", TOOL), TOOL | {"name": "post__track"}]
    names = [tool.name for tool in Responses({"model": "m", "input": "Hi", "tools": tools}).request.tools]
    assert len(set(names)) == 3 and names[1:] == ["sea__track", "post__track"]
    gateway = start()
    gateway.backend.play("\n".join(map(hermes, names)), "Done.")
    first = ask(gateway, stream, tools=tools)
    restored = [(call.namespace, call.name) for call in first.output]
    assert restored == [("post", "track"), ("sea", "track"), (None, "post__track")]
    ask(gateway, stream, [*ASK, *replayed(first), *map(result, first.output)], tools=tools)
    prompt = gateway.backend.prompts[1]
    assert all(hermes(name) in prompt for name in names) and "Run by sea." in prompt


def test_a_free_form_tool_takes_and_gives_plain_text(start, stream):
    gateway, text = start(), '*** Begin\n+say("é")\n'
    gateway.backend.play(hermes("patch", {"input": text}), "Done.")
    first = ask(gateway, stream, tools=[PATCH])
    [call] = first.output
    assert (call.type, call.name, call.input) == ("custom_tool_call", "patch", text)
    ask(gateway, stream, [*ASK, *replayed(first), result(call, "Patched.")], tools=[PATCH])
    assert all(part in gateway.backend.prompts[1] for part in (hermes("patch", {"input": text}), "Patched", "start: X"))


def test_a_free_form_tools_regex_is_enforced(start):
    gateway = start()
    gateway.backend.play(hermes("patch", {"input": "12a"}), hermes("patch", {"input": "12"}))
    digits = PATCH | {"format": {"type": "grammar", "syntax": "regex", "definition": "[0-9]+"}}
    assert ask(gateway, tools=[digits]).output[0].input == "12"


@pytest.mark.parametrize(
    ("choice", "mode", "names"),
    [
        ({"type": "function", "name": "track"}, "required", ("post__track",)),
        ({"type": "function", "name": "track", "namespace": "post"}, "required", ("post__track",)),
        ({"type": "custom", "name": "patch"}, "required", ("patch",)),
        ({"type": "allowed_tools", "tools": [SEARCH, {"type": "namespace", "name": "post"}]}, "auto", ("post__track",)),
    ],
)
def test_tool_choice_uses_the_callers_names(choice, mode, names):
    body = {"model": "m", "input": "Hi", "tools": [space("post", TOOL), PATCH, SEARCH], "tool_choice": choice}
    chosen = Responses(body).request.tool_choice
    assert (chosen.mode, chosen.names) == (mode, names)


def test_tools_that_arrive_during_the_conversation_are_offered_once():
    more = {"type": "additional_tools", "role": "developer", "tools": [TOOL | {"description": "New."}, PATCH]}
    tools = Responses({"model": "m", "input": [more, more, *ASK], "tools": [TOOL]}).request.tools
    assert [tool.name for tool in tools] == ["track", "patch"] and tools[0].description == "New."


def test_a_hosted_tool_is_left_out_and_reported(start):
    response = post(start(), tools=[SEARCH, TOOL])
    assert response.status_code == 200 and "tools_left_out" in response.headers["x-rawgate-notices"]


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id", "whole conversation"),
        ({"conversation": {"id": "conv_1"}}, "conversation", "Leave it out"),
        ({"background": True}, "background", "Leave it out"),
        ({"prompt": {"id": "pmpt_1"}}, "prompt", "Leave it out"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0]", "not found"),
        ({"input": [*ASK, {"id": "msg_1"}]}, "input[1]", "not found"),
        ({"top_logprobs": 3}, "top_logprobs", "change the answer"),
        ({"include": ["message.output_text.logprobs"]}, "include", "logprobs"),
        ({"tools": [SEARCH, TOOL], "tool_choice": SEARCH}, "tool_choice", "hosted"),
        ({"tools": [SEARCH], "tool_choice": "required"}, "tool_choice", "hosted"),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format.schema", "missing"),
        ({"input": []}, "input", "no message"),
        ({"input": "word " * 9000}, "input", "exceeds the context window"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(start, fields, param, words):
    gateway = start()
    response = post(gateway, **fields)
    error = response.json()["error"]
    assert (response.status_code, error["param"], gateway.backend.prompts) == (400, param, [])
    assert words in error["message"]


def test_a_part_that_cannot_be_shown_is_never_dropped(start):
    gateway, file = start(), {"type": "input_file", "file_id": "file_1"}
    assert "input_file" in post(gateway, input=[{"role": "user", "content": [file]}]).json()["error"]["message"]
    call = {"type": "function_call", "call_id": "c1", "name": "track", "arguments": "{broken"}
    output = {"type": "function_call_output", "call_id": "c1", "output": [file]}
    post(gateway, input=[*ASK, {"type": "web_search_call"}, call, output])
    assert all(words in gateway.backend.prompts[0] for words in ("`input_file`", "`web_search_call`", "{broken"))


def test_lost_context_is_an_error_even_after_text_was_sent(start, stream):
    gateway = start()
    gateway.backend.play(Output("Looks fine.", counted=63))
    with pytest.raises(openai.APIError, match="63 of the") as caught:
        ask(gateway, stream, "word " * 600)
    assert caught.value.code == "context_lost"


def test_an_invalid_call_is_an_error_or_is_flagged(start, stream):
    strict, lenient = start(), start(on_invalid_call="pass")
    for gateway in (strict, lenient):
        gateway.backend.play(hermes(arguments={"days": 2}))
    with pytest.raises(openai.APIError) as caught:
        ask(strict, stream, tools=[TOOL])
    assert caught.value.code == "invalid_tool_call"
    assert "code" in ask(lenient, stream, tools=[TOOL]).output[0].rawgate_invalid


def test_a_cut_off_call_is_incomplete_and_not_delivered(start, stream):
    gateway = start()
    gateway.backend.play(Output(f"Wait.\n{hermes()[:-18]}", end="length"))
    response = ask(gateway, stream, tools=[TOOL])
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert [(item.type, item.status) for item in response.output] == [("message", "incomplete")]


def test_a_backend_that_dies_mid_stream_fails_the_response(start):
    gateway = start()
    gateway.backend.play(Output("Half an ans", die=True, pace=0.01))
    *earlier, error, failed = events_of(post(gateway, stream=True).text)
    assert not [event for event in earlier if event["type"].endswith((".done", ".completed"))]
    assert (error["type"], error["error"]["code"]) == ("error", "backend_error")
    assert (failed["response"]["status"], failed["response"]["output"][0]["status"]) == ("failed", "incomplete")
    with pytest.raises(openai.APIError) as caught:
        ask(gateway, stream=True)
    assert caught.value.message == error["error"]["message"]


def test_input_tokens_are_those_of_the_prompt_and_nothing_is_generated(start):
    gateway = start()
    earlier = ask(gateway)
    fields = {"model": "m", "input": "And P-8?", "previous_response_id": earlier.id}
    gateway.backend.play("Done.")
    counted = sdk(gateway).input_tokens.count(**fields)
    assert gateway.backend.prompts == []
    assert counted.input_tokens == sdk(gateway).create(**fields).usage.input_tokens
