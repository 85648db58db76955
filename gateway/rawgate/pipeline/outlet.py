"""The one way by which anything reaches the caller. It knows what has been said."""

from rawgate.core.events import Call, Emit, Finish, Reasoning, Text


class Outlet:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._said: list[str] = []

    @property
    def said(self) -> str:
        return "".join(self._said)

    async def think(self, text: str) -> None:
        await self._emit(Reasoning(text))

    async def say(self, text: str) -> None:
        if text:
            self._said.append(text)
            await self._emit(Text(text))

    async def finish(self, calls: list[Call], finish: Finish) -> None:
        for call in calls:
            await self._emit(call)
        await self._emit(finish)
