"""Outputs that drift from their format, on both sides of the line between one reading and two."""

import pytest

from parsing.replay import replay
from parsing.test_behaviour import HERMES, LS, OBJECT, TAGGED, TOOLS

PING = [("ping", {})]
BODY = '<|message|>{"cmd": "ls"}'


def gemma(arguments):
    return "<|tool_call>call:run" + arguments.replace("§", '<|"|>') + "<tool_call|>"


@pytest.mark.parametrize(
    ("family", "output", "calls"),
    [
        ("gemma4", gemma("{cmd:§ls§"), LS),
        ("gemma4", gemma("{cmd:§ls§§}"), LS),
        ("gemma4", gemma("{cmd:ls,}"), LS),
        ("gemma4", gemma("{cmd:a, b <c>\n[d],n:1}"), [("run", {"cmd": "a, b <c>\n[d]", "n": 1})]),
        ("gemma4", gemma("{cmd:ls,other key:2}"), [("run", {"cmd": "ls", "other key": 2})]),
        ("gemma4", gemma("{cmd:ls}call:run{cmd:ls}"), LS * 2),
        ("gemma4", gemma(r"{cmd:'\bword\b'}"), [("run", {"cmd": r"\bword\b"})]),
        ("gemma4", gemma("call:run{cmd:§ls§}"), LS),
        ("gemma4", gemma("{cmd:§ls§}").replace("run", "default_api:run"), LS),
        ("gemma4", gemma("{cmd:§ls§}") + "<turn|>\n<eos>", LS),
        ("qwen3-coder", TAGGED.replace("</parameter>", "</cmd>"), LS),
        ("qwen3-coder", TAGGED.replace("</function>", "</function>\n</function>"), LS),
        ("mistral-v13", '[TOOL_CALLS]run[ARGS]{"cmd": "ls"}ping[ARGS]{}', LS + PING),
        ("mistral-v13", "[TOOL_CALLS]ping[ARGS]", PING),
        ("mistral-nemo", '[TOOL_CALLS]run{"cmd": "ls"}', LS),
        ("mistral-nemo", f"[TOOL_CALLS][{OBJECT}", LS),
        ("llama3", '[run(cmd="ls"), ping()]', LS + PING),
        ("lfm2.5", '<|tool_call_start|>[run(cmd="ls")<|tool_call_end|>', LS),
        ("gpt-oss", "<|channel|>commentary json to=functions.run" + BODY, LS),
        ("gpt-oss", "<|channel|>commentary to=functions.ping<|message|>", PING),
        ("deepseek-v3.1", "<｜tool▁call▁begin｜>function<｜tool▁sep｜>ping\n```json\n{}\n```<｜tool▁call▁end｜>", PING),
    ],
)
def test_drift_with_one_reading_gives_the_call(family, output, calls):
    got = replay(family, output, TOOLS)
    assert (got.calls, got.text, got.broken) == (calls, "", [])


@pytest.mark.parametrize(
    ("family", "output"),
    [
        ("gemma4", gemma('{cmd:§ls"}')),
        ("gemma4", gemma("{at:{a:1,n:2}")),
        ("gemma4", gemma("{cmd:ls\nn:2}")),
        ("glm-4.7", "<tool_call>run<arg_key>cmd</arg_key></tool_call>"),
        ("mistral-v13", "[TOOL_CALLS]run[ARGS]"),
    ],
)
def test_drift_that_would_need_a_guess_is_a_broken_call(family, output):
    got = replay(family, output, TOOLS)
    assert (got.calls, len(got.broken)) == ([], 1)


@pytest.mark.parametrize(
    ("family", "output"),
    [
        ("mistral-v13", "[TOOL_CALLS]ping[ARGS]"),
        ("mistral-nemo", f"[TOOL_CALLS][{OBJECT}"),
        ("qwen3", f"<think>Maybe\n{HERMES}\nor rather"),
    ],
)
def test_what_a_natural_stop_would_settle_is_no_call_after_a_cut(family, output):
    assert replay(family, output, TOOLS).calls
    assert not replay(family, output, TOOLS, cut=True).calls


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("{'name': 'ping', 'description': 'Pings.', 'parameters': {'type': 'object'}}", "definition"),
        ('{"name": "run", "description": "Runs.", "parameters": {"type": "object", "properties": {}}}', "definition"),
        ('{"arguments": {"cmd": "ls", "name": "run"}', "`}` is missing"),
        ('{"name": "run", "arguments": {"cmd": "ls}"}', "closing quote"),
        ('{"name": "run", "arguments": {"cmd": ["ls", "-l]}"}', "closing quote"),
    ],
)
def test_an_object_that_would_give_a_wrong_value_is_broken_and_the_cause_is_named(body, problem):
    got = replay("qwen2.5", f"<tool_call>\n{body}\n</tool_call>", TOOLS)
    assert got.calls == []
    assert problem in got.broken[0].problem


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        ('{"name": "run", "arguments": {"cmd": "echo ${HOME}"}', {"cmd": "echo ${HOME}"}),
        ('{"name": "run", "arguments": {"cmd": "echo }"}}', {"cmd": "echo }"}),
        ('{"name": "run", "description": "List them.", "arguments": {"cmd": "ls"}}', {"cmd": "ls"}),
    ],
)
def test_an_object_that_only_resembles_one_of_those_is_read(body, arguments):
    assert replay("qwen2.5", f"<tool_call>\n{body}\n</tool_call>", TOOLS).calls == [("run", arguments)]


def test_words_after_a_call_in_reasoning_that_never_closes_are_the_answer():
    got = replay("qwen3", f"<think>Go.\n{HERMES}\nOne moment.", TOOLS)
    assert (got.reasoning, got.calls, got.text) == ("Go.", LS, "One moment.")
    assert got.others[0].recoveries == ("open_reasoning",)


@pytest.mark.parametrize("quotes", ['""', "“”"])
def test_a_call_between_quotation_marks_is_text(quotes):
    output = f"Write {quotes[0]}{HERMES}{quotes[1]} to run it."
    got = replay("qwen3", output, TOOLS)
    assert (got.text, got.others) == (output, [])


def test_code_left_open_ends_with_its_message():
    output = "<|channel|>commentary<|message|>The ` key.<|end|><|start|>assistant to=functions.run" + BODY
    got = replay("gpt-oss", output, TOOLS)
    assert (got.text, got.calls) == ("The ` key.", LS)


def test_reasoning_with_a_content_type_is_still_reasoning():
    got = replay("gpt-oss", "<|channel|>analysis code<|message|>Hm.<|end|>", TOOLS)
    assert (got.reasoning, got.text) == ("Hm.", "")
