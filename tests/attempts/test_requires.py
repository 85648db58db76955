import pytest

from attempts.plans import play
from rawgate.guards.gates import is_named
from support.chat import ASK, TRACK, hermes, step, tool

TOOLS = [tool(), tool("send_mail", {"type": "object"})]
MAIL = hermes("send_mail", {})


def ordered(*outputs, messages=ASK, **entry):
    return play(*outputs, messages=messages, tools=TOOLS, entry={"requires": {"send_*": ("track",)}, **entry})


@pytest.mark.parametrize("history", [ASK, [*ASK, *step("Error: no such parcel")]])
def test_a_call_waits_for_a_success_of_the_one_that_it_requires(history):
    played = ordered(MAIL, hermes(), messages=history)
    assert played.calls == [TRACK]
    assert "`track` must have succeeded first" in played.told(1)


def test_a_success_in_an_earlier_turn_counts():
    history = [*ASK, *step("Near."), {"role": "user", "content": "Tell them."}]
    assert ordered(MAIL, messages=history).calls == [("send_mail", {})]


def test_a_model_that_insists_gets_an_error():
    played = ordered(MAIL)
    assert (played.error.code, played.purposes) == ("call_out_of_order", ["first", "requires"])


def test_of_two_calls_side_by_side_only_the_first_goes():
    played = ordered(hermes() + MAIL)
    assert (played.calls, list(played.record.notices)) == ([TRACK], ["calls_dropped"])


def test_neither_the_loop_note_nor_an_unknown_spelling_leads_round_it():
    history = [*ASK, *step("Error: lost", "a"), *step("Error: lost", "b")]
    assert ordered(hermes(), MAIL, messages=history).error.code == "call_out_of_order"
    assert ordered(hermes("sendpost", {}), on_invalid_call="pass").error.code == "call_out_of_order"


@pytest.mark.parametrize("name", ["send_mail", "Send-Mail", "sendMail", "mcp__post__send_mail", "post.send_mail"])
def test_any_spelling_of_a_name_matches(name):
    assert is_named(name, ["send_mail"])
    assert is_named(name, ["send_*"])


def test_an_offered_tool_with_a_like_name_does_not_match():
    assert not is_named("sender_info", ["send_*"])


@pytest.mark.parametrize(
    "result",
    [
        "Chunk ID: 4a\nWall time: 0.2 seconds\nProcess exited with code 1\nOutput:\n",
        '{"output": "", "metadata": {"exit_code": 2}}',
        '{"stdout": "", "returncode": 1}',
        "{'error': 'disk full', 'retry': True}",
        '{"status": "ERROR"}',
        '{"status_code": 503}',
        "requests.exceptions.ConnectionError: refused",
        "<tool_use_error>No such file</tool_use_error>",
        "MCP error -32602: bad parameters",
        "Tool 'track' failed: timeout",
        "Permission denied",
        "Invalid tool lookup provided.",
        "Unknown function: lookup",
        "### Error\nThe page did not load.",
        "Could not reach the depot.",
    ],
)
def test_a_failure_does_not_open_the_way(result):
    assert ordered(MAIL, messages=[*ASK, *step(result)]).error.code == "call_out_of_order"


@pytest.mark.parametrize(
    "result",
    [
        "# Error codes\n\nE1 means lost.",
        "Failed: 0, passed: 12",
        "Error count: 0",
        "Terror at sea, 1 copy",
        "Process exited with code 0\nOutput:\nexit code 1 means lost",
        '{"exit_code": 0, "status": 200}',
        "{a, b}",
        "Could not find any duplicates.",
    ],
)
def test_a_success_that_speaks_of_failure_opens_the_way(result):
    assert ordered(MAIL, messages=[*ASK, *step(result)]).calls == [("send_mail", {})]


def test_the_note_for_a_missing_result_is_no_success():
    history = [*ASK, step("Near.")[0], {"role": "user", "content": "Go on."}]
    assert ordered(MAIL, messages=history, on_context_loss="warn").error.code == "call_out_of_order"
