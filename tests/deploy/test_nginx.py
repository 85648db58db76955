"""Two replica processes behind a real nginx, with the config in deploy/."""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import pytest

from monitoring.programs import eventually, free_address, program
from monitoring.test_prometheus import copy
from support.backend import Backend, Output, listening
from support.chat import ASK, TRACK, Client, hermes, tool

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
    path.write_text(json.dumps(config))
    with subprocess.Popen([sys.executable, "-m", "rawgate", "serve", "--config", path]) as backend.replica:
        try:
            yield address
        finally:
            backend.replica.kill()


@pytest.fixture
def front(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/sbin", prepend=os.pathsep)
    with ExitStack() as stack:
        backends = [stack.enter_context(listening(Holding())) for _ in range(2)]
        replicas = [stack.enter_context(replica(tmp_path, backend)) for backend in backends]
        client = stack.enter_context(Client(f"http://{(address := free_address())}", backends))
        for each in replicas:
            eventually(lambda each=each: client.get(f"http://{each}/ready").is_success, "a replica")
        addresses = zip(("127.0.0.1:11500", "127.0.0.1:11501", "127.0.0.1:11502"), (address, *replicas), strict=True)
        site = copy("nginx/rawgate.conf", tmp_path, dict(addresses))
        (main := tmp_path / "nginx.conf").write_text(MAIN.format(folders=FOLDERS, site=site))
        stack.enter_context(program(tmp_path, "nginx", "-p", tmp_path, "-c", main, "-e", "stderr"))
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
