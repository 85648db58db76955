"""Shutdown, wedged servers, and what is kept in memory."""

import gc
import json
import resource
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from monitoring.programs import eventually, free_address
from rawgate.counting.tally import Tally
from rawgate.models import opened, upstream
from rawgate.server import connection
from support.backend import Backend, FakeModel, Output, listening
from support.chat import ASK, Client, hermes, tool
from support.gateway import serving

KEYS = [{"name": "agent", "key": "agent"}, {"name": "ops", "key": "ops", "role": "operator"}]
OPERATOR = {"x-api-key": "ops"}


@pytest.fixture
def twins():
    """A gateway before two servers. It gives the one that the conversation is on first."""
    with ExitStack() as stack:

        def twins(**entry):
            servers = [stack.enter_context(listening(Backend())) for _ in "ab"]
            backends = {name: {"url": server.url} for name, server in zip("ab", servers, strict=True)}
            config = {"backends": backends, "defaults": {"family": "qwen2.5", **entry}, "api_keys": KEYS}
            gateway = stack.enter_context(Client(stack.enter_context(serving(config)), None))
            gateway.headers["x-api-key"] = "agent"
            assert gateway.chat().status == 200
            return gateway, *sorted(servers, key=lambda server: not server.requests)

        yield twins


def states(gateway):
    return sorted(gateway.get("/ready").json()["backends"].values())


def waiting(gateway):
    return gateway.get("/approvals", headers=OPERATOR).json()


@pytest.mark.parametrize(("entry", "first"), [({"stall_seconds": 0.02}, 200), ({"timeout_seconds": 1}, 422)])
def test_a_server_that_generates_nothing_is_passed_over_until_it_does(twins, entry, first):
    gateway, used, idle = twins(**entry)
    used.play(Output(wait=99))
    used.probe = Output("x", wait=2)
    if first == 200:
        used.probe = Output("x", wait=99)
    assert gateway.chat([{"role": "user", "content": ASK[0]["content"]}]).status == first
    assert (gateway.chat().status, len(used.requests), states(gateway)) == (200, 1, ["down", "ok"])
    used.probe = Output("x")
    used.play("Back.")
    eventually(lambda: gateway.chat().text == "Back.", "the conversation's return")
    assert states(gateway) == ["ok", "ok"] and idle.requests


def test_a_request_that_fails_everywhere_moves_no_conversation(twins):
    gateway, used, idle = twins()
    for server in (used, idle):
        server.play(Output("bad input", status=500), "Done.")
    assert gateway.chat().status == 502
    assert (gateway.chat().status, len(used.requests), len(idle.requests)) == (200, 2, 1)


@pytest.mark.parametrize(
    ("twin", "status", "code"), [("I was not allowed.", 200, None), (Output("no", status=500), 422, "call_refused")]
)
def test_a_refusal_outlasts_its_server(twins, twin, status, code):
    gateway, used, idle = twins(approve=["track"])
    used.play(hermes(), Output("", die=True))
    idle.play(twin)
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(gateway.chat, tools=[tool()])
        [call] = eventually(lambda: waiting(gateway), "a call that waits")
        gateway.post(f"/approvals/{call['id']}", json={"approve": False}, headers=OPERATOR)
    assert (asking.result().status, asking.result().code, asking.result().calls) == (status, code, [])
    assert "did not approve" in idle.prompts[0]


def test_sigterm_ends_a_wait_for_consent_and_the_limit_on_open_files_is_raised(tmp_path):
    address = free_address()
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with listening(Backend()) as backend, Client(f"http://{address}", backend) as gateway, ThreadPoolExecutor() as pool:
        defaults = {"family": "qwen2.5", "approve": ["track"]}
        config = {"listen": address, "backends": {"a": {"url": backend.url}}, "defaults": defaults, "api_keys": KEYS}
        (tmp_path / "config").write_text(json.dumps(config))
        limited = ["/bin/sh", "-c", 'ulimit -Sn 256; exec "$@"', "sh"]
        with subprocess.Popen(
            [*limited, sys.executable, "-m", "rawgate", "serve", "--config", tmp_path / "config"]
        ) as process:
            try:
                eventually(lambda: gateway.get("/health"), "the gateway")
                if sys.platform == "linux":
                    assert resource.prlimit(process.pid, resource.RLIMIT_NOFILE)[0] == min(hard, 10_240)
                backend.play(hermes())
                gateway.headers["x-api-key"] = "agent"
                asking = pool.submit(gateway.chat, tools=[tool()])
                eventually(lambda: waiting(gateway), "a call that waits")
                process.terminate()
                process.wait(60)
            finally:
                process.kill()
    assert (asking.result().status, asking.result().code, len(backend.requests)) == (503, "interrupted", 1)


