"""Finds entries in audit logs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from rawgate.audit.entry import Entry, typed_entry
from rawgate.audit.lines import Line, read_lines
from rawgate.audit.marks import Mark, marks_path, read_marks
from rawgate.audit.turns import Turn, Turns
from rawgate.core.errors import ConfigError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@dataclass(frozen=True, kw_only=True)
class Query:
    since: datetime | None = None
    until: datetime | None = None
    id: str | None = None
    conversation: str | None = None
    model: str | None = None
    key: str | None = None
    outcome: str | None = None
    tool: str | None = None
    text: str | None = None
    failed: bool = False
    marked: str | None = None

    def matches(self, entry: Entry) -> bool:
        record = entry.record
        if (self.since and record.time < self.since) or (self.until and record.time >= self.until):
            return False
        if self.failed and not entry.failures:
            return False
        for wanted, found in (
            (self.id, record.ids),
            (self.conversation, [record.conversation]),
            (self.model, [record.model]),
            (self.key, [record.key]),
            (self.marked, [entry.mark.verdict] if entry.mark else []),
            (self.outcome, [record.outcome, *entry.failures]),
            (self.tool, [*entry.called_tools, *entry.failed_tools]),
        ):
            if wanted is not None and wanted not in found:
                return False
        return self.text is None or _holds(entry.stored, self.text.casefold())


@dataclass
class Search:
    logs: Sequence[Path]
    read: int = 0
    skipped: int = 0
    first_skipped: str = ""

    def find(self, query: Query) -> Iterator[Entry]:
        for log in self.logs:
            yield from filter(query.matches, self._entries(log))
        if self.skipped and not self.read:
            raise ConfigError(f"No line is an audit-log entry that can be read. {self.first_skipped}")

    def turns(self, query: Query) -> list[Turn]:
        """Those of which any request matches, oldest first."""
        turns = Turns()
        matching = set()
        by_entries = replace(query, marked=None)
        for entry in self.find(Query()):
            turn = turns.add(entry)
            if turn and by_entries.matches(entry):
                matching.add(turn)
        found = [turn for turn in turns.all if turn in matching]
        if query.marked:
            found = [turn for turn in found if turn.mark and turn.mark.verdict == query.marked]
        return sorted(found, key=lambda turn: turn.last.record.time)

    def _entries(self, log: Path) -> Iterator[Entry]:
        """The log's own, and then those that rotation has left only in the marks."""
        marks = self._marks(log)
        unseen = {mark.requests[-1]: mark for mark in marks.values()}
        for line in read_lines(log, missing_ok=bool(marks)):
            entry = self._typed(line)
            if entry:
                unseen.pop(entry.record.request_id, None)
                entry.mark = marks.get(entry.record.request_id)
                yield entry
        for mark in unseen.values():
            entry = self._typed(Line(str(marks_path(log)), mark.entry))
            if entry:
                entry.mark = mark
                yield entry

    def _marks(self, log: Path) -> dict[str, Mark]:
        """The latest for each request."""
        marks = {}
        for number, mark in read_marks(log):
            if mark is None:
                self._skip(f"{marks_path(log)}, line {number}", "it is torn")
            else:
                marks.update(dict.fromkeys(mark.requests, mark))
        return marks

    def _typed(self, line: Line) -> Entry | None:
        try:
            entry = typed_entry(line.entry)
        except ValueError as error:
            self._skip(line.place, str(error))
            return None
        self.read += 1
        return entry

    def _skip(self, place: str, problem: str) -> None:
        self.skipped += 1
        self.first_skipped = self.first_skipped or f"{place}: {problem}."


def moment(text: str | None, flag: str) -> datetime | None:
    """From an age such as `2h`, or a date and time, which is UTC unless it says otherwise, as in the log."""
    if text is None:
        return None
    age = re.fullmatch(r"(\d+(?:\.\d+)?) *([smhdw])", text.strip())
    with suppress(ValueError, OverflowError):
        if age:
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        given = datetime.fromisoformat(text.strip())
        return given.replace(tzinfo=given.tzinfo or UTC)
    raise ConfigError(
        f"{flag}: expected an age such as 30m, 2h or 7d, or a time such as 2027-01-31T09:00, got `{text}`."
    )


def _holds(value: Any, words: str) -> bool:
    if isinstance(value, dict):
        return any(_holds(item, words) for item in value.values())
    if isinstance(value, list):
        return any(_holds(item, words) for item in value)
    return isinstance(value, str) and words in value.casefold()
