"""`rawgate config check` and `rawgate config schema`."""

import json
import signal
import socket
import sys

import jsonschema
import pytest
import yaml

from monitoring.programs import DEPLOY, ROOT
from rawgate.config import load
from rawgate.config.schema import json_schema
from rawgate.core.errors import ConfigError
from rawgate.server import run

EDITOR = jsonschema.Draft7Validator(json_schema())
FILES = [ROOT / "config.yaml", ROOT / "tests/released/cb562a6/config.yaml", *DEPLOY.glob("*/rawgate.yaml")]


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("WINDOW", "4096")
    monkeypatch.setenv("KIND", "vllm")
    monkeypatch.setenv("ON", "true")
    return tmp_path / "c.yaml"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("modles: {}", "Did you mean `models`"),
        ("models: {a: {family: qwen2.6}}", "c.yaml: `models.a.family`"),
        ("models: {a: {template: gone.jinja}}", "gone.jinja"),
        ("family_dirs: [gone]", "gone"),
        ("backends: {a: {url: 'https://localhost:1', ca_file: c.yaml}}", "holds no certificate"),
        ("listen: 0.0.0.0:0", "beyond loopback"),
        ("audit_log: gone/audit.jsonl", "`audit_log.path`: cannot write"),
        ("audit_log: .", "`audit_log.path`: cannot write"),
        ("traces: ftp://localhost", "`traces.endpoint`"),
    ],
)
def test_check_refuses_what_serve_refuses(rawgate, path, monkeypatch, text, words):
    monkeypatch.setattr(run, "start_logging", lambda **_: None)
    path.write_text(text)
    for command in (["config", "check"], ["serve"]):
        with pytest.raises(ConfigError, match=words):
            rawgate(*command, "--config", path)


def test_a_serve_that_cannot_start_leaves_sighup_as_it_was(rawgate, path, monkeypatch):
    monkeypatch.setattr(run, "start_logging", lambda **_: None)
    path.write_text("listen: 0.0.0.0:0")
    previous = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with pytest.raises(ConfigError, match="beyond loopback"):
        rawgate("serve", "--config", path)
    assert signal.signal(signal.SIGHUP, previous) == signal.SIG_DFL


def test_check_passes_beside_the_running_gateway_and_makes_no_file(rawgate, path, monkeypatch):
    monkeypatch.setattr(run, "start_logging", lambda **_: None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        path.write_text(f"listen: {taken.getsockname()[1]}\naudit_log: audit.jsonl\nmodels: {{a: }}")
        assert "can be served (backends: 1, entries: 1, keys: 0)" in rawgate("config", "check", path).stdout
    assert list(path.parent.iterdir()) == [path]


def test_traces_without_their_extra_say_how_to_install_it(path, monkeypatch):
    monkeypatch.setattr(run, "start_logging", lambda **_: None)
    monkeypatch.setitem(sys.modules, "rawgate.telemetry.traces", None)
    path.write_text("traces: localhost")
    with pytest.raises(ConfigError, match=r"\[traces\]"):
        run.check(load(path))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "models:\ndefaults:\nbackends:\napi_keys:\nlimits:\ntraces:\nretired:",
        "models: {a: , b: {sampling: , context: , requires: {x: }}}\nbackends: {a: }",
        "listen: 8080\naudit_log: a.jsonl\ntraces: localhost:4318",
        "defaults: {context: '${WINDOW}', thinking: '${ON}', keep_alive: '${WINDOW}s', sampling: {seed: '${WINDOW}'}}",
        "defaults: {context: '4096', timeout_seconds: 1e3, stream_calls: 1, keep_reasoning: 'true', tool_search: auto}",
        "backends: {a: {url: localhost:1, kind: '${KIND}', memory_budget: 12GB}}\nmodels: {m: {backend: [a]}}",
        "api_keys: ['${KIND}', {name: a, key: '${WINDOW}', role: operator}]",
        "traces: {endpoint: localhost, headers: {authorization: 'Bearer ${KIND}'}, content: yes}",
    ],
)
def test_the_schema_accepts_what_the_loader_accepts(path, text):
    path.write_text(text)
    load(path)
    EDITOR.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text",
    [
        "lisen: 1",
        "models: {a: {contxt: 1}}",
        "models: [a]",
        "defaults: {context: lots}",
        "defaults: {context: 0}",
        "defaults: {thinking: maybe}",
        "backends: {a: {kind: olama, url: localhost:1}}",
        "backends: {a: {kind: ollama}}",
        "api_keys: [{name: a, key: b, role: admin}]",
        "traces: {endpoint: localhost, headers: {'a b': c}}",
    ],
)
def test_the_schema_refuses_mistakes_that_the_loader_refuses(path, text):
    path.write_text(text)
    with pytest.raises(ConfigError):
        load(path)
    assert not EDITOR.is_valid(yaml.safe_load(text))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.parent.name)
def test_the_schema_accepts_the_configs_in_the_repository(file):
    text = file.read_text().replace("act_through_tools: true", "")  # it still loads, but an editor should flag it
    EDITOR.validate(yaml.safe_load(text))


def test_the_schema_beside_the_example_config_is_the_current_one(rawgate):
    printed = json.loads(rawgate("config", "schema").stdout)
    EDITOR.check_schema(printed)
    saved = json.loads((ROOT / "config.schema.json").read_text())
    assert saved == printed, "Run `rawgate config schema > config.schema.json`."
