"""One generation: the backend writes, the parser reads, and text flows on as it comes."""

from contextlib import aclosing
from dataclasses import dataclass, field

from rawgate.backends.base import Chunk, Completion, End
from rawgate.core.events import Emit, Reasoning, Text
from rawgate.core.request import Request
from rawgate.parsing.events import BrokenCall, NoCall, Parsed, ParsedCall
from rawgate.parsing.parser import Parser
from rawgate.pipeline.model import Model
from rawgate.pipeline.stops import StopWords

# Hanging up forfeits Ollama's token count, so after a family's stop word the end gets a moment to arrive.
_GRACE_TOKENS = 4


@dataclass
class Draft:
    text: list[str] = field(default_factory=list)
    calls: list[ParsedCall | BrokenCall] = field(default_factory=list)
    declined: bool = False  # it wrote an empty list of calls
    tokens: int = 0
    reasoning_tokens: int = 0
    stop_word: str | None = None
    end: End = field(default_factory=End)


class Drafting:
    def __init__(self, model: Model, request: Request, completion: Completion, emit: Emit) -> None:
        self.draft = Draft()
        self._engine, self._completion, self._emit = model.engine, completion, emit
        self._parser = Parser(model.family, request.tools, completion.prompt, stripped=model.engine.stripped)
        # Some backends ignore stop words. The caller's are ours alone, so that they cannot shorten a call.
        self._family_stops, self._caller_stops = StopWords(completion.stop), StopWords(request.stop)

    async def run(self) -> Draft:
        draft, overrun = self.draft, 0
        async with aclosing(self._engine.generate(self._completion)) as output:
            async for item in output:
                if isinstance(item, End):
                    draft.end = item
                elif self._family_stops.found is None:
                    await self._read(item)
                elif (overrun := overrun + item.tokens) > _GRACE_TOKENS:
                    break
                if self._caller_stops.found is not None:
                    break
        cut = draft.end.cut and self._family_stops.found is None
        await self._route([*self._parser.feed(self._family_stops.flush()), *self._parser.close(cut)])
        await self._say(self._caller_stops.flush())
        draft.stop_word = self._caller_stops.found
        draft.end = End(
            cut=cut and draft.stop_word is None,
            prompt_tokens=draft.end.prompt_tokens,
            cached_tokens=draft.end.cached_tokens,
            output_tokens=draft.end.output_tokens or draft.tokens,
        )
        return draft

    async def _read(self, chunk: Chunk) -> None:
        self.draft.tokens += chunk.tokens
        await self._route(self._parser.feed(self._family_stops.feed(chunk.text)))
        if self._parser.in_reasoning:
            self.draft.reasoning_tokens += chunk.tokens

    async def _route(self, parsed: list[Parsed]) -> None:
        for item in parsed:
            if self._caller_stops.found is not None:
                return
            if isinstance(item, Text):
                await self._say(self._caller_stops.feed(item.text))
            elif isinstance(item, Reasoning):
                await self._emit(item)
            elif isinstance(item, NoCall):
                self.draft.declined = True
            else:
                self.draft.calls.append(item)

    async def _say(self, text: str) -> None:
        if text:
            self.draft.text.append(text)
            await self._emit(Text(text))
