import json
import random
from pathlib import Path

import pytest

from evaluation.endpoint import listening, says
from rawgate.commands.evaluation.intervals import paired, tasks_to_decide

TASKS = [{"id": f"t{n}", "prompt": str(n), "expect": {"answer": "yes"}} for n in range(12)]


def right_below(server, count):
    server.script = lambda body: says("yes" if int(body["messages"][0]["content"]) < count else "<b>no</b>")


@pytest.fixture
def compare(evaluate, server):
    def compare(then, now, tasks=TASKS, *options):
        right_below(server, then)
        evaluate(TASKS)
        Path("report.json").rename("before.json")
        right_below(server, now)
        return evaluate(tasks, "--against", "before.json", *options)

    return compare


@pytest.mark.parametrize(
    ("then", "now", "word", "status"),
    [(12, 3, "worse", 1), (3, 12, "better", 0), (12, 10, "undecided", 0), (6, 6, "undecided", 0)],
)
def test_the_verdict_is_one_word_and_saved_trials_do_not_hide_it(compare, then, now, word, status):
    done = compare(then, now)
    [comparison] = json.loads(Path("report.json").read_text())["comparisons"]
    assert (comparison["verdict"], done.status, len(comparison["flips"])) == (word, status, abs(then - now))
    assert comparison["difference"]["value"] == pytest.approx((now - then) / 12)
    assert f"\n{word}: " in done.out
    assert ("more tasks would" in done.out) == (word == "undecided")


def test_a_task_that_flipped_is_shown_with_both_transcripts(compare):
    done = compare(12, 11, TASKS, "--html", "page.html")
    assert "t11 fell" in done.out and "t10" not in done.out
    assert any("assistant yes" in line and "assistant <b>no</b>" in line for line in done.out.splitlines())
    page = Path("page.html").read_text()
    assert "<dd>yes</dd>" in page and "<dd>&lt;b&gt;no&lt;/b&gt;</dd>" in page
    assert "Success against seconds" in page


def test_an_edited_task_is_no_evidence(compare):
    edited = [task | {"expect": {"answer": "maybe"}} for task in TASKS[:9]]
    done = compare(12, 12, [*edited, *TASKS[9:]])
    assert done.status == 0 and "9 more are left out" in done.out


def test_a_change_of_settings_is_what_is_compared(compare):
    assert compare(12, 0, [task | {"request": {"temperature": 1}} for task in TASKS]).status == 1


def test_a_baseline_of_other_tasks_is_refused_before_the_run(compare, server):
    done = compare(12, 12, [TASKS[0] | {"id": "new"}])
    assert (done.status, len(server.requests)) == (2, 12)


def test_a_report_without_the_newer_fields_is_a_baseline(compare, evaluate):
    compare(12, 0)
    report = json.loads(Path("before.json").read_text())
    for key in ("digests", "comparisons"):
        del report[key]
    for key in ("url", "passing"):
        del report["models"][0][key]
    Path("before.json").write_text(json.dumps(report), "utf-8-sig")
    done = evaluate(TASKS, "--against", "before.json")
    assert done.status == 1 and "kept no transcript" in done.out


def test_two_endpoints_are_compared_in_one_run(evaluate, server):
    with listening() as other:
        right_below(other, 2)
        done = evaluate(TASKS, "--url", other.url)
        assert "do not pair up" in evaluate(TASKS, *["--url", other.url] * 2, "--model", "b").err
    assert [(model["url"], sum(model["passes"].values())) for model in done.models] == [
        (server.url, 12),
        (other.url, 2),
    ]
    assert done.status == 1 and f"worse: a at {other.url.removeprefix('http://')} against" in done.out


@pytest.mark.parametrize("size", [5, 12, 40])
def test_chance_seldom_gives_a_verdict(size):
    draw = random.Random(size)

    def is_decided():
        rates = [draw.random() for _ in range(size)]
        found = paired([(draw.random() < rate) - (draw.random() < rate) for rate in rates])
        return found.low > 0 or found.high < 0

    assert sum(is_decided() for _ in range(2000)) <= 100


def test_as_many_more_tasks_as_are_named_do_decide():
    changes = [-1, -1, -1, 1, 0, 0, 0, 0, 0, 0]
    needed = len(changes) + tasks_to_decide(changes)
    assert paired(changes * (needed // 10 + 1)).high < 0 < paired(changes * (needed // 10 - 1)).high
