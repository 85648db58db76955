"""Renders the status page."""

from collections import Counter
from dataclasses import dataclass

from rawgate.core.record import Decision
from rawgate.pipeline.approvals import Waiting
from rawgate.server.access import Caller
from rawgate.server.status.pages import Page
from rawgate.server.status.search import Search, alarm_counts, leading_alarms, outcomes_of
from rawgate.telemetry.recent import Row

PAGE = Page("page.html", ["page.css"], "refresh.js")
PAGE_ROWS = 50
_CHARTED = 200  # steps


@dataclass(frozen=True)
class ModelRow:
    name: str
    hosts: tuple[tuple[str, bool | None], ...] = ()  # each backend, and whether it has the model loaded, if it says
    family: str | None = None
    window: int | None = None
    problem: str = ""
    notes: tuple[str, ...] = ()  # what could not be learnt of its family

    @property
    def is_loaded(self) -> bool:
        return any(is_loaded for _, is_loaded in self.hosts)


@dataclass(frozen=True)
class Snapshot:
    now: float
    since: float  # the browser has the rows that ended before this, so they are only named
    before: float  # for a page of older rows; 0 for the newest
    search: Search
    viewer: Caller
    backends: list[tuple[str, str, str]]  # name, URL, and "ok" or what is wrong
    models: list[ModelRow]
    held_steps: list[list[Waiting]]
    decided: dict[str, Decision]  # on calls of those steps, by id
    closed: list[Decision]  # on calls whose steps stopped waiting after `since`
    rows: list[Row]  # all that are kept, the newest first
    total: int
    total_breaks: int
    total_alarms: Counter[str]
    in_flight: list[str]  # each request's model
    reload_error: str
    shows_text: bool
    links_review: bool


def render(snapshot: Snapshot) -> str:
    rows = snapshot.rows
    search = snapshot.search
    found = search.among(rows)
    listed = _older(found, snapshot.before)
    newer = found[: len(found) - len(listed)]
    # The totals, the chart and the alarms are those of the whole conversation, whatever narrows its list of steps.
    whole = Search(conversation=search.conversation).among(rows)
    view = {
        "found": found,
        "requests": listed[:PAGE_ROWS],
        "has_older": len(listed) > PAGE_ROWS,
        "newer_before": newer[-PAGE_ROWS - 1].ended_at if len(newer) > PAGE_ROWS else 0,
        "whole": whole,
        "charted": _older(whole, snapshot.before)[:_CHARTED][::-1],
        "alarms": leading_alarms(whole),
        "alarm_kinds": alarm_counts(whole),
        "is_overview": search == Search() and not snapshot.before,
        "waiting_count": sum(map(len, snapshot.held_steps)) - len(snapshot.decided),
        "conversations": {row.summary.conversation for row in rows},
        "key_names": {row.summary.key for row in rows},
        "model_names": {row.summary.model for row in rows},
        "outcomes": {word for row in rows for word in outcomes_of(row)},
    }
    return PAGE.render(vars(snapshot) | view)


def _older(rows: list[Row], before: float) -> list[Row]:
    return [row for row in rows if not before or row.ended_at < before]
