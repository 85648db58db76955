"""`rawgate audit` and `rawgate replay`, on logs that a gateway wrote."""

import codecs
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from monitoring.programs import ROOT, eventually, free_address
from rawgate.core.errors import ConfigError
from support.backend import Backend, Output, listening
from support.chat import ASK, Client, hermes, step, tool
from support.gateway import serving

RELEASED = ROOT / "tests/released/cb562a6/audit.jsonl"
HOSTILE = "a\x1b]0;title\x07\x1b[2J\x9b31m\rb\u202ec"
TOOLS = [tool(), tool("ship"), tool("model")]
BROKEN = hermes("ship", {"code": "P-7", "days": "soon"})


@dataclass
class Logged:
    path: Path
    gateway: Client
    ids: dict


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """Small files, so that the entries are spread over several."""
    path = tmp_path_factory.mktemp("audit") / "audit.jsonl"
    config = {
        "api_keys": [{"name": name, "key": name} for name in ("rag", "mail")],
        "audit_log": {"path": str(path), "max_megabytes": 0.001, "keep": 99},
        "defaults": {"family": "qwen2.5"},
        "models": {"lax": {"model": "m", "on_invalid_call": "pass", "on_context_loss": "warn"}, "m": {}},
    }
    looping = [*ASK, *(message for number in range(8) for message in step("Unknown.", f"c{number}"))]
    cases = {
        "call": ("rag", "m", ASK, hermes(arguments={"days": 2, "code": "P-7"})),
        "invalid": ("rag", "m", ASK, BROKEN),
        "unknown": ("mail", "m", ASK, hermes("teleport")),
        "loop": ("mail", "m", looping, hermes()),
        "passed": ("mail", "lax", ASK, hermes() + BROKEN),
        "lost": ("mail", "lax", ASK, Output(counted=5)),
        "hostile": ("rag", "m", [{"role": "user", "content": f"Grüße {HOSTILE}"}], HOSTILE),
    }
    with listening(Backend()) as backend:
        config["backends"] = {"local": {"url": backend.url}}
        with serving(config) as url, Client(url, backend) as gateway:
            ids = {}
            for name, (key, model, messages, output) in cases.items():
                backend.play(output)
                gateway.headers.update({"x-api-key": key, "x-session-id": f"{name}-run"})
                ids[name] = gateway.chat(messages, model, tools=TOOLS).headers["x-request-id"]
        with serving(config | {"audit_log": None}) as url, Client(url, backend) as gateway:
            yield Logged(path, gateway, ids)


def found(rawgate, *words):
    return [json.loads(line)["record"]["request_id"] for line in rawgate("audit", "--json", *words).stdout.splitlines()]


def is_plain(text):
    return text.replace("\n", "").isprintable()


def test_failures_are_summed_up_over_the_rotated_files(rawgate, logged):
    assert len(list(logged.path.parent.iterdir())) == 7
    totals = json.loads(rawgate("audit", logged.path, "--summary", "--json").stdout)
    assert (totals["requests"], totals["failed"]) == (7, 5)
    assert totals["failures_by"] == {
        "kind": {"invalid_tool_call": 2, "tool_loop": 1, "invalid_call_passed": 1, "context_loss_warned": 1},
        "tool": {"ship": 2, "teleport": 1, "track": 1},
        "model": {"m": 3, "lax": 2},
        "key": {"rag": 1, "mail": 4},
    }
    assert "Failures by key\n      4  mail (of 4)\n      1  rag (of 3)\n" in rawgate("audit", logged.path).stdout


def test_another_configs_rules_are_tried_on_the_logged_replies(rawgate, logged, tmp_path):
    rule = {"tool": "track", "arguments": {"days": {"$source": "none"}}}
    config = tmp_path / "new.yaml"
    config.write_text(json.dumps({"defaults": {"deny": [rule]}, "models": {"lax": {"approve": ["ship"]}}}))
    lines = rawgate("audit", logged.path, "--try", config, "--json").stdout.splitlines()
    would = {entry["record"]["request_id"]: list(entry["would"]) for entry in map(json.loads, lines)}
    assert would == {logged.ids["call"]: ["deny"], logged.ids["passed"]: ["approve"]}
    assert "would have acted on 2 of 4 replies" in rawgate("audit", logged.path, "--try", config).stdout
    assert found(rawgate, logged.path, "--try", config, "--key", "rag") == [logged.ids["call"]]


@pytest.mark.parametrize(
    ("words", "names"),
    [
        (["--key", "rag"], ["call", "invalid", "hostile"]),
        (["--key", "rag", "--failed"], ["invalid"]),
        (["--model", "lax"], ["passed", "lost"]),
        (["--outcome", "invalid_tool_call"], ["invalid", "unknown"]),
        (["--tool", "ship"], ["invalid", "passed"]),
        (["--conversation", "loop-run"], ["loop"]),
        (["--text", "GRÜSSE"], ["hostile"]),
        (["--since", "1h", "--last", "2"], ["lost", "hostile"]),
        (["--until", "1h"], []),
    ],
)
def test_a_search_finds_its_entries_in_order(rawgate, logged, words, names):
    assert found(rawgate, logged.path, *words) == [logged.ids[name] for name in names]


