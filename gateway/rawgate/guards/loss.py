"""Finds what went missing before the gateway, or in a chat template. A token count reveals neither."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from rawgate.core.request import Message, Request, ToolCall

_NEAR = 2048  # characters of framing between two pieces
_HEAD = 16  # characters; a search for a long text spends more on preparing than on searching
_WORD = re.compile(r"\w+")


class Absence(NamedTuple):
    label: str
    message: int | None = None  # its index


def unanswered_calls(messages: Sequence[Message]) -> list[ToolCall]:
    """The calls that have no result. The history must be normalised, so that results follow their calls."""
    missing: list[ToolCall] = []
    waiting: dict[str, ToolCall] = {}
    for message in messages:
        if message.role == "tool":
            waiting.pop(message.call_id, None)
        else:
            missing += waiting.values()
            waiting = {call.id: call for call in message.calls}
    return [*missing, *waiting.values()]


def with_missing_results(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Puts a note in the place of each missing result. Most formats match results to calls by position."""
    note = ("[The result of this call is missing.]",)
    missing = {id(call) for call in unanswered_calls(messages)}
    filled: list[Message] = []
    for message in messages:
        filled.append(message)
        filled += [Message("tool", note, call_id=c.id, name=c.name) for c in message.calls if id(c) in missing]
    return tuple(filled)


def absent_from(prompt: str, request: Request, reasoning_end: str = "") -> Absence | None:
    """The first message, call, result or tool that the prompt lacks."""
    position = 0
    prompt_words: set[str] | None = None
    for label, index, text in _pieces(request, reasoning_end):
        # Pieces mostly come in order and unchanged. Looking nearby first keeps the work linear.
        if (at := prompt.find(text[:_HEAD], position, position + _NEAR)) >= 0 and prompt.startswith(text, at):
            position = at + len(text)
            continue
        found = _find(prompt, text, position, position + 6 * len(text) + _NEAR) or _find(prompt, text, 0, len(prompt))
        if found:
            position = found
            continue
        prompt_words = prompt_words or set(_WORD.findall(prompt))
        if not any(_mostly_in(spelling, prompt_words) for spelling in _spellings(text)):
            return Absence(label, index)
    return None


def with_sentinels(request: Request) -> Request:
    """The same shape with unique words, since a short result such as `12` may be in a prompt by chance."""
    messages = tuple(
        structs.replace(
            message,
            parts=(f"zq{index}text",) if message.text.strip() else (),
            calls=tuple(
                structs.replace(call, arguments={"value": f"zq{index}call{number}x"})
                for number, call in enumerate(message.calls)
            ),
        )
        for index, message in enumerate(request.messages)
    )
    tools = tuple(structs.replace(tool, name=f"zq{index}tool") for index, tool in enumerate(request.tools))
    return structs.replace(request, messages=messages, tools=tools)


def _pieces(request: Request, reasoning_end: str) -> Iterator[tuple[str, int | None, str]]:
    for index, tool in enumerate(request.tools):
        yield f"the definition of tools[{index}]", None, tool.name
    for index, message in enumerate(request.messages):
        text = message.text
        if message.role == "assistant" and reasoning_end:
            text = text.rpartition(reasoning_end)[2]  # templates drop old reasoning on purpose
        if text := text.strip():
            is_result = message.role == "tool"
            label = f"the result of call {message.call_id}" if is_result else f"{message.role} message {index}"
            yield label, index, text
        for call in message.calls:
            yield f"call {call.id}", index, call.name
            if isinstance(call.arguments, dict) and str(value := call.arguments.get("value")).startswith("zq"):
                yield f"call {call.id}", index, str(value)


def _spellings(text: str) -> Iterator[str]:
    yield text
    yield json.dumps(text, ensure_ascii=False)[1:-1]
    yield json.dumps(text)[1:-1]


def _find(prompt: str, text: str, start: int, end: int) -> int:
    """Where the text ends, or 0."""
    for spelling in _spellings(text):
        if (at := prompt.find(spelling, start, end)) >= 0:
            return at + len(spelling)
    return 0


def _mostly_in(text: str, prompt_words: set[str]) -> bool:
    """Whether most of the text's words are in the prompt.

    Templates indent text, and take switches such as `/no_think` out of it.
    """
    words = set(_WORD.findall(text))
    missing = len(words - prompt_words)
    return missing < len(words) and missing <= max(1, len(words) // 50)
