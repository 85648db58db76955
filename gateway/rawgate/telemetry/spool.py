"""Writes on a thread of its own, so that a stalled disk or pipe cannot hold up a request."""

import logging
import queue
import threading
from collections.abc import Callable

log = logging.getLogger("rawgate")

_PAUSE_SECONDS = 0.1  # under load, waking the thread for every item costs more than writing it
_CLOSE_SECONDS = 5


class Spool:
    """Holds jobs up to a total size of `room`. One that does not fit, or that fails, is dropped and counted."""

    def __init__(self, name: str, room: int, count_drop: Callable[[], None]) -> None:
        self._name, self._room, self._count_drop = name, room, count_drop
        self._jobs: queue.SimpleQueue[tuple[Callable[[], None], int] | None] = queue.SimpleQueue()
        self._taken = self._done = 0  # sizes; each has one writer, so neither needs a lock
        self._overflowed = self._warned = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"rawgate {name}", daemon=True)
        self._thread.start()

    def put(self, job: Callable[[], None], size: int = 1) -> None:
        waiting = self._taken - self._done
        if waiting and waiting + size > self._room:
            self._overflowed = True  # the thread says so, because the log may be what is stalled
            self._count_drop()
            return
        self._taken += size
        self._jobs.put((job, size))

    def close(self) -> None:
        """Finishes what is waiting, unless that takes more than a few seconds."""
        self._closing.set()
        self._jobs.put(None)
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        while item := self._jobs.get():
            self._do(*item)
            del item  # it may hold a whole conversation
            if self._jobs.empty():
                self._closing.wait(_PAUSE_SECONDS)

    def _do(self, job: Callable[[], None], size: int) -> None:
        try:
            job()
        except Exception as error:
            self._count_drop()
            self._warn(str(error) if isinstance(error, OSError) else type(error).__name__)
        self._done += size
        if self._overflowed:
            self._warn("entries come faster than they can be written")

    def _warn(self, cause: str) -> None:
        if not self._warned:
            self._warned = True
            log.error(
                "The %s log is dropping entries: %s. Requests go on. This is said once; "
                "rawgate_log_entries_dropped_total has the count.",
                self._name,
                cause,
            )
