"""Reasoning that a client drops from a tool loop is put back."""

import asyncio

import pytest

from rawgate.core.events import Call, Reasoning
from rawgate.core.request import Message, Request, ToolCall
from rawgate.pipeline.reasoning import ReasoningStore
from support.chat import ASK, hermes, step, tool

THOUGHT = "The code is in the question."
KEYS = {"api_keys": ["first-key", "second-key"]}


def after_a_step(gateway, stream=False, key="first-key", **assistant):
    gateway.headers["authorization"] = "Bearer first-key"
    gateway.backend.play(f"<think>\n{THOUGHT}\n</think>\n\n{hermes()}", "In Oslo.")
    call_id = gateway.chat(stream=stream, tools=[tool()]).raw_calls[0]["id"]
    call, result = step("Oslo.", call_id)
    gateway.headers["authorization"] = f"Bearer {key}"
    gateway.chat([*ASK, call | assistant, result], tools=[tool()])
    return gateway.backend.prompts


def test_the_next_prompt_goes_on_from_what_the_model_wrote(start, stream):
    first, second = after_a_step(start(family="qwen3"), stream)
    assert second.startswith(f"{first}<think>\n{THOUGHT}\n</think>\n\n{hermes()}")


def test_another_key_does_not_get_it(start):
    assert THOUGHT not in after_a_step(start(family="qwen3", config=KEYS), key="second-key")[1]


@pytest.mark.parametrize(
    ("assistant", "times"), [({"reasoning": "My own."}, 0), ({"content": f"<think>\n{THOUGHT}\n</think>"}, 1)]
)
def test_reasoning_that_the_client_sends_back_stays_as_it_is(start, assistant, times):
    assert after_a_step(start(family="qwen3"), **assistant)[1].count(THOUGHT) == times


def test_the_oldest_reasoning_goes_when_the_room_is_full():
    store = ReasoningStore(room=3500)
    calls = [ToolCall(f"call_{number}", "track", {}) for number in range(3)]

    async def reply(call):
        emit = store.keeping(lambda event: asyncio.sleep(0), ("key", "m"))
        await emit(Reasoning("x" * 1000))
        await emit(Call(call, "{}"))

    for call in calls:
        asyncio.run(reply(call))
    request = Request(model="m", messages=tuple(Message("assistant", calls=(call,)) for call in calls))
    assert [bool(message.reasoning) for message in store.restored(request, ("key", "m")).messages] == [
        False,
        True,
        True,
    ]
