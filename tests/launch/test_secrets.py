"""What the agent gets holds no secret but its own key."""

import json
import os
import subprocess

import pytest

from rawgate.commands.launch import run
from rawgate.commands.launch.secrets import secrets_of
from rawgate.config import parse
from support.approving import printed_link
from support.gateway import serving

CLIENT = {"name": "agent", "key": "agent-secret"}
OPERATOR = {"name": "on-call", "key": "operator-secret", "role": "operator"}
HIDDEN = {
    "OPS_KEY": "operator-secret",
    "COPY": "curl -H 'x-api-key: operator-secret'",
    "RAWGATE_API_KEY": "operator-secret",
    "BACKEND_KEY": "backend-secret",
    "OTLP_TOKEN": "trace-secret",
    "HOOK_TOKEN": "hook-secret",
    "SERVICE": "named-secret",
}


@pytest.fixture
def launcher(launcher):
    launcher.environment |= HIDDEN | {"EDITOR": "vi"}
    launcher.settings = {
        "api_keys": [OPERATOR | {"key": "${OPS_KEY}"}, CLIENT],
        "backends": {"local": {"kind": "ollama", "url": launcher.backend.url, "api_key": "backend-secret\n"}},
        "traces": {
            "endpoint": launcher.backend.url,
            "headers": {"authorization": "Bearer trace-secret"},
            "service_name": "${SERVICE} of ${HOME}",
        },
        "approval_webhook": f"{launcher.backend.url}/hooks/hook-secret",
    }
    launcher.configure(**launcher.settings)
    return launcher


def check(seen):
    assert [secret for secret in HIDDEN.values() if secret in json.dumps(seen)] == []
    assert {"HOME", "PATH", "EDITOR"} <= seen["environment"].keys()
    assert seen["answer"] == "Done."


def test_the_agent_gets_only_its_own_key(launcher):
    check(launcher.seen("claude", "--", "ask"))


def test_the_same_holds_for_a_running_gateway_and_for_the_printed_script(launcher):
    launcher.environment["RAWGATE_API_KEY"] = "agent-secret"
    with serving({"backends": launcher.settings["backends"], "api_keys": [CLIENT]}) as url:
        check(launcher.seen("claude", "--url", url, "--", "ask"))
        script = launcher.run("claude", "--url", url, "--print").stdout
        environment = launcher.environment | {"PATH": f"{launcher.environment['PATH']}:{os.defpath}"}
        check(json.loads(subprocess.check_output(["sh", "-c", script, "sh", "ask"], env=environment)))


def test_an_argument_with_a_secret_is_refused(launcher):
    done = launcher.run("claude", "--", "-p", "Use operator-secret.")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Argument 2" in done.stderr
    assert "operator-secret" not in done.stderr


def test_the_approvers_link_goes_to_the_user_and_not_to_the_agent(launcher):
    launcher.configure(defaults={"approve": ["send_*"]})
    done = launcher.run("claude", "--", "ask")
    secret = printed_link(done.stderr).split("/")[-2]
    assert "is serving" in json.loads(done.stdout)["files"]["gateway.log"]
    assert secret not in done.stdout


def test_a_stand_in_key_takes_no_other_word_with_it(monkeypatch):
    monkeypatch.setattr(os, "environ", {"KEY": "none", "OTHER": "nonesuch", "PATH": "/opt/none/bin"})
    secrets = secrets_of(parse({"api_keys": ["none"]}), None)
    assert secrets.hidden_variables() == ["KEY"]
    secrets.check_arguments(["Change none of the tests."], "own")


@pytest.mark.parametrize(
    ("keys", "given", "chosen"),
    [
        ([OPERATOR, "plain", CLIENT], "", "agent-secret"),
        ([OPERATOR, "plain"], "", "plain"),
        ([OPERATOR, "plain", CLIENT], "plain", "plain"),
        ([OPERATOR, CLIENT], "operator-secret", "agent-secret"),
        ([OPERATOR], "", "operator-secret"),
    ],
)
def test_an_operators_key_is_the_last_resort(keys, given, chosen):
    assert run._agents_key(parse({"api_keys": keys}), given) == chosen
