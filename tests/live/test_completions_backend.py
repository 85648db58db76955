"""The `completions` backend, on llama-server's OpenAI route."""

import asyncio

import openai
import pytest

from live.ggufs import copy_with_bos, scripted
from live.rig import WINDOW, Served, ask, run_llama_server
from live.test_control_markers import CALL, MARKERS, SCRIPT, TOOLS, calls_in
from rawgate.backends.base import EngineSetup
from rawgate.backends.http import Http
from rawgate.backends.probes import erased_markers, probe_counts
from rawgate.backends.text_stream import TextEngine

pytestmark = pytest.mark.full


def as_completions(served):
    return Served("completions", served.url, served.model)


@pytest.fixture(scope="module")
def server(gguf):
    with run_llama_server(gguf) as served:
        yield served


def probed(served, markers=(), preserved=()):
    """An engine after its probes. llama-server erases the CONTROL tokens that are not `preserved`."""

    async def probe():
        http = Http("local", served.url)
        try:
            engine = TextEngine(http, served.model, EngineSetup(window=WINDOW, markers=preserved))
            await probe_counts(engine, http.where)
            engine.stripped = await erased_markers(engine, markers)
            return engine
        finally:
            await http.aclose()

    return asyncio.run(probe())


def test_it_answers_as_the_native_route_does(server):
    with server.gateway(family="chatml") as native, as_completions(server).gateway(family="chatml") as generic:
        expected, reply = (ask(client, "Name a colour.", max_tokens=4) for client in (native, generic))
    assert reply.choices[0].message.content == expected.choices[0].message.content != ""
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (expected.usage.prompt_tokens, 4)
    assert reply.choices[0].finish_reason == "length"


def test_the_servers_window_is_found_and_kept_to(server):
    with as_completions(server).gateway(family="chatml", context=None) as client:
        assert client.models.retrieve("model").max_model_len == WINDOW
        with pytest.raises(openai.BadRequestError, match=f"maximum context length is {WINDOW}"):
            ask(client, "word " * (WINDOW + 10))


def test_the_probes_tell_a_kept_marker_from_an_erased_one_and_from_plain_text(server):
    markers = ("<|im_start|>", "<tool_call>")
    assert probed(server, markers, preserved=markers).stripped == set()
    assert probed(server, markers).stripped == {"<|im_start|>"}


def test_the_probes_find_an_added_bos(server, gguf, tmp_path):
    with run_llama_server(copy_with_bos(gguf, tmp_path / "bos.gguf", "<|endoftext|>")) as adding:
        engines = probed(server), probed(adding)
    assert [(engine.adds_bos, engine.omits_cached) for engine in engines] == [(False, False), (True, False)]


def test_a_call_written_in_control_tokens_arrives(gguf, tmp_path):
    caller = scripted(gguf, tmp_path / "caller.gguf", SCRIPT, MARKERS)
    with run_llama_server(caller) as served, as_completions(served).gateway(family="gemma4") as client:
        assert calls_in(ask(client, "Weather?", tools=TOOLS)) == [CALL]


def test_ollamas_route_which_applies_a_template_is_refused(ollama, gguf):
    served = Served("completions", ollama.url, ollama.create("templated:1", gguf))
    with served.gateway(family="chatml") as client, pytest.raises(openai.BadRequestError, match="chat template"):
        ask(client, "Hi")
