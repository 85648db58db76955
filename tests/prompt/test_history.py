import random
import re

from prompt.histories import assistant, call, result, system, user
from rawgate.core.request import Image, Message
from rawgate.prompt.call_ids import rewrite_ids
from rawgate.prompt.history import normalise


def results(*messages):
    return [(m.call_id, m.name, m.text) for m in normalise(messages) if m.role == "tool"]


def ids(messages, form):
    return [each.id for message in rewrite_ids(normalise(messages), form) for each in message.calls]


def test_leading_system_messages_merge_empty_ones_go_and_late_ones_stay():
    history = normalise([system("a"), system(" "), system("b"), user("q"), system(""), system("c")])
    assert [(m.role, m.text) for m in history] == [("system", "a\n\nb"), ("user", "q"), ("system", "c")]


def test_a_system_message_that_is_only_an_image_is_not_empty():
    message = Message("system", (Image("AAAA"),))
    assert normalise([message]) == (message,)


def test_the_short_way_for_orderly_histories_gives_what_the_long_way_does(monkeypatch):
    pick = random.Random(1).choice

    def turn():
        calls = [call(pick("fg"), pick(["", *"12345678"])) for _ in range(pick([0, 1, 1, 2]))]
        answers = [result(pick("RS"), each.id, pick(["", "f", "g"])) for each in calls]
        return [user("q"), assistant("", *calls), *pick([answers, answers, answers[::-1], answers[1:], answers * 2])]

    histories = [turn() + turn() for _ in range(1000)]
    expected = [normalise(history) for history in histories]
    monkeypatch.setattr("rawgate.prompt.history._already_paired", lambda messages: None)
    assert [normalise(history) for history in histories] == expected


def test_results_come_in_call_order_with_their_names():
    turn = assistant("", call("f", "1"), call("g", "2"))
    assert results(turn, result("G", "2"), result("F", "1")) == [("1", "f", "F"), ("2", "g", "G")]


def test_a_bare_result_takes_the_call_that_no_other_result_claims():
    turn = assistant("", call("f", "1"), call("g", "2"), call("h", "3"))
    got = results(turn, result("H"), result("G", name="g"), result("F", "1"))
    assert got == [("1", "f", "F"), ("2", "g", "G"), ("3", "h", "H")]


def test_an_id_that_repeats_across_turns_means_the_latest_call():
    assert results(assistant("", call("f", "x")), assistant("", call("g", "x")), result("G", "x")) == [("x", "g", "G")]


def test_empty_and_repeated_ids_within_a_turn_become_distinct():
    turn = assistant("", call("f"), call("f", "call_0"), call("f", "call_0"))
    got = results(turn, result("A"), result("B", "call_0"), result("C", "call_0"))
    assert got == [("call_0_", "f", "A"), ("call_0", "f", "B"), ("call_2", "f", "C")]


def test_a_late_result_moves_up_to_its_call():
    history = normalise([assistant("", call("f", "1")), user("hurry"), result("F", "1")])
    assert [m.role for m in history] == ["assistant", "tool", "user"]


def test_a_result_sent_in_two_messages_is_one_result():
    assert results(assistant("", call("f", "1")), result("a", "1"), result("b", "1")) == [("1", "f", "a\nb")]


def test_a_result_without_a_call_is_shown_but_credited_to_no_other_call():
    turn = assistant("", call("f", "1"))
    assert normalise([turn, result("42", "9", "g")]) == (turn, Message("user", ("Tool result g (call 9):", "42")))


def test_ids_that_fit_stay_and_the_others_are_rewritten_stably_without_collisions():
    history = [assistant("", call("f", id)) for id in ("a1B2c3D4e", "call_1", "call_1", "a1B2c3D4e")]
    new = ids(history, "alnum9")
    assert new[0] == "a1B2c3D4e" and len(set(new)) == 4
    assert all(re.fullmatch("[A-Za-z0-9]{9}", id) for id in new)
    assert ids(history[:2], "alnum9") == new[:2]


def test_patterned_ids_count_calls_and_results_follow_them():
    history = [assistant("", call("f", "functions.f:1"), call("f", "x")), result("X", "x")]
    assert ids(history, "functions.$name:$index") == ["functions.f:1", "functions.f:2"]
    assert rewrite_ids(normalise(history), "functions.$name:$index")[-1].call_id == "functions.f:2"
