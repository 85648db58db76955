import pytest

from attempts.plans import play
from support.chat import ASK, hermes, step, tool

ANY = {"type": "object"}


def again(results, name="read", arguments=None, **entry):
    """The error code, if any, when a call that has had these results is made once more."""
    arguments = arguments or {"path": "a"}
    steps = [step(result, f"c{number}", name, arguments) for number, result in enumerate(results)]
    played = play(hermes(name, arguments), messages=sum(steps, ASK), tools=[tool(name, ANY)], entry=entry)
    return played.error and played.error.code


def together(*steps):
    return [{"role": "assistant", "tool_calls": [s[0]["tool_calls"][0] for s in steps]}, *(s[1] for s in steps)]


@pytest.mark.parametrize(
    "result",
    [
        "Chunk ID: 0071{n}9\nWall time: 0.0{n} seconds\nOutput:\nx = 4",
        '{{"rows": [], "took_ms": 1{n}, "requestId": "r{n}"}}',
        '{{"rows": [], "fetched_at": 176700000{n}, "elapsedSeconds": {n}}}',
        "[2026-03-01T10:00:0{n}Z] nothing found",
        "1 failed in 0.4{n}s",
        "no match (trace 123e4567-e89b-12d3-a456-42661417400{n}, {n}2 ms)",
        r'{{"text": "{{\"rows\": [], \"request_id\": \"a{n}\"}}"}}',
        '{{"rows": [], "created": 176700000{n}}}',
        "Started with PID 411{n}\nreal 0m0.00{n}s",
        "TypeError: <Row object at 0x7f3a2c00{n}0> is not iterable",
    ],
)
def test_ids_times_and_timings_do_not_hide_a_loop(result):
    assert again([result.format(n=n) for n in (1, 2)]) == "tool_loop"


@pytest.mark.parametrize(
    "result",
    [
        '{{"position": {n}}}',
        "{n} failed in 0.41s",
        '{{"eta_seconds": {n}0}}',
        "valid: {n}",
        "{n}0% done",
        '{{"time_left": {n}0}}',
        '{{"times": {n}}}',
        '{{"timeouts": {n}}}',
        '{{"created": {n}}}',
    ],
)
def test_a_changing_count_is_progress(result):
    assert again([result.format(n=n) for n in (3, 2, 1)]) is None


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("shell", {"command": "sleep 2; cat up.txt"}),
        ("shell", {"command": ["sleep", "2"]}),
        ("order_status", {"order": "1"}),
        ("scrollPage", {"direction": "down"}),
        ("browser_press_key", {"key": "Tab"}),
        ("computer", {"action": "key", "text": "Down"}),
        ("click", {"label": "Next page"}),
        ("click", {"label": "Load more"}),
        ("page_down", {"window": "1"}),
        ("keyboard", {"key": "PageDown"}),
        ("move", {"direction": "north"}),
        ("shell", {"command": 'sleep "$DELAY"; cat up.txt'}),
        ("shell", {"command": "tmux send-keys Down"}),
    ],
)
def test_waiting_and_stepping_are_allowed_up_to_their_own_limit(name, arguments):
    assert again(["ok"] * 7, name, arguments, max_polls=8) is None
    assert again(["ok"] * 8, name, arguments, max_polls=8) == "tool_loop"


@pytest.mark.parametrize("arguments", [{"command": "cat sleep.py"}, {"query": "next train to Oslo"}, {"key": "user"}])
def test_a_mention_of_sleep_or_steps_is_no_licence(arguments):
    assert again(["none"] * 2, "lookup", arguments) == "tool_loop"


def test_equal_calls_in_one_step_count_once():
    history = [*ASK, *together(step("ok", "a"), step("ok", "b"))]
    assert play(hermes(), messages=history, tools=[tool()]).calls
    history += together(step("ok", "c"), step("ok", "d"))
    assert play(hermes(), messages=history, tools=[tool()]).error.code == "tool_loop"


@pytest.mark.parametrize(("text", "is_loop"), [("SELECT{}x FROM t", True), ("if a:\n{}b()", False)])
def test_spacing_does_not_hide_a_loop_but_indentation_is_a_change(text, is_loop):
    def arguments(number):
        return {"text": text.format(" " * number)}

    steps = [together(step("Lost.", f"a{n}"), step("4", f"b{n}", "run", arguments(n))) for n in (1, 2)]
    output = hermes() + hermes("run", arguments(3))
    played = play(output, messages=[*ASK, *steps[0], *steps[1]], tools=[tool(), tool("run", ANY)])
    assert bool(played.error) == is_loop


def test_a_loop_gets_as_many_notes_as_the_entry_says():
    history = [*ASK, *step("Lost.", "a"), *step("Lost.", "b")]
    outputs = (hermes(), hermes(), hermes(), "It is lost.")
    assert play(*outputs, messages=history, tools=[tool()], entry={"loop_notes": 3}).text == "It is lost."
    assert play(*outputs, messages=history, tools=[tool()], entry={"loop_notes": 2}).error.code == "tool_loop"


@pytest.mark.parametrize(
    "result",
    [
        '{{"id": 10{n}}}',
        '{{"accountId": "a{n}", "status": "active", "took_ms": {n}}}',
        "Created the account with id 10{n}.",
        "123e4567-e89b-12d3-a456-42661417400{n}",
    ],
)
def test_a_new_id_is_progress(result):
    assert again([result.format(n=n) for n in (1, 2)]) is None


@pytest.mark.parametrize("result", ['{{"error": "denied", "id": 10{n}}}', '{{"id": "q{n}", "rows": []}}'])
def test_the_id_of_a_failure_or_an_empty_result_is_no_progress(result):
    assert again([result.format(n=n) for n in (1, 2)]) == "tool_loop"
