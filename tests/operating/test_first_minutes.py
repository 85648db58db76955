"""What a new user sees: `serve` on a terminal, the help texts, and the base URL."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from monitoring.programs import eventually, free_address
from rawgate.cli import app
from support.approving import printed_link
from support.backend import Backend, Output, listening
from support.chat import Client, hermes, tool


class Screen:
    """All that a process has written to a terminal or a pipe."""

    def __init__(self, reader):
        os.set_blocking(reader.fileno(), False)
        self._reader = reader
        self.text = ""

    def line(self, pattern):
        def find():
            self.text += (self._reader.read() or b"").decode().replace("\r", "")
            return re.search(rf"(?m)^.*{pattern}.*(?=\n)", self.text)

        return eventually(find, pattern)[0]


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:
        backend = stack.enter_context(listening(Backend()))

        def serve(*flags, opener=pty.openpty, stdout=None, **entry):
            path = tmp_path / "config.yaml"
            path.write_text(json.dumps({"defaults": {"family": "qwen2.5", "context": 4096, **entry}}))
            ours, theirs = opener()
            screen = Screen(stack.enter_context(os.fdopen(ours, "rb", buffering=0)))
            stack.callback(os.close, theirs)
            command = [sys.executable, "-m", "rawgate", "serve", "--config", path, "--listen", "127.0.0.1:0"]
            command += ["--backend", backend.url, *flags]
            child = stack.enter_context(subprocess.Popen(command, stdout=stdout or theirs, stderr=theirs, text=True))
            stack.callback(child.kill)
            url = re.search(r"(http\S+)/v1", screen.line("is serving"))[1]
            gateway = stack.enter_context(Client(url, backend))
            gateway.output = child.stdout
            return screen, gateway

        yield serve


def test_a_terminal_shows_the_backend_the_models_the_page_and_one_line_a_request(serve):
    screen, gateway = serve()
    assert screen.line("status page").endswith(f"{gateway.url}/")
    assert gateway.backend.url in screen.line("is up")
    assert screen.line("m:latest").split() == ["m:latest", "qwen2.5", "4,096"]
    gateway.backend.play(hermes())
    gateway.chat(tools=[tool()])
    assert re.fullmatch(r"[\d:]{8}  m:latest  ok  [\d.]+ s  [\d,]+ in, \d+ out  calls: valid", screen.line(" ok "))
    gateway.backend.play(Output("out of memory", status=500))
    gateway.chat()
    assert screen.line("backend_error").endswith("status 500: out of memory")
    gateway.chat(model="one\ntwo\x1b[2J")
    assert "one\\ntwo\\x1b[2J" in screen.line("model_not_found")
    assert "{" not in screen.text


@pytest.mark.parametrize(("flags", "opener"), [((), os.pipe), (("--json",), pty.openpty)])
def test_json_lines_stay_off_a_terminal_and_by_the_flag(serve, flags, opener):
    screen, gateway = serve(*flags, opener=opener)
    gateway.chat()
    assert json.loads(screen.line("request_id"))["outcome"] == "ok"
    assert all(line.startswith(("INFO ", "{")) for line in screen.text.splitlines())


@pytest.mark.parametrize("opener", [os.pipe, pty.openpty])
def test_a_dead_backend_is_said_before_any_request(serve, opener):
    address = free_address()
    screen, _ = serve("--backend", address, opener=opener)
    assert re.match(f"WARNING .*{address} does not answer", screen.line("WARNING"))


def test_the_approvers_link_is_not_in_the_log(serve):
    screen, gateway = serve(opener=os.pipe, stdout=subprocess.PIPE, approve=["send_*"])
    link = printed_link(gateway.output.readline())
    assert gateway.get(link).status_code == 200
    screen.line("is up")
    assert link.split("/")[-2] not in screen.text


def command_lines(command, words=()):
    yield words
    for name, below in getattr(command, "commands", {}).items():
        yield from command_lines(below, (*words, name))


@pytest.mark.parametrize("words", list(command_lines(get_command(app))), ids=" ".join)
def test_help_shows_no_python_type_and_no_cut_summary(words):
    result = CliRunner().invoke(app, [*words, "--help"])
    assert result.exit_code == 0
    assert re.findall(r"<(?:bool|str|int|float|path|list).*|[a-z,]\.\.\.\n", result.output) == []


def test_the_help_of_serve_names_the_default_port():
    assert "127.0.0.1:11500" in CliRunner().invoke(app, ["serve", "--help"]).output


@pytest.mark.parametrize("path", ["/v1", "/v1/"])
def test_the_base_url_says_that_it_is_right(start, path):
    gateway = start(config={"api_keys": [{"name": "agent", "key": "key"}]})
    gateway.headers["x-api-key"] = "key"
    assert "/v1/models" in gateway.get(path).raise_for_status().text
    assert "must end in" not in gateway.post(path).text
