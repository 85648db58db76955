"""A backend's output to a draft. What may flow to the caller does so as it comes."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress

from msgspec import structs

from rawgate.attempts.base import Attempt, Draft, Ended, Prepared
from rawgate.core import model_json
from rawgate.core.events import Reasoning, Text
from rawgate.core.stops import StopWords
from rawgate.guards.doubts import with_doubts
from rawgate.guards.leftovers import Holdback
from rawgate.models.model import Model
from rawgate.parsing.events import BrokenCall, NoCall, Parsed, ParsedCall
from rawgate.parsing.parser import Parser
from rawgate.pipeline.outlet import Outlet
from rawgate.pipeline.pieces import Pieces
from rawgate.prompt.prompt import Prompt
from rawgate.prompt.thinking import is_thinking

_REASONING_SHARE = 7 / 8  # of our own default limit, so that thinking cannot leave the answer empty
_PATIENCE = 600  # characters of prose, where prose cannot be the reply


class Reader(ABC):
    ended: Ended | None = None  # set once it wants no more
    reasoning_tokens = 0

    @property
    def in_call(self) -> bool:
        return False

    @abstractmethod
    async def read(self, text: str, tokens: int) -> None: ...

    @abstractmethod
    async def close(self, ended: Ended) -> Draft:
        """Gives the draft. `ended` is how the backend's output ended. The reader's own reason counts for more."""


def reader_for(prompt: Prompt, attempt: Attempt, prepared: Prepared, model: Model, room: int, outlet: Outlet) -> Reader:
    """Picks the reader for an attempt's output. `room` is what the prompt leaves of the window."""
    if attempt.schema is not None:
        return _JsonReader(prompt)
    if attempt.request.raw_prompt is not None:
        return _RawReader(prompt, attempt, outlet)
    return _TurnReader(prompt, attempt, prepared, model, _reasoning_budget(attempt, prepared, room), outlet)


def _reasoning_budget(attempt: Attempt, prepared: Prepared, room: int) -> float:
    if attempt.purpose == "conclude":
        return math.inf
    given = attempt.request.max_reasoning_tokens or prepared.entry.max_reasoning_tokens
    if given:
        return given
    if attempt.request.max_tokens:
        return math.inf  # the caller chose its limit, and is told `length`
    return min(prepared.output_limit, room) * _REASONING_SHARE


class _JsonReader(Reader):
    """Collects constrained JSON. No parser reads it, since a marker inside one of its strings is text."""

    def __init__(self, prompt: Prompt) -> None:
        self._escapes = prompt.escapes
        self._parts: list[str] = []

    async def read(self, text: str, tokens: int) -> None:
        self._parts.append(text)

    async def close(self, ended: Ended) -> Draft:
        raw = "".join(self._parts)
        return Draft(ended, text=self._restored(raw), raw=raw)

    def _restored(self, raw: str) -> str:
        if self._escapes.tokens:
            with suppress(ValueError):
                value, _ = model_json.leading(raw)
                restored = self._escapes.restore_json(value)
                if restored != value:
                    return model_json.as_written(restored, raw)
        return self._escapes.restore(raw)


class _RawReader(Reader):
    def __init__(self, prompt: Prompt, attempt: Attempt, outlet: Outlet) -> None:
        self._escapes = prompt.escapes
        self._stops = StopWords(attempt.request.stop)
        self._outlet = outlet

    async def read(self, text: str, tokens: int) -> None:
        await self._outlet.say(self._escapes.restore(self._stops.feed(text)))
        if self._stops.found is not None:
            self.ended = "stop"

    async def close(self, ended: Ended) -> Draft:
        await self._outlet.say(self._escapes.restore(self._stops.flush()))
        return Draft(self.ended or ended, stop_word=self._stops.found)


