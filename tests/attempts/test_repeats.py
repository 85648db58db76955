import json

import pytest

from attempts.plans import NO_ROOM, play
from support.chat import ASK, TRACK, hermes, step, tool

TRACKED = [*ASK, *step("In Oslo.")]
OTHER = ("track", {"code": "P-8"})


def array(*calls):
    return f"<tool_call>{json.dumps([{'name': name, 'arguments': arguments} for name, arguments in calls])}</tool_call>"


def repeating(*outputs, messages=TRACKED, **fields):
    return play(*outputs, messages=messages, family="smollm2", tools=[tool()], **fields)


def test_a_model_that_only_repeats_its_last_call_is_asked_for_words():
    played = repeating(array(TRACK), "It is in Oslo.")
    assert (played.text, played.calls) == ("It is in Oslo.", [])
    assert played.told(1).startswith("The function track returned: In Oslo.\n\nTell me the answer in plain words.")
    assert played.record.calls == ["dropped"]
    assert "calls_dropped" in played.record.notices


def test_a_repeat_after_reasoning_is_also_met_with_a_request_for_words():
    again = f"<think>Done.</think>{hermes()}"
    played = play(again, "<think>Hm.</think>It is in Oslo.", messages=TRACKED, family="smollm3", tools=[tool()])
    assert (played.text, played.calls) == ("It is in Oslo.", [])


@pytest.mark.parametrize("calls", [[OTHER], [TRACK, OTHER]])
def test_the_next_call_of_a_chain_is_delivered(calls):
    played = repeating(array(*calls))
    assert (played.calls, played.purposes) == (calls, ["first"])


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [*ASK, *step("Error: busy")]},
        {"messages": [*TRACKED, {"role": "user", "content": "Look again."}]},
        {"messages": [*TRACKED, *step("In Rome.", "c2", *OTHER)]},
        {"entry": {"polling_tools": ("track",)}},
        {"entry": {"stop_tool_loops": False}},
        {"tool_choice": "required"},
    ],
)
def test_a_repeat_with_a_reason_is_delivered(fields):
    played = repeating(array(TRACK), **fields)
    assert (played.calls, played.purposes) == ([TRACK], ["first"])


def test_with_no_room_to_ask_for_words_the_repeat_is_delivered():
    played = repeating(array(TRACK), NO_ROOM)
    assert (played.calls, played.record.notices) == ([TRACK], {})


def test_a_repeat_that_the_model_stands_by_is_delivered():
    played = repeating(array(TRACK))
    assert (played.calls, played.purposes, played.record.notices) == ([TRACK], ["first", "repeat"], {})
    assert "make the call again" in played.told(1)
