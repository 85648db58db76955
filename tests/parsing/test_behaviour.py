import pytest

from parsing.replay import FAMILIES, exact, replay
from rawgate.core.documents import convert
from rawgate.core.errors import ConfigError
from rawgate.core.events import Reasoning, Text
from rawgate.core.request import Tool
from rawgate.families.syntax import Syntax
from rawgate.parsing.events import NoCall
from rawgate.parsing.markup.markers import markers, readable_without
from rawgate.parsing.parser import Parser

TOOLS = [
    Tool("run", parameters={"properties": {"cmd": {"type": "string"}, "n": {"type": "integer"}}}),
    Tool("ping"),
]
LS = [("run", {"cmd": "ls"})]
OBJECT = '{"name": "run", "arguments": {"cmd": "ls"}}'
HERMES = f"<tool_call>\n{OBJECT}\n</tool_call>"
TAGGED = "<tool_call>\n<function=run>\n<parameter=cmd>\nls\n</parameter>\n</function>\n</tool_call>"
GEMMA = '<|tool_call>call:run{cmd:<|"|>ls<|"|>}<tool_call|>'
KIMI = '<|tool_call_begin|>functions.run:0<|tool_call_argument_begin|>{"cmd": "ls"}<|tool_call_end|>'


def hermes(arguments):
    return HERMES.replace('{"cmd": "ls"}', arguments)


@pytest.mark.parametrize(
    ("family", "output", "recovery"),
    [
        ("qwen2.5", f"```json\n{OBJECT}\n```", "code_fence"),
        ("qwen2.5", f"<tool_call>\n```json\n{OBJECT}\n```\n</tool_call>", "code_fence"),
        ("qwen2.5", f"{OBJECT}\n</tool_call>", "missing_opener"),
        ("qwen2.5", "<tool_call>\n" + HERMES, "repeated_marker"),
        ("qwen2.5", HERMES + "\n</tool_call>", "repeated_marker"),
        ("qwen2.5", f"<tool_call>{OBJECT}}}</tool_call>", "stray_bracket"),
        ("qwen2.5", f"<tool_call>{OBJECT}<|im_end|>", "missing_closer"),
        ("qwen2.5", hermes(r'"{\"cmd\": \"ls\"}"'), "arguments_as_string"),
        ("qwen2.5", HERMES.replace('"', "'"), "other_quotes"),
        ("qwen2.5", hermes('{cmd: "ls"}'), "unquoted_key"),
        ("qwen2.5", '<tool_call>{"name": "run", "cmd": "ls"}</tool_call>', "other_keys"),
        ("qwen2.5", f'<tool_call>{{"type": "function", "function": {OBJECT}}}</tool_call>', "other_keys"),
        ("qwen2.5", HERMES.replace('"run"', '"functions.run"'), "name_spelling"),
        ("phi4-mini", f"<|tool_call|>{OBJECT}<|/tool_call|>", "missing_brackets"),
        ("gemma4", GEMMA.replace("run", "run:run"), "name_namespace"),
        ("gemma4", GEMMA.replace('<|"|>', ""), "unquoted_string"),
        ("gemma4", GEMMA.replace('<|"|>', "", 1), "unquoted_string"),
        ("gemma4", GEMMA.replace("<tool_call|>", ""), "missing_closer"),
        ("gemma4", '<|tool_call>call:run{cmd:<|"|>ls}<tool_call|>', "unclosed_string"),
        ("gemma4", '<|tool_call>call:run{"cmd": "ls"}<tool_call|>', "other_quotes"),
        ("qwen3-coder", TAGGED.replace("</function>\n", ""), "missing_closer"),
        ("qwen3-coder", TAGGED.replace("\n</function>\n</tool_call>", ""), "missing_closer"),
        ("qwen3-coder", TAGGED.replace("\n</parameter>", ""), "unclosed_value"),
        ("qwen3-coder", TAGGED.replace("\n</parameter>\n", ""), "unclosed_value"),
        ("qwen3-coder", TAGGED.replace("=run", '="run"').replace("=cmd", '="cmd"'), "variant_spelling"),
        ("qwen3-coder", '<tool_call>\n<function=run>{"cmd": "ls"}</function>\n</tool_call>', "variant_spelling"),
        ("glm-4.7", "<tool_call>run<arg_key>cmd<arg_value>ls</arg_value></tool_call>", "variant_spelling"),
        ("glm-4.7", "<tool_call>run<arg_key>cmd</arg_key><arg_value>ls</arg_value>", "missing_closer"),
        ("glm-4.6", "<tool_call>run\n<arg_key>cmd</arg_key>\n<arg_value>ls\n</tool_call>", "unclosed_value"),
        ("glm-4.6", "<tool_call>run\n<arg_key>cmd</arg_key>\nls</arg_value>\n</tool_call>", "variant_spelling"),
        ("gemma4", GEMMA.replace("<|tool_call>", ""), "missing_opener"),
        ("kimi-k2", KIMI, "missing_opener"),
    ],
)
def test_a_near_miss_with_one_reading_is_recovered_and_named(family, output, recovery):
    got = replay(family, output, TOOLS)
    assert (got.calls, got.text) == (LS, "")
    assert recovery in got.others[0].recoveries


