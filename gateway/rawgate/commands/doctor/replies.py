"""Reads a Chat Completions reply, whole or streamed, into one shape."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from rawgate.backends.overflow import overflow
from rawgate.core.chat_reply import Body, Function, Message

_TOO_LONG = re.compile(r"(?i)context[ _]?(length|size|window)|too long|too many tokens")
_ABOUT_REQUEST = re.compile(r"(?i)tool|role|template|jinja|support")
_MODELS_OWN = re.compile("invalid_tool_call|invalid_output|repetition_loop|stayed invalid after mending")


@dataclass
class ObservedCall:
    name: str = ""
    text: str = ""

    @property
    def arguments(self) -> dict[str, Any] | None:
        try:
            return msgspec.json.decode(self.text or "{}", type=dict[str, Any])
        except msgspec.DecodeError:
            return None


@dataclass
class ObservedReply:
    status: int
    error: str = ""
    code: str = ""
    text: str = ""
    reasoning: str = ""
    calls: dict[int, ObservedCall] = field(default_factory=dict)
    finish: str = ""
    prompt_tokens: int | None = None
    output_tokens: int = 0
    trimmed: bool = False  # and a header says so
    estimated: bool = False  # its usage is a guess, likewise
    garbled: bool = False  # its backend reads control tokens as text, likewise

    def add(self, body: Body) -> None:
        if body.usage and not self.estimated:
            self.prompt_tokens = body.usage.prompt_tokens or self.prompt_tokens
        if body.usage:
            self.output_tokens = body.usage.completion_tokens or self.output_tokens
        for choice in (body.choices or [])[:1]:
            self.finish = choice.finish_reason or self.finish
            message = choice.delta or choice.message or Message()
            self.text += message.text
            self.reasoning += message.reasoning or message.reasoning_content or ""
            for place, piece in enumerate(message.tool_calls or ()):
                index = piece.index if choice.delta and piece.index is not None else place
                call, function = self.calls.setdefault(index, ObservedCall()), piece.function or Function()
                call.name = function.name or call.name
                written = function.arguments or ""
                call.text += written if isinstance(written, str) else msgspec.json.encode(written).decode()

    @property
    def names(self) -> list[str]:
        return [call.name for call in self.calls.values()]

    @property
    def cut(self) -> bool:
        return self.finish == "length"

    @property
    def answer(self) -> str:
        """The text without reasoning that was left in it."""
        return re.sub(r"(?s)^\s*<think>.*?(</think>|$)", "", self.text).strip()

    @property
    def still_thinking(self) -> bool:
        return self.cut and not self.calls and not self.answer and bool(self.reasoning or "<think>" in self.text)

    @property
    def too_long(self) -> bool:
        return bool(self.error and (overflow(self.error, 0) or _TOO_LONG.search(f"{self.code} {self.error}")))

    @property
    def blames_model(self) -> bool:
        """The layer checked what the model wrote, and would not pass it on."""
        return bool(_MODELS_OWN.search(f"{self.code} {self.error}"))

    @property
    def refused(self) -> bool:
        """It will not take such a request, as opposed to failing just now. Some servers say so with a 500."""
        if not self.error or self.too_long or self.blames_model:
            return False
        return self.status in (400, 422, 501) or (self.status == 500 and bool(_ABOUT_REQUEST.search(self.error)))

    @property
    def complaint(self) -> str:
        return f"It answered {self.status}: {self.error.rstrip('.')}."
