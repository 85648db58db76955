"""Sums up entries."""

from collections import Counter
from datetime import datetime

from rawgate.audit.entry import Entry
from rawgate.core.request import Json


class Totals:
    def __init__(self) -> None:
        self.requests = 0
        self.failed = 0
        self.first: datetime | None = None
        self.last: datetime | None = None
        self.failures: dict[str, Counter[str]] = {by: Counter() for by in ("kind", "tool", "model", "key")}
        self.requests_by: dict[str, Counter[str]] = {by: Counter() for by in ("model", "key")}
        self.calls: Counter[str] = Counter()
        self.guards: Counter[str] = Counter()

    def add(self, entry: Entry) -> Entry:
        """Gives the entry back, so that it can be counted on its way."""
        record = entry.record
        self.requests += 1
        self.first = min(self.first or record.time, record.time)
        self.last = max(self.last or record.time, record.time)
        self.requests_by["model"][record.model] += 1
        self.requests_by["key"][record.key] += 1
        self.calls.update(record.calls)
        self.guards.update(record.guards.keys())
        if entry.failures:
            self.failed += 1
            self.failures["kind"].update(entry.failures)
            self.failures["tool"].update(entry.failed_tools)
            self.failures["model"][record.model] += 1
            self.failures["key"][record.key] += 1
        return entry

    def as_json(self) -> Json:
        return {
            "requests": self.requests,
            "failed": self.failed,
            "first": self.first and self.first.isoformat(),
            "last": self.last and self.last.isoformat(),
            "failures_by": self.failures,
            "requests_by": self.requests_by,
            "calls": self.calls,
            "guards": self.guards,
        }
