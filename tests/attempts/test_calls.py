import json

import pytest

from attempts.plans import NO_ROOM, play
from rawgate.attempts.base import Draft
from support.chat import TRACK, hermes, tool

GOOD = json.dumps(TRACK[1])
WRONG_KEY = hermes(arguments={"parcel": "P-7"})
OTHER = tool("cancel", {"type": "object", "properties": {"why": {"type": "string"}}, "required": ["why"]})
CANCEL = hermes("cancel", {"why": "late"})
NAMED = {"type": "function", "function": {"name": "track"}}


def test_a_coercion_needs_no_second_generation():
    played = play(hermes(arguments={"code": "P-7", "days": "5"}), tools=[tool()])
    assert (played.calls, played.purposes) == ([("track", {"code": "P-7", "days": 5})], ["first"])
    assert played.ending.outcomes == ("coerced",)


def test_an_unreadable_call_is_shown_to_the_model_as_it_wrote_it():
    played = play('<tool_call>\n{"name": "track", "arguments": {"code" ! }}\n</tool_call>', hermes(), tools=[tool()])
    assert (played.calls, played.purposes) == ([TRACK], ["first", "retry"])
    assert '{"code" ! }' in played.attempts[1].request.messages[-2].text


ZERO_DAYS = hermes(arguments={"code": "P-7", "days": 0})
ASKED_FOR = [{"tools": [tool(strict=True)]}, {"tools": [tool()], "tool_choice": "required"}]


@pytest.mark.parametrize("fields", ASKED_FOR)
def test_a_constraint_that_the_caller_asked_for_replaces_an_invalid_value_and_reports_it(fields):
    played = play(ZERO_DAYS, ZERO_DAYS, '{"code": "P-7", "days": 1}', **fields)
    assert played.calls == [("track", {"code": "P-7", "days": 1})]
    assert "/days: 0 is less than" in played.told(2)
    assert played.record.notices == {"value_replaced": "track: /days"}


@pytest.mark.parametrize("fields", ASKED_FOR)
@pytest.mark.parametrize(
    ("written", "forced", "where"),
    [
        (ZERO_DAYS, '{"code": "P-8", "days": 1}', "/code"),
        (ZERO_DAYS, GOOD, "/days"),
        (hermes(arguments={"code": "P-7", "dry_run": True}), GOOD, "/dry_run"),
    ],
)
def test_no_constraint_changes_a_valid_value_or_drops_any(fields, written, forced, where):
    assert f"would have changed {where}" in play(written, written, forced, **fields).error.message


def test_without_strict_a_fault_that_the_model_insists_on_is_an_error():
    played = play(ZERO_DAYS, tools=[tool()])
    assert (played.error.code, played.purposes) == ("invalid_tool_call", ["first", "retry"])
    assert "/days: 0 is less than" in played.error.message


@pytest.mark.parametrize(("forced", "calls"), [(GOOD, [TRACK]), ('{"code": "P-7", "days": 1}', [])])
def test_an_unreadable_call_is_rewritten_under_a_constraint_with_only_its_own_values(forced, calls):
    broken = '<tool_call>\n{"name": "track", "arguments": {"code" "P-7"}}\n</tool_call>'
    played = play(broken, broken, forced, tools=[tool()])
    assert (played.calls, played.purposes) == (calls, ["first", "retry", "constrain"])


@pytest.mark.parametrize("strict", [False, True])
def test_a_model_that_asks_the_user_is_not_made_to_call(strict):
    played = play(hermes(arguments={}), "Which parcel?", tools=[tool(strict=strict)])
    assert (played.text, played.calls, played.purposes) == ("Which parcel?", [], ["first", "retry"])


def test_words_that_claim_a_call_which_was_not_made_are_corrected():
    played = play(hermes(arguments={}), "It is in Oslo.", tools=[tool()])
    assert played.text == "It is in Oslo.\n\n(The call to `track` was not made.)"


