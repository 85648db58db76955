"""Sends the start of a reply's first call while the model is still writing it."""

from typing import Any

from rawgate.attempts.base import Prepared
from rawgate.guards.doubts import doubt_of
from rawgate.parsing.parser import Parser
from rawgate.pipeline.outlet import Outlet
from rawgate.pipeline.preview import Additions, Preview
from rawgate.prompt.escaping import Escapes


class Pieces:
    """Streams the values of a call that need no mending. The others follow in the piece that completes it."""

    def __init__(self, prepared: Prepared, escapes: Escapes, stripped: frozenset[str], outlet: Outlet) -> None:
        self._prepared = prepared
        self._escapes = escapes
        self._outlet = outlet
        self._preview = Preview(prepared.family, prepared.request.tools, stripped)
        self._waiting: Additions = []
        self._sound: dict[str, bool] = {}
        self._start: int | None = None
        self._position = 0

    async def follow(self, parser: Parser) -> None:
        """Sends what the last chunk added to the call.

        The parser says where that is, so a quoted call is never begun.
        """
        start = parser.call_start
        if start is None:
            return
        if start != self._start:
            if self._outlet.begun:  # that was no call after all
                return
            self._restart(start)
        await self._outlet.pause()
        text = parser.since(self._position)
        self._position += len(text)
        await self._read(text)

    def _restart(self, start: int) -> None:
        self._start = start
        self._position = start
        self._preview.restart()
        self._waiting.clear()
        self._sound.clear()

    async def _read(self, text: str) -> None:
        additions = self._preview.feed(text)
        name = self._preview.call.name
        if not additions or name not in self._prepared.early:
            return
        self._waiting += [(key, value) for key, value in additions if self._is_sound(key, value)]
        open_key, grown = additions[-1]
        if not grown or not self._sound[open_key]:
            return  # a call with no long string is soon whole, and can then be mended freely
        if not self._outlet.begun and self._is_in_doubt():
            return
        for key, value in self._waiting:
            await self._outlet.add_to_call(name, key, self._escapes.restore_json(value))
        self._waiting.clear()

    def _is_in_doubt(self) -> bool:
        prepared = self._prepared
        doubt = doubt_of(self._preview.call, self._outlet.said, "", prepared.sent, erased=prepared.markup.erased)
        return doubt is not None

    def _is_sound(self, key: str, value: Any) -> bool:
        if key not in self._sound:
            self._sound[key] = self._judge(key, value)
        return self._sound[key]

    def _judge(self, key: str, value: Any) -> bool:
        call = self._preview.call
        checker = self._prepared.contract.checkers[call.name]
        declared = checker.schema.get("properties", {}).get(key)
        if not isinstance(declared, dict) or not isinstance(value, str | int):
            return False
        may_be_json = str(call.arguments[key]).lstrip().startswith(("[", "{"))
        if may_be_json and declared.get("type") != "string":
            return False
        return (key,) not in checker.faulty_paths(call.arguments)
