"""Any text that a model is shown and writes back into a call arrives byte for byte."""

import random
import re

import pytest

from rawgate.core.request import Message, Request, Tool, ToolCall
from rawgate.families.library import Library
from rawgate.parsing.events import ParsedCall
from rawgate.parsing.markup.markers import markers
from rawgate.parsing.parser import Parser
from rawgate.parsing.writing import write_calls
from rawgate.prompt.escaping import Escaper, Escapes
from rawgate.prompt.template import Template

FAMILIES = {name: family for name, family in Library().items() if family.template and family.call_patterns}
SAVE = Tool("save", "", {"type": "object", "properties": {"path": {"type": "string"}, "text": {"type": "string"}}})
PLAIN = ["\u200b", "\u2060", "\u200d", "\ufeff", "<\u200b", "<", ">", "[", "}", '"', "'", "\\", "\n", " ", "word", "`"]


def call(text):
    return ToolCall("a1B2c3D4e", "save", {"text": text, "path": "b"})


@pytest.mark.parametrize("name", FAMILIES)
def test_text_salted_with_markers_and_zero_width_characters_arrives_exactly(name):
    family = FAMILIES[name]
    template = Template.load(family)
    escaper = Escaper(template, markers(family), None)
    example = write_calls(family, [call("x")])
    salt = [*PLAIN, *markers(family), *family.stop, *re.findall("<[^<>]+>", example), example]
    seeded = random.Random(name)
    for _ in range(60):
        text = "".join(seeded.choices(salt, k=seeded.randint(1, 12)))
        escapes = Escapes()
        history = (Message("tool", (text,)), Message("assistant", calls=(call(text),)))
        result, earlier = escaper.escape(Request(model="m", messages=history), escapes).messages
        assert earlier.calls[0].arguments["text"] == result.text
        parser = Parser(family, (SAVE,), "")
        parsed = parser.feed(write_calls(family, [call(result.text)])) + parser.close(False)
        arrived = [escapes.restore_json(item.arguments) for item in parsed if isinstance(item, ParsedCall)]
        assert arrived == [call(text).arguments], ascii(text)
