"""A tool's result may be any JSON, and a text part may have lost its empty text."""

import json

import pytest

from rawgate.protocols.chat import Chat
from rawgate.protocols.messages import Messages
from rawgate.protocols.ollama_request import decode_chat
from rawgate.protocols.responses_items import read_history
from rawgate.protocols.responses_tools import Toolbox
from support.chat import ASK, step


def in_chat(result):
    return Chat({"model": "m", "messages": [*ASK, *step(result)]}).request.messages[-1]


def in_ollama(result):
    return decode_chat({"model": "m", "messages": [*ASK, *step(result)]}).messages[-1]


def in_messages(result):
    block = {"type": "tool_result", "tool_use_id": "c1", "content": result}
    return Messages(
        {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": [block]}]}
    ).request.messages[-1]


def in_responses(result):
    item = {"type": "function_call_output", "call_id": "c1", "output": result}
    return read_history([("input[0]", item)], Toolbox([]))[-1]


every_api = pytest.mark.parametrize("read", [in_chat, in_ollama, in_messages, in_responses])


@every_api
@pytest.mark.parametrize(
    "result",
    [
        {"ok": True, "high": "06:00"},
        [{"id": 1}, {"id": 2}],
        [{"text": "Hello", "author": "Ann"}],
        [{"type": "text", "text": "Hello", "author": "Ann"}],
        [{"type": "file", "name": "a.txt", "size": 3}],
        [[1, 2], [3, 4]],
        0,
        False,
    ],
)
def test_a_result_that_is_json_is_shown_whole(read, result):
    assert read(result).parts == (json.dumps(result),)


@every_api
@pytest.mark.parametrize(
    "result", [[{"type": "text"}, {"type": "text", "text": "Six."}], {"type": "text", "text": "Six."}]
)
def test_text_parts_are_text_and_one_without_text_is_empty(read, result):
    assert read(result).text.strip() == "Six."
