"""Slips by kind: each with one reading gives the call, and its neighbour with two does not."""

import pytest

from parsing.replay import parse, replay
from parsing.test_behaviour import KIMI
from rawgate.core.request import Tool

TEXT = {"type": "string"}
LIST = {"type": "array"}
AT = {"type": "object", "properties": {"x": {}, "y": {}}}
TOOLS = [
    Tool("run", parameters={"properties": {"cmd": TEXT, "n": {"type": "integer"}, "rows": LIST, "at": AT}}),
    Tool("patch", parameters={"properties": {"input": TEXT}}),
    *map(Tool, ["ListFiles", "mcp__notes__tags", "mcp__a__find", "mcp__b__find"]),
]
LS = {"cmd": "ls"}
LS_2 = {"cmd": "ls", "n": 2}
N_2 = "\n<parameter=n>\n2\n</parameter>"
OBJECT = '{"name": "run", "arguments": {"cmd": "ls"}}'
OSS = "<|channel|>commentary to=functions."


def hermes(arguments, name="run"):
    return "qwen2.5", f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


def coder(pairs, tail="</function>\n</tool_call>", head="<function=run>"):
    return "qwen3-coder", f"<tool_call>\n{head}\n<parameter=cmd>\n{pairs}\n{tail}"


def gemma(arguments):
    return "gemma4", "<|tool_call>call:run" + arguments.replace("§", '<|"|>') + "<tool_call|>"


def glm(pairs):
    return "glm-4.7", f"<tool_call>run{pairs}</tool_call>"


def lfm(calls):
    return "lfm2.5", f"<|tool_call_start|>{calls}<|tool_call_end|>"


