import json
from pathlib import Path

import pytest

from evaluation.endpoint import says

TASKS = [{"id": name, "prompt": name, "expect": {"answer": "yes"}} for name in "pq"]
SAVED = Path("suite.results.jsonl")


def gateway(version="1", settings="s", revision="r", tracks_weights=True):
    shown = {"version": version, "settings": settings, "revision": revision, "tracks_weights": tracks_weights}
    return {"/v1/models/a": {"id": "a", "rawgate": shown}}


def ollama(digest="d", version="0.24.0"):
    return {"/api/tags": {"models": [{"name": "a:latest", "digest": digest}]}, "/api/version": {"version": version}}


def llama_server(marker="<__media_x__>", **more):
    return {"/props": {"model_path": "a.gguf", "chat_template": "t", "media_marker": marker, **more}}


def vllm(root):
    return {"/v1/models": {"data": [{"id": "a", "root": root}]}}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (gateway(), gateway(revision="new")),
        (gateway(), gateway(settings="new")),
        (gateway(), gateway(version="2")),
        (ollama(), ollama(digest="new")),
        (ollama(), ollama(version="0.30.0")),
        (llama_server(), llama_server("<__media_y__>")),
        (vllm("old"), vllm("new")),
    ],
)
@pytest.mark.parametrize(("options", "status"), [((), 0), (("--min-pass", "1"), 1)])
def test_trials_do_not_stand_for_what_did_not_serve_them(evaluate, server, before, after, options, status):
    server.pages = before
    assert evaluate(TASKS, *options).status == 0
    server.pages, server.script = after, lambda _: says("no")
    done = evaluate(TASKS, *options)
    assert (done.status, done.model["passes"]) == (status, {"p": 0, "q": 0})
    assert "have changed" in done.err


@pytest.mark.parametrize(
    ("before", "after"),
    [(gateway(), gateway()), (ollama(), ollama()), (llama_server(), llama_server(is_sleeping=True))],
)
def test_min_pass_reuses_trials_of_the_same_weights(evaluate, server, before, after):
    server.pages = before
    evaluate(TASKS)
    server.pages = after
    assert evaluate(TASKS, "--min-pass", "1").status == 0
    assert server.prompts == ["p", "q"]


@pytest.mark.parametrize(
    "pages",
    [
        {},
        vllm("a"),
        gateway(tracks_weights=False),
        llama_server("<__media__>"),
        ollama() | {"/ready": {"backends": {}}},
    ],
)
def test_trials_of_unproven_origin_resume_but_do_not_meet_min_pass(evaluate, server, pages):
    server.pages = pages
    evaluate(TASKS)
    server.script = lambda _: says("no")
    resumed = evaluate(TASKS)
    assert resumed.model["passes"] == {"p": 1, "q": 1}
    assert "nothing shows that 2 saved trials" in resumed.err
    assert evaluate(TASKS, "--min-pass", "1").status == 1


def test_trials_saved_without_an_origin_resume_but_do_not_meet_min_pass(evaluate, server):
    server.pages = gateway()
    evaluate(TASKS)
    lines = [json.loads(line) for line in SAVED.read_text().splitlines()]
    SAVED.write_text("".join(json.dumps({k: v for k, v in line.items() if k != "origin"}) + "\n" for line in lines))
    server.script = lambda _: says("no")
    assert evaluate(TASKS).model["passes"] == {"p": 1, "q": 1}
    assert evaluate(TASKS, "--min-pass", "1").status == 1


def test_a_model_that_is_replaced_during_a_run_is_unfinished(evaluate, server):
    def replace_at_the_second(_):
        server.pages = ollama("new" if len(server.requests) > 1 else "d")
        return says("yes")

    server.pages, server.script = ollama(), replace_at_the_second
    done = evaluate(TASKS, "--min-pass", "0.5")
    assert (done.status, done.model["passes"]) == (2, {"p": 1})
    assert "during the run" in done.err
