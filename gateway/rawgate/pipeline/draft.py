"""One free generation: the backend writes, the parser reads, and what may flow on does so as it comes."""

import math
from dataclasses import dataclass, field
from typing import Literal

from msgspec import structs

from rawgate.core.events import Reasoning, Text
from rawgate.core.request import Request
from rawgate.parsing.events import BrokenCall, NoCall, Parsed, ParsedCall
from rawgate.parsing.parser import Parser
from rawgate.parsing.writing import close_reasoning
from rawgate.pipeline.generation import generate
from rawgate.pipeline.stops import StopWords
from rawgate.pipeline.turn import Turn
from rawgate.prompt.escaping import Restoring

Flow = Literal["all", "reasoning", "nothing"]  # what goes to the caller at once

_REASONING_SHARE = 7 / 8  # of our own default limit, so that thinking cannot leave the answer empty
_PATIENCE = 600  # characters of prose, where prose cannot be the reply


@dataclass
class Draft:
    prompt: str
    held: bool = True  # its text has not gone to the caller
    text: str = ""
    reasoning: str = ""
    raw: str = ""
    calls: list[ParsedCall | BrokenCall] = field(default_factory=list)
    declined: bool = False  # it wrote an empty list of calls
    cut: bool = False
    stop_word: str | None = None


async def write_draft(turn: Turn, request: Request, prompt: str, flow: Flow, grammar: str | None = None) -> Draft:
    drafting = _Drafting(turn, request, prompt, flow)
    cut = await generate(turn, prompt, drafting, grammar=grammar)
    if drafting.overthought:
        turn.record.trips["reasoning_budget"] = f"closed after {drafting.tokens} tokens"
        cut = await generate(turn, prompt + await drafting.end_reasoning(), drafting, spent=drafting.tokens)
    return await drafting.close(cut)


def _reasoning_budget(turn: Turn) -> float:
    if given := turn.request.max_reasoning_tokens or turn.model.entry.max_reasoning_tokens:
        return given
    if turn.request.max_tokens:
        return math.inf  # the caller chose its limit, and is told `length`
    room = turn.model.engine.window - (turn.record.expected_tokens or 0)
    return min(turn.output_limit, room) * _REASONING_SHARE


class _Drafting:
    def __init__(self, turn: Turn, request: Request, prompt: str, flow: Flow) -> None:
        model, contract = turn.model, turn.contract
        self._turn, self._flow = turn, flow
        self._draft = Draft(prompt, held=flow != "all")
        self._parser = Parser(
            model.family, request.tools, prompt, unmarked=bool(contract.callable), stripped=model.engine.stripped
        )
        # The caller's stop words never go to the backend, so that they cannot shorten a call, reasoning or JSON.
        self._stops = StopWords(() if contract.answer else request.stop)
        self._raw: list[str] = []
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._patience = _PATIENCE if contract.forced or contract.answer else None
        self._saying, self._thinking = Restoring(turn.escapes), Restoring(turn.escapes)
        self._enough = self.discarded = self.overthought = False
        self.tokens = 0

    async def read(self, text: str, tokens: int) -> bool:
        self._raw.append(text)
        thoughts = len(self._reasoning)
        await self._route(self._parser.feed(text))
        self.tokens += tokens
        if len(self._reasoning) > thoughts and not self._parser.in_reasoning:  # it ended within this chunk
            thought = sum(map(len, self._reasoning[thoughts:]))
            self._turn.record.reasoning_tokens += min(math.ceil(tokens * thought / max(len(text), 1)), tokens)
        elif tokens and self._parser.in_reasoning:
            self._turn.record.reasoning_tokens += tokens
            if not self.overthought and not self._parser.in_call and self.tokens >= _reasoning_budget(self._turn):
                self.overthought = self.discarded = True
                return True
        return self._enough

    async def end_reasoning(self) -> str:
        """Closes the think block for the model, and gives all that its turn now holds."""
        self.discarded = False
        await self.read(close_reasoning(self._turn.model.family), 0)
        return "".join(self._raw)

    async def close(self, cut: bool) -> Draft:
        await self._route(self._parser.close(cut))
        await self._think(self._thinking.flush())
        await self._say(self._stops.feed(self._saying.flush()) + self._stops.flush())
        draft = self._draft
        draft.text, draft.reasoning, draft.raw = "".join(self._text), "".join(self._reasoning), "".join(self._raw)
        draft.cut, draft.stop_word = cut and not self._enough, self._stops.found
        return draft

    async def _route(self, parsed: list[Parsed]) -> None:
        for item in parsed:
            if self._enough:
                return
            if isinstance(item, Text):
                await self._think(self._thinking.flush())
                await self._say(self._stops.feed(self._saying.feed(item.text)))
                self.discarded = self._is_chatting(len(item.text))
                self._enough = self.discarded or self._stops.found is not None
            elif isinstance(item, Reasoning):
                await self._think(self._thinking.feed(item.text))
            elif isinstance(item, NoCall):
                self._draft.declined = True
            elif isinstance(item, ParsedCall):
                self._draft.calls.append(
                    structs.replace(item, arguments=self._turn.escapes.restore_json(item.arguments))
                )
            else:
                self._draft.calls.append(item)

    async def _think(self, text: str) -> None:
        if text:
            self._reasoning.append(text)
            if self._flow != "nothing":
                await self._turn.outlet.think(text)

    async def _say(self, text: str) -> None:
        self._text.append(text)
        if self._flow == "all":
            await self._turn.outlet.say(text)

    def _is_chatting(self, length: int) -> bool:
        """A model that would rather chat need not be heard out, since a constraint comes next."""
        if self._patience is None:
            return False
        self._patience -= length
        if self._patience >= 0:
            return False
        self._patience = None
        return self._turn.contract.forced or not "".join(self._text).lstrip().startswith(("{", "[", '"', "`"))