@pytest.mark.parametrize(
    ("family", "output"),
    [
        ("qwen2.5", hermes('{"n": NaN}')),
        ("qwen2.5", hermes('{"n": -Infinity}')),
        ("qwen2.5", hermes('{"n": 1e999}')),
        ("qwen2.5", hermes('{"n": 1, "n": true}')),
        ("qwen2.5", hermes(r'{"cmd": "\ud83d"}')),
        ("qwen2.5", hermes(r'{"cmd": "import re\nre.split(\d)"}')),
        ("qwen2.5", hermes('{"cmd": "say "hi" now"}')),
        ("qwen2.5", hermes('{"cmd": "ls"}, "n": 2')),
        ("qwen2.5", hermes('{"cmd": "ls"}}, "n": 2')),
        ("qwen2.5", hermes('{"n": ' + "[" * 2000)),
        ("qwen2.5", hermes('{"n": ' + "9" * 5000 + "}")),
        ("qwen2.5", "<tool_call>\nrun(ls)\n</tool_call>"),
        ("qwen2.5", "<tool_call>"),
        ("qwen3", "<think>Go.\n" + hermes('{"cmd": ls -l}')),
        ("llama3", '{"name": "run", "parameters": {"cmd": "ls'),
        ("gemma4", '<|tool_call>call:run{cmd:<|"|>echo ${HOME}'),
        ("gemma4", '<|tool_call>call:run{cmd:<|"|>ls,n:3}<tool_call|>'),
        ("qwen3-coder", TAGGED.replace("</parameter>", "b\n</parameter>\n</parameter>")),
        ("llama4", '[run("ls")]'),
        ("llama4", "[run(n=1+1)]"),
        ("mistral-v13", '[TOOL_CALLS]run[ARGS]{"cmd": "ls"}, "n": 2}'),
        ("gpt-oss", '<|channel|>commentary to=functions.run {"cmd": "ls"}'),
        ("qwen3-coder", "<tool_call>\n<function=run>\n<parameter=cmd>\nrm -r /tmp"),
        ("qwen3-coder", TAGGED.replace("</parameter>", "</parameter>\nand\n<parameter=n>\n1\n</parameter>")),
        ("qwen3-coder", TAGGED.replace("</parameter>", "</parameter>\n<parameter=cmd>\nrm\n</parameter>")),
        ("qwen3-coder", TAGGED.replace("<parameter=cmd>", "")),
    ],
    ids=lambda text: text[:70],
)
def test_an_attempt_that_cannot_be_read_is_a_broken_call(family, output):
    got = replay(family, output, TOOLS)
    assert (got.calls, got.text, [broken.cut for broken in got.broken]) == ([], "", [False])
    assert got.broken[0].raw and output.endswith(got.broken[0].raw)


def test_a_broken_call_does_not_take_its_neighbours_along():
    got = replay("qwen2.5", f"{HERMES}\n{hermes('{oops}')}\n{HERMES}", TOOLS)
    assert (got.calls, len(got.broken)) == (LS * 2, 1)


def test_a_complete_call_in_a_list_survives_a_cut():
    got = replay("mistral-nemo", f'[TOOL_CALLS][{OBJECT}, {{"name": "ru', TOOLS, cut=True)
    assert (got.calls, [broken.cut for broken in got.broken]) == (LS, [True])


def test_a_marked_call_to_an_unknown_tool_is_still_a_call():
    assert replay("qwen2.5", HERMES.replace("run", "fly"), TOOLS).calls == [("fly", {"cmd": "ls"})]