def test_every_call_of_a_correction_is_delivered_in_the_place_of_the_faulty_one():
    parts = [("track", {"code": code}) for code in ("P-7", "P-8")]
    played = play(WRONG_KEY + CANCEL, "".join(hermes(*part) for part in parts), tools=[tool(), OTHER])
    assert (played.calls, played.text) == ([*parts, ("cancel", {"why": "late"})], "")


def test_a_correction_in_parts_says_so_where_only_one_call_may_go():
    parts = hermes() + hermes(arguments={"code": "P-8"})
    played = play(WRONG_KEY, parts, tools=[tool()], parallel_tool_calls=False)
    assert (played.calls, played.text) == ([TRACK], "(The call to `track` was not made.)")


def test_a_faulty_call_that_the_correction_leaves_out_is_named_in_the_reply():
    played = play(WRONG_KEY + hermes("cancel", {}), hermes(), tools=[tool(), OTHER])
    assert (played.calls, played.text) == ([TRACK], "(The call to `cancel` was not made.)")


def test_under_a_response_format_a_sibling_that_is_given_up_is_an_error():
    outputs = (hermes("order_pizza") + hermes(), "I cannot order food.")
    assert play(*outputs, tools=[tool()], response_format={"type": "json_object"}).error.code == "invalid_tool_call"


@pytest.mark.parametrize("name", ["cancel", "cancel_parcel"])
@pytest.mark.parametrize(
    ("entry", "choice"),
    [({"tools": ("track",)}, "auto"), ({}, {"type": "allowed_tools", "allowed_tools": {"tools": [NAMED]}})],
)
def test_a_tool_that_was_ruled_out_is_never_passed(name, entry, choice):
    entry = entry | {"on_invalid_call": "pass"}
    played = play(hermes(name, {"why": "late"}), tools=[OTHER, tool()], tool_choice=choice, entry=entry)
    assert played.error.code == "invalid_tool_call"


@pytest.mark.parametrize(
    ("note", "allowed"), [("Fragile", {"enum": ["Fragile"]}), ('Mark it "fragile"', {"type": "string"})]
)
def test_the_constraint_demands_the_valid_arguments_again(note, allowed):
    optional = {"note": {"type": "string"}, "size": {"enum": ["S", "L"]}, "floor": {"type": "integer"}}
    wrong = hermes(arguments={"size": "huge", "note": note, "floor": None})
    right = {"note": note, "size": "L"}
    offered = tool("track", {"type": "object", "properties": optional}, strict=True)
    played = play(wrong, wrong, json.dumps(right), tools=[offered])
    properties = optional | {"note": allowed}
    assert played.attempts[2].schema == {"type": "object", "properties": properties, "required": ["note"]}
    assert played.calls == [("track", right)]


def test_an_unknown_tool_gets_three_corrections_and_no_other_name_is_forced():
    played = play(hermes("order_pizza"), tools=[tool()])
    assert (played.error.code, played.purposes) == ("invalid_tool_call", ["first", "retry", "retry", "retry"])
    assert "`order_pizza`" in played.error.message


def test_each_correction_sees_the_earlier_ones():
    played = play(hermes("order_pizza"), hermes("order_soup"), hermes(), tools=[tool()])
    assert played.calls == [TRACK]
    shown = [call.name for message in played.attempts[2].request.messages for call in message.calls]
    assert shown == ["order_pizza", "order_soup"]


def test_a_correction_that_finds_the_tool_has_its_arguments_mended():
    played = play(hermes("order_pizza"), WRONG_KEY, hermes(), tools=[tool()])
    assert (played.calls, played.purposes) == ([TRACK], ["first", "retry", "retry"])


def test_a_model_that_has_no_such_tool_may_say_so():
    played = play(hermes("order_pizza"), "I cannot order food.", tools=[tool()])
    assert (played.text, played.calls, played.record.calls) == ("I cannot order food.", [], ["dropped"])
    assert "calls_dropped" in played.record.notices


