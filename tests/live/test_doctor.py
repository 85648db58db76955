"""`rawgate doctor` against real servers, with a model too small to call tools by itself."""

import json
import subprocess
import sys

import pytest

from live.rig import SMALL_MODEL, WINDOW, run_llama_server
from support.gateway import serving

pytestmark = pytest.mark.full


def doctor(url, model):
    command = [sys.executable, "-m", "rawgate", "doctor", url, "--model", model, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout, done.stderr
    [layer] = json.loads(done.stdout)["layers"]
    return done.returncode, layer


def faults(layer):
    return {name for name, check in layer["checks"].items() if check["verdict"] == "fault"}


def assert_sound_behind_rawgate(kind, url, model):
    backends = {"local": {"kind": kind, "url": url}}
    with serving({"backends": backends, "defaults": {"context": WINDOW}}) as gateway:
        status, layer = doctor(gateway, model)
    assert (status, layer["kind"], layer["window"]) == (0, "rawgate", WINDOW), layer
    proven = ("tool_definitions", "tool_result", "required_call", "named_call", "schema", "streaming", "overflow")
    assert {name: layer["checks"][name]["verdict"] for name in proven} == dict.fromkeys(proven, "ok")


@pytest.fixture(scope="module")
def stub(ollama):
    # Threads that wait for each other are very slow on a busy machine.
    return ollama.create("smollm2-stub", SMALL_MODEL.name, "TEMPLATE {{ .Prompt }}\nPARAMETER num_thread 1")


@pytest.fixture(scope="module")
def llama(gguf):
    with run_llama_server(gguf, "--jinja", "--threads", "1", name=SMALL_MODEL.name) as served:
        yield served


def test_ollama_is_flagged_for_a_stub_template_and_for_silent_truncation(ollama, stub):
    status, layer = doctor(f"{ollama.url}/v1", stub)
    assert status == 1
    assert faults(layer) == {"template", "system_text", "tool_definitions", "tool_result", "overflow"}
    assert layer["checks"]["tool_result"]["evidence"]["as_tool"] == 0
    assert layer["checks"]["overflow"]["evidence"]["sent_at_least"] > layer["window"]
    assert layer["checks"]["memory"]["evidence"]["cache_bytes"] == 23_040 * layer["window"]


@pytest.mark.sweep
def test_rawgate_in_front_of_the_stub_template_is_sound(ollama, stub):
    assert_sound_behind_rawgate("ollama", ollama.url, stub)


@pytest.mark.sweep
def test_llama_server_is_flagged_for_dropping_tools_under_the_models_own_template(llama):
    status, layer = doctor(llama.url, llama.model)
    assert (status, faults(layer)) == (1, {"tool_definitions"})
    assert layer["checks"]["overflow"]["summary"] == "refused (400)"


def test_rawgate_in_front_of_llama_server_is_sound(llama):
    assert_sound_behind_rawgate("llama-server", llama.url, llama.model)
