"""A model's first request, while its tokenizer is still being built."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rawgate.counting.tokenizer import Tokenizer
from rawgate.models import meter
from support.backend import Output, count_tokens
from support.chat import ASK, hermes, tool


@pytest.fixture
def built(monkeypatch):
    """The tokenizer is not ready until this is set."""
    event = threading.Event()
    rebuild = Tokenizer.rebuild
    monkeypatch.setattr(meter, "_MANY_TOKENS", 0)
    monkeypatch.setattr(Tokenizer, "rebuild", lambda vocabulary: event.wait(20) and rebuild(vocabulary))
    yield event
    event.set()


def test_words_flow_at_once_and_a_call_waits_for_the_count(start, built):
    gateway = start()
    gateway.backend.play("One moment.\n" + hermes())
    body = {"model": "m", "messages": ASK, "tools": [tool()], "stream": True, "stream_options": {"include_usage": True}}
    before, after = [], []
    with gateway.stream("POST", "/v1/chat/completions", json=body) as response:
        for line in response.iter_lines():
            if not before:
                threading.Timer(0.3, built.set).start()
            (after if built.is_set() else before).append(line)
    assert "One" in "".join(before) and "tool_calls" not in "".join(before)
    assert '"tool_calls"' in "".join(after)
    usage = json.loads([line for line in after if line][-2].removeprefix("data: "))["usage"]
    assert usage["prompt_tokens"] == count_tokens(gateway.backend.prompts[0])


def test_a_cut_that_only_the_exact_count_shows_is_still_found(start, built):
    gateway = start()
    gateway.backend.play(lambda prompt: built.set() or Output(hermes(), counted=count_tokens(prompt) - 40))
    reply = gateway.chat(tools=[tool()])
    assert (reply.code, reply.calls, reply.headers["x-rawgate-counting"]) == ("context_lost", [], "exact")


def test_a_prompt_that_may_not_fit_waits(start, built):
    gateway = start(context=2048)
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(gateway.chat, [{"role": "user", "content": "word " * 1200}])
        assert not gateway.backend.started.wait(0.5)
        built.set()
    assert (asking.result().code, gateway.backend.requests) == ("context_length_exceeded", [])
