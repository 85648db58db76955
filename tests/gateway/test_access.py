import base64
import logging
import ssl
import subprocess

import pytest

from rawgate.core.errors import ConfigError
from support.backend import Backend, Output, listening
from support.chat import ASK, Client
from support.gateway import serving

KEY = "open-sesame-4711"
BASIC = {"authorization": "Basic " + base64.b64encode(f"anyone:{KEY}".encode()).decode()}
BODY = {"model": "m", "messages": ASK}


def test_every_route_but_the_probes_needs_the_key(start):
    gateway = start(config={"api_keys": ["another", KEY]})
    assert [gateway.get(path).status_code for path in ("/health", "/ready")] == [200, 200]
    for path in ("/", "/metrics", "/v1/models", "/api/tags", "/nowhere"):
        assert gateway.get(path).status_code == 401, path
    for path in ("/v1/chat/completions", "/v1/responses", "/v1/messages", "/api/chat", "/v1/embeddings"):
        response = gateway.post(path, json=BODY, headers={"authorization": f"Bearer {KEY}x"})
        assert (response.status_code, KEY in response.text) == (401, False), path
    assert not gateway.backend.requests


@pytest.mark.parametrize(
    ("headers", "get", "post"),
    [
        ({"authorization": f"bearer {KEY}"}, 200, 200),
        ({"x-api-key": KEY, "authorization": "Bearer unused"}, 200, 200),
        (BASIC, 200, 401),
        ({"authorization": "Basic ?"}, 401, 401),
        ({"x-api-key": ""}, 401, 401),
    ],
)
def test_the_ways_to_send_a_key(start, headers, get, post):
    gateway = start(config={"api_keys": [f"{KEY}\n"]})
    assert gateway.get("/metrics", headers=headers).status_code == get
    assert gateway.post("/v1/chat/completions", json=BODY, headers=headers).status_code == post


def test_a_refusal_has_the_shape_of_its_api_and_makes_a_browser_ask(start):
    gateway = start(config={"api_keys": [KEY]})
    assert gateway.post("/v1/chat/completions").json()["error"]["code"] == "invalid_api_key"
    assert gateway.post("/v1/messages").json()["error"]["type"] == "authentication_error"
    assert "API key" in gateway.get("/api/tags").json()["error"]
    assert gateway.get("/").headers["www-authenticate"].startswith("Basic")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:11500"}, 200),
        ({"host": "[::1]:11500"}, 200),
        ({"host": "host.docker.internal"}, 200),
        ({"host": "Gate.example:80", "origin": "https://gate.example"}, 200),
        ({"origin": "http://localhost:3000"}, 200),
        ({"origin": "vscode-webview://abc"}, 200),
        ({"host": "rebound.example:11500"}, 403),
        ({"host": "localhost.rebound.example"}, 403),
        ({"origin": "https://page.example"}, 403),
        ({"origin": "http://203.0.113.5"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_without_keys_a_web_page_is_kept_out(start, headers, status):
    gateway = start(config={"allowed_hosts": ["gate.example"]})
    assert gateway.get("/", headers=headers).status_code == status
    assert gateway.post("/v1/chat/completions", json=BODY, headers=headers).status_code == status


def test_listening_beyond_loopback_needs_keys():
    with pytest.raises(ConfigError, match="beyond loopback"), serving({"listen": "0.0.0.0:0"}):
        pass


def test_neither_keys_nor_prompts_reach_the_log_or_an_error(start, caplog):
    caplog.set_level(logging.DEBUG, "rawgate")
    with listening(Backend()) as backend:
        backend.play(Output(f"bad token {KEY}", status=500))
        config = {"backends": {"b": {"url": backend.url, "api_key": KEY}}, "defaults": {"family": "qwen2.5"}}
        with serving(config) as url, Client(url, backend) as gateway:
            message = gateway.chat().error["message"]
    assert backend.headers[0]["authorization"] == f"Bearer {KEY}"
    assert "backend_error" in caplog.text
    assert not any(secret in text for secret in (KEY, "P-7") for text in (message, caplog.text))


def test_proxy_variables_are_ignored(start, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "")
    assert start().chat().text == "Done."


@pytest.mark.parametrize("trusted", [False, True])
def test_a_backend_behind_a_private_ca(tmp_path, trusted):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    made = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *names]
    subprocess.run(made, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    with listening(Backend(), tls=tls) as backend:
        entry = {"url": backend.url.replace("http:", "https:")} | ({"ca_file": str(certificate)} if trusted else {})
        with (
            serving({"backends": {"b": entry}, "defaults": {"family": "qwen2.5"}}) as url,
            Client(url, None) as gateway,
        ):
            assert gateway.chat().code == (None if trusted else "backend_unavailable")
