"""Gemma 4's markers as CONTROL tokens, which llama-server and Ollama 0.30+ strip unless told otherwise."""

import json

import httpx
import openai
import pytest

from live.ggufs import scripted
from live.rig import Served, ask

pytestmark = pytest.mark.full

QUOTE = '<|"|>'
MARKERS = [
    *("<|turn>", "<turn|>", "<|channel>", "<channel|>", "<|tool>", "<tool|>", QUOTE),
    *("<|tool_call>", "<tool_call|>", "<|tool_response>", "<tool_response|>"),
]
# The text before the call may begin a stop word, and the ü is split between two tokens.
SCRIPT = [
    *("<|channel>", "thought\nThe tool knows.\n", "<channel|>", "Is it <", "tu", "rning cold?"),
    *("<|tool_call>", "call:get_weather{city:", QUOTE, b"Z\xc3", b"\xbcrich, {CH}", QUOTE, ",days:3}", "<tool_call|>"),
    "<|tool_response>",
]
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": PARAMETERS}}]
CALL = ("get_weather", {"city": "Zürich, {CH}", "days": 3})


@pytest.fixture(scope="module")
def caller(gguf, tmp_path_factory):
    return scripted(gguf, tmp_path_factory.mktemp("caller") / "caller.gguf", SCRIPT, MARKERS)


@pytest.fixture(scope="module")
def gemma(serve, caller):
    with serve("caller", caller, "PARSER gemma4") as served, served.gateway(family="gemma4") as client:
        yield client


def calls_in(reply):
    return [(call.function.name, json.loads(call.function.arguments)) for call in reply.choices[0].message.tool_calls]


def test_a_call_written_in_control_tokens_arrives_with_its_reasoning_and_text(gemma):
    reply = ask(gemma, "Weather?", tools=TOOLS, reasoning_effort="high")
    choice = reply.choices[0]
    assert calls_in(reply) == [CALL]
    assert (choice.message.reasoning, choice.message.content) == ("The tool knows.", "Is it <turning cold?")
    assert choice.finish_reason == "tool_calls"


def test_the_call_arrives_when_streamed(gemma):
    chunks = ask(gemma, "Weather?", tools=TOOLS, stream=True)
    parts = [call.function for chunk in chunks for choice in chunk.choices for call in choice.delta.tool_calls or ()]
    assert (parts[0].name, json.loads("".join(part.arguments or "" for part in parts))) == CALL


def test_a_call_cut_by_the_token_limit_is_not_completed(gemma):
    choice = ask(gemma, "Weather?", tools=TOOLS, reasoning_effort="high", max_tokens=12).choices[0]
    assert (choice.finish_reason, choice.message.tool_calls) == ("length", None)


def test_ollama_strips_the_markers_from_raw_output_from_0_30_on(ollama, caller):
    request = {"model": ollama.create("caller", caller, "PARSER gemma4"), "prompt": "Hi", "raw": True, "stream": False}
    text = httpx.post(f"{ollama.url}/api/generate", json=request, timeout=120, trust_env=False).json()["response"]
    assert "call:get_weather" in text
    assert ("<|tool_call>" in text) == (ollama.version < (0, 30))


def test_a_modelfiles_renderer_and_messages_do_not_leak_into_the_prompt(ollama, caller):
    extras = "RENDERER gemma4\nMESSAGE user Good morning\nMESSAGE assistant Good morning to you"
    examples = [{"role": "user", "content": "Good morning"}, {"role": "assistant", "content": "Good morning to you"}]
    question = [{"role": "user", "content": "Weather?"}]
    plain = Served("ollama", ollama.url, ollama.create("caller", caller, "PARSER gemma4"))
    furnished = Served("ollama", ollama.url, ollama.create("furnished", caller, f"PARSER gemma4\n{extras}"))
    with plain.gateway(family="gemma4") as client:
        expected = ask(client, examples + question, tools=TOOLS)
    with furnished.gateway(family="gemma4") as client:
        reply = ask(client, question, tools=TOOLS)
    assert calls_in(reply) == [CALL]
    assert reply.usage.prompt_tokens == expected.usage.prompt_tokens


def test_without_a_parser_tools_work_on_old_ollama_and_are_refused_with_a_remedy_on_new(ollama, caller):
    with Served("ollama", ollama.url, ollama.create("no-parser", caller)).gateway(family="gemma4") as client:
        if ollama.version < (0, 30):
            assert calls_in(ask(client, "Weather?", tools=TOOLS)) == [CALL]
        else:
            with pytest.raises(openai.BadRequestError, match="PARSER gemma4"):
                ask(client, "Weather?", tools=TOOLS)


OSLO = ("get_weather", {"city": "Oslo", "days": 3})
# A PARSER ends the request at the brace. The digit is a token in a prompt too, so the script goes on from there.
MISTRAL = ["I look it up now", "[TOOL_CALLS]", "get_weather", "[ARGS]", '{"city": "Oslo", "days": ', "3", "}"]
THOUGHT = ["[THINK]", "The tool knows.", "[/THINK]"]
MISTRAL_MARKERS = ["[TOOL_CALLS]", "[ARGS]", "[THINK]", "[/THINK]"]
LFM = ["Let me see.", "<|tool_call_start|>", '[get_weather(city="Oslo", days=3)]', "<|tool_call_end|>"]


def scripted_on(ollama, gguf, folder, name, script, control, modelfile):
    weights = scripted(gguf, folder / f"{name}.gguf", script, control)
    return Served("ollama", ollama.url, ollama.create(name, weights, f"PARAMETER num_thread 1\n{modelfile}"))


@pytest.mark.parametrize(
    ("family", "script", "control", "modelfile"),
    [
        ("lfm2.5", LFM, LFM[1::2], "PARSER lfm2"),
        ("lfm2.5", LFM, LFM[1::2], ""),
        ("mistral-v13", MISTRAL, MISTRAL_MARKERS, ""),
    ],
)
def test_a_call_after_words_arrives_with_a_parser_or_without(
    ollama, gguf, tmp_path, family, script, control, modelfile
):
    served = scripted_on(ollama, gguf, tmp_path, "beside", script, control, modelfile)
    with served.gateway(family=family) as client:
        reply = ask(client, "Weather?", tools=TOOLS)
    assert (reply.choices[0].message.content, calls_in(reply)) == (script[0], [OSLO])


def test_a_parser_that_fails_at_each_call_still_gives_reasoning_words_and_the_call(ollama, gguf, tmp_path):
    counts = []
    for modelfile in ("PARSER ministral", ""):
        served = scripted_on(ollama, gguf, tmp_path, "thinker", THOUGHT + MISTRAL, MISTRAL_MARKERS, modelfile)
        with served.gateway(family="mistral-v13-think") as client:
            reply = ask(client, "Weather?", tools=TOOLS)
        message = reply.choices[0].message
        assert calls_in(reply) == [OSLO]
        if modelfile or ollama.version < (0, 30):
            assert (message.reasoning, message.content) == (THOUGHT[1], MISTRAL[0])
        else:
            assert (message.reasoning, message.content or "") == (THOUGHT[1] + MISTRAL[0], "")
        counts.append(reply.usage.prompt_tokens)
    assert counts[0] == counts[1]
