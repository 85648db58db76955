"""The table of fields, held against the SDKs' types and against the decoders."""

import typing

import anthropic.types.beta.message_create_params as beta_messages
import anthropic.types.message_create_params as messages
import ollama._types as ollama
import openai.types.chat.completion_create_params as chat
import openai.types.completion_create_params as completions
import openai.types.responses.response_create_params as responses
import pydantic
import pytest
import typing_extensions

from rawgate.core.errors import InvalidRequest
from rawgate.protocols.chat import Chat
from rawgate.protocols.completions import Completions
from rawgate.protocols.fields import FIELDS
from rawgate.protocols.messages import Messages
from rawgate.protocols.ollama import OllamaChat, OllamaGenerate
from rawgate.protocols.responses import Responses

SETTINGS = ("thinking", "reasoning", "text", "output_config", "tool_choice", "response_format")
# The place of the objects under a field.
INSIDE = {
    "request": {"messages": "message", "input": "message", "system": "part", "tools": "tool", "options": "request"}
    | dict.fromkeys(SETTINGS, "setting"),
    "setting": {"format": "setting", "json_schema": "setting"},
    "message": {"content": "part", "output": "part", "tool_calls": "call", "function_call": "call"},
    "part": {"content": "part"},
    "call": {"function": "call", "custom": "call"},
    "tool": {"function": "tool", "custom": "tool", "tools": "tool"},
}
# The kinds that are decoded field by field. Any other is hosted or not shown, and the model is told so.
KINDS = {
    "message": {"message", "function_call_output", "custom_tool_call_output", "function_call", "custom_tool_call"},
    "part": {"text", "input_text", "output_text", "refusal", "thinking", "image", "image_url", "input_image"}
    | {"document", "search_result", "tool_use", "tool_result", "tool_reference", "tool_addition", "compaction"},
    "tool": {"function", "custom", "namespace"},
    "setting": {"text", "json_object", "json_schema", "enabled", "adaptive", "function", "allowed_tools", "tool"},
}
MOVED = {"function_call": "call", "custom_tool_call": "call", "tool_use": "call", "tool_result": "message"}


def literals(hint):
    if typing.get_origin(hint) is typing.Literal:
        return set(typing.get_args(hint))
    return {value for inner in typing.get_args(hint) for value in literals(inner)}


def sdk_fields(hint, place):
    if typing_extensions.is_typeddict(hint):
        hints = typing_extensions.get_type_hints(hint)
    elif typing.get_origin(hint) is None and isinstance(hint, type) and issubclass(hint, pydantic.BaseModel):
        hints = {name: field.annotation for name, field in hint.model_fields.items()}
    else:
        return {found for inner in typing.get_args(hint) for found in sdk_fields(inner, place)}
    kinds = literals(hints.get("type"))
    if kinds and not kinds & KINDS.get(place, kinds):
        return set()
    place = next((MOVED[kind] for kind in kinds if kind in MOVED), place)
    found = {(place, name) for name in hints}
    for name in hints.keys() & INSIDE[place].keys():
        found |= sdk_fields(hints[name], INSIDE[place][name])
    return found


@pytest.mark.parametrize(
    ("params", "deep"),
    [
        (chat.CompletionCreateParamsStreaming, ("call", "arguments")),
        (completions.CompletionCreateParamsStreaming, ("request", "suffix")),
        (responses.ResponseCreateParamsStreaming, ("part", "image_url")),
        (messages.MessageCreateParamsStreaming, ("tool", "input_schema")),
        (beta_messages.MessageCreateParamsStreaming, ("message", "is_error")),
        (ollama.ChatRequest, ("message", "images")),
        (ollama.GenerateRequest, ("request", "mirostat")),
    ],
)
def test_the_table_has_every_field_of_the_sdks(params, deep):
    found = sdk_fields(params, "request")
    assert deep in found
    assert sorted((place, name) for place, name in found if name not in FIELDS[place]) == []


