"""Renders the status page. Its style and script are inline, and its policy allows nothing but those two."""

import base64
import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import jinja2

from rawgate.pipeline.approvals import Waiting
from rawgate.server.access import Caller
from rawgate.server.status import wording
from rawgate.server.status.search import Search, leading_alarms, outcomes_of, trace_id
from rawgate.telemetry.recent import LOST, Row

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
    return _environment().get_template("page.html").render(vars(snapshot) | view)


@cache  # compiling the templates would slow every start
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    for write in (wording.visible, wording.indented, wording.number, wording.duration, wording.percent, wording.date):
        environment.filters[write.__name__] = write
    environment.globals.update(style=_STYLE, script=_SCRIPT, link=Search().link, trace_id=trace_id, LOST=LOST)
    return environment


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _allow(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


_STYLE = _read("page.css")
_SCRIPT = _read("refresh.js")

HEADERS = {
    "content-security-policy": (
        f"default-src 'none'; style-src {_allow(_STYLE)}; script-src {_allow(_SCRIPT)}; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}
