"""One request on its model. Every prompt is rendered, and every generation is run, through here."""

from contextlib import aclosing
from dataclasses import dataclass
from typing import Protocol

from rawgate.backends.base import Completion, End
from rawgate.core.record import Record
from rawgate.core.request import Json, Request
from rawgate.pipeline.model import Model
from rawgate.pipeline.outlet import Outlet
from rawgate.pipeline.stops import StopWords
from rawgate.schemas.contract import Contract

# Hanging up forfeits Ollama's token count, so after a family's stop word the end gets a moment to arrive.
_GRACE_TOKENS = 4


class Reader(Protocol):
    async def read(self, text: str, tokens: int) -> bool:
        """Takes the next part of the output. True ends the generation."""


@dataclass
class Turn:
    model: Model
    request: Request
    contract: Contract
    record: Record
    outlet: Outlet

    def render(self, request: Request) -> str:
        return self.model.template.render(request)

    async def generate(
        self, prompt: str, reader: Reader, *, schema: Json | None = None, grammar: str | None = None
    ) -> bool:
        """True if the token limit cut the output."""
        model = self.model
        completion = Completion(
            prompt=prompt.removeprefix(model.card.bos or model.family.bos) if model.engine.adds_bos else prompt,
            max_tokens=min(self.request.max_tokens or model.engine.window, model.engine.window),
            sampling=self.request.sampling,
            stop=model.family.stop,
            schema=schema,
            grammar=grammar,
        )
        stops = StopWords(completion.stop)  # some backends ignore them
        end, tokens, overrun = End(), 0, 0
        async with aclosing(model.engine.generate(completion)) as output:
            async for item in output:
                if isinstance(item, End):
                    end = item
                elif stops.found is None:
                    tokens += item.tokens
                    if await reader.read(stops.feed(item.text), item.tokens):
                        break
                elif (overrun := overrun + item.tokens) > _GRACE_TOKENS:
                    break
        await reader.read(stops.flush(), 0)
        if not self.record.generations:
            self.record.reported_tokens, self.record.cached_tokens = end.prompt_tokens, end.cached_tokens
        self.record.generations += 1
        self.record.output_tokens += end.output_tokens or tokens
        return end.cut and stops.found is None
