from pathlib import Path

import pytest

from rawgate.config import load, parse
from rawgate.core.errors import ConfigError


@pytest.fixture
def loaded(tmp_path, monkeypatch):
    monkeypatch.delenv("OLLAMA_HOST", raising=False)

    def loaded(text, encoding="utf-8"):
        (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
        return load(tmp_path / "c.yaml")

    return loaded


def test_the_example_config_loads():
    assert load(Path(__file__).parent.parent / "config.yaml").backends["local"].kind == "ollama"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_loads(loaded, encoding):
    assert loaded("defaults:\r\n  context: 2048\r\nmodels:\r\n", encoding).defaults.context == 2048


@pytest.mark.parametrize("url", ["http://box:11434/", "http://box:11434/v1/", "box:11434", "box", " box:11434/v1 "])
def test_a_url_is_read_however_it_is_typed(loaded, url):
    assert loaded(f"backends: {{a: {{kind: ollama, url: '{url}'}}}}").backends["a"].url == "http://box:11434"


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":9000", "http://127.0.0.1:9000"),
        ("::", "http://[::1]:11434"),
        ("https://box", "https://box"),
        ("localhost:11500", "http://127.0.0.1:11434"),  # our own address
    ],
)
def test_ollama_host_is_the_default_backend(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert load().backends["local"].url == url


def test_entries_inherit_defaults_and_the_environment(loaded, monkeypatch, tmp_path):
    monkeypatch.setenv("WINDOW", "4096")
    config = loaded(
        "defaults: {context: '${WINDOW}', sampling: {top_k: 5}}\n"
        "models: {a: {sampling: {top_p: 0.5}, template: t.jinja}, b: }"
    )
    assert config.models["a"].sampling.given() == {"top_k": 5, "top_p": 0.5}
    assert config.models["a"].template == str(tmp_path / "t.jinja")
    assert config.models["b"].context == 4096


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("lisen: 1", "unknown key `lisen`. Did you mean `listen`?"),
        ("models: {a: {contxt: 1}}", "`models.a`: unknown key `contxt`. Did you mean `context`?"),
        ("defaults: {sampling: {temprature: 1}}", "Did you mean `temperature`?"),
        ("defaults: {context: lots}", "`defaults.context`: Expected `int"),
        ("backends: {a: {kind: olama, url: x}}", "`backends.a.kind`: unknown value `olama`. Did you mean `ollama`?"),
        ("backends: {a: {url: 'ftp://x'}}", "`backends.a.url`"),
        ("backends: {a: {url: 'localhost:11500'}}", "rawgate's own address"),
        ("models: {a: {backend: locl}}", "Did you mean `local`?"),
        ("models: [a]", "`models`: Expected `object`"),
        ("listen: nowhere", "expected HOST:PORT"),
        ("listen: '${UNSET_HERE}'", "UNSET_HERE is not set"),
        ("models:\n  a: {}\n  a: {}", "line 3: `models.a`: is given twice"),
        ("defaults:\n\tcontext: 1", "Indent with spaces"),
        ("- a", "a config is a mapping"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(loaded, text, words):
    with pytest.raises(ConfigError) as caught:
        loaded(text)
    assert "c.yaml" in str(caught.value)
    assert words in str(caught.value)


def test_a_stored_config_with_act_through_tools_opens_and_says_that_it_has_no_effect(caplog):
    stored = {"defaults": {"act_through_tools": False}, "models": {"m": {"act_through_tools": True, "context": 4096}}}
    assert parse(stored) == parse({"defaults": {}, "models": {"m": {"context": 4096}}})
    assert caplog.text.count("`act_through_tools` has no effect") == 1
