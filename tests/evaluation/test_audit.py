"""`rawgate eval --from-audit`: which tasks a log gives, and which runs pass them."""

import json
from pathlib import Path

import pytest

from evaluation.endpoint import calls, says
from evaluation.logs import entry, history, turn, write
from rawgate.suites.loading import load

GO = [{"role": "user", "content": "Go."}]
FOUND = '{"city": "Bergen", "state": "delayed", "left": 1200.5, "owner": "ann@example.com"}'
TRACK = ("track", {"code": "P-7"})
MAIL = ("mail", {"to": "ann@example.com", "body": "<p>Your parcel is late.</p>", "subject": "Late"})
STEPS = [(*TRACK, FOUND), (*MAIL, "Sent.")]
ANSWER = "It is delayed in Bergen, with 1,200.5 km left."


@pytest.fixture
def tasks(rawgate):
    def tasks(*options):
        done = rawgate("eval", "--from-audit", "log", "--json", "-", *options)
        assert done.status == 0, done.err
        return [json.loads(line) for line in done.out.splitlines()]

    return tasks


@pytest.fixture
def passes(tasks, evaluate, server):
    """Whether the log's last task passes when the model makes these replies."""

    def passes(*replies):
        server.play(*[says(reply) if isinstance(reply, str) else calls(reply) for reply in replies])
        done = evaluate(tasks(), "--fresh")
        assert done.status == 0, done.err
        return list(done.model["passes"].values()) == [1]

    return passes


@pytest.fixture
def chats(rawgate):
    """Three turns, one of them twice, among lines that give no task."""
    a, b, again, c = (turn(name, f"Say {name}.", [], "No.", conversation=name) for name in "abbc")
    mistyped = entry("typo", GO, None, outcome="model_not_found", generations=0)
    write(*a, entry("unread", None, None), *b, *again, mistyped, *c)
    with Path("log").open("a") as log:
        log.write(json.dumps(a[0])[:40])
    return lambda *options: rawgate("eval", "--from-audit", "log", *options)


@pytest.mark.parametrize("form", [(), ("--json", "-")], ids=["yaml", "jsonl"])
@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ("", "c"),
        ("--last 2", "bc"),
        ("--all", "abc"),
        ("--entry c --entry a --entry c", "ca"),
        ("--conversation a", "a"),
        ("--text say --since 2027-01-01", "abc"),
    ],
)
def test_the_chosen_turns_make_one_suite_even_when_appended_twice(chats, options, ids, form):
    Path("suite").write_text(chats(*options.split(), *form).out * 2)
    assert [task.id for task in load(Path("suite"))] == list(ids)


def test_what_is_left_out_is_named(chats):
    said = chats("--all").err
    assert "typo is left out: it reached no model (model_not_found)" in said
    assert "Duplicates left out: 1" in said and "log, line 7: it is torn" in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--entry a --entry x", "is `x`"),
        ("--entry a --entry unread", "no conversation"),
        ("--all --last 1", "one of"),
        ("--marked good", "no turn"),
    ],
)
def test_a_wrong_choice_prints_no_task(chats, options, message):
    done = chats(*options.split())
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_each_user_turn_is_one_task_although_runs_share_an_id_and_interleave(tasks):
    first = turn("first", "Where is P-7?", STEPS, ANSWER)
    helper = turn("helper", "Find P-8.", [("track", {"code": "P-8"}, "Lost.")], "It is lost.")
    second = turn("second", "Thanks.", [], "You are welcome.", before=history(first))
    write(first[0], helper[0], first[1], helper[1], first[2], *second)
    made = {task["id"]: task for task in tasks("--all")}
    assert made.keys() == {"first", "helper", "second"}
    assert [result["result"] for result in made["first"]["results"]] == [FOUND, "Sent."]
    assert [len(made[name]["messages"]) for name in ("first", "second")] == [1, 7]
    assert [task["id"] for task in tasks("--tool", "mail")] == ["first"]


def test_an_entry_gives_its_one_request(tasks):
    write(*turn("t", "Where is P-7?", STEPS, ANSWER))
    [task] = tasks("--entry", "t.1")
    assert (len(task["messages"]), "results" in task) == (3, False)
    assert [call["name"] for call in task["expect"]["calls"]] == ["mail"]


