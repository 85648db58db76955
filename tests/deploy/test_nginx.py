"""A real nginx with the configs in deploy/: in front of two replica processes, and behind a gateway."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest

from monitoring.programs import eventually, free_address, program
from monitoring.test_prometheus import copy
from support.backend import Backend, FakeModel, Output, listening
from support.chat import ASK, TRACK, Client, hermes, step, tool
from support.gateway import serving

pytestmark = pytest.mark.full

MAIN = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{ access_log off; {folders} include {site}; }}
"""
FOLDERS = " ".join(f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))


class Holding(Backend):
    """Keeps back the end of a reply while `may_end` is clear."""

    def __init__(self):
        super().__init__()
        self.may_end, self.ended = threading.Event(), False
        self.may_end.set()

    def _end(self, *arguments):
        self.may_end.wait(15)
        self.ended = True
        return super()._end(*arguments)


@contextmanager
def replica(folder, backend):
    """Each has a backend of its own, which shows who served a request."""
    address, path = free_address(), folder / f"{id(backend)}.yaml"
    config = {"listen": address, "backends": {"local": {"url": backend.url}}, "defaults": {"family": "qwen2.5"}}
    config["defaults"]["approve"] = ["send_*"]
    config["api_keys"] = [{"name": "agent", "key": "agent-key"}, {"name": "ops", "key": "ops-key", "role": "operator"}]
    path.write_text(json.dumps(config))
    with subprocess.Popen([sys.executable, "-m", "rawgate", "serve", "--config", path]) as backend.replica:
        try:
            yield address
        finally:
            backend.replica.kill()


@pytest.fixture
def nginx(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/sbin", prepend=os.pathsep)

    def start(name, changes):
        main = tmp_path / "nginx.conf"
        main.write_text(MAIN.format(folders=FOLDERS, site=copy(name, tmp_path, changes)))
        return program(tmp_path, "nginx", "-p", tmp_path, "-c", main, "-e", "stderr")

    return start


@pytest.fixture
def front(tmp_path, nginx):
    with ExitStack() as stack:
        backends = [stack.enter_context(listening(Holding())) for _ in range(2)]
        replicas = [stack.enter_context(replica(tmp_path, backend)) for backend in backends]
        client = stack.enter_context(Client(f"http://{(address := free_address())}", backends))
        client.headers["x-api-key"] = "agent-key"
        for each in replicas:
            eventually(lambda each=each: client.get(f"http://{each}/ready").is_success, "a replica")
        addresses = zip(("127.0.0.1:11500", "127.0.0.1:11501", "127.0.0.1:11502"), (address, *replicas), strict=True)
        stack.enter_context(nginx("nginx/rawgate.conf", dict(addresses)))
        eventually(lambda: client.get("/ready").is_success, "nginx")
        yield client


def play(front, output):
    for backend in front.backend:
        backend.play(output)


def tool_loop(front, stream):
    """Three calls and an answer. Gives the replica that served each step."""
    history, servers, results = list(ASK), [], []
    for day in range(1, 5):
        arguments = TRACK[1] | {"days": day}
        play(front, hermes(arguments=arguments) if day < 4 else "In Oslo.")
        answer = front.chat(history, tools=[tool()], stream=stream)
        assert (answer.text, answer.calls) == (("", [("track", arguments)]) if day < 4 else ("In Oslo.", []))
        [server] = [number for number, backend in enumerate(front.backend) if backend.requests]
        assert all(result in front.backend[server].prompts[0] for result in results)
        servers.append(server)
        for call in answer.raw_calls:
            results.append(f"Seen at depot {day}.")
            history.append({"role": "assistant", "tool_calls": [call]})
            history.append({"role": "tool", "tool_call_id": call["id"], "content": results[-1]})
    return servers


def test_the_steps_of_a_tool_loop_alternate_between_the_replicas(front):
    for stream in (False, True):
        assert tool_loop(front, stream) in ([0, 1, 0, 1], [1, 0, 1, 0])


def test_text_arrives_before_the_backend_has_finished(front):
    tool_loop(front, False)  # a replica's first request also probes the model
    play(front, "Hello, the parcel is in Oslo.")
    for backend in front.backend:
        backend.may_end.clear()
        backend.ended = False
    with front.stream("POST", "/v1/chat/completions", json={"model": "m", "messages": ASK, "stream": True}) as reply:
        lines = reply.iter_lines()
        next(line for line in lines if "Hel" in line)
        assert not any(backend.ended for backend in front.backend)
        for backend in front.backend:
            backend.may_end.set()
        assert "data: [DONE]" in list(lines)


def test_service_goes_on_when_a_replica_is_killed_in_the_middle_of_a_request(front):
    doomed, survivor = front.backend
    doomed.play(Output(wait=60))
    killer = threading.Thread(target=lambda: doomed.started.wait(30) and doomed.replica.kill())
    killer.start()
    assert [front.chat().text for _ in range(2)] == ["Done."] * 2
    killer.join()
    assert (len(doomed.requests), len(survivor.requests)) == (1, 2)
    for stream in (False, True):
        assert tool_loop(front, stream) == [1] * 4


def test_stored_responses_and_waiting_calls_are_found_whichever_replica_holds_them(front):
    previous = None
    for _ in range(4):
        reply = front.post("/v1/responses", json={"model": "m", "input": "Go on.", "previous_response_id": previous})
        previous = reply.raise_for_status().json()["id"]
    play(front, hermes("send_mail"))
    operator = {"x-api-key": "ops-key"}
    decide = partial(front.post, json={"approve": True}, headers=operator)

    def waiting():
        lists = [front.get(f"/replica-{number}/approvals", headers=operator).json() for number in (1, 2)]
        return all(lists) and [held["id"] for listed in lists for held in listed]

    with ThreadPoolExecutor(2) as threads:
        asked = [threads.submit(front.chat, tools=[tool("send_mail")]) for _ in range(2)]
        for approval in eventually(waiting, "a call on each replica"):
            assert decide(f"/approvals/{approval}").status_code == 200
        assert [len(each.result().calls) for each in asked] == [1, 1]
    assert decide(f"/approvals/{approval}").json()["error"]["code"] == "approval_not_found"
    assert "/replica-1/approvals" in front.get("/approvals").text


def test_behind_the_gateway_each_conversation_stays_on_one_server(nginx):
    address = free_address()
    with ExitStack() as stack:
        # Real ones differ in the media marker that they choose at their start.
        models = [{"m": FakeModel(shown={"media_marker": marker})} for marker in "ab"]
        servers = [stack.enter_context(listening(Backend("llama-server", models=each))) for each in models]
        changes = {f"127.0.0.1:{8081 + n}": server.url.removeprefix("http://") for n, server in enumerate(servers)}
        stack.enter_context(nginx("nginx/servers.conf", {"127.0.0.1:8080": address} | changes))
        config = {"backends": {"pool": {"url": address}}, "defaults": {"family": "qwen2.5"}}
        gateway = stack.enter_context(Client(stack.enter_context(serving(config)), None))
        eventually(lambda: gateway.get("/ready").is_success, "nginx")
        for steps in ([], step("Near.")):
            for number in range(24):
                assert gateway.chat([{"role": "user", "content": f"Task {number}."}, *steps]).text == "Done."
        assert len({gateway.get(f"http://{address}/props").text for _ in range(4)}) == 1
    one, other = ({n for n in range(24) if f"Task {n}." in "".join(server.prompts)} for server in servers)
    assert one and other and not one & other
