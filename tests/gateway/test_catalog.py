import pytest

from support.backend import Backend, FakeModel, listening
from support.chat import Client
from support.gateway import serving

NO_ENTRIES = {"models": {}}


def listed(gateway):
    return {model["id"]: model["max_model_len"] for model in gateway.get("/v1/models").json()["data"]}


def test_every_model_is_served_with_its_family_detected_even_one_pulled_later(start):
    backend = Backend(models={"qwen3.5:9b": FakeModel("qwen35", trained=262_144)})
    gateway = start(backend, NO_ENTRIES)
    assert listed(gateway) == {"qwen3.5:9b": 16_384}
    backend.models["mine:latest"] = FakeModel("gemma4", "RENDERER gemma4\n", trained=4096)
    assert gateway.chat(model="mine").text == "Done."
    assert backend.prompts[0].startswith("<bos><|turn>user")
    assert gateway.get("/v1/models/mine:latest").json()["max_model_len"] == 4096


def test_an_unknown_family_gets_the_config_lines_to_add(start):
    answer = start(config=NO_ENTRIES).chat()
    assert answer.status == 400
    assert 'models:\n  "m:latest":\n    family: ' in answer.error["message"]


def test_an_unknown_model_is_offered_the_nearest_name(start):
    answer = start(Backend(models={"qwen3:8b": FakeModel()}), NO_ENTRIES).chat(model="qwen3:8")
    assert (answer.status, answer.code) == (404, "model_not_found")
    assert "`qwen3:8b`" in answer.error["message"]


def test_another_spelling_of_a_name_cannot_bypass_its_entry(start):
    gateway = start(context=2048)
    assert gateway.chat(model="M:latest").text == "Done."
    assert gateway.backend.requests[0]["options"]["num_ctx"] == 2048


@pytest.mark.parametrize("allowed", [False, True])
def test_a_cloud_model_is_hidden_and_refused_unless_its_entry_allows_it(start, allowed):
    cloud = FakeModel(listed={"remote_host": "https://example.invalid"})
    gateway = start(Backend(models={"m:latest": cloud, "other:cloud": cloud}), allow_cloud=allowed)
    assert list(listed(gateway)) == ["m"] * allowed
    assert gateway.chat().status == (200 if allowed else 404)
    assert "leave this machine" in gateway.chat(model="other:cloud").error["message"]
    assert len(gateway.backend.requests) == allowed


def test_entries_that_share_a_model_share_its_window(start):
    entries = {name: {"model": "m", "family": "qwen2.5", "context": size} for name, size in (("a", 2048), ("b", 4096))}
    gateway = start(config={"models": entries, "defaults": {"family": "qwen2.5"}})
    for name in ("a", "b", "m"):
        gateway.chat(model=name)
    assert [request["options"]["num_ctx"] for request in gateway.backend.requests] == [4096] * 3


def test_a_model_replaced_under_its_name_is_noticed(start):
    gateway = start(Backend(models={"m:latest": FakeModel("qwen35")}), NO_ENTRIES)
    gateway.backend.play("</think>Done.")
    gateway.chat()
    gateway.backend.models["m:latest"] = FakeModel("gemma4", digest="2")
    gateway.get("/ready")
    gateway.chat()
    assert ["<|turn>" in prompt for prompt in gateway.backend.prompts] == [False, True]


def test_the_kind_of_a_backend_is_found_by_asking_it(start, kind):
    assert start(Backend(kind), upstream={"kind": "auto"}).chat().text == "Done."


def test_a_backend_that_is_down_at_start_is_used_once_it_is_up():
    with listening(Backend()) as gone:
        config = {"backends": {"local": {"url": gone.url}}, "defaults": {"family": "qwen2.5"}}
    with serving(config) as url, Client(url, None) as gateway:
        statuses = [gateway.get(path).status_code for path in ("/health", "/ready", "/v1/models")]
        assert (statuses, gateway.chat().code) == ([200, 503, 503], "backend_unavailable")
        with listening(Backend(), port=int(gone.url.rpartition(":")[2])):
            assert (gateway.get("/ready").status_code, gateway.chat().text) == (200, "Done.")


def test_a_rawgate_is_never_used_as_a_backend(start):
    inner = start()
    with serving({"backends": {"local": {"kind": "ollama", "url": inner.url}}}) as url, Client(url, None) as outer:
        assert "is a rawgate" in outer.chat().error["message"]
    assert not inner.backend.requests


def test_an_alias_pattern_leads_to_its_entry_unless_a_model_has_that_name(start):
    backend = Backend(models={"m:latest": FakeModel(), "claude-mine:latest": FakeModel("gemma4")})
    gateway = start(backend, aliases=["claude-*"])
    for name in ("claude-sonnet-4-5", "claude-mine"):
        gateway.chat(model=name)
    assert [request["model"] for request in backend.requests] == ["m:latest", "claude-mine:latest"]
    assert "sonnet" not in gateway.get("/metrics").text
