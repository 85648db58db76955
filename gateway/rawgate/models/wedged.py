"""The models of one backend that are listed, but have stopped generating."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from rawgate.core.errors import GatewayError

_PAUSE_SECONDS = 5  # between two probes

Probe = Callable[[], Awaitable[None]]


class Wedged:
    """The models that generate nothing.

    Each is asked for one token again and again, so that no caller has to find out whether it works again.
    """

    def __init__(self) -> None:
        self.since = 0.0  # when the last was added
        self._probing: dict[str, asyncio.Task[None]] = {}

    @property
    def names(self) -> Collection[str]:
        return self._probing.keys()

    def add(self, name: str, probe: Probe, seconds: float) -> None:
        """Marks a model as wedged, and starts probing it. `seconds` is the time for one probe."""
        self.since = time.monotonic()
        if name not in self._probing:
            self._probing[name] = asyncio.create_task(self._until_it_answers(name, probe, seconds))

    def keep_only(self, names: Collection[str]) -> None:
        for name in self._probing.keys() - set(names):
            self._probing.pop(name).cancel()

    async def _until_it_answers(self, name: str, probe: Probe, seconds: float) -> None:
        """Probes until there is an answer or an error. Requests fail over from an error at once."""
        while not await _answers(probe, seconds):
            await asyncio.sleep(min(_PAUSE_SECONDS, seconds))
        del self._probing[name]


async def _answers(probe: Probe, seconds: float) -> bool:
    try:
        async with asyncio.timeout(seconds):
            with suppress(GatewayError):
                await probe()
    except TimeoutError:
        return False
    return True
