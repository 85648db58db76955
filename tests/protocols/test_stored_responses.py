import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from rawgate.protocols.response_store import ResponseStore, Shelf
from support.backend import Output
from support.chat import ASK, PARCEL, hermes

TOOL = {"type": "function", "name": "track", "parameters": PARCEL}
WRITTEN = f"<think>\nLook it up é.\n</think>\n\nOne moment.\n{hermes()}"


def post(gateway, key="a", **fields):
    body = {"model": "m", "input": ASK, "tools": [TOOL], **fields}
    return gateway.post("/v1/responses", json=body, headers={"authorization": f"Bearer {key}"})


def first_step(gateway, **fields):
    gateway.backend.play(WRITTEN, "In Porto.")
    response = post(gateway, **fields).json()
    return response, {"type": "function_call_output", "call_id": response["output"][-1]["call_id"], "output": "Porto"}


def references(response):
    return [{"type": "item_reference", "id": item["id"]} for item in response["output"]]


def test_a_reference_gives_the_same_prompt_as_the_items_themselves(start):
    gateway = start(family="qwen3")
    first, result = first_step(gateway, instructions="Not carried over.")
    post(gateway, input=[*ASK, *first["output"], result])
    post(gateway, input=[*ASK, *references(first), result])
    post(gateway, input=[*ASK, *({"id": item["id"]} for item in first["output"]), result])
    second = post(gateway, previous_response_id=first["id"], input=[result]).json()
    [prompt] = set(gateway.backend.prompts[1:])
    assert len(gateway.backend.prompts) == 5 and WRITTEN in prompt
    assert (first["store"], second["previous_response_id"]) == (True, first["id"])


def test_a_chain_holds_every_earlier_step(start, stream):
    gateway = start()
    previous = None
    for word in ("one", "two", "three"):
        gateway.backend.play(f"Heard {word}.")
        text = post(gateway, input=f"Say {word}.", previous_response_id=previous, stream=stream).text
        previous = "resp_" + text.partition('"resp_')[2].partition('"')[0]
    prompt = gateway.backend.prompts[0]
    places = [prompt.index(words) for words in ("Say one.", "Heard one.", "Say two.", "Heard two.", "Say three.")]
    assert places == sorted(places)


def test_a_response_is_found_only_with_the_key_that_made_it(start):
    gateway = start(config={"api_keys": ["a", "b"]})
    first, result = first_step(gateway)
    for fields in ({"previous_response_id": first["id"]}, {"input": [*ASK, *references(first), result]}):
        fields = {"input": [result]} | fields
        assert post(gateway, "b", **fields).status_code == 400
        assert gateway.post("/v1/responses", json={"model": "m", **fields}, headers={"x-api-key": "a"}).is_success


@pytest.mark.parametrize(
    ("config", "fields", "cause"),
    [
        ({}, {"store": False}, "3600 seconds"),
        ({"store_responses": False}, {}, "`store_responses: false`"),
        ({"limits": {"stored_megabytes": 0.001}}, {}, "room"),
    ],
)
def test_what_was_not_stored_says_so_and_a_miss_names_the_remedy(start, config, fields, cause):
    gateway = start(config=config)
    first, _ = first_step(gateway, **fields)
    assert first["store"] is False
    by_id = post(gateway, previous_response_id=first["id"]).json()["error"]
    by_item = post(gateway, input=references(first)).json()["error"]
    assert (by_id["code"], by_item["param"]) == ("previous_response_not_found", "input[0]")
    for error in (by_id, by_item):
        assert cause in error["message"] and "`store: false`" in error["message"]


def test_references_cannot_multiply_a_short_request(start):
    gateway = start(config={"limits": {"stored_megabytes": 0.01}})
    first, _ = first_step(gateway)
    assert post(gateway, input=references(first) * 100).status_code == 413


@pytest.mark.parametrize("fields", [{"store": False}, {"include": ["reasoning.encrypted_content"]}])
def test_reasoning_survives_in_encrypted_content_alone(start, fields):
    first, result = first_step(start(family="qwen3"), **fields)
    thought, *rest = first["output"]
    other = start(family="qwen3")
    post(other, input=[*ASK, thought | {"summary": []}, *rest, result])
    assert WRITTEN in other.backend.prompts[0]


def test_the_store_drops_what_has_gone_unused_for_longest():
    now = [0]
    store = ResponseStore(lambda: now[0])
    store.bound(3000, 60)
    for name in "abc":
        store.get((b"", "a"))
        store.put((b"", name), b"x" * 1000)
    assert [bool(store.get((b"", name))) for name in "abc"] == [True, False, True]
    now[0] = 59
    assert store.get((b"", "a"))
    now[0] = 61
    assert store.get((b"", "a")) and not store.get((b"", "c"))
    store.bound(0, 60)
    assert store.held == 0


@pytest.mark.parametrize("length", [100, 20_000])
def test_a_full_store_takes_about_the_memory_that_it_was_given(length):
    store = ResponseStore()
    store.bound(2**20, 60)
    tracemalloc.start()
    for number in range(1500):
        Shelf(store, b"").keep(f"resp_{number}", [], [{"id": f"msg_{number}", "text": "x" * length}])
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0.7 < taken / 2**20 < 1.5


def test_a_chain_stores_each_step_once_and_outlasts_its_first_ids():
    now = [0]
    store = ResponseStore(lambda: now[0])
    store.bound(2**20, 60)
    items = [{"text": "x" * 100_000}]
    Shelf(store, b"").keep("0", items, [])
    for step in range(1, 100):
        now[0] += 10
        shelf = Shelf(store, b"")
        assert shelf.conversation(str(step - 1)) == items
        items = [*items, {"step": step}]
        assert shelf.keep(str(step), items, [])
    assert 100_000 < store.held < 150_000
    now[0] += 60
    assert (store.get((b"", "response 99")), store.held) == (None, 0)


def test_the_owner_who_holds_the_most_makes_room():
    store = ResponseStore()
    store.bound(10_000, 60)
    store.put((b"ann", "hers"), b"x" * 1000)
    for number in range(50):
        store.put((b"bob", str(number)), b"x" * 1000)
    assert store.get((b"ann", "hers")) and store.get((b"bob", "49")) and not store.get((b"bob", "0"))


def test_recalled_history_takes_room_as_a_body_would(start):
    gateway = start(config={"limits": {"body_megabytes": 0.01, "held_megabytes": 0.03}})
    long = [{"role": "user", "content": "x" * 9000}]
    first = post(gateway, input=long).json()["id"]
    gateway.backend.play(Output(wait=1))
    with ThreadPoolExecutor(4) as pool:
        statuses = pool.map(lambda _: post(gateway, previous_response_id=first).status_code, range(4))
    assert sorted(statuses) == [200, 200, 429, 429]
