"""Bounds the requests at one backend, and the queue in front of it."""

import asyncio

from rawgate.core.errors import Overloaded


class Admission:
    def __init__(self, backend: str, in_flight: int, queue: int) -> None:
        self._backend, self._in_flight, self._queue = backend, in_flight, queue
        self._slots = asyncio.Semaphore(in_flight)
        self._waiting = 0

    async def __aenter__(self) -> None:
        if self._slots.locked() and self._waiting >= self._queue:
            raise Overloaded(
                f"The backend `{self._backend}` has {self._in_flight} requests in flight and {self._waiting} waiting. "
                "Try again shortly, or raise its `max_in_flight` or `max_queue`."
            )
        self._waiting += 1
        try:
            await self._slots.acquire()
        finally:
            self._waiting -= 1

    async def __aexit__(self, *_: object) -> None:
        self._slots.release()
