from dataclasses import replace

from attempts.plans import NO_ROOM, play
from rawgate.attempts.base import Draft
from support.chat import ASK, hermes, step, tool

REPEATING = Draft("repetition", "It repeats.")
TWICE = [*ASK, *step("Lost.", "c1"), *step("Lost.", "c2")]


def test_a_repetition_starts_the_reply_again_with_stronger_sampling():
    played = play(REPEATING, "Near.", temperature=0)
    assert (played.text, played.purposes) == ("Near.", ["first", "repetition"])
    assert played.attempts[1].request.sampling.temperature > 0


def test_a_repetition_that_the_caller_has_seen_is_an_error():
    played = play(replace(REPEATING, seen=True))
    assert (played.error.code, played.purposes) == ("repetition_loop", ["first"])


def test_a_repetition_with_no_room_to_start_again_is_an_error_and_no_empty_reply():
    assert play(REPEATING, NO_ROOM).error.code == "repetition_loop"


def test_an_empty_reply_is_tried_again_after_its_reasoning():
    played = play(Draft(reasoning="Hm."), "Near.")
    assert (played.text, played.purposes) == ("Near.", ["first", "empty"])
    assert played.attempts[1].prefill.reasoning == "Hm."


def test_an_unclosed_thought_is_the_answer_if_the_model_goes_on_only_with_a_made_up_result():
    thought = Draft(reasoning="It is in Cork.", ends_in_reasoning=True)
    played = play(thought, '<tool_response>\n{"city": "Cork"}\n</tool_response>', tools=[tool()])
    assert (played.text, played.purposes) == ("It is in Cork.", ["first", "empty"])


def test_reasoning_over_its_budget_is_closed_within_the_same_output_limit():
    played = play(Draft("overthought", reasoning="Hm.", tokens=50), "Near.")
    assert (played.text, played.purposes) == ("Near.", ["first", "conclude"])
    assert (played.attempts[1].prefill.reasoning, played.attempts[1].spent) == ("Hm.", 50)


def test_reasoning_that_leaves_no_room_for_an_answer_ends_with_length():
    assert play(Draft("overthought", reasoning="Hm."), NO_ROOM).ending.cut


def test_a_model_in_a_tool_loop_is_told_so_and_may_answer():
    played = play(f"Again.\n{hermes()}", "It is lost.", messages=TWICE, tools=[tool()])
    assert (played.text, played.calls, played.record.calls) == ("Again.\n\nIt is lost.", [], ["dropped"])
    assert "was not run" in played.told(1)


def test_a_model_that_stays_in_its_loop_is_an_error():
    played = play(hermes(), messages=TWICE, tools=[tool()])
    assert (played.error.code, played.purposes) == ("tool_loop", ["first", "tool_loop"])
