import json
import shutil
from pathlib import Path

import pytest

from evaluation.logs import history, turn, write

STEP = ("track", {"code": "P-7"}, "Bergen")
MARKS = Path("log.marks")


@pytest.fixture
def audit(rawgate):
    first = turn("a", "Where is P-7?", [STEP], "In Bergen.")
    write(
        *first,
        *turn("b", "And now?", [], "Gone.", before=history(first)),
        *turn("c", "Hi.", [], "Hi.", conversation="d"),
    )
    return lambda *options: rawgate("audit", "log", *options)


def marked(audit, verdict):
    return [json.loads(line)["record"]["request_id"] for line in audit("--marked", verdict, "--json").out.splitlines()]


def test_a_good_conversation_is_good_throughout_and_a_wrong_one_at_its_end(audit):
    audit("--conversation", "c", "--mark", "good")
    assert (marked(audit, "good"), marked(audit, "wrong")) == (["a.0", "a", "b"], [])
    before = MARKS.read_bytes()
    assert "last turn" in audit("--conversation", "c", "--mark", "wrong").out
    assert (marked(audit, "good"), marked(audit, "wrong")) == (["a.0", "a"], ["b"])
    assert MARKS.read_bytes().startswith(before)
    assert MARKS.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("loses", [lambda: write(*turn("z", "Bye.", [], "Bye.")), Path("log").unlink])
def test_a_marked_turn_outlasts_its_log(rawgate, audit, loses):
    audit("--id", "a.0", "--mark", "good", "--note", "as it should be")
    loses()
    assert "good as it should be" in audit("--id", "a").out
    assert "Bergen" in rawgate("eval", "--from-audit", "log", "--marked", "good").out


def test_a_torn_mark_costs_no_other(audit):
    audit("--id", "a", "--mark", "good")
    MARKS.write_bytes(MARKS.read_bytes() + b'{"version":1,"ti')
    audit("--id", "c", "--mark", "good")
    assert marked(audit, "good") == ["a.0", "a", "c"]
    assert "log.marks, line 2: it is torn" in audit().err


def test_marks_of_a_later_format_are_refused(audit):
    MARKS.write_text('{"version": 2}\n')
    assert "only version 1 of marks" in audit().err


def test_marks_of_version_1_open(rawgate):
    shutil.copy(Path(__file__).parents[1] / "released/marks-1.jsonl", MARKS)
    [task] = map(json.loads, rawgate("eval", "--from-audit", "log", "--json", "-").out.splitlines())
    assert (task["tags"], task["note"]) == (["wrong"], "the other parcel")
    assert task["expect"]["calls"] == [{"name": "track", "arguments": {"$has": {"code": {"$equals": "P-8"}}}}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--mark", "good"], "choose the turns"),
        (["--mark", "good", "--id", "nothing"], "nothing was marked"),
        (["--mark", "wrong", "--id", "a", "--call", "trak"], "no tool named `trak`"),
        (["--mark", "wrong", "--id", "a", "--call", "track {code}"], "expected a call such as"),
        (["--mark", "wrong", "--last", 2, "--call", "track"], "2 turns match"),
        (["--mark", "good", "--id", "a", "--call", "track"], "Only a wrong turn"),
        (["--note", "x"], "go with --mark"),
    ],
)
def test_a_slip_marks_nothing(audit, options, message):
    done = audit(*options)
    assert (done.status, MARKS.exists()) == (2, False)
    assert message in done.err
