"""Keeps text as text. Backends turn a control token's spelling into the token itself, wherever it stands."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any

from msgspec import structs

from rawgate.core import jsontext
from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Message, Request, Tool, ToolCall
from rawgate.core.texts import map_strings
from rawgate.families.syntax import Syntax
from rawgate.prompt.isolation import Overrun
from rawgate.prompt.template import Template

BREAK = "\u200b"  # a zero-width space after the first character makes the token several ordinary ones
# For requests that hold it themselves: other invisible characters, and then those for private use.
_OTHER_BREAKS = (range(0x2060, 0x2065), range(0x206A, 0x2070), range(0xF0000, 0x10FFFE))
_CODE_POINT = re.compile(r"(?i)(?:u\+?0*|x\{?|u\{)(20[06][0-9a-f])")  # as in `U+200B` and `\u200b`

SHAPE = r"<[^<>\s]{1,64}>|\[/?[A-Za-z_][\w-]{0,40}\]"
_CANDIDATE = re.compile(r"<(?=([^<>\s]{1,64}>))|\[(?=(/?[A-Za-z_][\w-]{0,40}\]))")
# A pattern that begins with one fixed character is searched for several times as fast.
_ANGLED, _SQUARE = (re.compile(shape) for shape in SHAPE.split("|"))
_OPEN_TAG = re.compile(r"<\w+(?:=| (?=\w+=))")  # the start of a tag that holds a name, as `<function=` does
_IMAGE = re.compile(r"\[img-\d+\]")  # Ollama's place for an image
_LIKELY = re.compile(r"<[|｜].+[|｜]>")  # where the backend does not list its tokens


class Escapes:
    """The tokens that were broken in one prompt, by a character that the request itself does not hold.

    So wherever the model writes that character, even in a token that it has edited, it is ours to remove.
    """

    def __init__(self) -> None:
        self.tokens: set[str] = set()
        self._texts: list[str] = []
        self._mark = ""

    def avoid(self, text: str) -> None:
        """Text of the request, before anything in it is broken."""
        self._texts.append(text)

    def mark_for(self, tokens: set[str]) -> str:
        self.tokens |= tokens
        self._mark = self._mark or _unused_break("\n".join(self._texts))
        return self._mark

    def restore(self, text: str) -> str:
        return text.replace(self._mark, "") if self._mark else text

    def restore_json(self, value: Any) -> Any:
        return map_strings(value, self.restore) if self._mark else value


def _unused_break(text: str) -> str:
    named = {chr(int(digits, 16)) for digits in _CODE_POINT.findall(text)}
    if BREAK not in text and BREAK not in named:
        return BREAK
    taken = named.union(text)
    for character in map(chr, chain(*_OTHER_BREAKS)):
        if character not in taken:
            return character
    raise InvalidRequest("The request holds every private-use character, so its control tokens cannot be kept as text.")


class Escaper:
    """Breaks every marker in data, and only turn delimiters in the words of the system and the assistant."""

    def __init__(self, template: Template, output_markers: Iterable[str], control: frozenset[str] | None) -> None:
        family = template.family
        output_markers = tuple(output_markers)
        opening, chat, loop = _markers_of(template)
        certain = opening | {*family.stop, *family.delimiters, family.bos, family.eos}
        # System and assistant text may rightly teach or hold these, as it does `<tool_call>` and `<think>`.
        self._taught = frozenset({*output_markers, *_open_tags(family), *(loop - chat)} - certain)
        self._tokens = frozenset(
            token for token in {*certain, *chat, *loop, *self._taught, *(control or ())} if token[1:]
        )
        self._odd = [token for token in self._tokens if not re.fullmatch(SHAPE, token) and not token.isspace()]
        self._any_odd = re.compile("|".join(map(re.escape, self._odd)))
        self._guesses = control is None
        self.delimiters = tuple(sorted({*opening, *chat, *family.delimiters}))
        self.written = tuple(sorted(filter(None, {*certain, *chat, *loop, *output_markers})))  # in any prompt

    def escape(self, request: Request, escapes: Escapes) -> Request:
        tools_text = _json_text(request.tools)
        messages_text = _all_text(request.messages)
        escapes.avoid(tools_text)
        escapes.avoid(messages_text)
        escapes.avoid(_json_text(request.template_kwargs))
        tools = request.tools
        if self._found(tools_text, self._taught):
            tools = tuple(self._tool(tool, escapes) for tool in tools)
        messages = request.messages
        if self._found(messages_text, frozenset()):
            messages = tuple(self._message(message, escapes) for message in messages)
        kwargs = request.template_kwargs
        if kwargs:  # such as documents
            kwargs = map_strings(kwargs, partial(self._break, escapes, frozenset()))
        return structs.replace(request, messages=messages, tools=tools, template_kwargs=kwargs)

    def escape_text(self, text: str, escapes: Escapes) -> str:
        escapes.avoid(text)
        return self._break(escapes, frozenset(), text)

    def _tool(self, tool: Tool, escapes: Escapes) -> Tool:
        delimiters = partial(self._break, escapes, self._taught)
        parameters = map_strings(tool.parameters, delimiters)
        return Tool(delimiters(tool.name), delimiters(tool.description), parameters, tool.strict)

    def _message(self, message: Message, escapes: Escapes) -> Message:
        every = partial(self._break, escapes, frozenset())
        delimiters = partial(self._break, escapes, self._taught)
        change = delimiters if message.role in ("system", "assistant") else every
        parts = [change(part) if isinstance(part, str) else part for part in message.parts]
        calls = [ToolCall(every(c.id), every(c.name), map_strings(c.arguments, every)) for c in message.calls]
        reasoning = delimiters(message.reasoning)
        return Message(message.role, tuple(parts), reasoning, tuple(calls), every(message.call_id), every(message.name))

    def _break(self, escapes: Escapes, spared: frozenset[str], text: str) -> str:
        found = self._found(text, spared)
        if not found:
            return text
        mark = escapes.mark_for(found)

        def broken(start: re.Match[str]) -> str:
            token = start[0] + (start[1] or start[2])
            return start[0] + mark if token in found else start[0]

        text = _CANDIDATE.sub(broken, text)
        for token in sorted(found.intersection(self._odd)):
            text = text.replace(token, token[0] + mark + token[1:])
        return text

    def _found(self, text: str, spared: frozenset[str]) -> set[str]:
        shaped = {
            token for first, shape in (("<", _ANGLED), ("[", _SQUARE)) if first in text for token in shape.findall(text)
        }
        found = {
            token
            for token in shaped
            if token in self._tokens or _IMAGE.fullmatch(token) or (self._guesses and _LIKELY.fullmatch(token))
        }
        if self._odd and self._any_odd.search(text):
            found.update(token for token in self._odd if token in text)
        return found - spared


def _open_tags(family: Syntax) -> list[str]:
    """They are no tokens. But copied into an argument, one would look like the start of the next."""
    patterns = [*family.call_patterns, family.arguments.pair or ""]
    return _OPEN_TAG.findall("\n".join(patterns))


def _json_text(value: Any) -> str:
    """A text in which every marker of the value's strings can be found."""
    text = jsontext.encode(value).decode()
    return text.replace('\\"', '"') if "\\" in text else text


