import json

import pytest

from attempts.plans import play
from support.chat import ASK, TRACK, hermes, step, tool

THANKS = [{"role": "assistant", "content": "Near."}, {"role": "user", "content": "Thanks. Do nothing more."}]


def owing(*outputs, messages=ASK, **entry):
    return play(*outputs, messages=messages, tools=[tool()], entry={"must_call": ("track",), **entry})


@pytest.mark.parametrize("result", ["In Oslo.", "Errors: none", '{"error": null, "at": "Oslo"}', "No error was found."])
def test_a_tool_that_succeeded_in_an_earlier_turn_is_not_forced(result):
    played = owing("You are welcome.", messages=[*ASK, *step(result), *THANKS])
    assert (played.text, played.purposes) == ("You are welcome.", ["first"])


@pytest.mark.parametrize(
    "result",
    ["Error: disk full", "TimeoutError: 30 s", '{"error": "disk full"}', '{"success": false}', "Traceback (most"],
)
def test_after_a_failure_the_model_is_told_and_may_report_it(result):
    played = owing("All done!", "It failed.", messages=[*ASK, *step(result)])
    assert (played.text, played.calls) == ("It failed.", [])
    assert "`track` failed" in played.told(1)


def test_after_a_failure_the_model_may_try_again():
    played = owing("All done!", hermes(), messages=[*ASK, *step("Error: busy")])
    assert (played.text, played.calls) == ("", [TRACK])


def test_an_entry_may_force_a_call_that_was_never_made():
    assert owing("All done!", json.dumps(TRACK[1]), on_missing_call="force").calls == [TRACK]


def test_a_model_that_never_called_is_told():
    assert owing("All done!", hermes()).calls == [TRACK]


@pytest.mark.parametrize("claim", ["All done!", "All done! Anything else?"])
def test_a_claim_that_outlasts_the_note_is_an_error(claim):
    played = owing(claim)
    assert (played.error.code, played.text, played.purposes) == ("call_missing", "", ["first", "must_call"])


@pytest.mark.parametrize("words", ["Which parcel do you mean?", "I cannot track it. Do you have its code?"])
def test_a_model_that_was_told_may_ask_the_user(words):
    played = owing("All done!", words)
    assert (played.text, played.calls) == (words, [])


def test_a_claim_is_not_delivered_for_want_of_a_second_answer():
    assert owing("All done!", "", messages=[*ASK, *step("Error: busy")]).error.code == "call_missing"
