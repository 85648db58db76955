"""Gives up on a backend that has gone silent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rawgate.core.errors import BackendSilent
from rawgate.core.record import Record

_LOADING = 5  # times the stall limit, for loading the model and for the backend's own queue
_SLOWEST_PREFILL = 20  # tokens a second


class Watch:
    """Times the backend's silence with one timer, since a new timer for every token would cost more than the token."""

    def __init__(self, timeout: asyncio.Timeout, first: float, later: float) -> None:
        self._loop, self._timeout, self._later = asyncio.get_running_loop(), timeout, later
        self.limit = first
        self._since: float | None = self._loop.time()
        self._timer = self._loop.call_later(later, self._look)

    def pause(self) -> None:
        """Stops the clock. Time spent waiting for a slow client is not the backend's silence."""
        self._since = None

    def resume(self) -> None:
        self._since, self.limit = self._loop.time(), self._later

    def stop(self) -> None:
        self._timer.cancel()

    def _look(self) -> None:
        left = self.limit if self._since is None else self._since + self.limit - self._loop.time()
        if left > 0:
            self._timer = self._loop.call_later(min(left, self._later), self._look)
        else:
            self._timeout.reschedule(self._loop.time())


@asynccontextmanager
async def watching(record: Record, seconds: float, prompt_tokens: int) -> AsyncIterator[Watch]:
    try:
        async with asyncio.timeout(None) as timeout:
            watch = Watch(timeout, _LOADING * seconds + prompt_tokens / _SLOWEST_PREFILL, seconds)
            try:
                yield watch
            finally:
                watch.stop()
    except TimeoutError:
        record.trips["stall"] = f"{watch.limit:.0f} seconds"
        raise BackendSilent(
            f"The backend sent nothing for {watch.limit:.1f} seconds. It may be swapping or hung; "
            "if it is only slow, raise `stall_seconds`."
        ) from None