def test_a_model_that_gives_up_an_unknown_tool_keeps_its_other_call():
    played = play(hermes("order_pizza") + hermes(), "I cannot order food.", tools=[tool()])
    assert (played.calls, played.record.calls) == ([TRACK], ["dropped"])
    assert played.text == "I cannot order food.\n\n(The call to `order_pizza` was not made.)"
    assert "calls_dropped" in played.record.notices


def test_mending_is_bounded_however_many_calls_are_invalid():
    played = play("\n".join(hermes(arguments={"n": n}) for n in range(30)), tools=[tool()])
    assert (played.error.code, played.purposes) == ("invalid_tool_call", ["first", "retry"])


def test_with_no_room_to_mend_the_error_is_the_calls_own_fault():
    played = play(WRONG_KEY, NO_ROOM, tools=[tool()])
    assert played.error.code == "invalid_tool_call"
    assert '"code" is a required property' in played.error.message


@pytest.mark.parametrize("constraints", ["schema", "grammar"])
def test_with_no_room_to_force_a_call_the_error_says_so(constraints):
    played = play("No.", NO_ROOM, tools=[OTHER, tool()], tool_choice="required", constraints=constraints)
    assert played.error.code == "invalid_tool_call"
    assert NO_ROOM.problem in played.error.message


def test_an_entry_may_pass_invalid_calls_of_tools_that_are_not_strict():
    entry = {"on_invalid_call": "pass"}
    assert "required property" in play(WRONG_KEY, tools=[tool()], entry=entry).ending.calls[0].fault
    assert play(WRONG_KEY, tools=[tool(strict=True)], entry=entry).error.code == "invalid_tool_call"


def test_a_forced_call_that_the_limit_cuts_ends_with_length():
    played = play("No.", Draft("length", text='{"code": "P-'), tools=[tool()], tool_choice="required")
    assert (played.calls, played.ending.cut, played.record.calls) == ([], True, ["cut_off"])


def test_a_named_tool_rules_out_the_others():
    played = play(CANCEL, GOOD, tools=[OTHER, tool()], tool_choice=NAMED)
    assert (played.calls, played.purposes) == ([TRACK], ["first", "force"])


def test_a_required_call_is_forced_when_the_model_only_copies_an_example():
    copied = hermes("name_here", {"key": "value"}) + "\n<tool_call>\n{and so on}\n</tool_call>"
    played = play(copied, GOOD, tools=[tool()], tool_choice="required")
    assert (played.calls, played.purposes) == ([TRACK], ["first", "force"])


def test_a_copied_example_does_not_take_the_place_of_the_one_call_allowed():
    output = f"{hermes('name_here', {'key': 'value'})}\n{hermes()}"
    played = play(output, tools=[tool()], tool_choice="required", parallel_tool_calls=False)
    assert (played.calls, played.purposes) == ([TRACK], ["first"])


def test_allowed_tools_are_enforced():
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [NAMED]}}
    played = play(CANCEL, hermes(), tools=[OTHER, tool()], tool_choice=choice)
    assert played.calls == [TRACK]
    assert "may not be called now" in played.told(1)


def test_only_the_first_call_is_delivered_when_parallel_calls_are_off():
    played = play(f"{hermes()}\n{CANCEL}", tools=[OTHER, tool()], parallel_tool_calls=False)
    assert (played.calls, played.record.calls) == ([TRACK], ["dropped"])


def test_one_sloppy_tool_does_not_stop_an_agent():
    assert play(hermes(), tools=[tool(), tool("mcp", {"type": "dict"})], tool_choice="required").calls == [TRACK]


def test_a_value_that_the_constraint_moves_to_another_key_is_reported():
    played = play(WRONG_KEY, WRONG_KEY, GOOD, tools=[tool(strict=True)])
    assert (played.calls, played.record.notices) == ([TRACK], {"value_replaced": "track: /parcel"})
