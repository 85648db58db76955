"""Seeded properties that hold for every family."""

import json
import random
from itertools import pairwise

import pytest

from parsing.replay import FAMILIES, exact, parse
from rawgate.core.request import Tool, ToolCall
from rawgate.parsing.calls import marked
from rawgate.parsing.markup.markers import markers
from rawgate.parsing.writing import close_reasoning, open_answer, write_calls, write_reasoning

TYPES = {
    "text": "string",
    "from": "string",
    "max-hits": "integer",
    "on": "boolean",
    "Row list": "array",
    "at": "object",
}
SCHEMA = {"type": "object", "properties": {key: {"type": kind} for key, kind in TYPES.items()}}
TOOLS = [Tool(name, parameters=SCHEMA) for name in ("save", "save_all", "wiki.get-page")]
PIECES = [*"a \n\t\"'\\{}[](),:;=<>&`é🌸", "null", "417", "True", "\\n", "```", "\r\n", "two words"]

every_family = pytest.mark.parametrize("family", FAMILIES)
# Elements state no types and cannot hold their prefix. test_elements.py has these properties for typed values.
every_lossless = pytest.mark.parametrize("family", [name for name in FAMILIES if not FAMILIES[name].arguments.prefix])


def string(rng):
    return "".join(rng.choices(PIECES, k=rng.randrange(6)))


def value(rng, kind, depth=0):
    def inner():
        return value(
            rng, rng.choice(["string", "integer", "number", "null", *["array", "object"] * (depth < 2)]), depth + 1
        )

    return {
        "string": lambda: string(rng),
        "integer": lambda: rng.choice([0, -7, 2**70 + 1]),
        "number": lambda: rng.choice([1.5, -2.5e-9]),
        "boolean": lambda: rng.random() < 0.5,
        "null": lambda: None,
        "array": lambda: [inner() for _ in range(rng.randrange(3))],
        "object": lambda: {string(rng): inner() for _ in range(rng.randrange(3))},
    }[kind]()


def some_calls(rng):
    def arguments():
        return {key: value(rng, TYPES[key]) for key in rng.sample(list(TYPES), rng.randrange(4))}

    return [ToolCall("a1B2c3D4e", rng.choice(TOOLS).name, arguments()) for _ in range(rng.randint(1, 3))]


