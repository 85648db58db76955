"""The files in deploy/ agree with rawgate and with each other, and pass their own tools."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from kubernetes_validate import validate

from clients.rig import KEY, litellm_proxy
from monitoring.programs import DEPLOY, eventually, free_address, program
from monitoring.test_prometheus import copy
from rawgate.config import load
from support.chat import TRACK, Client, hermes, tool

DRAIN_MARGIN = 5  # what `rawgate serve` adds to the longest timeout


def read(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def number(name, pattern):
    return int(re.search(pattern, (DEPLOY / name).read_text())[1])


@pytest.fixture
def configs(monkeypatch):
    monkeypatch.setenv("RAWGATE_KEY", "secret")
    monkeypatch.setenv("RAWGATE_OPERATOR_KEY", "other")
    return {path.parent.name: load(path) for path in DEPLOY.glob("*/rawgate.yaml")}


def test_every_config_takes_a_clients_and_an_operators_key_from_the_environment(configs):
    roles = {name: {key.key: key.role for key in config.api_keys} for name, config in configs.items()}
    assert roles == {name: {"secret": "client", "other": "operator"} for name in ("compose", "systemd", "kubernetes")}


def test_the_containers_get_both_keys_and_prometheus_the_operators():
    compose = read("compose.yaml")
    [container] = read("kubernetes/deployment.yaml")["spec"]["template"]["spec"]["containers"]
    for given in (compose["services"]["rawgate"]["environment"], [variable["name"] for variable in container["env"]]):
        assert {"RAWGATE_KEY", "RAWGATE_OPERATOR_KEY"} <= set(given)
    assert compose["secrets"]["rawgate_key"] == {"environment": "RAWGATE_OPERATOR_KEY"}


def test_nothing_gives_up_before_the_longest_request_has_ended(configs):
    pod = read("kubernetes/deployment.yaml")["spec"]["template"]["spec"]
    pause = int(pod["containers"][0]["lifecycle"]["preStop"]["exec"]["command"][1])
    for config, patience in [
        ("kubernetes", pod["terminationGracePeriodSeconds"] - pause),
        ("compose", number("compose.yaml", r"stop_grace_period: (\d+)s")),
        ("systemd", number("systemd/rawgate.service", r"TimeoutStopSec=(\d+)")),
        ("systemd", number("nginx/rawgate.conf", r"proxy_read_timeout (\d+)s")),
        ("systemd", number("litellm/config.yaml", r"timeout: (\d+)")),
    ]:
        assert patience > configs[config].defaults.timeout_seconds + DRAIN_MARGIN


def test_compose_publishes_only_on_loopback_and_mounts_only_files_that_exist():
    services = read("compose.yaml")["services"].values()
    assert {port.split(":")[0] for service in services for port in service.get("ports", ())} == {"127.0.0.1"}
    mounts = [volume.split(":")[0] for service in services for volume in service["volumes"] if volume[0] == "."]
    assert {(DEPLOY / mount).exists() for mount in mounts} == {True}


def test_the_monitoring_files_of_compose_differ_from_the_plain_ones_only_in_addresses_and_the_key():
    def plain(name):
        text = (DEPLOY / "compose" / name).read_text()
        return yaml.safe_load(re.sub(r"(rawgate|prometheus|alertmanager)(?=:\d)", "127.0.0.1", text))

    prometheus = plain("prometheus.yml")
    [secret] = read("compose.yaml")["services"]["prometheus"]["secrets"]
    assert prometheus["scrape_configs"][0].pop("authorization") == {"credentials_file": f"/run/secrets/{secret}"}
    assert prometheus == read("prometheus/prometheus.yml")
    assert plain("datasource.yml") == read("grafana/provisioning/datasources/prometheus.yml")


def test_the_probes_need_no_key(start):
    gateway = start(config={"api_keys": ["secret"]})
    [container] = read("kubernetes/deployment.yaml")["spec"]["template"]["spec"]["containers"]
    paths = [probe["httpGet"]["path"] for name, probe in container.items() if name.endswith("Probe")]
    assert [gateway.get(path).status_code for path in paths] == [200] * 3


@pytest.mark.full
@pytest.mark.parametrize("name", read("kubernetes/kustomization.yaml")["resources"])
def test_a_manifest_fits_the_strict_kubernetes_schema(name):
    assert validate(read(f"kubernetes/{name}"), "1.31", strict=True)


@pytest.mark.full
def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    unit = copy("systemd/rawgate.service", tmp_path, {"/opt/rawgate/bin": str(Path(sys.executable).parent)})
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    # A misspelt key is only a warning.
    assert (result.returncode, re.findall(r".*rawgate\.service.*", result.stderr)) == (0, [])


@pytest.mark.full
def test_the_prometheus_of_compose_scrapes_with_the_key(start, tmp_path):
    gateway, address = start(config={"api_keys": ["secret"]}), free_address()
    (key := tmp_path / "key").write_text("secret")
    changes = {"rawgate:11500": gateway.url.removeprefix("http://"), "alertmanager:9093": free_address()}
    config = copy("compose/prometheus.yml", tmp_path, changes | {"/run/secrets/rawgate_key": str(key), "15s": "1s"})
    copy("prometheus/rules.yml", tmp_path, {})
    with program(tmp_path, "prometheus", f"--config.file={config}", f"--web.listen-address={address}"):
        url = f"http://{address}/api/v1/query?query=up==1"
        assert eventually(lambda: gateway.get(url).raise_for_status().json()["data"]["result"], "a scrape")


@pytest.mark.full
def test_litellm_passes_a_tool_call_on_with_the_key(start, tmp_path):
    gateway = start(config={"api_keys": [KEY]})
    gateway.backend.play(hermes())
    config = (DEPLOY / "litellm/config.yaml").read_text().replace("http://127.0.0.1:11500", gateway.url)
    # The proxy's environment holds one key.
    with (
        litellm_proxy(config.replace("/RAWGATE_KEY", "/LITELLM_MASTER_KEY"), tmp_path) as url,
        Client(url, None) as client,
    ):
        client.headers["authorization"], client.timeout = f"Bearer {KEY}", 90
        assert client.chat(tools=[tool()]).calls == [TRACK]
