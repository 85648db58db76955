"""Claude Code's and Codex's kind of request, through the config in docs/clients.md."""

import re

import pytest
import yaml

from clients.rig import Reader, depot, snippets
from support.backend import FakeModel, count_tokens

pytestmark = pytest.mark.full

RULES = "\n".join(f"Rule {number}: read a file before you change it." for number in range(500))
PATCH = '*** Begin Patch\n*** Add File: where.py\n+print("a\\tb")\n+\n*** End Patch'
PARCEL = {"code": "P-7", "days": 3}


def coder(start, script):
    config = yaml.safe_load(snippets("yaml")["Coding agents"])
    backend = Reader(models={"qwen3-coder:30b": FakeModel(modelfile="RENDERER qwen3-coder\n")})
    backend.follow(script)
    return start(backend, config=config)


def call(prompt, ending, **arguments):
    """Calls the tool by whatever name the prompt gives it."""
    name = re.search(rf"<name>(\S*{ending})</name>", prompt)[1]
    pairs = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    return f"<tool_call>\n<function={name}>\n{pairs}</function>\n</tool_call>"


def assert_whole_and_cacheable(backend):
    for request in backend.requests:
        prompt, options = request["prompt"], request["options"]
        assert RULES in prompt
        assert all(f"<name>tool_{number}</name>" in prompt for number in range(30))
        # The limit that was asked for does not fit beside the prompt, which is no reason to refuse.
        assert options["num_ctx"] - 32_000 < count_tokens(prompt) <= options["num_ctx"] - options["num_predict"]
        assert count_tokens(prompt) > 20_000
    assert all(later.startswith(earlier) for earlier, later in zip(backend.prompts, backend.prompts[1:], strict=False))


def test_a_claude_code_request_finishes_a_tool_loop_and_keeps_its_prefix(start, worker, stream):
    gateway = coder(start, lambda p: f"It is in {depot(p)}." if depot(p) else call(p, "track", **PARCEL))
    done, [run] = worker.run("coding_agents.claude_code", gateway.url, stream=stream, rules=RULES)

    _, last = gateway.backend.prompts
    assert run["arguments"] == PARCEL
    answer = f"It is in {run['result']}."
    assert done == {"answer": answer, "called": "mcp__post__track", "input_tokens": count_tokens(last)}
    assert "The branch is main." in last
    assert_whole_and_cacheable(gateway.backend)


def test_a_codex_request_gets_namespaced_and_free_form_calls_back_as_it_declared_them(start, worker, stream):
    def script(prompt):
        if "Patched 1 file." in prompt:
            return f"It is in {depot(prompt)}."
        return call(prompt, "apply_patch", input=PATCH) if depot(prompt) else call(prompt, "track", **PARCEL)

    gateway = coder(start, script)
    done, [run] = worker.run("coding_agents.codex", gateway.url, stream=stream, rules=RULES)

    *_, last = prompts = gateway.backend.prompts
    assert (run["arguments"], done["answer"], len(prompts)) == (PARCEL, f"It is in {run['result']}.", 3)
    assert done["calls"] == [
        {"type": "function_call", "namespace": "mcp__post", "name": "track"},
        {"type": "custom_tool_call", "name": "apply_patch", "input": PATCH},
    ]
    assert "The sandbox is read-only." in last
    assert call(last, "track", **PARCEL) in last
    assert call(last, "apply_patch", input=PATCH) in last
    assert_whole_and_cacheable(gateway.backend)
