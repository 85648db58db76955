import copy
import json

import ollama
import pytest

from support.backend import Backend, FakeModel, Output, count_tokens
from support.chat import ASK, PARCEL, TRACK, hermes, tool

PIXEL = "iVBORw0KGgo="


def sdk(gateway):
    return ollama.Client(gateway.url, trust_env=False, verify=False)


def chunks(method, stream, **fields):
    reply = method(model="m", stream=stream, **fields)
    return list(reply) if stream else [reply]


def lines(response):
    return [json.loads(line) for line in response.text.splitlines()]


def test_a_chat_gives_thinking_text_calls_and_counts(start, stream, kind):
    gateway = start(Backend(kind), family="qwen3")
    gateway.backend.play(f"<think>\nHm.\n</think>\n\nOn it.\n{hermes()}\n{hermes(arguments={'code': 'Q'})}")
    got = chunks(sdk(gateway).chat, stream, messages=ASK, tools=[tool()], think=True)
    assert "".join(chunk.message.thinking or "" for chunk in got) == "Hm."
    assert "".join(chunk.message.content for chunk in got) == "On it."
    calls = [call.function for chunk in got for call in chunk.message.tool_calls or ()]
    assert [(call.name, call.arguments) for call in calls] == [TRACK, ("track", {"code": "Q"})]
    assert [chunk.done for chunk in got] == [False] * (len(got) - 1) + [True]
    assert (got[-1].done_reason, got[-1].prompt_eval_count) == ("stop", count_tokens(gateway.backend.prompts[0]))


@pytest.mark.parametrize("tie", [{}, {"tool_name": "track"}, {"tool_call_id": "made-up"}])
def test_results_reach_the_model_however_they_are_tied_to_their_calls(start, tie):
    gateway = start()
    calls = [{"function": {"name": "track", "arguments": {"code": code}}} for code in "AB"]
    results = [{"role": "tool", "content": town, **tie} for town in ("In Oslo", "In Lima")]
    messages = [{"role": "system"}, *ASK, {"role": "assistant", "tool_calls": calls}, *results]
    response = gateway.post("/api/chat", json={"model": "m", "messages": messages, "tools": [tool()], "stream": False})
    assert response.json()["message"]["content"] == "Done."
    places = [gateway.backend.prompts[0].index(text) for text in ('"A"', '"B"', "In Oslo", "In Lima")]
    assert places == sorted(places)


def test_a_stream_is_the_default_and_its_heartbeats_are_json(start):
    gateway = start(heartbeat_seconds=0.05)
    gateway.backend.play(Output(wait=0.3))
    response = gateway.post("/api/chat", json={"model": "m", "messages": ASK})
    assert response.headers["content-type"] == "application/x-ndjson"
    texts = [line["message"]["content"] for line in lines(response)]
    assert (texts[0], "".join(texts)) == ("", "Done.")


def test_a_stream_that_breaks_off_raises_in_the_client(start, stream):
    gateway = start()
    gateway.backend.play(Output("Half an ans", end=None))
    with pytest.raises(ollama.ResponseError, match="without finishing"):
        chunks(sdk(gateway).chat, stream, messages=ASK)


def test_generate_applies_the_template_system_text_and_format(start, stream):
    gateway = start()
    gateway.backend.play('{"code": "P-7", "days": "2"}')
    got = chunks(sdk(gateway).generate, stream, prompt="Where?", system="Be brief.", format=PARCEL)
    assert json.loads("".join(chunk.response for chunk in got)) == {"code": "P-7", "days": 2}
    assert gateway.backend.prompts[0].startswith("<|im_start|>system\nBe brief.")
    assert gateway.backend.requests[0]["format"]["required"] == ["code"]


def test_a_raw_prompt_and_its_output_are_untouched(start, stream):
    gateway = start()
    gateway.backend.play(hermes())
    got = chunks(sdk(gateway).generate, stream, prompt="<|im_start|>x", raw=True)
    assert ("".join(chunk.response for chunk in got), gateway.backend.prompts) == (hermes(), ["<|im_start|>x"])


def test_an_image_reaches_a_vision_model_and_is_refused_for_another(start):
    seeing = start(Backend(models={"m:latest": FakeModel(shown={"capabilities": ["vision"]})}))
    body = {"model": "m", "prompt": "What is it?", "images": [f"{PIXEL[:4]}\n{PIXEL[4:]}"]}
    seeing.post("/api/generate", json=body)
    assert seeing.backend.requests[0]["images"] == [PIXEL]
    assert "[img-0]\nWhat is it?" in seeing.backend.prompts[0]
    assert "no vision" in start().post("/api/generate", json=body).json()["error"]


@pytest.mark.parametrize(("limit", "sent"), [(-1, 500), (-2, 500), (0, 500), (7.0, 7)])
def test_sampling_options_reach_the_backend_and_load_options_do_not(start, limit, sent):
    gateway = start(context=4096, max_tokens=500)
    options = {"num_ctx": 131072, "num_gpu": 0, "use_mmap": False, "num_predict": limit, "top_k": 5, "seed": None}
    response = gateway.post("/api/chat", json={"model": "m", "messages": ASK, "options": options, "keep_alive": 0})
    [request] = gateway.backend.requests
    assert [request["options"][key] for key in ("num_ctx", "num_predict", "top_k")] == [4096, sent, 5]
    assert not {"num_gpu", "use_mmap"} & {*request, *request["options"]}
    assert response.headers["x-rawgate-notices"] == "window_ignored"


