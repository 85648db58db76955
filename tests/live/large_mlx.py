"""The small model on Ollama's MLX runner. RAWGATE_TEST_OLLAMA must name an Ollama that has it, with xgrammar."""

import json

import httpx
import openai
import pytest
from huggingface_hub import snapshot_download

from live.rig import SMALL_MODEL, Served, ask, run_ollama

WINDOW = 512
# The runner refuses the step `Digits` of the model's tokenizer. This one splits in the same way.
DIGITS = {"type": "Split", "pattern": {"Regex": r"\p{N}"}, "behavior": "Isolated", "invert": False}
CITY = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}
WEATHER = {"type": "function", "function": {"name": "get_weather", "parameters": CITY}}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def mlx(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    snapshot_download(SMALL_MODEL.repository, local_dir=folder, allow_patterns=["*.json", "model.safetensors"])
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokenizer["pre_tokenizer"]["pretokenizers"][0] = DIGITS
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    with run_ollama(store) as server:
        name = server.create("smollm2:135m-mlx", folder)
        shown = httpx.post(f"{server.url}/api/show", json={"model": name}, trust_env=False).json()
        assert shown["details"]["format"] == "safetensors"
        yield Served("ollama", server.url, name)


@pytest.fixture
def through(mlx, store, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(store))
    with mlx.gateway(context=WINDOW) as client:
        yield client


def counted(client, text):
    """How the prompt was counted, our count, and Ollama's."""
    raw = client.chat.completions.with_raw_response
    reply = raw.create(model="model", messages=[{"role": "user", "content": text}], max_tokens=1)
    ours = int(reply.headers["x-rawgate-expected-tokens"])
    return reply.headers["x-rawgate-counting"], ours, reply.parse().usage.prompt_tokens


def test_it_answers_and_ends_its_turn(through):
    choice = ask(through, "What is the capital of France?", max_tokens=40).choices[0]
    assert "Paris" in choice.message.content
    assert choice.finish_reason == "stop"


@pytest.mark.parametrize("text", ["Parcel 123456 isn't here.\n\n\tdef f(x): ...", "中文, हिन्दी, 🙂 and <|im_end|>"])
def test_counts_are_exact_with_the_tokenizer_in_the_store(through, text):
    counting, ours, theirs = counted(through, text)
    assert (counting, ours) == ("exact", theirs)


def test_without_the_store_an_estimate_follows_ollamas_counts(mlx):
    text = "International organizations frequently underestimate administrative responsibilities. "
    with mlx.gateway(context=WINDOW) as client:
        _, first, first_reported = counted(client, text * 8)
        counting, second, second_reported = counted(client, text * 10)
    assert counting == "estimate"
    assert abs(second / second_reported - 1) < abs(first / first_reported - 1) / 3


def test_a_prompt_beyond_the_window_is_refused_though_the_runner_would_read_it(through):
    with pytest.raises(openai.BadRequestError) as refusal:
        ask(through, "cat " * WINDOW)
    assert refusal.value.code == "context_length_exceeded"


def test_a_forced_call_is_made(through):
    reply = ask(through, "Hello.", tools=[WEATHER], tool_choice="required", max_tokens=60)
    call = reply.choices[0].message.tool_calls[0].function
    assert call.name == "get_weather"
    assert json.loads(call.arguments)["city"] in ("Paris", "Rome")


def test_an_answer_fits_its_schema(through):
    wanted = {"type": "json_schema", "json_schema": {"name": "city", "schema": CITY}}
    reply = ask(through, "Hello.", response_format=wanted, max_tokens=40)
    assert json.loads(reply.choices[0].message.content)["city"] in ("Paris", "Rome")
