"""Which requests the page's address asks for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Self
from urllib.parse import urlencode

from rawgate.telemetry.recent import LOST, Row
from rawgate.telemetry.summary import Summary

_LOSSES_SHOWN = 3  # and one of each other kind of alarm


@dataclass(frozen=True)
class Search:
    key: str = ""
    model: str = ""
    outcome: str = ""
    id: str = ""
    conversation: str = ""

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        return cls(**{field.name: query.get(field.name, "").strip() for field in fields(cls)})

    def link(self, **changes: object) -> str:
        given = asdict(self) | changes
        return "?" + urlencode({name: value for name, value in given.items() if value})

    def among(self, rows: Sequence[Row]) -> list[Row]:
        return [row for row in self._named(rows) if self._passes_filters(row)]

    def is_for(self, row: Row) -> bool:
        """Whether it asks for this very request, and not for a user or a conversation."""
        return bool(self.id) and self.id in _ids_of(row.summary)

    def _named(self, rows: Sequence[Row]) -> Sequence[Row]:
        """A whole id or name finds only itself, so that `clerk-1` is not buried under `clerk-10` to `clerk-19`."""
        if not self.id:
            return rows
        exact = [row for row in rows if self.is_for(row) or self.id in _names_of(row.summary)]
        if exact:
            return exact
        part = self.id.casefold()
        return [row for row in rows if any(part in name.casefold() for name in _names_of(row.summary))]

    def _passes_filters(self, row: Row) -> bool:
        summary = row.summary
        if self.key and self.key != summary.key:
            return False
        if self.model and self.model != summary.model:
            return False
        if self.conversation and self.conversation != summary.conversation:
            return False
        return not self.outcome or self.outcome in outcomes_of(row)


def outcomes_of(row: Row) -> list[str]:
    """The words under which the filter finds a row."""
    summary = row.summary
    words = [summary.outcome, *summary.guards]
    if row.alarm:
        words += ["alarm", row.alarm]
    if row.alarm and row.alarm != LOST:
        words.append("other_alarm")
    if (summary.mending or summary.recoveries) and not summary.failed:
        words.append("mended")
    if summary.prefix_break:
        words.append("prefix_break")
    for decision in summary.approvals:
        words += ["approval", decision.verdict]
        if decision.withheld:
            words.append("withheld")
    return words


def alarm_counts(rows: Sequence[Row]) -> dict[str, int]:
    """For each kind of alarm, the rows that its filter finds. Some of them may have a graver alarm too."""
    counts = Counter(word for row in rows if row.alarm for word in set(outcomes_of(row)))
    return {row.alarm: counts[row.alarm] for row in rows if row.alarm}


def leading_alarms(rows: Sequence[Row]) -> list[Row]:
    """The newest of each kind, losses first."""
    seen: Counter[str] = Counter()
    leading = []
    for row in rows:
        seen[row.alarm] += 1
        most = _LOSSES_SHOWN if row.alarm == LOST else 1
        if row.alarm and seen[row.alarm] <= most:
            leading.append(row)
    return sorted(leading, key=lambda row: row.alarm != LOST)


def trace_id(summary: Summary) -> str:
    return summary.traceparent[3:35]


def _names_of(summary: Summary) -> list[str]:
    """What people chose, and may remember only a part of."""
    return [summary.user, summary.key, summary.conversation, summary.client_request_id]


def _ids_of(summary: Summary) -> list[str]:
    """What stands for a single request."""
    ids = [summary.request_id, summary.reply_id, summary.client_request_id, summary.traceparent, trace_id(summary)]
    return ids + [decision.id for decision in summary.approvals]
