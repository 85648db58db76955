"""On Ollama the window starts small and grows with need."""

import json

import pytest

from rawgate.backends import allotment as allotments
from rawgate.backends.allotment import Allotment
from rawgate.backends.base import Card
from rawgate.core.metadata import Metadata
from rawgate.models.window import choose_windows
from support.backend import Backend, FakeModel, Output
from support.chat import ASK, Client, hermes, tool
from support.gateway import serving

SHAPE = {"block_count": 32, "embedding_length": 4096, "attention.head_count": 32, "attention.head_count_kv": 8}
SMALL = {f"llama.{key}": value for key, value in (SHAPE | {"block_count": 1}).items()}
GB = 10**9


def counting(length):
    return " ".join(map(str, range(length)))[:length]


def asking(length):
    return [{"role": "user", "content": counting(length)}]


@pytest.fixture
def gateway(start):
    return start(Backend(models={"m:latest": FakeModel(info=SMALL)}))


def windows(gateway):
    return [request["options"]["num_ctx"] for request in gateway.backend.requests]


@pytest.mark.parametrize(
    ("configured", "budget", "spare", "wanted"),
    [
        (None, None, 20 * GB, (16_384, 65_536)),
        (None, None, 10 * GB, (16_384, 32_768)),
        (None, None, 7 * GB, (15_104, 16_384)),
        (None, None, 3.6 * GB, (4096, 7424)),
        (None, None, 3.03 * GB, (2048, 2048)),
        (None, None, 2.4 * GB, (4096, 16_384)),
        (None, None, 0, (16_384, 16_384)),
        (None, 16 * GB, 0, (16_384, 83_712)),
        (None, 6 * GB, 20 * GB, (7424, 7424)),
        (8192, None, 20 * GB, (8192, 8192)),
    ],
)
def test_the_ceiling_is_what_fits(configured, budget, spare, wanted):
    card = Card(name="m", metadata=Metadata(), trained_window=131_072, shape=SHAPE)
    assert choose_windows(card, configured, 5 * GB, budget, spare) == wanted


def test_it_doubles_for_a_prompt_and_never_shrinks(gateway):
    assert gateway.get("/v1/models/m").json()["max_model_len"] == 65_536
    notices = [gateway.chat(history).headers.get("x-rawgate-notices") for history in (ASK, asking(20_000), ASK)]
    assert (windows(gateway), notices) == ([16_384, 32_768, 32_768], [None, "window_grown", None])


def test_a_prompt_beyond_the_ceiling_is_refused_and_grows_nothing(gateway):
    assert "65536" in gateway.chat(asking(70_000)).error["message"]
    gateway.chat()
    assert windows(gateway) == [16_384]


def test_a_reply_that_fills_the_window_goes_on_in_a_larger_one(gateway, stream):
    text = counting(9000)
    gateway.backend.play(text, " and the rest")
    answer = gateway.chat(asking(14_000), stream=stream)
    first, second = gateway.backend.prompts
    assert (windows(gateway), answer.finish) == ([16_384, 32_768], "stop")
    assert answer.text == second.removeprefix(first) + " and the rest"
    assert 6000 < len(answer.text) < 9000


def test_the_backends_own_refusal_grows_it_too(gateway):
    gateway.backend.play(Output("the input length exceeds the context length", status=400), "Done.")
    assert (gateway.chat().text, windows(gateway)) == ("Done.", [16_384, 32_768])


@pytest.mark.parametrize("limit", [None, 8192])
def test_only_the_callers_limit_cuts_a_call(gateway, limit):
    code = counting(26_000)
    call = hermes(arguments={"code": code})
    gateway.backend.play(call, call[len("<tool_call>") + 3 * 8191 :])
    answer = gateway.chat(tools=[tool()], max_tokens=limit)
    assert answer.calls == ([] if limit else [("track", {"code": code})])
    assert answer.finish == ("length" if limit else "tool_calls")


def ollama_chat(gateway, num_ctx=None, messages=ASK, **fields):
    body = {"model": "m", "messages": messages, "stream": False, "options": {"num_ctx": num_ctx}}
    return gateway.post("/api/chat", json=body | fields)


class TestCallersWindow:
    def test_it_is_where_the_window_starts_and_is_what_ps_shows(self, gateway):
        ollama_chat(gateway, 2048)
        assert {probe["options"]["num_ctx"] for probe in gateway.backend.probes} == {2048}
        assert {row["context_length"] for row in gateway.get("/api/ps").json()["models"]} == {2048}
        ollama_chat(gateway, 2048, asking(5000))
        assert windows(gateway) == [2048, 8192]

    def test_the_record_has_the_loaded_window_and_the_ceiling(self, gateway, tmp_path):
        log = tmp_path / "audit.jsonl"
        backends = {"local": {"kind": "ollama", "url": gateway.backend.url}}
        config = {"backends": backends, "defaults": {"family": "qwen2.5"}, "audit_log": str(log)}
        with serving(config) as url, Client(url, None) as audited:
            ollama_chat(audited, 2048, asking(3000))
        record = json.loads(log.read_text())["record"]
        assert (record["window"], record["max_window"]) == (4096, 65_536)

    @pytest.mark.parametrize(
        ("asked", "wanted"),
        [
            ([None, 4096, None], [16_384, 4096, 4096]),
            ([8192, 2048, 8192, 2048, 8192], [8192, 2048, 8192, 8192, 8192]),
            ([9000, 9100, 9200, 9300], [9000, 18_000, 18_000, 18_000]),
            ([100_000, 2**40], [100_000, 131_072]),
            ([0, -1, 1], [16_384, 16_384, 2048]),
        ],
    )
    def test_it_is_honoured_and_does_not_flap(self, gateway, asked, wanted):
        assert [ollama_chat(gateway, size).status_code for size in asked] == [200] * len(asked)
        assert windows(gateway) == wanted

    def test_it_counts_again_once_the_model_was_unloaded(self, gateway):
        ollama_chat(gateway, 2048, asking(5000))
        ollama_chat(gateway, 2048, keep_alive=0)
        ollama_chat(gateway, 2048)
        assert windows(gateway) == [8192, 8192, 2048]

    def test_an_entrys_context_and_a_budget_hold_against_it(self, start):
        fixed = start(context=8192)
        ollama_chat(fixed, 2048)
        budgeted = start(Backend(models={"m:latest": FakeModel(info=SMALL)}), upstream={"memory_budget": "0.1GB"})
        assert ollama_chat(budgeted, 100_000).headers["x-rawgate-notices"] == "window_ignored"
        assert (windows(fixed), windows(budgeted)) == ([8192], [24_320])

    def test_it_does_not_shrink_under_a_running_request(self):
        allotment = Allotment(16_384)
        allotment.note_working(16_384)
        with allotment.in_use():
            allotment.ask(2048, 65_536)
        assert allotment.size == 16_384
        allotment.ask(2048, 65_536)
        assert allotment.size == 2048


