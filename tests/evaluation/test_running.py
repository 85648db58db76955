import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from evaluation.endpoint import calls, listening, says
from monitoring.programs import eventually
from rawgate.commands.evaluation import results
from rawgate.suites.loading import load
from support.backend import Backend

TASKS = [{"id": name, "prompt": name, "tags": [tag], "expect": {"answer": "yes"}} for name, tag in ("px", "qx", "ry")]
SAVED = Path("suite.results.jsonl")


def test_a_run_killed_halfway_resumes_with_no_trial_lost_or_run_twice(evaluate, server):
    Path("suite.jsonl").write_text("\n".join(map(json.dumps, TASKS)))
    reached, killed = threading.Event(), threading.Event()

    def hang_on_the_fourth(_):
        if len(server.requests) == 4:
            reached.set()
            killed.wait(120)
        return says("yes")

    server.script = hang_on_the_fourth
    command = [sys.executable, "-m", "rawgate", "eval", "suite.jsonl", "--url", server.url, "--model", "a", "-k", "2"]
    with subprocess.Popen(command) as process:
        try:
            assert reached.wait(120)
            assert "another run is writing" in evaluate(TASKS, k=2).err
        finally:
            process.kill()
    killed.set()
    assert process.returncode == -9
    server.requests.clear()
    assert evaluate(TASKS, k=2).model["passes"] == {"p": 2, "q": 2, "r": 2}
    assert server.prompts == ["q", "r", "r"]
    assert len(SAVED.read_text().splitlines()) == 6


def test_a_file_cut_at_any_byte_keeps_its_whole_lines_and_can_be_added_to(evaluate, server):
    server.script = lambda _: says("yés \u2028")
    evaluate(TASKS[:2])
    whole, everything = SAVED.read_bytes(), results.read(SAVED)
    for length in range(len(whole) + 1):
        SAVED.write_bytes(whole[:length])
        with results.appending(SAVED) as store:
            assert len(store.saved) == whole[: length + 1].count(b"\n")
            for key in list(everything)[len(store.saved) :]:
                store.add(key, everything[key])
        assert SAVED.read_bytes() == whole


@pytest.mark.parametrize("text", ["my notes", '{"version":2,"endpoint":"x"}\n', '{"version":1,"endpoint":\n{}'])
def test_a_file_that_is_not_ours_is_refused_and_left_alone(evaluate, text):
    SAVED.write_text(text)
    done = evaluate(TASKS)
    assert (done.status, SAVED.read_text()) == (2, text)
    assert "suite.results.jsonl, line 1" in done.err


def test_an_edited_prompt_runs_again_and_an_edited_expectation_is_judged_again(evaluate, server):
    evaluate(TASKS)
    done = evaluate([TASKS[0] | {"prompt": "new"}, TASKS[1] | {"expect": {"answer": "no"}}, TASKS[2]])
    assert server.prompts == ["p", "q", "r", "new"]
    assert done.model["passes"] == {"p": 1, "q": 0, "r": 1}
    assert "Reusing 2 of 3" in done.err


def test_results_from_one_endpoint_do_not_stand_for_another(evaluate):
    evaluate(TASKS)
    with listening() as other:
        evaluate(TASKS, url=other.url)
    assert other.prompts == ["p", "q", "r"]


def test_fresh_runs_everything_again_and_keeps_the_old_results(evaluate, server):
    evaluate(TASKS)
    old = SAVED.read_text()
    evaluate(TASKS, "--fresh")
    assert (len(server.requests), Path(f"{SAVED}.1").read_text()) == (6, old)


@pytest.mark.parametrize("status", [401, 404, 429, 500, 502, 503])
def test_an_outage_is_not_scored_and_the_run_resumes_after_it(evaluate, server, status):
    def break_down(request):
        server.outage = (status, "out of order") if len(server.requests) > 3 else None
        return server.outage or says("yes")

    server.script = break_down
    done = evaluate(TASKS, "--min-pass", "0.5", k=2)
    assert (done.status, done.model["passes"], done.model["failures"]) == (2, {"p": 2}, [])
    assert "out of order" in done.err
    server.outage, server.script = None, lambda _: says("yes")
    assert evaluate(TASKS, k=2).model["passes"] == {"p": 2, "q": 2, "r": 2}


def test_an_endpoint_that_is_gone_gives_no_score(evaluate):
    with listening() as gone:
        pass
    done = evaluate(TASKS, "--html", "report.html", url=gone.url)
    assert (done.status, done.model["overall"]["success"], SAVED.read_text()) == (2, None, "")
    assert f"{gone.url} does not answer" in Path("report.html").read_text()


def test_an_error_from_a_working_endpoint_is_a_failure_and_is_not_retried(evaluate, server):
    server.play((500, "cannot parse the call"), says("yes"), says("yes"))
    assert evaluate(TASKS).model["passes"] == {"p": 0, "q": 1, "r": 1}