GARBLED = ["</parameter1>", "</parameter/>", "</parameter", "</param>", "</ parameter>", "</paramter>", "<parameter>"]
ONE_READING = [
    *((coder(f"ls\n{closer}"), LS, "garbled_closer") for closer in GARBLED),
    *((coder(f"ls{closer}{N_2}"), LS_2, "garbled_closer") for closer in GARBLED),
    (coder("ls\n</parameter/><parameter=n>\n2\n</parameter>"), LS_2, "garbled_closer"),
    (coder("ls\n</parameter>>"), LS, "garbled_closer"),
    (coder("ls\n</value>"), LS, "garbled_closer"),
    (coder("ls\n</parameter1>", "</function1>\n</tool_call>"), LS, "garbled_closer"),
    (coder("ls\n</parameter>\n</parameter>"), LS, "repeated_marker"),
    (coder(f"ls\n</parameter>\n</x>{N_2}"), LS_2, "stray_closer"),
    (coder("ls\n</parameter>", head="<function=run"), LS, None),
    (coder("ls\n</parameter>", "</invoke>\n</tool_call>", '<invoke name="run">'), LS, "variant_spelling"),
    (("qwen3-coder", coder("ls\n</parameter>")[1].replace("tool_call", "tools")), LS, "other_wrapper"),
    (("kimi-k2", f"<|tool_call_section_begin|>{KIMI}<|tool_call_section_end|>"), LS, "other_wrapper"),
    (glm("</arg_value><arg_key>cmd</arg_key><arg_value>ls</arg_value></arg_value>"), LS, "stray_closer"),
    (gemma("{n:2 cmd:§ls§}"), LS_2, "missing_comma"),
    (gemma("{rows:[§a§,n:2}"), {"rows": ["a"], "n": 2}, "unclosed_bracket"),
    (hermes('{"rows": ["a", "n": 2}'), {"rows": ["a"], "n": 2}, "unclosed_bracket"),
    (("qwen2.5", f"<tool_call>{OBJECT};</tool_call>"), LS, "stray_bracket"),
    (("qwen2.5", "<tool_call>\nrun(cmd='ls')\n</tool_call>"), LS, "variant_spelling"),
    (("llama3", '<function=run{"cmd": "ls"}></function>'), LS, "stray_bracket"),
    (lfm("[run(n=(2), rows=(1,))]"), {"n": 2, "rows": [1]}, None),
    (coder("<param>1</param>"), {"cmd": "<param>1</param>"}, "unclosed_value"),
    (coder(f"ls\n</parameter>{N_2}\n</parameter>"), LS_2, "repeated_marker"),
    (coder("ls\n</parameter>", "</function>\n</invocation>\n</tool_call>"), LS, "stray_closer"),
    (coder("ls\n</parameter>", "</function>\n</parameter>\n</tool_call>"), LS, "stray_closer"),
    (coder("ls\n</parameter>", "</invoke>\n</tool_call>"), LS, "stray_closer"),
    (coder("ls\n</parameter>", "</function>\n</tool_call>\n</function>"), LS, "stray_closer"),
    (coder("ls\n</parameter>", "</function>\n</tool_calls>"), LS, "stray_closer"),
    (coder("ls\n</parameter>", head='<function name="run">'), LS, None),
    (coder("ls\n</parameter>", head='{"name": "run">'), LS, "variant_spelling"),
    (("qwen3-coder", '<tool_call>\n<function=run", "arguments": {"cmd": "ls"}}\n</tool_call>'), LS, None),
    (("qwen2.5", f"<tool_call>{OBJECT}</tool_call"), LS, "stray_closer"),
    (("gemma4", gemma("{cmd:§ls§}")[1].replace("<tool_call|>", "<|tool_call|>")), LS, "stray_closer"),
    (glm("<tool_call>cmd</arg_key><arg_value>ls</arg_value>"), LS, "other_marker"),
    (glm("<arg_key>cmd</arg_key><arg_key>ls</arg_value>"), LS, "other_marker"),
    (glm("<arg_key>cmd</arg_value><arg_value>ls</arg_value>"), LS, "other_marker"),
    (glm("<arg_key>cmd</arg_key><arg_value>ls</arg_key>"), LS, "other_marker"),
    (glm("<arg_key>cmd</arg_key><arg_value>ls</arg_value><arg_value>n</arg_key><arg_value>2</arg_value>"), LS_2, None),
    (glm('(cmd="ls")'), LS, "other_brackets"),
    (gemma("{cmd:`a = 1, b = 2;`}"), {"cmd": "a = 1, b = 2;"}, "other_quotes"),
    (gemma("{cmd:`a` or `b`}"), {"cmd": "`a` or `b`"}, "unquoted_string"),
    (gemma("{cmd:a, b: c§,n:2}"), {"cmd": "a, b: c", "n": 2}, "unquoted_string"),
    (gemma("(cmd:§ls§,n:2)"), LS_2, "other_brackets"),
    (gemma('(cmd="ls", n=2)'), LS_2, "other_brackets"),
    (gemma("({cmd:§ls§})"), LS, "other_brackets"),
    (gemma("{cmd:§ls§)"), LS, "unclosed_bracket"),
    (gemma("{cmd:§ls§n:2}"), LS_2, "missing_comma"),
    (hermes("{“cmd”: “ls”}"), LS, "other_quotes"),
    (hermes('{"cmd": """a "b" c"""}'), {"cmd": 'a "b" c'}, "other_quotes"),
    (hermes('{"cmd": "ls"\n"n": 2}'), LS_2, "missing_comma"),
    (hermes('{"cmd="ls", n": +2}'), LS_2, "key_separator"),
    (hermes('{"cmd": "ls"'), LS, "unclosed_bracket"),
    (hermes('{"rows": [{"a": 1}, {"a": 2}}'), {"rows": [{"a": 1}, {"a": 2}]}, "unclosed_bracket"),
    (hermes('{"at": {"x": 1, "y": 2}'), {"at": {"x": 1, "y": 2}}, "unclosed_bracket"),
    (("mistral-v13", '[TOOL_CALLS]run[ARGS]{"rows": [1]'), {"rows": [1]}, "unclosed_bracket"),
    (("mistral-nemo", f"[TOOL_CALLS][{OBJECT[:-1]}]"), LS, "unclosed_bracket"),
    (("llama3", OBJECT[:-1]), LS, "unclosed_bracket"),
    (("llama4", '[run(cmd="ls")'), LS, "missing_brackets"),
    (lfm('[run(cmd="ls"]'), LS, "unclosed_bracket"),
    (lfm("[run(n=0x10, rows={'x', 'y'}, at={})]"), {"n": 16, "rows": ["x", "y"], "at": {}}, None),
    (("qwen2.5", f"<tools>\n{OBJECT}\n</tools>"), LS, "other_wrapper"),
    (("llama3", f"<function_call>{OBJECT}</function_call>"), LS, "other_wrapper"),
    *(
        (hermes(f'{{"cmd": "{text}"}}'), {"cmd": text}, "invalid_escape")
        for text in (
            r"D:\Work\reports\new.txt",
            r"dir C:\Program Files\tools",
            r"type src\utils\test.py",
            r"\bid \d+\b",
        )
    ),
    (lfm(r'[run(cmd="C:\Work\new")]'), {"cmd": r"C:\Work\new"}, "invalid_escape"),
]


