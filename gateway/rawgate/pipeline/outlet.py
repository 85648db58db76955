"""The one way by which anything reaches the caller. It knows what has been said."""

from rawgate.core.events import Call, Emit, Event, Finish, Reasoning, Reply, Text


class Outlet:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._events: list[Event] = []

    @property
    def said(self) -> str:
        return "".join([event.text for event in self._events if isinstance(event, Text)])

    @property
    def reply(self) -> Reply:
        return Reply.collect(self._events)

    async def think(self, text: str) -> None:
        if text:
            await self._send(Reasoning(text))

    async def say(self, text: str) -> None:
        if text:
            await self._send(Text(text))

    async def finish(self, calls: list[Call], finish: Finish) -> None:
        for call in calls:
            await self._send(call)
        await self._send(finish)

    async def _send(self, event: Event) -> None:
        self._events.append(event)
        await self._emit(event)