def test_a_client_that_stops_reading_loses_its_connection(start, monkeypatch):
    monkeypatch.setattr(connection, "UNREAD_SECONDS", 0.1)
    gateway = start(stop_repetition=False)
    gateway.backend.play(Output("", raw=json.dumps({"response": "x " * 8_000_000, "done": True}).encode()))
    body = json.dumps({"model": "m", "messages": ASK})
    with socket.create_connection(("127.0.0.1", gateway.base_url.port)) as client:
        head = f"POST /v1/chat/completions HTTP/1.1\r\nconnection: close\r\ncontent-length: {len(body)}\r\n\r\n"
        client.sendall((head + body).encode())
        assert client.recv(12) == b"HTTP/1.1 200"
        time.sleep(1)
        received = sum(map(len, iter(lambda: client.recv(2**20), b"")))
    assert received < 16_000_000


def tokenizers():
    gc.collect()
    return {id(each) for each in gc.get_objects() if isinstance(each, Tally)}


def test_models_share_an_equal_vocabulary_and_let_go_of_it(start, monkeypatch):
    monkeypatch.setattr(upstream, "_FRESH_SECONDS", 0)
    own = {"tokenizer.ggml.add_space_prefix": False}  # no other test's vocabulary
    models = {f"{name}:latest": FakeModel(digest=name, info=own) for name in "mn"}
    gateway = start(Backend(models=models), {"defaults": {"family": "qwen2.5"}}, read_ahead=False)
    before = tokenizers()
    assert [gateway.chat(model=name).status for name in "mn"] == [200, 200]
    [shared] = tokenizers() - before
    models.clear()
    eventually(lambda: gateway.get("/v1/models") and shared not in tokenizers(), "the tokenizer's end")


def test_a_model_that_nobody_uses_is_opened_anew(start, monkeypatch):
    gateway = start()
    gateway.chat()
    probes = len(gateway.backend.probes)
    gateway.chat()
    assert len(gateway.backend.probes) == probes
    monkeypatch.setattr(opened, "_LOOK_SECONDS", 0)
    monkeypatch.setattr(opened, "_UNUSED_SECONDS", 0)
    assert (gateway.chat().status, len(gateway.backend.probes)) == (200, 2 * probes)


def test_those_who_wait_for_a_model_share_its_failure_to_open(start):
    backend = Backend()
    backend.probe = Output("", wait=2, die=True)
    gateway = start(backend)
    with ThreadPoolExecutor(5) as pool:
        statuses = set(pool.map(lambda _: gateway.chat().status, range(5)))
    assert (statuses, len(backend.probes)) == ({502}, 1)
    backend.probe = Output("x")
    assert gateway.chat().status == 200


@pytest.mark.parametrize("count", [-5, 10**9, 2**70])
@pytest.mark.parametrize("field", ["prompt_eval_count", "prompt_eval_cached_count", "eval_count"])
def test_an_absurd_count_reaches_neither_usage_nor_metrics(start, field, count):
    gateway = start()
    sound = gateway.chat().usage
    gateway.backend.play(Output(last={field: count}))
    assert gateway.chat().usage == sound
    assert "e+09" not in "".join(line for line in gateway.get("/metrics").text.splitlines() if "tokens" in line)


def test_listing_looks_up_each_entry_only_a_few_times(start, monkeypatch):
    models = {f"m{number}:latest": FakeModel(digest=str(number)) for number in range(60)}
    entries = {f"e{name}": {"model": name, "max_steps": 3} for name in models}
    gateway = start(Backend(models=models), {"models": entries})
    lookups = []
    find = upstream.Upstream.find
    monkeypatch.setattr(upstream.Upstream, "find", lambda *given: lookups.append(1) or find(*given))
    assert len(gateway.get("/v1/models").json()["data"]) == 120
    assert len(lookups) < 20 * 120
