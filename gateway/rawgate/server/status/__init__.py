"""Renders the status page."""

from collections import Counter
from dataclasses import dataclass

from rawgate.pipeline.approvals import Waiting
from rawgate.server.access import Caller
from rawgate.server.status.pages import Page
from rawgate.server.status.search import Search, leading_alarms, outcomes_of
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
    waiting: list[Waiting]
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
    found = [row for row in rows if snapshot.search.finds(row)]
    listed = [row for row in found if not snapshot.before or row.ended_at < snapshot.before]
    view = {
        "found": found,
        "requests": listed[:PAGE_ROWS],
        "has_older": len(listed) > PAGE_ROWS,
        "steps": listed[:_CHARTED][::-1],
        "alarms": leading_alarms(found),
        "alarm_kinds": Counter(row.alarm for row in found if row.alarm),
        "is_overview": snapshot.search == Search() and not snapshot.before,
        "key_names": {row.summary.key for row in rows},
        "model_names": {row.summary.model for row in rows},
        "outcomes": {word for row in rows for word in outcomes_of(row)},
    }
    return PAGE.render(vars(snapshot) | view)
