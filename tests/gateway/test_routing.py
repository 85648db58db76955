import asyncio
import threading
from contextlib import ExitStack

import pytest

from support.backend import Backend, Output, listening
from support.chat import Client, tool
from support.gateway import serving


class Hung(Backend):
    """It lists its models only once it is freed."""

    def __init__(self):
        super().__init__()
        self.freed = threading.Event()

    def _json(self, reply):
        handle = super()._json(reply)

        async def later(request):
            while not self.freed.is_set():
                await asyncio.sleep(0.01)
            return await handle(request)

        return later


def over(stack, *backends):
    urls = {f"b{number}": {"kind": "ollama", "url": backend.url} for number, backend in enumerate(backends)}
    url = stack.enter_context(serving({"backends": urls, "models": {"m": {"family": "qwen2.5"}}}))
    return stack.enter_context(Client(url, None))


def test_a_hung_backend_holds_up_no_request_that_another_can_answer():
    with ExitStack() as stack:
        gateway = over(stack, stack.enter_context(listening(Hung())), stack.enter_context(listening(Backend())))
        assert [gateway.chat().text for _ in range(3)] == ["Done."] * 3


def test_when_the_first_of_two_equal_backends_dies_the_second_answers(stream):
    with ExitStack() as stack:
        second = stack.enter_context(listening(Backend()))
        second.play("From the second.")
        with listening(Backend()) as first:
            gateway = over(stack, second, first)  # this conversation belongs to b1
            gateway.get("/ready")
            assert gateway.chat().text == "Done."
        assert gateway.chat(stream=stream).text == "From the second."


@pytest.mark.parametrize("name", ["m:latest", "M", "other-name"])
def test_every_name_of_an_entry_gets_its_deadline(start, name):
    gateway = start(config={"defaults": {"timeout_seconds": 600}}, timeout_seconds=0.5, aliases=["other-*"])
    gateway.backend.play(Output(wait=60))
    assert "within 0.5 seconds" in gateway.chat(model=name).error["message"]


def test_a_deadline_that_passes_while_the_model_is_sought_is_reported(start, stream):
    answer = start(Hung(), timeout_seconds=0.5).chat(stream=stream)
    assert (answer.status, answer.code) == (422, "deadline_exceeded")


class TestAnyName:
    KEYS = ({"name": "ann", "key": "ann-" * 6}, {"name": "bob", "key": "bob-" * 6})

    def test_only_a_lone_llama_server_answers_to_it(self, start, kind):
        gateway = start(Backend(kind), {"models": {}, "defaults": {"family": "qwen2.5"}})
        assert gateway.chat(model="local-model").status == (200 if kind == "llama-server" else 404)

    def test_beside_another_backend_it_is_not_found(self, start):
        with listening(Backend("llama-server")) as lone, listening(Backend()) as ollama:
            backends = {"a": {"kind": "llama-server", "url": lone.url}, "b": {"kind": "ollama", "url": ollama.url}}
            assert start(config={"backends": backends}).chat(model="local-model").status == 404

    @pytest.mark.parametrize("entry", ["m", "agent"])
    @pytest.mark.parametrize("name", ["local-model", "local-model+coding"])
    def test_an_entrys_rules_and_keys_hold_under_it(self, start, entry, name):
        models = {entry: {"keys": ["ann"], "tools": ["track"]}}
        config = {"api_keys": list(self.KEYS), "models": models, "defaults": {"family": "qwen2.5"}}
        gateway = start(Backend("llama-server"), config)
        body = {"model": name, "messages": [{"role": "user", "content": "Hi"}], "tools": [tool(), tool("cancel")]}
        ann, bob = (
            gateway.post("/v1/chat/completions", json=body, headers={"x-api-key": key["key"]}) for key in self.KEYS
        )
        assert (ann.status_code, bob.status_code) == (200, 403)
        assert "cancel" not in gateway.backend.prompts[0]