USER = {"role": "user", "content": "Hi"}
SCHEMA = {"type": "object", "properties": {"zq": {"type": "string"}}}
BODIES = {
    Chat: {"messages": [USER]},
    Completions: {"prompt": "Hi"},
    Responses: {"input": [USER]},
    Messages: {"messages": [USER], "max_tokens": 9},
    OllamaChat: {"messages": [USER]},
    OllamaGenerate: {"prompt": "Hi"},
}
CHATS = (Chat, Responses, Messages, OllamaChat)
VALUES = ("zq", "high", 2, 0.5, True, False, ["zq"], [7], [{"text": "zq"}], SCHEMA)
OBJECTS = {
    "text": {"format": {"type": "json_object"}},
    "output_config": {"effort": "high"},
    "reasoning": {"effort": "high"},
    "thinking": {"type": "enabled"},
}


def decode(api, **fields):
    return api({"model": "m"} | BODIES[api] | fields).request


def with_message(api, fields):
    role = "tool" if api in (Chat, OllamaChat) and fields.keys() & set(FIELDS["message"]["call_id"].names) else "user"
    return history(api, {"role": role, "content": "Hi"} | fields, USER)


def history(api, *entries):
    return {"input" if api is Responses else "messages": list(entries)}


def with_part(api, fields):
    return history(api, {"role": "user", "content": [{"type": "text"} | fields]})


def with_call(api, fields):
    call = {"name": "f"} | fields
    if api is Responses:
        return history(api, {"type": "function_call"} | call)
    if api is Messages:
        return history(api, {"role": "assistant", "content": [{"type": "tool_use"} | call]})
    return history(api, {"role": "assistant", "tool_calls": [{"function": call}]})


def with_tool(api, fields):
    tool = {"name": "f"} | fields
    if api is Messages:
        return {"tools": [{"input_schema": {"type": "object"}} | tool]}
    return {"tools": [tool if api is Responses else {"function": tool}]}


PLACES = {
    "request": lambda _, fields: fields,
    "message": with_message,
    "part": with_part,
    "call": with_call,
    "tool": with_tool,
}
# These are read, and act only beside another field: a final assistant message, a system role, a custom tool, and so on.
CONDITIONAL = {
    (Chat, "message"): {"prefix", "partial"},
    (OllamaChat, "message"): {"prefix", "partial"},
    (Messages, "message"): {"output_config"},
    (Responses, "tool"): {"format", "tools", "function", "custom"},
    (Messages, "tool"): {"function"},
}


def is_dropped(api, place, name, value):
    without = decode(api, **PLACES[place](api, {}))
    try:
        return decode(api, **PLACES[place](api, {name: value})) == without
    except InvalidRequest:
        return False


@pytest.mark.parametrize(
    ("api", "place"), [(api, place) for api in BODIES for place in PLACES if place == "request" or api in CHATS]
)
def test_a_field_that_matters_changes_the_request_or_is_refused(api, place):
    dropped = set()
    for name, row in FIELDS[place].items():
        values = [OBJECTS[name]] if place == "request" and name in OBJECTS else filter(row.asks, VALUES)
        if any(is_dropped(api, place, name, value) for value in values if row.asks(value)):
            dropped.add(name)
    outranked = set(FIELDS["request"]["max_tokens"].names) if api is Messages else set()
    assert dropped - outranked - CONDITIONAL.get((api, place), set()) == set()


@pytest.mark.parametrize("api", BODIES)
def test_unknown_fields_and_gos_zero_values_pass(api):
    zeros = dict.fromkeys(("template", "system", "suffix", "format", "grammar"), "")
    zeros |= dict.fromkeys(("mirostat", "mirostat_tau", "tfs_z", "typical_p", "top_logprobs", "width"), 0)
    zeros |= {"raw": False, "logprobs": False, "context": None, "images": [], "tools": [], "options": {}}
    assert decode(api, **zeros, zq={"a": 1}, metadata={"a": "b"}).model == "m"


