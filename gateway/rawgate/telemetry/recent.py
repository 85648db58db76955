"""The last few requests and alarms, for the status page."""

import time
from collections import deque
from collections.abc import Sequence

from msgspec import Struct

from rawgate.telemetry.summary import Summary, shorten

REQUESTS, ALARMS = 50, 20
GENERATIONS, CHARACTERS = 4, 16_000  # kept of a request, and of each prompt and output


class Row(Struct, frozen=True):
    summary: Summary
    transcript: list[tuple[str, str]]
    ended_at: float


class Recent:
    def __init__(self) -> None:
        self.total = self.total_losses = self.total_alarms = 0
        self._requests: deque[Row] = deque(maxlen=REQUESTS)
        # Apart, so that neither traffic nor a run of lesser alarms can push a loss out.
        self._losses: deque[Row] = deque(maxlen=ALARMS)
        self._other_alarms: deque[Row] = deque(maxlen=ALARMS)

    def add(self, summary: Summary, transcript: Sequence[tuple[str, str]]) -> None:
        texts = [(shorten(sent, CHARACTERS), shorten(got, CHARACTERS)) for sent, got in transcript[:GENERATIONS]]
        row = Row(summary, texts, time.time())
        self.total += 1
        self._requests.appendleft(row)
        if is_alarm(summary):
            self.total_alarms += 1
            self.total_losses += bool(summary.losses)
            (self._losses if summary.losses else self._other_alarms).appendleft(row)

    def requests(self) -> list[Row]:
        return list(self._requests)

    def alarms(self) -> list[Row]:
        """Losses first, and the newest first."""
        return [*self._losses, *self._other_alarms]


def is_alarm(summary: Summary) -> bool:
    # A malformed request is the caller's affair, and the caller has been told.
    if summary.outcome in ("invalid_request", "invalid_api_key", "model_not_found", "request_too_large"):
        return bool(summary.losses)
    return summary.troubled or "passed_invalid" in summary.calls