@pytest.mark.parametrize(("written", "arguments", "recovery"), ONE_READING)
def test_a_slip_with_one_reading_gives_the_call(written, arguments, recovery):
    got = replay(*written, TOOLS)
    assert (got.calls, got.text, got.broken) == ([("run", arguments)], "", [])
    assert recovery is None or recovery in got.others[0].recoveries


@pytest.mark.parametrize(
    "written",
    [
        coder("<p>a</p>\n</div>"),
        coder("ls\n/parameter>"),
        hermes('{"rows": [{"a": 1, {"a": 2}]}'),
        hermes('[{"cmd": "ls"}]'),
        gemma('{cmd:<|">ls§}'),
        gemma('{cmd:§ls<|"|}'),
        ("qwen2.5", f"<tool_call>{{{OBJECT}}}</tool_call>"),
        coder("ls\n</parameter/>\n</parameter>"),
        coder("5432</parameter>\n</parameter>"),
        gemma("{rows:[a, b§,§c§]}"),
        glm("<arg_key>cmd</arg_key><arg_key>n</arg_key><arg_value>2</arg_value>"),
        hermes('{"at": {"x": 1, "n": 2}'),
        hermes('{"rows": [1, [2, 3}'),
        hermes('{"rows": [1}, "n": 2}'),
        hermes('{"rows": ["a" "b"]}'),
        hermes('{"cmd": "ls'),
        hermes(r'{"cmd": "C:\\Work\Old\new"}'),
        gemma("{cmd:a]}"),
        coder("ls\n</parameter>\n<parameter=n\n2\n</parameter>"),
        glm("<arg_key>cmd</arg_key><arg_valuels</arg_value>"),
        ("mistral-v13", '[TOOL_CALLS]run[ARGS]{"rows": 1, {"a": 2}], "cmd": "ls"}'),
        ("mistral-nemo", f'[TOOL_CALLS][{OBJECT[:-2]}, "id": "a1B2c3D4e"}}]'),
        ("qwen2.5", f"<tool_call>{OBJECT[:-1]}"),
        ("mistral-v13", '[TOOL_CALLS]run[ARGS]{"n": 12'),
        ("gpt-oss", OSS + "run<|message|>ls -l"),
        ("gpt-oss", OSS + "patch<|message|>input: a"),
    ],
)
def test_a_slip_with_two_readings_is_a_broken_call(written):
    got = replay(*written, TOOLS)
    assert (got.calls, len(got.broken)) == ([], 1)


FREE_TEXT = [
    ("gpt-oss", OSS + "patch<|message|>*** a\n{b}"),
    ("qwen3-coder", "<tool_call>\n<function=patch>\n*** a\n{b}\n</function>\n</tool_call>"),
    hermes(r'"*** a\n{b}"', "patch"),
    lfm(r'[patch("*** a\n{b}")]'),
]


@pytest.mark.parametrize("written", FREE_TEXT)
def test_free_text_is_the_argument_of_a_tool_that_takes_one_string(written):
    assert replay(*written, TOOLS).calls == [("patch", {"input": "*** a\n{b}"})]