@pytest.mark.parametrize(
    ("family", "output"),
    [
        ("qwen2.5", OBJECT + " is what I would send."),
        ("qwen2.5", "I would send:\n" + OBJECT),
        ("qwen2.5", OBJECT.replace("run", "fly")),
        ("qwen2.5", '{"name": "run", "description": "Runs.", "parameters": {}}'),
        ("qwen2.5", "<tool_call> is the tag that calls run."),
        ("qwen2.5", "Calls look like <tool_call>...</tool_call>, as you know."),
        ("qwen2.5", f"Write `<tool_call>{OBJECT}</tool_call>` to run it."),
        ("qwen2.5", f"~~~\n{HERMES}\n~~~"),
        ("qwen2.5", f"```python\nfence = '```'\n{HERMES}\n```"),
        ("qwen3", "The <think> tag ends at </think>."),
        ("qwen3-coder", "Each call has a <function=run> tag inside it."),
        ("glm-4.7", "Wrap it in <tool_call> and </tool_call> tags."),
        ("glm-4.7", "It looks like <tool_call>...</tool_call> in the log."),
        ("llama4", "[run](https://example.com) is a link."),
        ("llama4", "[]"),
        ("gemma4", "call: run the tests\ncall:run later"),
        ("phi4-mini", "functools is a module."),
        ("command-r-native", "Action: run the tests."),
    ],
)
def test_what_only_resembles_a_call_is_text(family, output):
    got = replay(family, output, TOOLS)
    assert (got.text, got.others) == (output, [])


def test_unmarked_calls_can_be_switched_off():
    assert replay("llama3", OBJECT, TOOLS, unmarked=False).text == OBJECT
    assert replay("llama3", "<|python_tag|>" + OBJECT, TOOLS, unmarked=False).calls == LS


@pytest.mark.parametrize("before", ["Press the ` key.", "```sh\nls\n", "Next.\n"])
def test_code_that_is_never_closed_does_not_hide_the_call_that_ends_the_turn(before):
    assert replay("qwen2.5", before + HERMES, TOOLS).calls == LS


def test_a_call_that_lost_its_opener_after_text_is_known_by_its_closer():
    got = replay("qwen2.5", f"Let me look.\n{OBJECT}\n</tool_call>", TOOLS)
    assert (got.text, got.calls) == ("Let me look.", LS)


@pytest.mark.parametrize("draft", [TAGGED, TAGGED + "\nNo.", "<tool_call>\n<function=run>\n<parameter=cmd>\nrm, no."])
@pytest.mark.parametrize(("after", "text", "calls"), [("Done.", "Done.", []), (TAGGED, "", LS)])
def test_a_draft_is_reasoning_when_the_turn_goes_on(draft, after, text, calls):
    got = replay("qwen3.5", f"Maybe\n{draft}\n</think>\n\n{after}", TOOLS, "<think>\n")
    assert (got.reasoning, got.text, got.calls, got.broken) == (f"Maybe\n{draft}", text, calls, [])


def test_a_closing_think_tag_in_inline_code_does_not_end_reasoning():
    got = replay("qwen3", "<think>It ends at `</think>`.</think>Yes.", TOOLS)
    assert (got.reasoning, got.text) == ("It ends at `</think>`.", "Yes.")


def test_an_answer_after_reasoning_keeps_its_indentation_and_last_newline():
    assert replay("qwen3", "<think>\nHm.\n</think>\n\n    x = 1\n", TOOLS).text == "    x = 1\n"


def test_a_think_tag_in_a_user_message_does_not_open_reasoning():
    assert replay("glm-4.6", "Yes.", TOOLS, "<|user|>\nWhat is <think><|assistant|>").text == "Yes."


def test_repeated_empty_thoughts_and_a_leaked_stop_word_leave_no_trace():
    got = replay("gemma4", "<|channel>thought\n<channel|>" * 3 + "Hi.<turn|>", TOOLS)
    assert (got.reasoning, got.text) == ("", "Hi.")


@pytest.mark.parametrize(
    ("family", "output"),
    [
        ("smollm2", "<tool_call>[]</tool_call>"),
        ("command-r-native", 'Action: ```json\n[{"tool_name": "directly-answer", "parameters": {}}]\n```'),
    ],
)
def test_a_way_to_say_that_no_tool_is_needed_is_no_call(family, output):
    assert replay(family, output, TOOLS).others == [NoCall()]


