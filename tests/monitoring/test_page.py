"""What the status page says, without a browser."""

import html
import re

import pytest

from rawgate.server.status import PAGE_ROWS
from rawgate.server.status.wording import visible
from rawgate.telemetry import recent
from support.backend import Backend, FakeModel, Output
from support.chat import ASK, hermes, tool

KEYS = [{"name": "rag", "key": "rag-key"}, {"name": "on-call", "key": "ops-key", "role": "operator"}]
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def listed(gateway, **query):
    return re.findall(r'id="request-(\w+)"', gateway.get("/", params=query).text)


def test_requests_are_found_by_key_model_outcome_and_any_of_their_ids(start):
    gateway = start(Backend(models={"m:latest": FakeModel(), "other:1b": FakeModel()}), config={"api_keys": KEYS})
    gateway.headers["authorization"] = "Bearer ops-key"
    headers = {"authorization": "Bearer rag-key", "x-request-id": "job 7&", "traceparent": f"00-{TRACE}-{'1' * 16}-01"}
    reply = gateway.post("/v1/chat/completions", json={"model": "m", "messages": ASK}, headers=headers)
    plain = reply.headers["x-request-id"]
    gateway.backend.play(hermes(arguments={}), hermes(), Output(counted=5))
    mended = gateway.chat(tools=[tool()], prompt_cache_key="c").headers["x-request-id"]
    lost = gateway.chat(prompt_cache_key="c").headers["x-request-id"]
    assert listed(gateway) == [lost, mended, plain]
    for wanted in (plain, f" {plain} ", reply.json()["id"], "job 7&", TRACE):
        assert listed(gateway, id=wanted) == [plain]
    assert listed(gateway, key="rag", model="m") == [plain]
    assert listed(gateway, model="other:1b") == []
    assert listed(gateway, outcome="context_lost") == listed(gateway, outcome="alarm") == [lost]
    assert listed(gateway, conversation="c", outcome="ok") == listed(gateway, outcome="mended") == [mended]
    assert "2. retry" in gateway.get("/", params={"id": mended}).text


def test_older_requests_are_a_link_away(start):
    gateway = start()
    sent = [gateway.chat().headers["x-request-id"] for _ in range(PAGE_ROWS + 2)]
    [older] = re.findall(r'rel="next" href="\?before=([\d.]+)"', gateway.get("/").text)
    assert listed(gateway) + listed(gateway, before=older) == sent[::-1]


def test_a_step_keeps_its_number_when_earlier_ones_are_forgotten(start, monkeypatch):
    monkeypatch.setattr(recent, "REQUESTS", 2)
    gateway = start()

    def steps_after(*conversations):
        for name in conversations:
            gateway.chat(prompt_cache_key=name)
        return re.findall(r'step-number">step (\d+)', gateway.get("/").text)

    assert steps_after("a", "a", "a") == ["3", "2"]
    assert steps_after("b", "b", "a") == ["1", "2"], "the count must go with a conversation's last row"


def test_a_request_that_mending_did_not_save_is_not_mended(start):
    gateway = start()
    gateway.backend.play(*[hermes(arguments={})] * 5)
    assert gateway.chat(tools=[tool()]).code == "invalid_tool_call"
    assert listed(gateway, outcome="mended") == []


def test_an_errors_message_is_shown(start):
    gateway = start()
    message = gateway.chat(model="<b>").error["message"]
    page = gateway.get("/").text
    assert html.escape(message) in page
    assert message not in page


def test_it_shows_which_models_are_loaded_and_loads_none(start):
    class Holding(Backend):
        def _ps(self, _):
            return {"models": [{"name": "other:1b", "digest": "1"}]}

    gateway = start(Holding(models={"m:latest": FakeModel(), "other:1b": FakeModel()}))
    rows = re.findall(r"(?s)>([\w:]+)</a></td>.*?local: ([a-z ]+)", gateway.get("/").text)
    assert rows == [("other:1b", "loaded"), ("m", "not loaded")]
    assert gateway.backend.probes == gateway.backend.requests == gateway.backend.unloaded == []


@pytest.mark.parametrize("character", "\u202e\u2066\u200b\u00ad\u00a0\u2028\u3164\ufe0f\x7f\r\U000e0041")
def test_a_character_that_cannot_be_seen_is_shown_by_its_number(character):
    assert visible(f"<é{character}東 🙂\n") == f"&lt;é<mark>U+{ord(character):04X}</mark>東 🙂\n"
