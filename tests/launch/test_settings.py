import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from msgspec import structs

from rawgate.commands.launch import run
from rawgate.commands.launch.agent import find, names, set_up
from rawgate.core.errors import ConfigError
from support.backend import Backend, FakeModel, listening
from support.gateway import serving

pytestmark = pytest.mark.full

AWKWARD = "a\"b 'c' $HOME $(x) \\d"


@pytest.fixture
def gateway(launcher):
    backends = {"local": {"kind": "ollama", "url": launcher.backend.url}}
    models = {AWKWARD: {"model": "coder", "context": 70_000}}
    with serving({"backends": backends, "models": models, "api_keys": ["sesame"]}) as url:
        yield url


@pytest.mark.parametrize("name", names())
def test_every_agent_is_given_the_address_the_model_the_window_and_the_key(name):
    values = {"url": "http://h:1", "model": "m+coding", "window": 70_001, "key": "sesame", "folder": "/f"}
    setup = set_up(find(name), values | {"reply": 9, "inputs": ["text"], "thinks": True})
    assert all(str(values[key]) in repr(setup) for key in ("url", "model", "window", "key"))
    assert "sesame" not in repr(setup.command)  # every user can read a command line


def test_a_running_gateway_is_used_with_the_key_of_the_config(launcher, gateway):
    launcher.configure(listen=gateway, api_keys=["sesame"])
    launcher.environment |= {"ANTHROPIC_API_KEY": "the user's", "NO_PROXY": "example.test"}
    seen = launcher.seen("claude", "--model", AWKWARD, "--", "-p", "--model", "ask")

    assert seen["answer"] == "Done."
    assert seen["arguments"][-3:] == ["-p", "--model", "ask"]
    assert seen["environment"]["no_proxy"] == "example.test,127.0.0.1"
    for environment in (seen["environment"], json.loads(seen["files"]["settings.json"])["env"]):
        assert environment["ANTHROPIC_BASE_URL"] == gateway
        assert environment["ANTHROPIC_MODEL"] == f"{AWKWARD}+coding"
        assert environment["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] == "70000"
        assert environment["ANTHROPIC_API_KEY"] == ""


def test_a_running_gateway_is_used_only_if_it_has_the_rules_of_the_config(launcher):
    backends = {"local": {"kind": "ollama", "url": launcher.backend.url}}
    denied = [{"tool": "pay", "arguments": {"amount": {"$above": 9}}}]
    with serving({"backends": backends, "defaults": {"deny": denied}}) as url:
        launcher.configure(listen=url, defaults={"deny": denied})
        assert launcher.seen("claude", "--", "ask")["environment"]["ANTHROPIC_BASE_URL"] == url
        launcher.configure(listen=url, defaults={"deny": denied}, models={"coder": {"approve": ["send_*"]}})
        done = launcher.run("claude", "--", "ask")
    assert (done.returncode, done.stdout) == (2, "")
    assert "does not have the rules of" in done.stderr


def test_another_program_on_the_port_is_passed_over(launcher):
    with listening(Backend()) as other:
        launcher.configure(listen=other.url)
        assert launcher.seen("claude", "--", "ask")["answer"] == "Done."


def test_the_printed_script_gives_the_same_settings_and_holds_no_key(launcher, gateway):
    launcher.environment["RAWGATE_API_KEY"] = "sesame"
    arguments = ["claude", "--url", gateway, "--model", AWKWARD]
    launched = launcher.seen(*arguments, "--", "ask")
    script = launcher.run(*arguments, "--print", "--", "it's").stdout
    assert "sesame" not in script
    assert launcher.files() == []

    environment = launcher.environment | {"PATH": f"{launcher.environment['PATH']}:{os.defpath}"}
    printed = json.loads(subprocess.check_output(["sh", "-c", script, "sh", "ask"], env=environment))
    assert printed["answer"] == "Done."
    assert printed["arguments"][-2:] == ["it's", "ask"]
    assert json.loads(printed["files"]["settings.json"]) == json.loads(launched["files"]["settings.json"])


def test_the_one_model_that_suits_is_chosen(launcher):
    launcher.backend.models["short:latest"] = FakeModel(modelfile="RENDERER qwen3-coder\n", trained=8192)
    launcher.backend.models["embedder:latest"] = FakeModel(shown={"capabilities": ["embedding"]})
    assert "--model=openai/short:latest+coding" in launcher.seen("aider", "--model", "short:latest")["arguments"]
    assert launcher.seen("claude-code")["environment"]["ANTHROPIC_MODEL"] == "coder:latest+coding"


def refusal(launcher, *arguments):
    done = launcher.run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert launcher.files() == []
    return done.stderr


def test_several_models_are_listed(launcher):
    launcher.serve_models("one", "two")
    message = refusal(launcher, "codex")
    assert "--model" in message
    assert "one:latest  (65,536 tokens)" in message
    assert "two:latest" in message


@pytest.mark.parametrize("flags", [[], ["--model", "coder"]])
def test_too_small_a_window_is_refused_with_the_remedy(launcher, flags):
    launcher.serve_models("coder", trained=32_768)
    message = refusal(launcher, "hermes", *flags)
    assert "has a window of 32,768 tokens, and Hermes needs 64,000" in message
    assert "`context`" in message


def test_the_docs_and_the_help_name_every_agent(launcher):
    page = (Path(__file__).parents[2] / "docs/coding-agents.md").read_text()
    described = launcher.run("--help").stdout
    for name in names():
        agent = find(name)
        assert re.search(rf"^\| {agent.title} \| `{name}` \| [\d.]+ \| {agent.least_window:,} ", page, re.MULTILINE)
        assert name in described


def test_a_terminal_is_asked_which_model(launcher):
    launcher.serve_models("one", "two")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"3\n2\n")
    child = launcher.start("claude", stdin=terminal, stderr=terminal)
    assert json.loads(child.communicate(timeout=60)[0])["environment"]["ANTHROPIC_MODEL"] == "two:latest+coding"
    os.close(keyboard)
    os.close(terminal)


def test_a_missing_agent_is_told_how_to_install(launcher):
    (launcher.folder / "bin/codex").unlink()
    assert "npm install -g @openai/codex" in refusal(launcher, "codex")
    assert "Did you mean `codex`?" in refusal(launcher, "codx")


def test_a_gateway_that_cannot_be_used_is_explained(launcher, gateway):
    assert "RAWGATE_API_KEY" in refusal(launcher, "pi", "--url", gateway)
    assert "`nothing`" in refusal(launcher, "pi", "--url", gateway, "--api-key", "sesame", "--model", "nothing")
    assert "--backend" in refusal(launcher, "pi", "--url", launcher.backend.url)


def test_a_gateway_that_cannot_start_is_explained(launcher):
    launcher.configure(models={"coder": {"family": "qwen3-codr"}})
    assert "Did you mean `qwen3-coder`?" in refusal(launcher, "pi")


def test_an_administrators_policy_is_not_replaced(launcher, tmp_path):
    agent = structs.replace(find("hermes"), program=str(tmp_path / "bin/hermes"), hides=(str(tmp_path),))
    options = run.Options(None, launcher.backend.url, None, None, None, None)
    with pytest.raises(ConfigError, match="policy"):
        run.launch(agent, options, [])