def _all_text(messages: Iterable[Message]) -> str:
    texts: list[str] = []
    calls: list[ToolCall] = []
    for message in messages:
        texts += (message.text, message.reasoning, message.call_id, message.name)
        calls += message.calls
    return "\n".join([*texts, _json_text(calls)])


def _markers_of(template: Template) -> tuple[set[str], set[str], set[str]]:
    """The markers that the template writes: before a user's first word, in a chat, and for tools."""

    def written(*messages: Message, tools: tuple[Tool, ...] = (), before: str = "\0") -> set[str]:
        try:
            prompt = template.render(Request(model="", messages=messages, tools=tools))
        except Overrun:
            raise
        except InvalidRequest:
            return set()
        return set(re.findall(SHAPE, prompt.partition(before)[0]))

    user = Message("user", ("zquser",))
    call = Message("assistant", calls=(ToolCall("probe0000", "zqtool", {}),))
    result = Message("tool", ("zqresult",), call_id="probe0000", name="zqtool")
    # Definitions also come in ordinary tags such as <name>, which are no tokens and are common in files.
    declaring = {
        marker for marker in written(user, tools=(Tool("zqtool"),)) if not re.fullmatch(r"<[\w/=-]+>|\[[a-z].*", marker)
    }
    return (
        written(Message("system", ("zqsystem",)), user, before="zquser"),
        written(user, Message("assistant", ("zqanswer",)), user),
        written(user, call, result) | declaring,
    )
