import subprocess

import httpx
import openai
import pytest

from live.rig import SMALL_MODEL, Served, ask
from rawgate.models.memory import cache_of

pytestmark = pytest.mark.full

TOOL = {"type": "function", "function": {"name": "now", "parameters": {"type": "object", "properties": {}}}}


@pytest.fixture
def small(ollama):
    return Served("ollama", ollama.url, SMALL_MODEL.name)


def call(ollama, path, body=None):
    return httpx.request("POST" if body else "GET", ollama.url + path, json=body, trust_env=False, timeout=120).json()


def test_a_real_loop_is_stopped_within_600_tokens_or_14_cycles_of_its_start(small):
    pieces = []
    with small.gateway() as gateway, pytest.raises(openai.APIError) as caught:
        for chunk in ask(gateway, "Write a very long song about a cat, with a chorus.", stream=True):
            pieces += filter(None, [chunk.choices[0].delta.content])
    assert caught.value.code == "repetition_loop"
    text = "".join(pieces)
    period = int(caught.value.message.split("the same ")[1].split()[0])
    start = next(at for at in range(len(text)) if text[at:-period] == text[at + period :])
    tokens = call(
        small,
        "/api/generate",
        {
            "model": small.model,
            "prompt": text[start:],
            "raw": True,
            "stream": False,
            "options": {"num_predict": 1, "num_ctx": 2048},
        },
    )["prompt_eval_count"]
    print(f"a cycle of {period} characters was stopped after {tokens} tokens")
    assert tokens <= 600 or len(text) - start <= 14 * period


def test_the_cache_estimate_matches_what_ollama_allocates(small):
    sizes = []
    # Above 4,096, Ollama 0.40 takes a larger batch, whose buffers are no part of the cache.
    for window in (5120, 8192):  # at the usual window, these weights may be loaded under another test's name
        with small.gateway(context=window) as gateway:
            ask(gateway, "Hi", max_tokens=1)
        sizes += [model["size"] for model in call(small, "/api/ps")["models"] if model["name"] == small.model]
    info = call(small, "/api/show", {"model": small.model})["model_info"]
    cache = cache_of({key.removeprefix("llama."): value for key, value in info.items()})
    print(f"estimated {cache.size(8192) - cache.size(5120)}, allocated {sizes[1] - sizes[0]}")
    assert cache.size(8192) - cache.size(5120) == pytest.approx(sizes[1] - sizes[0], rel=0.1)


def test_ten_mixed_requests_load_the_model_once(small):
    blob = call(small, "/api/show", {"model": small.model})["modelfile"].split("\nFROM ")[1].split()[0]
    alias = {"backend": "local", "model": small.model}
    kinds = [{}, {"tools": [TOOL]}, {"response_format": {"type": "json_object"}}, {"model": "alias"}, {"seed": 1}]
    runners = set()
    with small.gateway({"models": {"model": alias | {"context": 3072}, "alias": alias}}) as gateway:
        for number, fields in enumerate(kinds * 2):
            ask(gateway, "Hi " * 10 * number, max_tokens=4 + number, temperature=number / 10, **fields)
            processes = subprocess.run(["ps", "-eww", "-o", "pid,args"], capture_output=True, text=True).stdout
            runners |= {line.split()[0] for line in processes.splitlines() if blob in line}
    assert len(runners) == 1