def test_a_reply_that_the_limit_cut_says_so(start):
    gateway = start()
    gateway.backend.play("A long answer that goes on.")
    assert sdk(gateway).generate("m", "Hi", options={"num_predict": 2}).done_reason == "length"


@pytest.mark.parametrize("route", ["chat", "generate"])
@pytest.mark.parametrize(("keep", "reason"), [(None, "load"), ("10m", "load"), (0, "unload"), ("0s", "unload")])
def test_an_empty_request_is_answered_without_generating(start, route, keep, reason):
    gateway = start()
    [line] = lines(gateway.post(f"/api/{route}", json={"model": "m", "keep_alive": keep}))
    assert (line["done"], line["done_reason"]) == (True, reason)
    assert gateway.backend.requests == gateway.backend.probes == []
    assert gateway.backend.unloaded == ["m:latest"] * (reason == "unload")
    assert gateway.post(f"/api/{route}", json={"model": "other"}).status_code == 404


def test_what_cannot_be_honoured_is_refused_by_name_and_its_zero_value_is_not(start):
    gateway = start()
    refused = {"template": "{{ .Prompt }}", "context": [1], "format": "yaml"}
    for name, value in refused.items():
        response = gateway.post("/api/generate", json={"model": "m", "prompt": "Hi", name: value})
        assert (response.status_code, f"`{name}`" in response.json()["error"]) == (400, True)
    for name, value in {"system": "x", "images": [PIXEL], "suffix": "x"}.items():
        response = gateway.post("/api/generate", json={"model": "m", "prompt": "Hi", "raw": True, name: value})
        assert (response.status_code, f"`{name}`" in response.json()["error"]) == (400, True)
    zeros = {name: type(value)() for name, value in refused.items()}
    assert gateway.post("/api/generate", json={"model": "m", "prompt": "Hi", "suffix": "", **zeros}).status_code == 200


def test_show_gives_the_real_window_and_what_the_family_can_do(start, kind):
    gateway = start(Backend(kind), family="qwen3", context=4096, aliases=["gpt-*"])
    shown = sdk(gateway).show("gpt-9")
    assert shown.capabilities == ["completion", "tools", "thinking", "insert"]
    assert shown.modelinfo[f"{shown.modelinfo['general.architecture']}.context_length"] == 4096
    assert "tools" in shown.template.lower()
    assert start(family="llama3").post("/api/show", json={"name": "m"}).json()["capabilities"] == [
        "completion",
        "tools",
    ]


def test_cloud_models_are_neither_listed_nor_shown(start):
    cloud = FakeModel(listed={"remote_host": "https://cloud.invalid"})
    client = sdk(start(Backend(models={"m:latest": FakeModel(), "other:1b": FakeModel(), "big:cloud": cloud})))
    assert [model.model for model in client.list().models] == ["m", "other:1b"]
    with pytest.raises(ollama.ResponseError, match="cloud model"):
        client.show("big:cloud")


def test_ps_lists_only_what_is_in_memory(start):
    assert sdk(start()).ps().models == []
    [model] = sdk(start(Backend("llama-server", window=3000))).ps().models
    assert (model.name, model.context_length) == ("m", 3000)


def test_model_management_is_refused_and_not_forwarded(start):
    gateway = start()
    for path in ("pull", "push", "create", "copy", "delete", "blobs/sha256:00"):
        response = gateway.request("DELETE" if path == "delete" else "POST", f"/api/{path}", json={"model": "m"})
        assert (response.status_code, "Ollama itself" in response.json()["error"]) == (400, True)
    assert gateway.backend.headers == []


def spoiled(body):
    """The body with each of its values, at any depth, replaced by each wrong one."""
    for key in body if isinstance(body, dict) else range(len(body)):
        inner = spoiled(body[key]) if isinstance(body[key], dict | list) else ()
        for wrong in (None, -1, 1e300, 10**30, "", "\ud800", True, [[]], {"x": []}, *inner):
            changed = copy.copy(body)
            changed[key] = wrong
            yield changed


def test_no_malformed_body_gives_a_500(start):
    gateway = start()
    call = {"id": "c", "function": {"name": "track", "arguments": {}}}
    history = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "x", "images": [PIXEL]}]
    common = {"model": "m", "think": False, "options": {"num_ctx": 1, "num_predict": 9, "seed": 1, "stop": ["x"]}}
    bodies = {
        "chat": common | {"messages": [*ASK, *history], "tools": [tool(parameters={})]},
        "generate": common | {"prompt": "Hi", "system": "x", "raw": False, "images": [], "format": "", "keep_alive": 1},
        "show": {"model": "m"},
    }
    for route, body in bodies.items():
        for data in ("", "[]", "{", *map(json.dumps, spoiled(body))):
            response = gateway.post(f"/api/{route}", content=data)
            assert response.status_code < 500, data
            assert lines(response)[-1].get("code") != "internal_error", data
            assert response.status_code == 200 or isinstance(response.json()["error"], str)
