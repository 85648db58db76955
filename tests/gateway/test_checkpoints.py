import pytest

from support.backend import Backend
from support.chat import ASK, step, tool

RULES = {"role": "system", "content": "Track parcels, and be brief. " * 40}


def prefixes(gateway):
    return [probe["prompt"] for probe in gateway.backend.probes if "Track parcels" in probe["prompt"]]


def test_an_ollama_without_checkpoints_is_sent_no_prefix(start):
    gateway = start(Backend("ollama", "0.24.0"), family="qwen3.5")
    gateway.chat([RULES, *ASK])
    assert prefixes(gateway) == []


@pytest.mark.parametrize("kind", ["llama-server", "ollama"])
def test_the_prompt_is_first_read_up_to_a_new_user_turn(start, kind):
    gateway = start(Backend(kind, "0.40.4"), family="qwen3.5")
    gateway.chat([RULES, *ASK])
    (prefix,) = prefixes(gateway)
    assert gateway.backend.prompts[0].removeprefix(prefix).startswith("<|im_start|>user\nWhere is parcel P-7?")


def test_no_prefix_is_sent_twice_nor_within_a_tool_loop(start):
    gateway = start(Backend("llama-server"), family="qwen3.5")
    gateway.chat([RULES, *ASK, *step("In Faro.")], tools=[tool()])
    assert prefixes(gateway) == []
    gateway.chat([RULES, *ASK], n=2)
    gateway.chat([RULES, {"role": "user", "content": "And P-8?"}])
    assert len(prefixes(gateway)) == 1
