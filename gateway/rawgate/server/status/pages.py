"""A page with its style and script inline, and a policy that allows nothing but those two."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

import jinja2

from rawgate.audit.turns import NO_TURN
from rawgate.server.status import wording
from rawgate.server.status.search import Search, trace_id
from rawgate.telemetry.recent import LOST
from rawgate.telemetry.summary import shorten


class Page:
    def __init__(self, template: str, styles: Sequence[str], script: str) -> None:
        self._template = template
        self._style = "".join(map(_read, styles))
        self._script = _read(script)
        self.headers = {
            "content-security-policy": (
                f"default-src 'none'; style-src {_allow(self._style)}; script-src {_allow(self._script)}; "
                "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
            ),
            "cache-control": "no-store",
            "referrer-policy": "no-referrer",
            "x-content-type-options": "nosniff",
        }

    def render(self, values: Mapping[str, object]) -> str:
        return _environment().get_template(self._template).render(values, style=self._style, script=self._script)


@cache  # compiling the templates would slow every start
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    for write in (wording.visible, wording.indented, wording.number, wording.duration, wording.percent, wording.date):
        environment.filters[write.__name__] = write
    environment.filters.update(shorten=shorten, verdict=wording.verdict)
    environment.globals.update(link=Search().link, trace_id=trace_id, LOST=LOST, NO_TURN=NO_TURN)
    return environment


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _allow(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
