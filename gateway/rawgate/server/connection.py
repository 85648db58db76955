"""Ends a connection whose request does not arrive, or whose reply is not read. uvicorn alone would wait for ever."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEAD_SECONDS = 25  # in all, so that dripping gains nothing; also for the rest of a body that no route will read
UNREAD_SECONDS = 25  # in which a client takes nothing of a reply that has ended
_UNREAD_AT_SHUTDOWN = 2


class Connection(HttpToolsProtocol):
    _closer: asyncio.TimerHandle | None = None
    _looker: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_waiting()
        self._look_at_buffer(UNREAD_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        if self._looker:
            self._looker.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        super().shutdown()
        self._look_at_buffer(_UNREAD_AT_SHUTDOWN)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is None or self.cycle.response_complete:
            self._start_waiting()
        elif self._closer:
            self._stop_waiting()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        next_head_begun = self.scope is not self.cycle.scope
        if self.cycle.response_complete and (self.cycle.more_body or next_head_begun):
            self._start_waiting()

    def _look_at_buffer(self, every: float, before: int | None = None) -> None:
        """A transport closes only once its buffer is empty, and a client that is suspended never empties it."""
        if self._looker:
            self._looker.cancel()
        unsent = self.transport.get_write_buffer_size() if self.transport.is_closing() else None
        if unsent is not None and unsent == before:
            self.transport.abort()
        else:
            self._looker = self.loop.call_later(every, self._look_at_buffer, every, unsent)

    def _start_waiting(self) -> None:
        if self._closer is None and not self.transport.is_closing():
            self._closer = self.loop.call_later(HEAD_SECONDS, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._closer:
            self._closer.cancel()
            self._closer = None