def chunked(rng, text):
    cuts = [0, *sorted(rng.choices(range(len(text) + 1), k=len(text) // rng.randint(1, 8))), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]


def pairs(calls):
    return [(call.name, call.arguments) for call in calls]


@every_lossless
def test_what_is_written_is_read_back_with_no_recovery(family):
    rng, spec = random.Random(family), FAMILIES[family]
    for _ in range(40):
        calls = some_calls(rng)
        output = write_reasoning(spec, "Let me see.") + write_calls(spec, calls)
        got = parse(family, chunked(rng, output), TOOLS)
        assert exact(got.calls) == exact(pairs(calls)), output
        assert (got.text, got.reasoning) == ("", "Let me see." if spec.reasoning else ""), output
        assert not any(call.recoveries for call in got.others), output


# Valid calls that look like slips: twin names, keys of the envelope, and strings that spell what recoveries look for.
TWINS = [Tool(name, parameters=SCHEMA) for name in ("save", "Save", "savesave", "a.save", "mcp__x__save", "s_ave")]
TWINS.append(Tool("note", parameters={"properties": {"text": {"type": "string"}}}))
LURES = [
    *PIECES,
    *("“", "”", '"""', "C:\\new\\Work", "\\d", "+7", "{'x', 'y'}", ",on:", '"on": ', "name=", "\n> ", "}]", "(from="),
    *(
        "</parameter1>",
        "</param>",
        "</text>",
        "</div>",
        "</arg_valu>",
        "<tools>",
        "</tools>",
        "[TOOL_CALLS]",
        "<think>",
    ),
]


@every_lossless
def test_no_recovery_changes_a_call_that_was_valid_as_written(family):
    rng, spec = random.Random(family), FAMILIES[family]

    def lure():
        return "".join(rng.choices(LURES, k=rng.randint(1, 6)))

    def call():
        tool = rng.choice(TWINS)
        values = {"text": lure(), "from": lure(), "Row list": [lure(), [1]], "at": {"on": lure(), "text": {}}}
        keys = [key for key in values if key in tool.parameters["properties"] and rng.random() < 0.7]
        return ToolCall("a1B2c3D4e", tool.name, {key: values[key] for key in keys})

    for _ in range(40):
        calls = [call() for _ in range(rng.randint(1, 2))]
        output = write_calls(spec, calls)
        got = parse(family, chunked(rng, output), TWINS, foreign=True)
        assert (exact(got.calls), got.text) == (exact(pairs(calls)), ""), output
        assert not any(call.recoveries for call in got.others), output


@every_lossless
def test_a_marker_inside_a_string_is_part_of_the_string(family):
    spec = FAMILIES[family]
    for marker in markers(spec):
        for text in (f"see {marker} here", f"one\n{marker}\ntwo", marker):
            calls = [ToolCall("a1B2c3D4e", "save", {"text": text, "on": True})]
            assert parse(family, write_calls(spec, calls), TOOLS).calls == pairs(calls), text


@every_lossless
def test_a_whole_call_inside_a_string_is_part_of_the_string(family):
    spec = FAMILIES[family]
    example = write_calls(spec, [ToolCall("a1B2c3D4e", "save_all", {"from": "x", "on": False})])
    calls = [ToolCall("a1B2c3D4e", "save", {"text": f"For example:\n{example}\nThat is all."})]
    assert parse(family, write_calls(spec, calls), TOOLS).calls == pairs(calls)


@every_lossless
def test_no_cut_invents_or_completes_a_call(family):
    rng, spec = random.Random(family), FAMILIES[family]
    for _ in range(2):
        calls = some_calls(rng)
        output = write_calls(spec, calls)
        for end in range(1, len(output) + 1):
            got = parse(family, [output[:end]], TOOLS, cut=True)
            assert exact(got.calls) == exact(pairs(calls)[: len(got.calls)]), output[:end]
            assert all(broken.cut for broken in got.broken), output[:end]
            assert got.others or got.text, output[:end]
        assert len(got.calls) == len(calls)


def damaged(rng, spec, times):
    noise = [*PIECES, *markers(spec), *spec.stop, "save", "\ud800", "1e999", "NaN"]
    output = rng.choice(["", "Well. ", write_reasoning(spec, "Hm.")]) + write_calls(spec, some_calls(rng))
    for _ in range(times):
        at = rng.randrange(len(output) + 1)
        output = output[:at] + rng.choice(["", *noise]) + output[at + rng.choice([0, 0, 1, 12]) :]
    return output


def read_nothing(_):
    yield from ()


@every_family
def test_the_exact_reader_changes_no_result(family, monkeypatch):
    rng, spec = random.Random(family), FAMILIES[family]
    cases = [(damaged(rng, spec, rng.randrange(3)), rng.random() < 0.3) for _ in range(40)]
    with_it = [parse(family, chunked(rng, output), TOOLS, cut=cut) for output, cut in cases]
    monkeypatch.setattr(marked, "read_exact", read_nothing)
    for (output, cut), outcome in zip(cases, with_it, strict=True):
        assert parse(family, [output], TOOLS, cut=cut) == outcome, output


@pytest.mark.parametrize("family", ["qwen2.5", "qwen3.5", "granite4", "mistral-v13"])
def test_a_well_formed_call_needs_no_tolerant_reader(family, monkeypatch):
    monkeypatch.delattr(marked.CallReader, "_head")
    calls = [ToolCall("a1B2c3D4e", "save", {"text": "a < b\n", "max-hits": 3, "at": {"x": [1.5]}})] * 2
    assert parse(family, write_calls(FAMILIES[family], calls), TOOLS).calls == pairs(calls)


@every_family
def test_damaged_output_reads_the_same_in_any_chunks_and_gives_strict_json(family):
    rng, spec = random.Random(family), FAMILIES[family]
    for _ in range(60):
        output = damaged(rng, spec, rng.randint(1, 4))
        stripped = frozenset(markers(spec) if rng.random() < 0.1 else ())
        options = {"cut": rng.random() < 0.3, "stripped": stripped, "foreign": True}
        whole = parse(family, [output], TOOLS, **options)
        assert parse(family, chunked(rng, output), TOOLS, **options) == whole, output
        json.dumps(whole.calls, allow_nan=False, ensure_ascii=False).encode()


@every_family
def test_markers_in_any_order_are_read_to_their_end(family):
    rng, spec = random.Random(family), FAMILIES[family]
    pieces = [*markers(spec), "save", "save(", *')\n{"; [']
    for _ in range(60):
        output = rng.choice(["", write_reasoning(spec, "Hm.")]) + "".join(rng.choices(pieces, k=rng.randint(2, 8)))
        assert all(broken.raw for broken in parse(family, [output], TOOLS, foreign=True).broken), output


def test_the_end_of_reasoning_inside_a_section_of_calls_is_no_endless_call():
    got = parse("olmo3-think", ['<think>Hm.</think><function_calls></think>"'], TOOLS)
    assert (got.calls, len(got.broken)) == ([], 1)


@every_family
def test_with_no_tools_a_call_is_text_exactly_as_written(family):
    output = write_calls(FAMILIES[family], [ToolCall("a1B2c3D4e", "save", {"text": "x"})])
    got = parse(family, output, [])
    assert (got.text, got.others) == (output, [])


@every_family
def test_a_plain_answer_keeps_every_byte(family):
    rng = random.Random(family)
    for _ in range(30):
        answer = "  " + "".join(rng.choices(PIECES, k=20)) + "\n"
        got = parse(family, chunked(rng, answer), TOOLS)
        assert (got.text, got.others) == (answer, [])


@every_family
def test_a_call_shown_in_code_is_text(family):
    call = write_calls(FAMILIES[family], [ToolCall("a1B2c3D4e", "save", {"text": "x"})])
    answer = f"Like this:\n````\n{call}\n````\n"
    got = parse(family, answer, TOOLS)
    assert (got.text, got.others) == (answer, [])


@every_family
def test_a_mentioned_marker_is_text(family):
    spec = FAMILIES[family]
    for marker in markers(spec):
        answers = [f"It writes `{marker}` first."]
        if not (spec.answer or spec.interleaved):  # there, a message's own markers count wherever they stand
            answers += [f"It writes {marker} and then a name.", f"The marker is {marker}."]
        for answer in answers:
            got = parse(family, answer, TOOLS)
            assert (got.text, got.others) == (answer, [])


@pytest.mark.parametrize("family", [name for name, spec in FAMILIES.items() if spec.reasoning])
def test_closing_open_reasoning_leads_to_the_answer(family):
    spec = FAMILIES[family]
    prompt = write_reasoning(spec, "\0").partition("\0")[0]
    got = parse(family, "Hm." + close_reasoning(spec) + open_answer(spec) + "Yes.", TOOLS, prompt)
    assert (got.reasoning, got.text) == ("Hm.", "Yes.")
