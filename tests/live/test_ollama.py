"""What only Ollama has: Modelfiles, its own /v1, and models that appear while the gateway runs."""

import os
import subprocess
import sys

import openai
import pytest

from live.ggufs import scripted
from live.rig import SMALL_MODEL, Served, ask, client, run_ollama
from rawgate.commands.demo.ports import free_port
from rawgate.commands.demo.servers import supervised

pytestmark = pytest.mark.full

CALL = {"id": "call_1", "type": "function", "function": {"name": "read_file", "arguments": '{"path": "a.txt"}'}}


def history(result):
    return [
        {"role": "user", "content": "What is in a.txt?"},
        {"role": "assistant", "content": "", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "call_1", "content": result},
    ]


def tokens_gained(client, model):
    """How many of 300 more tokens in a tool result reach the model."""
    short, long = (ask(client, history("cat" + " cat" * more), model=model, max_tokens=1) for more in (0, 300))
    return long.usage.prompt_tokens - short.usage.prompt_tokens


def test_a_tool_result_that_a_stub_template_loses_arrives_whole_through_the_gateway(ollama):
    name = ollama.create("stub", SMALL_MODEL.name, "TEMPLATE {{ .Prompt }}")
    with client(ollama.url) as direct:
        assert tokens_gained(direct, name) == 0
    with Served("ollama", ollama.url, name).gateway() as through:
        assert tokens_gained(through, "model") == 300


def test_a_modelfiles_system_text_applies_unless_the_request_has_its_own(ollama):
    system = "You are Zorblax. Your name is Zorblax."
    name = ollama.create("zorblax", SMALL_MODEL.name, f"SYSTEM {system}")
    question = {"role": "user", "content": "What is your name?"}
    with Served("ollama", ollama.url, name).gateway() as through:
        implied = ask(through, [question], max_tokens=20)
        stated = ask(through, [{"role": "system", "content": system}, question], max_tokens=1)
        replaced = ask(through, [{"role": "system", "content": "Be brief."}, question], max_tokens=20)
    assert "Zorblax" in implied.choices[0].message.content
    assert implied.usage.prompt_tokens == stated.usage.prompt_tokens
    assert "Zorblax" not in replaced.choices[0].message.content


def test_without_a_config_a_model_created_later_is_detected_and_served(ollama, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # away from the checkout's config.yaml
    address = f"127.0.0.1:{free_port()}"
    command = [sys.executable, "-m", "rawgate", "serve", "--listen", address]
    with (
        supervised(command, f"http://{address}/ready", {"OLLAMA_HOST": ollama.url}),
        client(f"http://{address}") as through,
    ):
        with pytest.raises(openai.NotFoundError):
            ask(through, "Hello", model="latecomer")
        ollama.create("latecomer", SMALL_MODEL.name)  # a name that says nothing of the family
        reply = ask(through, "What is the capital of France?", model="latecomer", max_tokens=20)
        assert "Paris" in reply.choices[0].message.content
        assert "latecomer:latest" in [model.id for model in through.models.list()]


def test_the_demo_fails_when_the_model_of_a_running_ollama_never_calls_the_tool(gguf, tmp_path):
    with run_ollama(tmp_path) as own:
        own.create("smollm2:stubborn", scripted(gguf, tmp_path / "stubborn.gguf", ["It is surely warm."]))
        command = [sys.executable, "-m", "rawgate", "demo", "--once", "--listen", f"127.0.0.1:{free_port()}"]
        done = subprocess.run(command, env=os.environ | {"OLLAMA_HOST": own.url}, capture_output=True, text=True)
    assert "It is surely warm." in done.stdout
    assert "answered without calling the tool" in done.stderr
    assert done.returncode == 1