@pytest.mark.parametrize(("given", "sent"), [(None, "30m"), (0, 0), ("0s", 0), ("1h5m", "1h5m"), (-1, -1), ("90", 90)])
def test_a_callers_keep_alive_counts_for_more_than_the_entrys(start, given, sent):
    gateway = start(keep_alive="30m")
    ollama_chat(gateway, keep_alive=given)
    assert gateway.backend.requests[0]["keep_alive"] == sent
    assert bool(gateway.backend.loaded) == (sent != 0)


@pytest.mark.parametrize("given", ["soon", True, [], "5 m"])
def test_a_keep_alive_that_is_no_time_is_refused_by_name(gateway, given):
    response = ollama_chat(gateway, keep_alive=given)
    assert (response.status_code, "`keep_alive`" in response.text) == (400, True)


class TestFailedGrowth:
    @pytest.fixture(autouse=True)
    def short_of_memory(self, gateway):
        gateway.backend.most_loadable = 16_384

    def test_the_long_request_is_told_why_and_others_are_served(self, gateway, stream):
        for _ in range(2):
            answer = gateway.chat(asking(20_000), stream=stream)
            assert (answer.code, "out of memory" in answer.error["message"]) == ("context_length_exceeded", True)
            assert gateway.chat().text == "Done."

    def test_a_prompt_that_fits_the_last_window_is_served_in_it(self, gateway):
        answer = gateway.chat(asking(15_500))
        assert (answer.text, answer.headers.get("x-rawgate-notices")) == ("Done.", None)

    def test_a_reply_that_filled_the_window_ends_with_length(self, gateway):
        gateway.backend.play(counting(9000))
        assert gateway.chat(asking(14_000)).finish == "length"

    def test_it_is_tried_again_later(self, gateway, monkeypatch):
        monkeypatch.setattr(allotments, "_SHORTAGE_SECONDS", 0)
        assert gateway.chat(asking(20_000)).status == 400
        gateway.backend.most_loadable = 32_768
        assert gateway.chat(asking(20_000)).text == "Done."

    def test_a_callers_window_that_never_loaded_is_not_left_to_the_next(self, gateway):
        assert ollama_chat(gateway, 65_536).status_code == 502
        assert gateway.chat().text == "Done."


def test_names_and_replicas_share_the_models_window(gateway):
    backends = {"local": {"kind": "ollama", "url": gateway.backend.url}}
    models = {"m": {"family": "qwen2.5"}, "other": {"model": "m", "family": "qwen3"}}
    with serving({"backends": backends, "models": models}) as url, Client(url, None) as replica:
        replica.chat(model="other")
        gateway.chat(asking(20_000))
        replica.chat()
        replica.chat(asking(40_000), model="other")
        replica.chat()
        gateway.chat()
    assert windows(gateway) == [16_384, 32_768, 32_768, 65_536, 65_536, 65_536]


def test_a_caller_may_ask_for_the_coding_profile_but_not_undo_an_entrys_rules(start):
    gateway = start(tools=["track"])
    gateway.backend.play(hermes("order"))
    assert gateway.chat(tools=[tool()]).code == "invalid_tool_call"
    answer = gateway.chat(model="m+coding", tools=[tool(), tool("cancel")])
    assert (answer.code, "tool_allow_list" in answer.headers["x-rawgate-guards"]) == ("invalid_tool_call", True)
    gateway.backend.play(hermes(arguments={"code": []}))
    assert gateway.chat(model="m+coding", tools=[tool()]).calls == [("track", {"code": []})]
    plain = start(profile="plain")
    plain.backend.play(hermes("order"))
    assert plain.chat(model="m+coding", tools=[tool()]).code == "invalid_tool_call"


@pytest.mark.parametrize("name", ["m+coding", "m:latest+coding"])
def test_the_coding_profile_leaves_a_default_value_that_the_config_spells_out(start, name):
    gateway = start(on_invalid_call="error")
    gateway.backend.play(hermes(arguments={"code": []}))
    assert gateway.chat(model=name, tools=[tool()]).code == "invalid_tool_call"
    assert gateway.backend.requests[0]["options"]["num_predict"] > 8192  # the rest of the profile applies
