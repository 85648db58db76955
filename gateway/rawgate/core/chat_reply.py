"""A Chat Completions reply, as the commands read it from any server. Servers leave out almost any field."""

from typing import Any

from msgspec import Struct


class Function(Struct):
    name: str | None = None
    arguments: Any = None


class WireCall(Struct):
    index: int | None = None
    function: Function | None = None


class Part(Struct):
    text: str = ""


class Message(Struct):
    content: str | list[Part] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[WireCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content)
        return self.content or ""

    @property
    def has_whole_calls(self) -> bool:
        """Only a piece of a stream may lack its function."""
        return all(call.function for call in self.tool_calls or ())


class Choice(Struct):
    message: Message | None = None
    delta: Message | None = None
    finish_reason: str | None = None


class Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Body(Struct):
    """A whole reply, or one event of a stream."""

    choices: list[Choice] | None = None
    usage: Usage | None = None
    error: Any = None
