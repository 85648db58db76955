"""The one stream of events. Every protocol encodes from it, and a whole reply is the collected stream."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Literal, Self

from msgspec import Struct, structs

from rawgate.core.logprobs import Logprobs
from rawgate.core.request import ToolCall


class Text(Struct, frozen=True):
    text: str
    logprobs: Logprobs = ()


class Reasoning(Struct, frozen=True):
    text: str


class Call(Struct, frozen=True):
    call: ToolCall
    arguments: str  # the JSON text of the object that was validated; every protocol sends this
    fault: str | None = None  # set only where a model's entry lets invalid calls through
    raw: str = ""  # as the model wrote it
    logprobs: Logprobs = ()


class CallPiece(Struct, frozen=True):
    """More of a call that is being written. Pieces never make whole JSON: only the Call with this id completes them."""

    id: str
    name: str
    arguments: str  # JSON text
    key: str
    text: str  # what this adds to the value of `key`, for a tool that takes free text


class Pause(Struct, frozen=True):
    """The text so far is complete, since a call follows. Some clients show text only then."""


class Heartbeat(Struct, frozen=True):
    """Nothing can be sent yet, but the request is alive."""


class Retract(Struct, frozen=True):
    """The reply begins again. It comes only while the caller has seen nothing, so no protocol encodes it."""


class Usage(Struct, frozen=True):
    prompt_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0


class Finish(Struct, frozen=True):
    reason: Literal["stop", "length", "tool_calls"]
    usage: Usage
    stop_word: str | None = None  # the caller's stop word that ended the text


class NextChoice(Struct, frozen=True):
    """One of several choices is complete, and the next begins."""

    finish: Finish


Event = Text | Reasoning | Call | CallPiece | Pause | Heartbeat | NextChoice | Finish
Emit = Callable[[Event | Retract], Awaitable[None]]


class Reply(Struct, frozen=True):
    text: str
    reasoning: str
    calls: list[Call]
    finish: Finish  # its usage includes that of the earlier choices
    logprobs: Logprobs = ()
    later_choices: tuple["Reply", ...] = ()

    @property
    def choices(self) -> tuple["Reply", ...]:
        return (self, *self.later_choices)

    @classmethod
    def collect(cls, events: Iterable[Event]) -> Self:
        choices = []
        own: list[Event] = []
        for event in events:
            if isinstance(event, NextChoice | Finish):
                choices.append(cls._of(own, event if isinstance(event, Finish) else event.finish))
                own = []
            else:
                own.append(event)
        return structs.replace(choices[0], later_choices=tuple(choices[1:]))

    @classmethod
    def _of(cls, events: list[Event], finish: Finish) -> Self:
        return cls(
            text="".join(event.text for event in events if isinstance(event, Text)),
            reasoning="".join(event.text for event in events if isinstance(event, Reasoning)),
            calls=[event for event in events if isinstance(event, Call)],
            finish=finish,
            logprobs=tuple(token for event in events if isinstance(event, Text | Call) for token in event.logprobs),
        )