@pytest.mark.parametrize("written", [*FREE_TEXT, *(written for written, _, _ in ONE_READING)])
def test_a_slip_that_is_cut_short_gives_no_other_call(written):
    family, output = written
    whole = replay(family, output, TOOLS).calls
    for end in range(len(output) - 25, len(output) + 1):
        assert parse(family, [output[:end]], TOOLS, cut=True).calls in ([], whole), output[:end]


@pytest.mark.parametrize(
    ("name", "meant", "slips"),
    [
        *((name, "ListFiles", ("name_spelling",)) for name in ("list_files", "listfiles", "list-files")),
        *((name, "run", ("name_spelling",)) for name in ("Run", "functions.run:0", "default_api:run", "run()")),
        *((name, "ListFiles", ("name_namespace",)) for name in ("tools.list_files", "a/ListFiles")),
        ("mcp__shell__run", "run", ("name_namespace",)),
        *((name, "mcp__notes__tags", ("name_namespace",)) for name in ("tags", "notes__tags")),
        *((name, name, ()) for name in ("find", "mcp__c__find", "dry_run", "rerun", "runrun", "run.stop", "files")),
    ],
)
def test_a_name_is_put_right_only_where_one_offered_tool_fits(name, meant, slips):
    (call,) = replay(*hermes("{}", name), TOOLS).others
    assert (call.name, call.recoveries) == (meant, slips)


@pytest.mark.parametrize("last", ['<meter value="2">', '<parameter name="x" />', "<meter>"])
def test_an_unclosed_value_keeps_a_last_line_that_is_no_closing_tag(last):
    assert replay(*coder(f"<p>Level</p>\n{last}"), TOOLS).calls == [("run", {"cmd": f"<p>Level</p>\n{last}"})]


@pytest.mark.parametrize(
    ("output", "thinking", "reasoning", "text"),
    [
        ("<think>Count.</think><response>Twelve.</response>", True, "Count.", "Twelve."),
        ("<think>Count.\n<response>\nTwelve.\n</response>", True, "Count.", "Twelve."),
        ("<response>Twelve.</response>", True, "", "Twelve."),
        ("<think>XML.</think><response><response>1</response></response>", True, "XML.", "<response>1</response>"),
        ("<response>1</response>", False, "", "<response>1</response>"),
    ],
)
def test_the_tags_around_an_answer_after_reasoning_are_framing(output, thinking, reasoning, text):
    got = replay("granite3.3", output, (), thinking=thinking)
    assert (got.reasoning, got.text) == (reasoning, text)


@pytest.mark.parametrize(
    ("family", "output", "text"),
    [
        ("gemma4", "There are 4.\n\n<channel|>", "There are 4."),
        ("gemma4", "Four.<channel|>\nThat is all.", "Four.\nThat is all."),
        ("qwen3", "There are 4.\n</think>", "There are 4."),
        ("qwen3", "Four.\n</think>\nIt is four.", "Four.\n\nIt is four."),
        ("qwen3", "Done.</tool_call>", "Done."),
    ],
)
def test_a_closing_marker_that_closes_nothing_is_no_part_of_the_answer(family, output, text):
    assert replay(family, output, TOOLS).text == text


@pytest.mark.parametrize("family", ["qwen3", "qwen3-coder", "glm-4.7", "minimax-m2"])
@pytest.mark.parametrize(
    "answer",
    [
        "The tags are:\n<tool_call>\n<tool_response>\nThose two.",
        "The tags are:\n<tool_call>\n</tool_call>\nThose two run a tool.",
        "The tags are:\n<tool_call>\n</tool_call>",
        "The tags are:\n<think>\n</think>",
        "It begins with\n<tool_call>\nand ends with\n</tool_call>",
        "It begins with\n<minimax:tool_call>\nand you run it.",
        "The closing tag is:\n</think>",
        f"It wrote:\n> <tool_call>{OBJECT}</tool_call>\n\nThat failed.",
        f"<example>{OBJECT}</example>",
        '<tools>\n{"name": "run", "parameters": {"type": "object", "properties": {}}}\n</tools>',
    ],
)
def test_an_answer_may_name_the_markers(family, answer):
    got = replay(family, answer, TOOLS, foreign=True)
    assert (got.text, got.others) == (answer, [])
