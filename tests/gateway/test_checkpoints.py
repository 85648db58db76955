from support.backend import Backend
from support.chat import ASK, step, tool

RULES = {"role": "system", "content": "Track parcels, and be brief. " * 40}


def prefixes(gateway):
    return [probe["prompt"] for probe in gateway.backend.probes if "Track parcels" in probe["prompt"]]


def test_llama_server_first_reads_the_prompt_up_to_a_new_user_turn(start):
    gateway = start(Backend("llama-server"), family="qwen3.5")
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