@pytest.mark.parametrize(
    ("replies", "passing"),
    [
        ([TRACK, MAIL, ANSWER], True),
        ([TRACK, ("mail", {"to": "ann@example.com", "body": "Late!"}), "BERGEN: delayed, 1200.50 to go."], True),
        ([TRACK, ("mail", MAIL[1] | {"urgent": False}), ANSWER], True),
        ([TRACK, ("mail", MAIL[1] | {"urgent": True}), ANSWER], False),
        ([TRACK, ("mail", MAIL[1] | {"to": "anne@example.com"}), ANSWER], False),
        ([("track", {"code": "P-77"}), MAIL, ANSWER], False),
        ([TRACK, ANSWER], False),
        ([TRACK, MAIL, "Sorry, I couldn't find it."], False),
        ([TRACK, MAIL, "It is delayed in Bergen, with 11,200.5 km left."], False),
        ([TRACK, MAIL, "It is on time in Bergen, with 1,200.5 km left."], False),
    ],
)
def test_given_values_and_facts_must_match_and_free_text_need_not(passes, replies, passing):
    write(*turn("t", "Where is P-7? Tell its owner.", STEPS, ANSWER))
    assert passes(*replies) == passing


@pytest.mark.parametrize(
    ("then", "now", "passing"),
    [
        ("1. Hello there.\n2. Bye.", "Good morning.", True),
        ("Hello there.", "I'm sorry, I can't.", False),
        ("Hello there.", " ", False),
        ("Which parcel?", "Do you have its code?", True),
        ("Which parcel?", "It is in Oslo.", False),
        ("I cannot do that.", "Sorry, no.", True),
    ],
)
def test_an_answer_without_facts_must_be_of_its_kind(passes, then, now, passing):
    write(*turn("t", "Hi.", [], then))
    assert passes(now) == passing


def test_a_call_that_failed_and_was_put_right_is_allowed_but_not_required(passes):
    slip = ("track", {"code": "7", "days": "x"})
    write(*turn("t", "Where is P-7?", [(*slip, "Error: bad code"), ("teleport", {}, "Error"), (*TRACK, FOUND)], ANSWER))
    assert passes(slip, ("teleport", {}), TRACK, ANSWER)
    assert passes(TRACK, ANSWER)


def test_a_turn_that_ended_in_an_error_needs_a_reply(passes):
    write(entry("t", GO, None, outcome="invalid_tool_call"))
    assert (passes(TRACK), passes("Which one?"), passes("")) == (True, True, False)


WRONG_TRACK = ("track", {"code": "P-8"})


@pytest.mark.parametrize(
    ("steps", "answer", "options", "again", "right"),
    [
        ([(*TRACK, FOUND)], "Sorry, no luck.", [], [TRACK, "I am unable to say."], [TRACK, ANSWER]),
        ([(*TRACK, FOUND)], "It has 999 km left.", [], [TRACK, "999 km."], [TRACK, ANSWER]),
        ([], "I have told her.", [], ["She knows now."], [MAIL]),
        ([(*WRONG_TRACK, "Oslo")], "It is in Oslo.", [], [WRONG_TRACK, "Oslo."], [TRACK, "It is in Bergen."]),
        (
            [(*WRONG_TRACK, "Oslo")],
            "Oslo.",
            ["--call", 'track {"code": "P-7"}'],
            [TRACK, WRONG_TRACK, "."],
            [TRACK, "."],
        ),
        ([], "Done.", ["--call", "mail"], [TRACK], [MAIL]),
        ([(*TRACK, FOUND)], "Sorry.", ["--call", "track"], [TRACK, "Sorry."], [TRACK, ANSWER]),
    ],
    ids=["apology", "made up", "no call", "wrong call", "right call", "right tool", "right call made"],
)
def test_a_wrong_turn_gives_a_task_that_it_fails(rawgate, passes, steps, answer, options, again, right):
    write(*turn("t", "Where is P-7, not P-8?", steps, answer))
    assert rawgate("audit", "log", "--id", "t", "--mark", "wrong", *options).status == 0
    assert not passes(*[step[:2] for step in steps], answer)
    assert not passes(*again)
    assert passes(*right)


def test_an_extraction_must_keep_the_values_that_the_user_gave(passes):
    [logged] = turn("t", "Ann is 34.", [], '{"name": "Ann", "age": 34, "summary": "An adult."}')
    schema = {"type": "object", "required": ["name", "age", "summary"]}
    logged["request"]["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    write(logged)
    assert passes('{"name": "ann", "age": 34, "summary": "A person."}')
    assert not passes('{"name": "Ann", "age": 43, "summary": "An adult."}')


def test_of_equal_turns_the_marked_one_is_kept(rawgate, tasks):
    timed = [[(*TRACK, f'{{"city": "Bergen", "took": {n}}}')] for n in range(3)]
    write(*[each for n, steps in enumerate(timed) for each in turn(f"t{n}", "Where is P-7?", steps, "In Bergen.")])
    rawgate("audit", "log", "--id", "t1.0", "--mark", "good", "--note", "fine")
    assert [(task["id"], task["tags"], task["note"]) for task in tasks("--all")] == [("t1", ["good"], "fine")]