def test_one_entry_is_shown_whole_and_private_text_stays_text(rawgate, logged):
    shown = rawgate("audit", logged.path, "--id", logged.ids["invalid"]).stdout
    assert "Message 0 (user)\n    Where is parcel P-7?\n" in shown
    assert 'Raw output 2 (retry)\n    <tool_call>\n    {"name": "ship"' in shown
    shown = rawgate("audit", logged.path, "--id", logged.ids["hostile"]).stdout
    assert r"Grüße a\x1b]0;title\x07\x1b[2J\x9b31m\rb\u202ec" in shown
    assert is_plain(shown)
    [line] = rawgate("audit", logged.path, "--id", logged.ids["hostile"], "--json").stdout.splitlines()
    assert is_plain(line)
    assert json.loads(line)["reply"]["message"]["content"] == HOSTILE


def test_a_released_log_is_read_past_a_bom_and_torn_lines(rawgate, tmp_path):
    first, second, third = RELEASED.read_bytes().splitlines()
    later = first.replace(b'"version":1', b'"version":2')
    lines = [codecs.BOM_UTF8 + first, first[:700], b"", second[:90] + second, later, third, third[:50]]
    (tmp_path / "audit").write_bytes(b"\r\n".join(lines))
    (tmp_path / "c.yaml").write_text("audit_log: audit")
    result = rawgate("audit", "--config", tmp_path / "c.yaml", "--summary", "--json")
    totals = json.loads(result.stdout)
    assert (totals["requests"], totals["failures_by"]["tool"]) == (3, {"check_stock": 1})
    assert "Lines skipped: 3. The first is" in result.stderr
    assert len(found(rawgate, tmp_path / "audit", "--since", "2026-12-25T17:57:50.8+01:00")) == 2


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ([], "Name the audit log"),
        (["gone.jsonl"], "gone.jsonl: cannot be read"),
        ([ROOT / "config.yaml"], "No line is an audit-log entry"),
        (["--config", ROOT / "config.yaml"], "sets no `audit_log`"),
        ([RELEASED, "--since", "yesterday"], "--since: expected an age"),
    ],
)
def test_a_mistake_in_a_search_is_named(rawgate, words, problem):
    with pytest.raises(ConfigError, match=problem):
        rawgate("audit", *words)


def replay(rawgate, logged, name, *words):
    return rawgate("replay", logged.ids[name], "--log", logged.path, "--url", logged.gateway.url, *words)


def test_a_replay_gives_the_model_the_same_prompt_and_knows_the_same_call(rawgate, logged):
    logged.gateway.backend.play(hermes(arguments={"code": "P-7", "days": 2}))
    result = replay(rawgate, logged, "call", "--api-key", "rag")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "The reply is the same.")
    entry = json.loads(rawgate("audit", logged.path, "--id", logged.ids["call"], "--json").stdout)
    assert logged.gateway.backend.prompts == [entry["generations"][0]["prompt"]]


def test_a_replay_on_another_model_shows_what_differs(rawgate, logged):
    logged.gateway.backend.play(f"{HOSTILE}\n{BROKEN}")
    result = replay(rawgate, logged, "invalid", "--api-key", "rag", "--model", "lax")
    assert result.exit_code == 1
    assert "- outcome: invalid_tool_call\n+ outcome: ok\n+ finish: tool_calls\n" in result.stdout
    assert '+ call: ship {"code": "P-7", "days": "soon"}\nThe error then: ' in result.stdout
    assert is_plain(result.stdout)


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ([], "RAWGATE_API_KEY"),
        (["--api-key", "rag", "--model", "gone"], "No backend has the model"),
        (["--url", free_address()], "does not answer"),
    ],
)
def test_a_replay_that_reaches_no_model_is_no_difference(rawgate, logged, words, problem):
    with pytest.raises(ConfigError, match=problem):
        replay(rawgate, logged, "call", *words)


def test_only_a_recorded_conversation_is_replayed(rawgate, start, tmp_path):
    log = tmp_path / "audit"
    gateway = start(config={"audit_log": str(log)})
    wanted = gateway.post("/v1/completions", json={"model": "m", "prompt": "Once"}).json()["id"]
    eventually(log.read_text, "the entry")
    for given, problem in ((wanted, "not a conversation"), ("req_0", "no entry has the id")):
        with pytest.raises(ConfigError, match=problem):
            rawgate("replay", given, "--log", log, "--url", gateway.url)
