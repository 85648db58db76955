"""Finds entries in audit logs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from rawgate.audit.entry import Entry
from rawgate.audit.lines import Line, read_lines
from rawgate.core.errors import ConfigError
from rawgate.telemetry.audit import VERSION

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
            for line in read_lines(log):
                entry = self._typed(line)
                if entry and query.matches(entry):
                    yield entry
        if self.skipped and not self.read:
            raise ConfigError(f"No line is an audit-log entry that can be read. {self.first_skipped}")

    def _typed(self, line: Line) -> Entry | None:
        if line.entry is None:
            problem = "it is torn, or no entry"
        elif line.entry.get("version") != VERSION:
            problem = f"only version {VERSION} of the audit log can be read"
        else:
            try:
                entry = msgspec.convert(line.entry | {"stored": line.entry}, Entry)
            except (msgspec.ValidationError, UnicodeError) as error:
                problem = str(error)
            else:
                self.read += 1
                return entry
        self.skipped += 1
        self.first_skipped = self.first_skipped or f"{line.place}: {problem}."
        return None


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