@pytest.mark.parametrize(
    ("family", "output", "text"),
    [
        ("mistral-v13", 'Looking.run{"cmd": "ls"}', "Looking."),
        ("mistral-v11", 'runa1B2c3D4e{"cmd": "ls"}', ""),
        ("mistral-nemo", f"[{OBJECT}]", ""),
        ("llama3", OBJECT, ""),
    ],
)
def test_calls_are_read_where_erased_markers_leave_one_reading(family, output, text):
    stripped = frozenset(markers(FAMILIES[family]))
    got = replay(family, output, TOOLS, stripped=stripped)
    assert (got.calls, got.text, readable_without(FAMILIES[family], stripped)) == (LS, text, True)
    prose = 'You can run it, rerun{"cmd": "ls"} or run{this}.'
    assert replay(family, prose, TOOLS, stripped=stripped).text == prose


@pytest.mark.parametrize("family", ["gemma4", "gpt-oss", "glm-4.7", "kimi-k3", "apertus"])
def test_some_formats_cannot_be_read_without_their_markers(family):
    assert readable_without(FAMILIES[family], frozenset())
    assert not readable_without(FAMILIES[family], frozenset(markers(FAMILIES[family])))


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"$ref": "#/$defs/count"}, "5", 5),
        ({"$ref": "#/$defs/loop"}, "5", 5),
        ({"allOf": [{"type": ["string", "integer"]}, {"type": "string"}]}, "5", "5"),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "5", "5"),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "None", "None"),
        ({"type": "string", "nullable": True}, "null", None),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"enum": [1, 2]}, "1", 1),
        ({"type": ["string", "null"], "enum": ["null", None]}, "null", "null"),
        ({"type": "integer"}, str(2**80 + 1), 2**80 + 1),
        ({"type": "number"}, "1e999", "1e999"),
        ({"type": "array"}, "[1,", "[1,"),
        ({"type": 7, "anyOf": "x"}, "[1]", [1]),
        (True, '"quoted"', '"quoted"'),
    ],
)
def test_a_tagged_value_takes_its_type_from_the_schema(schema, text, value):
    definitions = {"count": {"type": "integer"}, "loop": {"anyOf": [{"$ref": "#/$defs/loop"}] * 2}}
    tools = [Tool("run", parameters={"properties": {"cmd": schema}, "$defs": definitions})]
    assert exact(replay("qwen3-coder", TAGGED.replace("ls", text), tools).calls) == exact([("run", {"cmd": value})])


def test_closing_tags_inside_a_value_are_shown_to_be_text_by_the_real_ones():
    text = "It ends:\n</parameter>\n</function>\n</tool_call>\nand no more."
    assert replay("qwen3-coder", TAGGED.replace("ls", text), TOOLS).calls == [("run", {"cmd": text})]


def test_framing_line_ends_may_be_crlf():
    assert replay("qwen3-coder", TAGGED.replace("\n", "\r\n"), TOOLS).calls == LS


def test_python_strings_keep_their_meaning():
    got = replay("llama4", r'''[ping(a="""x"y""", b=r"\d\n", c='\x41\d', d=(1, .5))]''', TOOLS)
    assert got.calls == [("ping", {"a": 'x"y', "b": r"\d\n", "c": r"A\d", "d": [1, 0.5]})]


def test_words_stream_at_once_and_the_state_is_visible():
    parser = Parser(FAMILIES["qwen3"], TOOLS, "<think>\n")
    assert (parser.feed("Hm"), parser.in_reasoning) == ([Reasoning("Hm")], True)
    assert (parser.feed("</think>"), parser.in_reasoning) == ([], False)
    assert parser.feed('{"city": 1') == [Text('{"city": 1')]
    assert (parser.feed('<tool_call>{"na'), parser.in_call) == ([], True)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"call": "<a>$nmae$args"}, r"Did you mean `\$name`"),
        ({"call": "{<a>$call"}, "never closed"),
        ({"call": "<a>$args"}, r"needs `\$name`"),
        ({"reasoning": "$text</a>"}, "begin and end with a marker"),
        ({"arguments": {"codec": "tagged"}}, "go together"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_file_and_fault(spec, message):
    with pytest.raises(ConfigError, match=f"mine.yaml.*{message}"):
        convert(spec, Syntax, "mine.yaml")


@pytest.mark.parametrize(
    ("rest", "text"),
    [
        ("\n</think>\nIn Oslo.", "In Oslo."),
        ("</think></think>In Oslo.", "In Oslo."),
        ("\n</think> ends my reasoning.", "</think> ends my reasoning."),
        ("`</think>` ends it.", "`</think>` ends it."),
    ],
)
def test_reasoning_that_is_closed_twice_leaves_no_marker_in_the_answer(rest, text):
    got = replay("qwen3", "<think>Hm.</think>" + rest, TOOLS)
    assert (got.reasoning, got.text) == ("Hm.", text)