def test_a_bad_gateway_is_retried_and_fails_only_the_task_that_always_causes_it(evaluate, server):
    server.play((502, "once"), says("yes"), *[(502, "always")] * 3, says("yes"))
    assert evaluate(TASKS).model["passes"] == {"p": 1, "q": 0, "r": 1}


def test_an_endpoint_that_refuses_max_tokens_is_not_taken_to_be_down(evaluate, server):
    server.outage = 400, "Use max_completion_tokens instead."
    assert evaluate(TASKS).model["passes"] == {"p": 1, "q": 1, "r": 1}


def test_models_run_in_turn_with_one_in_memory(evaluate, server):
    server.loaded.add("b")
    evaluate(TASKS, "--model", "b")
    assert ([request["model"] for request in server.requests], server.most_loaded) == (list("aaabbb"), 1)


def test_a_model_that_stays_loaded_is_reported(evaluate, server, monkeypatch):
    monkeypatch.setattr("rawgate.commands.evaluation.endpoint.UNLOAD_SECONDS", 0)
    server.unloads = False
    assert "did not unload a" in evaluate(TASKS, "--model", "b").err


def test_the_key_is_sent_but_not_saved_and_proxies_are_ignored(evaluate, server, monkeypatch):
    with listening() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("no_proxy", "")
        done = evaluate(TASKS, "--api-key", "secret", url=f"{server.url}/v1/")
    assert (done.status, proxy.headers) == (0, [])
    assert {headers["Authorization"] for headers in server.headers} == {"Bearer secret"}
    assert "secret" not in SAVED.read_text() + Path("report.json").read_text()


@pytest.mark.parametrize(("least", "status"), [("0.66", 0), ("0.7", 1), ("70", 2)])
def test_min_pass_gates_on_passing_every_time(evaluate, server, least, status):
    server.play(says("no"), *[says("yes")] * 5)
    assert evaluate(TASKS, "--min-pass", least, k=2).status == status


@pytest.mark.parametrize("target", ["suite.jsonl", SAVED, "."])
def test_a_report_may_not_overwrite_the_suite_or_the_results(evaluate, server, target):
    assert (evaluate(TASKS, "--html", target).status, server.requests) == (2, [])


@pytest.mark.parametrize("form", [[], ["--json", "-"]])
def test_an_audit_entry_becomes_a_task_that_replays_through_the_gateway(rawgate, start, tmp_path, form):
    log, arguments = tmp_path / "audit.jsonl", {"code": "1e5", "where": {"$gt": 3}, "day": "2027-01-31"}
    gateway = start(config={"audit_log": str(log)})
    gateway.backend.play(f"<tool_call>\n{json.dumps({'name': 'find', 'arguments': arguments})}\n</tool_call>")
    task = {"id": "t", "prompt": "Find it.", "tools": [{"name": "find", "parameters": {"type": "object"}}]}
    Path("first.jsonl").write_text(json.dumps(task | {"expect": {"calls": [{"name": "find"}]}}))
    options = "--url", gateway.url, "--model", "m", "-k", 1, "--min-pass", 1
    assert rawgate("eval", "first.jsonl", *options).status == 0
    entry = eventually(lambda: log.read_text().splitlines()[1:], "the entry")[0]
    wanted = json.loads(entry)["record"]["request_id"]
    Path("second").write_text(rawgate("eval", "--from-audit", log, "--entry", wanted, *form).out)
    assert rawgate("eval", "second", *options).status == 0
    original, replayed = gateway.backend.prompts
    assert replayed == original
    gateway.backend.play("I would rather not.")
    assert rawgate("eval", "second", *options, "--fresh").status == 1
    assert "no audit-log entry whose" in rawgate("eval", "--from-audit", log, "--entry", "other").err


def test_every_example_task_can_be_passed_and_failed(rawgate, server):
    path = Path(__file__).parents[2] / "examples/helpdesk.yaml"
    first, second, third = (("track_parcel", {"parcel": f"PX-{number}"}) for number in (204, 977, 631))
    server.play(
        *[calls(first), calls(("book_pickup", {"city": "oslo", "date": "2027-03-04"})), calls(second, first)],
        *[says("Shakespeare."), says("Where and when?"), calls(second), says("In Tromsø.")],
        *[calls(("find_order", {"order": 5120})), calls(third), says("In Bergen.")],
        says('{"order": 7781, "item": "Kettle"}'),
        *[calls(("find_order", {"order": 1}))] * 30,
    )
    done = rawgate("eval", path, "--url", server.url, "--model", "good", "--model", "bad", "-k", 1, "--json", "-")
    passes = [list(model["passes"].values()) for model in json.loads(done.out)["models"]]
    assert passes == [[1] * len(load(path)), [0] * len(load(path))]


def test_two_entries_of_one_model_get_no_warning(start, evaluate):
    config = {"models": {name: {"family": "qwen2.5", "model": "m:latest"} for name in "ab"}}
    done = evaluate(TASKS, "--model", "b", url=start(Backend("llama-server"), config).url)
    assert (done.status, "Warning" in done.err) == (0, False)
