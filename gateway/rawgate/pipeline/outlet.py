"""The one way by which anything reaches the caller. It knows what has been said."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs

from rawgate.core.begun import BegunCall
from rawgate.core.events import Call, Emit, Finish, Pause, Reasoning, Retract, Text
from rawgate.core.request import Request
from rawgate.pipeline.logprobs import TokenTrail


class Outlet:
    def __init__(self, emit: Emit, request: Request) -> None:
        self.trail = None if request.logprobs is None else TokenTrail(request.logprobs)
        self.seen = False  # a whole reply is seen only at its end
        self.begun: BegunCall | None = None
        self._emit = emit
        self._stream = request.stream
        self._said: list[str] = []
        self._after_call: list[Text | Reasoning] = []  # nothing can come between the pieces of a call
        self._is_paused = True

    @property
    def said(self) -> str:
        return "".join(self._said)

    async def think(self, text: str) -> None:
        if text:
            await self._write(Reasoning(text))

    async def say(self, text: str) -> None:
        if text:
            self._said.append(text)
            await self._write(Text(text, self.trail.take(text) if self.trail else ()))

    async def pause(self) -> None:
        if not self._is_paused:
            self._is_paused = True
            await self._emit(Pause())

    async def add_to_call(self, name: str, key: str, value: Any) -> None:
        self.seen = True
        self._is_paused = True
        self.begun = self.begun or BegunCall(name)
        await self._emit(self.begun.add(key, value))

    async def retract(self) -> None:
        """Takes back what was said. The caller must not have seen any of it."""
        self._said.clear()
        await self._emit(Retract())

    async def finish(self, calls: Sequence[Call], finish: Finish) -> None:
        """Sends the calls and the end. A call that has begun must fit the first of `calls`."""
        if self.trail:
            calls = [structs.replace(call, logprobs=self.trail.take(call.raw)) for call in calls]
        if self.begun:
            await self._emit(self.begun.completed(calls[0]))
            calls = calls[1:]
        for event in (*self._after_call, *calls, finish):
            await self._emit(event)

    async def _write(self, event: Text | Reasoning) -> None:
        if self.begun:
            self._after_call.append(event)
            return
        self.seen = self._stream
        self._is_paused = False
        await self._emit(event)
