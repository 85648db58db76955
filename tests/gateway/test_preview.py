import random

import pytest

from rawgate.core.request import Tool, ToolCall
from rawgate.families.library import Library
from rawgate.parsing.writing import write_calls
from rawgate.pipeline import preview

FAMILIES = {name: family for name, family in Library().items() if family.call_patterns}
TEXT = {"type": "string"}
EDIT = Tool("edit", "", {"properties": {"path": TEXT, "line": {"type": "integer"}, "old": TEXT, "new": TEXT}})
SALT = ['print("a")', "\n", "\n    ", "\\", "\\n", "'", "<p>", "</p>", "é😀", "{", "}", " word", "\t", "a < b"]


def previewed(family, output, size):
    reader = preview.Preview(family, [EDIT], frozenset())
    values = {}
    for start in range(0, len(output), size):
        for key, value in reader.feed(output[start : start + size]):
            values[key] = values[key] + value if key in values else value
    return values


@pytest.mark.parametrize("name", FAMILIES)
def test_the_preview_is_nearly_all_of_the_call_and_nothing_else(name):
    seeded = random.Random(name)
    for size in (1, 3, 17):
        old, new = ("".join(seeded.choices(SALT, k=150)) for _ in range(2))
        arguments = {"line": 7, "new": new, "old": old}
        values = previewed(
            FAMILIES[name], write_calls(FAMILIES[name], [ToolCall("a1B2c3D4e", "edit", arguments)]), size
        )
        assert (values["line"], values["new"]) == (7, new)
        assert old.startswith(values["old"])
        assert len(values["old"]) > len(old) - 130


def test_escapes_and_other_quotes_are_read_across_pieces():
    output = '<tool_call>\n{"name": "edit", "arguments": {"old": "' + "\\ud83d\\ude00 a\\\\" * 40
    assert ("😀 a\\" * 40).startswith(previewed(FAMILIES["qwen2.5"], output, 5)["old"])
    output = "<|tool_call_start|>[edit(old='" + 'say "hi" ' * 40
    assert previewed(FAMILIES["lfm2.5"], output, 5)["old"].startswith('say "hi" ' * 25)


def test_a_garbled_closing_tag_is_not_shown():
    text = "line\n" * 30
    output = f"<tool_call>\n<function=edit>\n<parameter=old>\n{text}</paramter>\n</function>\n</tool_call>"
    assert text.startswith(previewed(FAMILIES["qwen3-coder"], output, 1)["old"])


@pytest.mark.parametrize("value", ["word " * 20_000, ["word"] * 20_000])
def test_the_text_that_is_read_again_grows_only_with_the_call(monkeypatch, value):
    read = []
    feed = preview.Parser.feed
    monkeypatch.setattr(preview.Parser, "feed", lambda parser, text: read.append(len(text)) or feed(parser, text))
    output = write_calls(FAMILIES["qwen2.5"], [ToolCall("", "edit", {"old": value})])
    previewed(FAMILIES["qwen2.5"], output, 50)
    assert sum(read) < 8 * len(output)
