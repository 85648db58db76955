"""`GET /review` and `POST /review/marks`: reading and marking the audit log's turns."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from rawgate.audit.index import TurnIndex, View
from rawgate.audit.marks import RightCall, Verdict, add_mark, new_mark
from rawgate.core import jsontext
from rawgate.core.errors import ConfigError, Forbidden, GatewayError, InvalidRequest, NotInAuditLog
from rawgate.core.request import Json
from rawgate.server.access import caller_of
from rawgate.server.routes.shared import JsonReply, posted_from_own_page
from rawgate.server.services import Services
from rawgate.server.status.review import PAGE, Address, find_turn, render

T = TypeVar("T")

_MOST_BYTES = 2**20


class _Call(Struct, forbid_unknown_fields=True):
    name: str
    arguments: str = ""  # JSON as text, since a browser would round long numbers; empty where only the tool is known


class _Marking(Struct, forbid_unknown_fields=True):
    turn: str
    verdict: Verdict
    note: str = ""
    calls: list[_Call] = []


def routes(services: Services) -> list[Route]:
    def index_for(request: Request) -> TurnIndex:
        if services.turns is None:
            raise NotInAuditLog("There is nothing to review, since the audit log is off. Set `audit_log`, and restart.")
        if not caller_of(request.scope).may_review:
            raise Forbidden(
                "Reading and marking conversations takes a key with `role: operator`. "
                "Where the config has none, use the link that the gateway printed when it started."
            )
        return services.turns

    async def page(request: Request) -> HTMLResponse:
        index = index_for(request)
        status, text = await _read(index, partial(render, _address(request)))
        return HTMLResponse(text, status, PAGE.headers)

    async def mark(request: Request) -> JsonReply:
        index = index_for(request)
        marking = await posted_from_own_page(request, services.bodies, _Marking, _MOST_BYTES)
        await _read(index, partial(_mark, marking, caller_of(request.scope).name))
        return JsonReply({"turn": marking.turn, "verdict": marking.verdict})

    return [Route("/review", page), Route("/review/marks", mark, methods=["POST"])]


def _address(request: Request) -> Address:
    try:
        return msgspec.convert(dict(request.query_params), Address, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidRequest(f"The query cannot be used: {error}.") from None


async def _read(index: TurnIndex, use: Callable[[View], T]) -> T:
    try:
        return await index.read(use)
    except ConfigError as error:
        raise GatewayError(str(error)) from None


def _mark(marking: _Marking, by: str, view: View) -> None:
    turn = find_turn(view, marking.turn)
    if turn.id != marking.turn:  # or a verdict would cover steps that nobody has read
        raise InvalidRequest(f"The turn has gone on, and now ends with `{turn.id}`. Load it again, and read the rest.")
    calls = [_right_call(call) for call in marking.calls]
    requests = [step.request_id for step in turn.steps]
    stored = view.last_entry(turn).stored
    try:
        mark = new_mark(marking.verdict, requests, stored, by, marking.note, calls)
    except ConfigError as error:
        raise InvalidRequest(str(error), "calls") from None
    add_mark(view.log, mark)


def _right_call(call: _Call) -> RightCall:
    if not call.arguments.strip():
        return RightCall(call.name)
    try:
        return RightCall(call.name, msgspec.convert(jsontext.loads(call.arguments), Json))
    except (ValueError, msgspec.ValidationError) as error:
        raise InvalidRequest(f"The arguments of `{call.name}` must be a JSON object: {error}.", "calls") from None
