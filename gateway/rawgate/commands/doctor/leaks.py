"""Finds a call that a layer left in the text."""

import re
from collections.abc import Iterator

from rawgate.commands.doctor.replies import ObservedReply
from rawgate.core.request import Json, Tool
from rawgate.families.library import Library
from rawgate.parsing.events import ParsedCall
from rawgate.parsing.parser import Parser


def leaked_call(reply: ObservedReply, request: Json, library: Library) -> bool:
    """Only a whole call counts: a mention of a tool, a copy of its definition or a botched call is the model's own."""
    functions = [tool["function"] for tool in request.get("tools", ())]
    tools = [Tool(name=f["name"], description=f["description"], parameters=f["parameters"]) for f in functions]
    needed = {function["name"]: function["parameters"]["required"][0] for function in functions}
    # Reasoning may draft a call. It is a lost call only where the turn then ended with nothing else.
    text = reply.answer or ("" if reply.cut else reply.reasoning)
    # What remains of a call whose markers the server erased.
    if any(re.search(rf"(^|call:){name}\s*\{{\s*\"?{key}\"?\s*:[^{{}}]+\}}", text) for name, key in needed.items()):
        return True
    return any(isinstance(call.arguments.get(needed.get(call.name, "")), str) for call in _calls(text, tools, library))


def _calls(text: str, tools: list[Tool], library: Library) -> Iterator[ParsedCall]:
    """In any family's format, since an endpoint need not say which model it serves."""
    for family in library.values():
        parser = Parser(family, tools, "")
        yield from (event for event in (*parser.feed(text), *parser.close(cut=True)) if isinstance(event, ParsedCall))