@pytest.mark.parametrize("api", CHATS)
@pytest.mark.parametrize(
    ("fields", "read", "wanted"),
    [
        ({"system": "Be brief."}, lambda request: request.messages[0].text, "Be brief."),
        ({"instructions": "Be brief."}, lambda request: request.messages[0].text, "Be brief."),
        ({"stop_sequences": ["END"]}, lambda request: request.stop, ("END",)),
        ({"options": {"temperature": 0}}, lambda request: request.sampling.temperature, 0),
        ({"extra_body": {"top_k": 3}}, lambda request: request.sampling.top_k, 3),
        ({"format": SCHEMA}, lambda request: request.response_format.schema, SCHEMA),
        ({"response_format": {"type": "json_object"}}, lambda request: request.response_format.schema, None),
        ({"thinking": {"type": "enabled", "budget_tokens": 64}}, lambda request: request.max_reasoning_tokens, 64),
        ({"think": False}, lambda request: request.thinking, False),
        ({"prompt_cache_options": {"prewarm": True}}, lambda request: request.only_warms, True),
        ({"tools": [{"name": "f", "input_schema": SCHEMA}]}, lambda request: request.tools[0].parameters, SCHEMA),
        ({"tools": [{"function": {"name": "f"}, "parameters": SCHEMA}]}, lambda r: r.tools[0].parameters, SCHEMA),
    ],
)
def test_another_apis_spelling_is_read(api, fields, read, wanted):
    assert read(decode(api, **fields)) == wanted


@pytest.mark.parametrize(
    ("api", "fields", "param"),
    [
        (Messages, {"thread": {"type": "continue", "previous_message_id": "msg_1"}}, "thread"),
        (Messages, {"compaction": {"type": "summarize"}}, "compaction"),
        (Messages, {"output_config": {"task_budget": {"total": 9}}}, "output_config.task_budget"),
        (Messages, history(Messages, USER | {"images": ["AA=="]}), "messages[0].images"),
        (Responses, history(Responses, USER | {"tool_calls": [{"id": "c"}]}), "input[0].tool_calls"),
        (Responses, {"system": "a", "instructions": "b"}, "system"),
        (Chat, {"instructions": 5}, "instructions"),
        (Chat, {"web_search_options": {}}, "web_search_options"),
        (OllamaChat, {"options": {"tfs_z": 0.5}}, "options.tfs_z"),
        (OllamaChat, {"options": {"top_p": 7}}, "options.top_p"),
        (OllamaGenerate, {"messages": [USER]}, "messages"),
        (Completions, {"system": "Be brief."}, "system"),
    ],
)
def test_a_refusal_names_the_field_where_the_caller_put_it(api, fields, param):
    with pytest.raises(InvalidRequest) as refusal:
        decode(api, **fields)
    assert refusal.value.param == param
    assert f"`{param}`" in refusal.value.message


@pytest.mark.parametrize("api", CHATS)
def test_a_text_part_keeps_words_that_stand_under_another_key(api):
    assert decode(api, **with_part(api, {"content": "Hi"})).messages[0].text == "Hi"
    assert decode(api, **with_part(api, {"cache_control": {"type": "ephemeral"}})).messages[0].text == ""
    with pytest.raises(InvalidRequest, match="`words`"):
        decode(api, **with_part(api, {"words": "Hi"}))


def test_a_system_message_is_cleared_where_it_asks_to_be():
    reminder = {"role": "system", "content": "It is noon.", "clear_at": "next_user_message"}
    assert decode(Messages, messages=[USER, reminder]).messages[1].text == "It is noon."
    later = decode(Messages, messages=[USER, reminder, {"role": "assistant", "content": "Yes."}, USER])
    assert not any("noon" in message.text for message in later.messages)
