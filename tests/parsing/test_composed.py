"""The outputs that were composed for tests/data. No model wrote them."""

import json
from pathlib import Path

import pytest

from parsing.replay import exact, replay, tools_of

DATA = Path(__file__).parent.parent / "data"
CASES = [
    json.loads(line)
    for name in ("outputs.jsonl", "reports.jsonl")
    for line in (DATA / name).read_text(encoding="utf-8").splitlines()
]
# The families whose prompt opens the think block, and whether it does so by default.
OPENS_THINKING = dict.fromkeys(["qwen3.5", "qwen3.6", "qwen3.8", "nemotron3", "glm-4.7", "minimax-m2"], True)
OPENS_THINKING |= dict.fromkeys(["deepseek-v3.1", "deepseek-v3.2", "qwen3.5-small"], False)


def prompt_end(case):
    switches = case["request"].get("chat_template_kwargs", {})
    default = OPENS_THINKING.get(case["family"])
    thinking = default is not None and switches.get("enable_thinking", switches.get("thinking", default))
    return "<think>\n" if thinking else ""


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_composed_output_gives_its_expected_reply(case):
    expect, cut = case["expect"], case["done_reason"] == "length"
    got = replay(case["family"], case["output"], tools_of(case["request"].get("tools")), prompt_end(case), cut)
    assert exact(got.calls) == exact([(call["name"], call["arguments"]) for call in expect["tool_calls"]])
    assert all(broken.cut for broken in got.broken)
    assert got.text.strip() == expect.get("content", "")
    if "reasoning" in expect:
        assert got.reasoning.strip() == expect["reasoning"]
    assert all(part in got.reasoning for part in expect.get("reasoning_contains", ()))
