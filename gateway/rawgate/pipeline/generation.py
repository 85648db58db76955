"""Runs one generation on the backend, with the checks that every generation gets."""

import time
from contextlib import aclosing
from typing import Protocol

from msgspec import structs

from rawgate.backends.base import Chunk, Completion, End
from rawgate.core.errors import RepetitionLoop
from rawgate.core.request import Json
from rawgate.guards.repetition import Repetition
from rawgate.pipeline.context import count_and_fit, verify
from rawgate.pipeline.meter import Count
from rawgate.pipeline.stall import watching
from rawgate.pipeline.stops import StopWords
from rawgate.pipeline.turn import Turn

# Hanging up forfeits Ollama's token count, so after a family's stop word the end gets a moment to arrive.
_GRACE_TOKENS = 4


class Reader(Protocol):
    @property
    def discarded(self) -> bool:
        """Whether it ended the generation because another one is to take its place."""

    async def read(self, text: str, tokens: int) -> bool:
        """Takes the next part of the output. True ends the generation."""


async def generate(
    turn: Turn, prompt: str, reader: Reader, *, schema: Json | None = None, grammar: str | None = None, spent: int = 0
) -> bool:
    """True if the token limit cut the output. `spent` tokens of that limit are already used."""
    model = turn.model
    prompt = model.as_sent(prompt)
    count = await count_and_fit(turn, prompt)
    room = model.engine.window - max(count.at_least, 0)
    completion = Completion(
        prompt=prompt,
        max_tokens=min(max(turn.output_limit - spent, 1), room),
        sampling=turn.request.sampling,
        stop=model.family.stop,
        schema=schema,
        grammar=grammar,
        images=turn.images,
        keep_alive=model.entry.keep_alive,
    )
    return await _Generation(turn, completion, count, reader).run()


class _Generation:
    def __init__(self, turn: Turn, completion: Completion, count: Count, reader: Reader) -> None:
        self._turn, self._completion, self._count, self._reader = turn, completion, count, reader
        self._stops = StopWords(completion.stop)  # some backends ignore them
        self._repetition = Repetition() if turn.model.entry.stop_repetition else None
        self._written: list[str] = []
        self._tokens = self._overrun = 0
        self._counted: int | None = None

    async def run(self) -> bool:
        turn, prompt, end = self._turn, self._completion.prompt, None
        turn.record.generations += 1
        try:
            end = await self._stream()
        except RepetitionLoop:
            turn.record.trips["repetition"] = f"after {self._tokens} tokens"
            raise
        finally:
            turn.record.output_tokens += (end and end.output_tokens) or self._tokens
            if turn.record.capture:
                turn.record.transcript.append((prompt, "".join(self._written)))
        await self._reader.read(self._stops.flush(), 0)
        if end is None and self._reader.discarded:
            return False
        if end is None:
            end = End(prompt_tokens=self._counted or await turn.model.engine.recount(prompt, turn.images))
        await verify(turn, prompt, self._count, structs.replace(end, prompt_tokens=end.prompt_tokens or self._counted))
        return end.cut and self._stops.found is None

    async def _stream(self) -> End | None:
        """None if we hung up."""
        model = self._turn.model
        async with (
            watching(self._turn.record, model.entry.stall_seconds, self._count.tokens) as watch,
            aclosing(model.engine.generate(self._completion)) as output,
        ):
            async for item in output:
                if isinstance(item, End):
                    return item
                watch.pause()
                if await self._take(item):
                    break
                watch.resume()
        return None

    async def _take(self, chunk: Chunk) -> bool:
        """True ends the generation."""
        if not self._written:
            await self._begin(chunk)
        self._written.append(chunk.text)
        if self._stops.found is not None:
            self._overrun += chunk.tokens
            return self._overrun > _GRACE_TOKENS
        self._tokens += chunk.tokens
        text = self._stops.feed(chunk.text)
        if self._repetition and (period := self._repetition.feed(text)):
            raise RepetitionLoop(
                f"{self._turn.model.name} kept repeating the same {period} characters, and was stopped. "
                "A higher temperature may help. If the repetition is meant, set `stop_repetition: false`."
            )
        return await self._reader.read(text, chunk.tokens)

    async def _begin(self, chunk: Chunk) -> None:
        turn, self._counted = self._turn, chunk.prompt_tokens
        if turn.record.first_token_seconds is None:
            turn.record.first_token_seconds = time.monotonic() - turn.record.started
        if self._counted and self._counted < self._count.floor:  # found before any text has gone out
            await verify(turn, self._completion.prompt, self._count, End(prompt_tokens=self._counted))
