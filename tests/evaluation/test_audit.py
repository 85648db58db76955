import json
from pathlib import Path

import pytest

from rawgate.suites.loading import load

REQUEST = {"messages": [{"role": "user", "content": "Go."}], "tools": [{"type": "function", "function": {"name": "f"}}]}
REPLY = {"message": {"role": "assistant", "content": "No."}}


def line(name, request=REQUEST, reply=REPLY):
    return json.dumps({"version": 1, "record": {"request_id": name}, "request": request, "reply": reply}) + "\n"


@pytest.fixture
def from_audit(rawgate):
    Path("log").write_text(line("a") + line("unread", None, None) + line("b") + line("b") + line("c") + line("d")[:40])
    return lambda *options: rawgate("eval", "--from-audit", "log", *options)


@pytest.mark.parametrize("form", [(), ("--json", "-")], ids=["yaml", "jsonl"])
@pytest.mark.parametrize(
    ("options", "ids"),
    [("", "c"), ("--last 2", "bc"), ("--last 9", "abc"), ("--all", "abc"), ("--entry c --entry a --entry c", "ca")],
)
def test_the_chosen_entries_make_one_suite(from_audit, options, ids, form):
    Path("suite").write_text(from_audit(*options.split(), *form).out)
    assert [task.id for task in load(Path("suite"))] == list(ids)


def test_lines_that_are_left_out_are_named(from_audit):
    assert "are left out: 2, 6." in from_audit("--all").err
    assert "are left out: 6." in from_audit("--last", 2).err


def test_failed_requests_are_named(from_audit):
    Path("log").write_text(line("a") + line("b", reply=None))
    assert "where the request failed: b." in from_audit("--all").err


@pytest.mark.parametrize(
    ("options", "message"),
    [("--entry a --entry x", "is `x`"), ("--entry a --entry unread", "no conversation"), ("--all --last 1", "one of")],
)
def test_a_wrong_choice_prints_no_task(from_audit, options, message):
    done = from_audit(*options.split())
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_the_tools_that_clients_sent_get_advice(from_audit):
    assert from_audit("--all", "--advise").out.startswith("f: has no description.")
