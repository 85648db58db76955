"""The last requests and alarms, for the status page."""

import sys
import time
from collections import Counter, deque
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter

from msgspec import Struct

from rawgate.telemetry.summary import UNFAILED, Summary, shorten

REQUESTS = 5000
REQUEST_BYTES = 32 * 2**20
ALARMS = 100  # of each kind
ALARM_BYTES = 2 * 2**20
GENERATIONS = 4  # whose text is kept
CHARACTERS = 16_000  # of each prompt and output
LOST = "context_lost"

_ROW_BYTES = 2500  # beside its texts and lists
_ITEM_BYTES = 250
# The caller's affair, and the caller has been told.
_CALLERS_ERRORS = ("invalid_request", "invalid_api_key", "forbidden", "model_not_found", "request_too_large")
# Settings that do what they were set to do.
ROUTINE_GUARDS = (
    "greedy_thinking", "reasoning_budget", "tool_allow_list", "memory_budget", "max_steps", "must_call", "requires",
    "approval", "unsure_call",
)  # fmt: skip


class Row(Struct, frozen=True):
    summary: Summary
    transcript: list[tuple[str, str]]
    full_error: str  # private, like the transcript
    ended_at: float
    alarm: str  # its kind, if it is one
    step: int  # its number in its conversation, from 1; 0 if it has no conversation
    size: int  # roughly, in bytes


class _Shelf:
    def __init__(self, most_rows: int, most_bytes: int) -> None:
        self.rows: deque[Row] = deque()  # the newest first
        self._most_rows = most_rows
        self._room = most_bytes

    def add(self, row: Row) -> list[Row]:
        """Gives the rows that made room for it."""
        self.rows.appendleft(row)
        self._room -= row.size
        evicted = []
        while len(self.rows) > self._most_rows or (self._room < 0 and len(self.rows) > 1):
            oldest = self.rows.pop()
            self._room += oldest.size
            evicted.append(oldest)
        return evicted


class Recent:
    def __init__(self) -> None:
        self.total = 0
        self.total_breaks = 0
        self.total_alarms: Counter[str] = Counter()
        self._requests = _Shelf(REQUESTS, REQUEST_BYTES)
        # Each kind apart, so that neither traffic nor a run of one alarm can push another out.
        self._alarms: dict[str, _Shelf] = {}
        # By conversation. Its steps are counted for as long as a shelf holds one of its rows.
        self._steps: Counter[str] = Counter()
        self._shelved: Counter[str] = Counter()

    def add(self, summary: Summary, transcript: Sequence[tuple[str, str]], full_error: str = "") -> None:
        texts = [(shorten(sent, CHARACTERS), shorten(got, CHARACTERS)) for sent, got in transcript[:GENERATIONS]]
        error = shorten(full_error, CHARACTERS)
        alarm = alarm_of(summary.outcome, summary.losses, summary.calls, summary.guards)
        if summary.conversation:
            self._steps[summary.conversation] += 1
        step = self._steps[summary.conversation]
        row = Row(summary, texts, error, time.time(), alarm, step, _size(summary, texts) + len(error))
        self.total += 1
        self._shelve(row, self._requests)
        if summary.prefix_break:
            self.total_breaks += 1
        if row.alarm:
            self.total_alarms[row.alarm] += 1
            self._shelve(row, self._alarms.setdefault(row.alarm, _Shelf(ALARMS, ALARM_BYTES)))

    def rows(self) -> list[Row]:
        """All that is kept, the newest first."""
        kept = {id(row): row for row in self._requests.rows}
        for shelf in self._alarms.values():
            kept |= {id(row): row for row in shelf.rows}
        return sorted(kept.values(), key=attrgetter("ended_at"), reverse=True)

    def _shelve(self, row: Row, shelf: _Shelf) -> None:
        self._shelved[row.summary.conversation] += 1
        for evicted in shelf.add(row):
            conversation = evicted.summary.conversation
            self._shelved[conversation] -= 1
            if not self._shelved[conversation]:
                del self._shelved[conversation]
                del self._steps[conversation]


def alarm_of(outcome: str, losses: Collection[str], calls: Collection[str], guards: Iterable[str]) -> str:
    """The kind of a request's alarm: a word from a closed set, or none."""
    if losses:
        return LOST
    if outcome not in UNFAILED:
        return "" if outcome in _CALLERS_ERRORS else outcome
    if "passed_invalid" in calls:
        return "passed_invalid"
    for guard in guards:
        if guard not in ROUTINE_GUARDS:
            return guard
    return ""


def _size(summary: Summary, transcript: list[tuple[str, str]]) -> int:
    texts = [summary.error, summary.conversation, summary.user, summary.client_request_id]
    groups: Iterable[Iterable[str]] = (summary.losses.values(), summary.guards.values(), summary.notices.values())
    for group in (*groups, *transcript):
        texts += group
    items = len(summary.timeline) + len(summary.approvals)
    words = len(summary.calls) + len(summary.recoveries) + len(summary.mending)
    return _ROW_BYTES + _ITEM_BYTES * items + 8 * words + sum(map(sys.getsizeof, texts))
