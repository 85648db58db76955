"""Plays a model's outputs to the decisions, with no server."""

from dataclasses import dataclass, field, replace
from itertools import takewhile

from rawgate.attempts.base import Draft, Ending
from rawgate.attempts.reply import reply
from rawgate.backends.base import Card
from rawgate.config import ModelConfig
from rawgate.core.errors import GatewayError
from rawgate.core.events import Reasoning, Text
from rawgate.core.metadata import Metadata
from rawgate.core.record import Record
from rawgate.families.library import Library
from rawgate.guards.doubts import with_doubts
from rawgate.guards.leftovers import Holdback
from rawgate.parsing.events import NoCall
from rawgate.parsing.parser import Parser
from rawgate.pipeline.prepare import complete
from rawgate.protocols.chat import Chat
from support.chat import ASK

FAMILIES = Library()
NO_ROOM = Draft("no_room", "the window is full")


@dataclass
class Played:
    record: Record
    attempts: list = field(default_factory=list)
    text: str = ""
    ending: Ending = field(default_factory=Ending)
    error: GatewayError | None = None

    @property
    def purposes(self):
        return [attempt.purpose for attempt in self.attempts]

    @property
    def calls(self):
        return [(event.call.name, event.call.arguments) for event in self.ending.calls]

    def told(self, number):
        """The last message that an attempt was shown."""
        return self.attempts[number].request.messages[-1].text


def play(*outputs, messages=ASK, family="qwen2.5", constraints="schema", entry=None, change=None, **fields):
    """Each output is a model's text or a ready draft. The last one repeats. `change` alters what was prepared."""
    request = Chat({"model": "m", "messages": messages, **fields}).request
    played = Played(Record("test"))
    card = Card(name="m", metadata=Metadata())
    prepared = complete(request, "m", ModelConfig(**entry or {}), card, FAMILIES[family], played.record, constraints)
    prepared = replace(prepared, markup=replace(prepared.markup, markers=(*prepared.markup.markers, "<tool_response>")))
    plan = reply(change(prepared) if change else prepared)
    draft = None
    try:
        while True:
            attempt = plan.send(draft)
            output = outputs[min(len(played.attempts), len(outputs) - 1)]
            played.attempts.append(attempt)
            draft = output if isinstance(output, Draft) else read(output, attempt, prepared)
            if attempt.flow == "all":
                played.text += flowing(output, draft, attempt, prepared)
            draft = replace(draft, said=played.text)
    except StopIteration as stop:
        played.ending = stop.value
        played.text += stop.value.text
    except GatewayError as error:
        played.error = error
    return played


def events(output, attempt, prepared):
    may_call = bool(prepared.contract.callable)
    parser = Parser(prepared.family, attempt.request.tools, "", unmarked=may_call, foreign=may_call)
    return parser.feed(output) + parser.close(False), parser.in_reasoning


def read(output, attempt, prepared):
    if attempt.schema is not None:
        return Draft(text=output, raw=output)
    parsed, in_reasoning = events(output, attempt, prepared)
    return Draft(
        text="".join(item.text for item in parsed if isinstance(item, Text)),
        reasoning="".join(item.text for item in parsed if isinstance(item, Reasoning)),
        raw=output,
        calls=tuple(with_doubts(parsed, prepared.sent, erased=False)),
        declined=NoCall() in parsed,
        ends_in_reasoning=in_reasoning,
    )


def flowing(output, draft, attempt, prepared):
    """What a stream would have sent of the draft's text."""
    if isinstance(output, Draft):
        return draft.text
    parsed, _ = events(output, attempt, prepared)
    before_calls = takewhile(lambda item: isinstance(item, Text | Reasoning), parsed)
    holdback = Holdback(prepared.markup)
    return holdback.feed("".join(item.text for item in before_calls if isinstance(item, Text))) + holdback.flush()
