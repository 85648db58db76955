import re
import time

import pytest

from rawgate.models import upstream
from support.backend import Backend, Output
from support.chat import ASK, hermes, step, tool

RESULT = "It left Faro on Monday. " * 60
CALL, RETURNED = step(RESULT)
LOOP = [*ASK, CALL | {"reasoning": "I must look it up."}, RETURNED]
ANSWER = "<think>\nSo it is on its way.\n</think>\n\nIt is on its way."


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(upstream, "_IDLE_SECONDS", 0)


def answer(gateway, output=ANSWER, messages=LOOP, **fields):
    gateway.backend.play(output)
    return gateway.chat(messages, tools=[tool()], **fields)


def pieces(gateway):
    return [probe["prompt"] for probe in gateway.backend.probes if "Where is parcel" in probe["prompt"]]


def wait_for(condition):
    for _ in range(1000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("it never happened")


def after_a_while(gateway):
    time.sleep(0.3)
    return pieces(gateway)


def test_the_next_prompt_is_read_up_to_the_question_and_counted(start, kind):
    gateway = start(Backend(kind), family="qwen3")
    reply = answer(gateway)
    wait_for(lambda: any(reply.text in piece for piece in pieces(gateway)))
    read = after_a_while(gateway)
    answer(
        gateway, messages=[*LOOP, {"role": "assistant", "content": reply.text}, {"role": "user", "content": "When?"}]
    )
    assert gateway.backend.prompts[0].removeprefix(read[-1]).startswith("<|im_start|>user\nWhen?")
    assert len(read) > 1
    assert all(read[-1].startswith(piece) for piece in read)
    assert pieces(gateway).count(read[-1]) == 1
    counted = re.search(r'read_ahead_total{model="m"} (\d+)', gateway.get("/metrics").text)
    assert int(counted[1]) > len(RESULT)


def test_a_request_cancels_it(start):
    gateway = start(family="qwen3")
    gateway.chat([{"role": "user", "content": "Hello."}])
    gateway.backend.probe = Output("x", wait=60)
    answer(gateway)
    wait_for(lambda: pieces(gateway))
    assert answer(gateway, hermes()).calls
    assert gateway.backend.hung_up.wait(10)
    assert len(after_a_while(gateway)) == 1


@pytest.mark.parametrize(
    ("entry", "output", "fields"),
    [
        ({"read_ahead": False}, ANSWER, {}),
        ({"keep_alive": "0s"}, ANSWER, {}),
        ({}, hermes(arguments={"code": "P-8"}), {}),
        ({"keep_reasoning": True}, ANSWER, {}),
    ],
    ids=["off", "unloaded", "in a loop", "cached already"],
)
def test_nothing_is_read_in_vain(start, entry, output, fields):
    gateway = start(family="qwen3", **entry)
    assert answer(gateway, output, **fields).status == 200
    assert after_a_while(gateway) == []


@pytest.mark.parametrize("loaded", [[], [{"name": "m:latest", "context_length": 2048}]], ids=["gone", "resized"])
def test_it_loads_no_model(start, loaded):
    backend = Backend()
    backend._ps = lambda _: {"models": loaded if backend.requests else []}
    gateway = start(backend, family="qwen3")
    assert answer(gateway).status == 200
    assert after_a_while(gateway) == []


def test_a_fault_while_reading_ahead_harms_no_request(start):
    gateway = start(family="qwen3")
    gateway.chat([{"role": "user", "content": "Hello."}])
    gateway.backend.probe = Output("out of memory", status=500)
    answer(gateway)
    wait_for(lambda: pieces(gateway))
    assert answer(gateway).text == "It is on its way."
