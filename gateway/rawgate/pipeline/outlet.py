"""The one way by which anything reaches the caller. It knows what has been said."""

from rawgate.core.events import Call, Emit, Event, Finish, Reasoning, Reply, Text


class Outlet:
    def __init__(self, emit: Emit, stream: bool) -> None:
        self._emit, self._stream = emit, stream
        self._events: list[Event] = []

    @property
    def said(self) -> str:
        return "".join([event.text for event in self._events if isinstance(event, Text)])

    @property
    def reply(self) -> Reply:
        return Reply.collect(self._events)

    def retract(self) -> bool:
        """Takes back what was said, which is possible until the caller has seen some of it."""
        if self._stream and self._events:
            return False
        self._events.clear()
        return True

    async def think(self, text: str) -> None:
        if text:
            await self._send(Reasoning(text))

    async def say(self, text: str) -> None:
        if text:
            await self._send(Text(text))

    async def finish(self, calls: list[Call], finish: Finish) -> None:
        seen = len(self._events) if self._stream else 0
        self._events += [*calls, finish]
        for event in self._events[seen:]:
            await self._emit(event)

    async def _send(self, event: Event) -> None:
        self._events.append(event)
        if self._stream:
            await self._emit(event)
