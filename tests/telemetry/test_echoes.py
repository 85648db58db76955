"""A backend's error that echoes the prompt reaches the caller, and nobody else."""

import json
import logging
from contextlib import ExitStack

import pytest
from aiohttp import web

from backends.openai_server import OpenAiServer
from monitoring.programs import eventually
from rawgate.backends.causes import cause_in
from support.backend import Backend, listening
from telemetry.test_traces import Receiver

SECRET = "90417-2265"
ECHO = f"cannot process: The code of the safe is {SECRET}. out of memory"
ASK = [{"role": "user", "content": f"The code of the safe is {SECRET}."}]
KINDS = ("ollama", "llama-server", "vllm", "completions")


def echoing(kind, status):
    """Fails every request that holds the secret. With status 200, it does so inside the stream."""

    @web.middleware
    async def echo(request, handler):
        if SECRET not in await request.text():
            return await handler(request)
        if status == 200 and request.path == "/tokenize":
            return await handler(request)
        body = json.dumps({"error": ECHO})
        if status == 200 and kind != "ollama":
            body = f"data: {body}\n"
        return web.Response(status=status, text=f"{body}\n")

    backend = Backend(kind) if kind in KINDS[:2] else OpenAiServer(kind)
    application = backend.application()
    application.middlewares.append(echo)
    backend.application = lambda: application
    return backend


@pytest.fixture
def watched(start, caplog):
    """Starts a gateway whose `shown` gives the log, the status page and the traces, once they have the request."""
    caplog.set_level(logging.INFO, "rawgate")
    with ExitStack() as stack:
        receiver = stack.enter_context(listening(Receiver()))

        def watched(backend, config=None, **entry):
            gateway = start(backend, {"traces": receiver.url, **(config or {})}, **entry)

            def shown():
                eventually(lambda: receiver.bodies and "request_id" in caplog.text, "the records")
                return {"log": caplog.text, "page": gateway.get("/").text, "traces": str(receiver.bodies)}

            gateway.shown = shown
            return gateway

        yield watched


def holding(words, places):
    return [name for name, text in places.items() if words in text]


@pytest.mark.parametrize("status", [200, 400, 500, 503])
@pytest.mark.parametrize("kind", KINDS)
def test_only_the_caller_gets_the_echo_and_the_operator_gets_the_cause(watched, kind, status):
    gateway = watched(echoing(kind, status), model="m" if kind in KINDS[:2] else "served")
    assert ECHO in gateway.chat(ASK, stream=status == 200).error["message"]
    shown = gateway.shown()
    assert (holding(SECRET, shown), holding("out of memory", shown)) == ([], ["log", "page", "traces"])


@pytest.mark.parametrize("status", [400, 500])
def test_an_embeddings_input_is_private_too(watched, status):
    gateway = watched(echoing("llama-server", status))
    assert ECHO in gateway.post("/v1/embeddings", json={"model": "m", "input": SECRET}).text
    assert holding(SECRET, gateway.shown()) == []


def test_the_note_of_a_failover_has_no_echo(watched):
    with listening(echoing("ollama", 500)) as failing, listening(Backend()) as sound:
        backends = {"failing": {"url": failing.url}, "sound": {"url": sound.url}}
        gateway = watched(Backend(), {"backends": backends})
        answers = (gateway.chat(ASK, prompt_cache_key=str(number)) for number in range(30))
        assert any("failed_over" in answer.headers.get("x-rawgate-notices", "") for answer in answers)
        eventually(lambda: "failed_over" in gateway.shown()["log"], "the note")
        assert holding(SECRET, gateway.shown()) == []


def test_with_capture_the_page_has_the_whole_error(watched):
    gateway = watched(echoing("ollama", 500), {"capture": True})
    gateway.chat(ASK)
    assert holding(ECHO, gateway.shown()) == ["page"]


@pytest.mark.parametrize(
    ("detail", "cause"),
    [
        ("llama runner process has terminated: exit status 2", None),
        ("model requires more system memory (5.6 GiB) than is available (3.2 GiB)", None),
        ("an error was encountered while running the model: unexpected EOF", None),
        ("Failed to parse grammar", None),
        ('error parsing tool call: raw=\'{"to": "ann"}\', err=invalid', "error parsing tool call: […]"),
        ("unable to load model: /models/a.gguf: no such file", "unable to load model: […] no such file"),
        ("invalid token 90417", "invalid token […]"),
        ("bad input: The 4711 is mine", "bad input: […]"),
        ("\\u043f\\u0430\\u0440", "[…]"),
    ],
)
def test_the_cause_is_made_of_known_words(detail, cause):
    assert cause_in(detail) == (cause or detail)