class _TurnReader(Reader):
    """Reads a turn in the family's own format."""

    def __init__(
        self, prompt: Prompt, attempt: Attempt, prepared: Prepared, model: Model, budget: float, outlet: Outlet
    ) -> None:
        contract = prepared.contract
        self._prepared = prepared
        self._contract = contract
        self._record = prepared.record
        self._flow = attempt.flow
        self._outlet = outlet
        self._budget = budget
        self._escapes = prompt.escapes
        self._parser = Parser(
            model.family,
            attempt.request.tools,
            prompt.text,
            unmarked=bool(contract.callable),
            stripped=model.engine.stripped,
            foreign=bool(contract.callable),
            thinking=is_thinking(model.family, attempt.request),
        )
        self._holdback = Holdback(prepared.markup)
        # Where the end of reasoning is erased, words are known to be the answer only after we have closed it.
        self._all_is_reasoning = prepared.reasoning_end_erased and attempt.prefill is None
        self._model = model
        # The caller's stop words never go to the backend, so that they cannot shorten a call, reasoning or JSON.
        self._stops = StopWords(() if contract.answer else attempt.request.stop)
        self._patience = _PATIENCE if contract.forced or contract.answer else math.inf
        self._tokens = 0
        self._raw: list[str] = []
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[tuple[str, ParsedCall | BrokenCall]] = []  # each with the text since the last one
        self._since_call = 0  # where that text begins in `_text`
        self._declined = False
        self._pieces: Pieces | None = None
        if prepared.early and attempt.flow != "nothing" and model.family.call_patterns and not outlet.begun:
            self._pieces = Pieces(prepared, prompt.escapes, model.engine.stripped, outlet)

    @property
    def in_call(self) -> bool:
        return self._parser.in_call

    async def read(self, text: str, tokens: int) -> None:
        self._raw.append(text)
        self._tokens += tokens
        thoughts = len(self._reasoning)
        await self._route(self._parser.feed(text))
        if self._pieces and self._parser.in_call and not self._calls and not self.ended:
            await self._say_pending()
            await self._pieces.follow(self._parser)
        if self._parser.in_reasoning:
            self.reasoning_tokens += tokens
            if tokens and self._tokens >= self._budget and not self._parser.in_call:
                self._record.trips["reasoning_budget"] = f"closed after {self._tokens} tokens"
                self.ended = "overthought"
        elif len(self._reasoning) > thoughts:  # it ended within this chunk
            share = sum(map(len, self._reasoning[thoughts:])) / max(len(text), 1)
            self.reasoning_tokens += min(math.ceil(tokens * share), tokens)

    async def close(self, ended: Ended) -> Draft:
        await self._route(self._parser.close(ended == "length" or self.ended == "overthought"))
        await self._say(self._stops.flush())
        await self._say_pending()
        self._note_slips()
        return Draft(
            self.ended or ended,
            text="".join(self._text),
            reasoning="".join(self._reasoning),
            raw="".join(self._raw),
            calls=self._with_doubts(),
            begins_with_call=bool(self._calls) and not self._calls[0][0].strip(),
            declined=self._declined,
            stop_word=self._stops.found,
            tokens=self._tokens,
            ends_in_reasoning=self._parser.in_reasoning,
        )

    def _with_doubts(self) -> tuple[ParsedCall | BrokenCall, ...]:
        if not self._calls:
            return ()
        events = [event for text, call in self._calls for event in (Text(text), call)]
        events.append(Text("".join(self._text[self._since_call :])))
        return tuple(with_doubts(events, self._prepared.sent, erased=self._prepared.markup.erased))

    def _note_slips(self) -> None:
        record = self._record
        family = self._model.family
        record.recoveries += self._parser.recoveries
        for _, call in self._calls:
            if isinstance(call, ParsedCall) and call.family:
                record.notices["other_format"] = (
                    f"a call has the format of `{call.family}`, not of `{family.name}`; check the model's `family`"
                )

    async def _route(self, parsed: list[Parsed]) -> None:
        for item in parsed:
            if self.ended in ("stop", "abandoned"):
                return
            if isinstance(item, Text) and not self._all_is_reasoning:
                await self._take_text(item.text)
            elif isinstance(item, Text | Reasoning):
                await self._think(self._escapes.restore(item.text))
            elif isinstance(item, NoCall):
                self._declined = True
            else:
                await self._say_pending()
                self._calls.append(("".join(self._text[self._since_call :]), self._restored(item)))
                self._since_call = len(self._text)

    def _restored(self, call: ParsedCall | BrokenCall) -> ParsedCall | BrokenCall:
        restore = self._escapes.restore
        call = structs.replace(call, raw=restore(call.raw), name=call.name and restore(call.name))
        if isinstance(call, ParsedCall):
            return structs.replace(call, arguments=self._escapes.restore_json(call.arguments))
        return call

    async def _take_text(self, text: str) -> None:
        await self._say(self._stops.feed(self._escapes.restore(text)))
        if self._stops.found is not None:
            self.ended = "stop"
        self._patience -= len(text)
        if self._patience < 0:
            self._patience = math.inf
            # A model that would rather chat need not be heard out, since a constraint comes next.
            may_be_json = "".join(self._text).lstrip().startswith(("{", "[", '"', "`"))
            if self._contract.forced or not may_be_json:
                self.ended = "abandoned"

    async def _think(self, text: str) -> None:
        if text:
            self._reasoning.append(text)
            if self._flow != "nothing":
                await self._outlet.think(text)

    async def _say(self, text: str) -> None:
        """Keeps text, and sends it unless it follows a call.

        Such words may take the call back or make up its result.
        """
        self._text.append(text)
        if self._flow == "all" and not self._calls:
            await self._outlet.say(self._holdback.feed(text))

    async def _say_pending(self) -> None:
        await self._outlet.say(self._holdback.flush())
