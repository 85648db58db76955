"""Arguments as nested elements. In these outputs, `@` stands for the prefix."""

import random

import pytest

from parsing.replay import FAMILIES, exact, parse, replay
from parsing.test_properties import LURES, chunked, pairs
from rawgate.core.request import Tool, ToolCall
from rawgate.families.syntax import Arguments, Syntax
from rawgate.parsing.markup.markers import readable_without
from rawgate.parsing.writing import write_calls

M3 = FAMILIES["minimax-m3"]
PREFIX = M3.arguments.prefix
TEXT = {"type": "string"}
INTEGER = {"type": "integer"}
ROW = {"type": "object", "properties": {"item": TEXT, "tags": {"type": "array", "items": TEXT}}}
PROPERTIES = {
    "text": TEXT,
    "-C": INTEGER,
    "invoke": {"type": "boolean"},
    "rows": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/row"}}, {"type": "null"}]},
    "files": {"type": "object", "additionalProperties": TEXT},
    "pair": {"type": "array", "prefixItems": [TEXT, {"type": ["integer", "null"]}]},
    "any": {},
}
TOOLS = [Tool("f", parameters={"properties": PROPERTIES, "$defs": {"row": ROW}})]
STRINGS = [*LURES, "<item>", "</item>", "</invoke>", "<tool_call>", "</mm:think>", PREFIX[:-3]]


def output(body):
    return f'@<tool_call>\n@<invoke name="f">{body}@</invoke>\n@</tool_call>'.replace("@", PREFIX)


def some_calls(rng):
    def text():
        return "".join(rng.choices(STRINGS, k=rng.randrange(4)))

    def row():
        return dict(rng.sample([("item", text()), ("tags", [text()] * rng.randrange(3))], rng.randrange(3)))

    def arguments():
        values = {
            "text": text(),
            "-C": rng.randint(-9, 9),
            "invoke": rng.random() < 0.5,
            "rows": [row() for _ in range(rng.randrange(3))],
            "files": {key: text() for key in rng.sample(["/etc/a b", "item", "é"], rng.randrange(3))},
            "pair": [text(), rng.choice([7, None])],
        }
        return dict(rng.sample(list(values.items()), rng.randrange(5)))

    return [ToolCall("", "f", arguments()) for _ in range(rng.randint(1, 2))]


def test_what_is_written_is_read_back_in_any_chunks():
    rng = random.Random(0)
    for _ in range(200):
        calls = some_calls(rng)
        written = write_calls(M3, calls)
        got = parse(M3, chunked(rng, written), TOOLS, foreign=True)
        assert (exact(got.calls), got.text) == (exact(pairs(calls)), ""), written
        assert not any(call.recoveries for call in got.others), written


def test_no_cut_invents_or_completes_a_call():
    rng = random.Random(1)
    for _ in range(4):
        calls = some_calls(rng)
        written = write_calls(M3, calls)
        for end in range(1, len(written)):
            got = parse(M3, [written[:end]], TOOLS, cut=True)
            assert got.calls == pairs(calls)[: len(got.calls)], written[:end]
            assert len(got.calls) <= written[:end].count(f"{PREFIX}</invoke>"), written[:end]
            assert all(broken.cut for broken in got.broken), written[:end]


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        ("@<text>2@</text>@<-C>2@</-C>", {"text": "2", "-C": 2}),
        ("\n@<rows>\n @<item>\n@</item>\n@</rows>\n@<text> @</text>\n", {"rows": [{}], "text": " "}),
        ("@<any>@<item>1@</item>@<item>@<k>x@</k>@</item>@</any>", {"any": [1, {"k": "x"}]}),
        ('@<any>{"a": 1}@</any>', {"any": '{"a": 1}'}),
        ("@<text>@<item>a@</item>@</text>@<-C>@</-C>", {"text": ["a"], "-C": ""}),  # for the validator to refuse
    ],
)
def test_the_schema_gives_the_types(body, arguments):
    assert replay(M3, output(body), TOOLS).calls == [("f", arguments)]


@pytest.mark.parametrize(
    "body",
    [
        "mug",
        '{"text": "mug"}',
        "<text>mug</text>",
        "@<text>mug",
        "@<text>mug@</txt>",
        "@<text>mug@<-C>2@</-C>@</text>",
        "@<text>mug@</text>and@<-C>2@</-C>",
        "@<text>a@</text>@<text>b@</text>",
        "@<text>a@@</text>",
        "@<rows>@<item>@</rows>@</item>",
        "@<any>" * 2000,
        "@<text>As in " + output("@<-C>2@</-C>") + "@</text>",
    ],
    ids=lambda body: body[:40],
)
def test_anything_else_is_a_broken_call(body):
    got = replay(M3, output(body), TOOLS)
    assert (got.calls, len(got.broken), got.text) == ([], 1, "")


def test_a_member_that_is_null_is_left_out():
    assert write_calls(M3, [ToolCall("", "f", {"text": None, "-C": 2})]) == output("@<-C>2@</-C>")


def test_calls_cannot_be_read_where_the_prefix_is_erased():
    assert not readable_without(M3, frozenset([PREFIX]))


def test_elements_need_a_prefix():
    with pytest.raises(ValueError, match="go together"):
        Syntax(arguments=Arguments(codec="elements"))
