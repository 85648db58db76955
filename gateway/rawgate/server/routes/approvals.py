"""`GET /approvals` and `POST /approvals/ID`."""

from msgspec import Struct
from starlette.requests import Request
from starlette.routing import Route

from rawgate.core.errors import Forbidden, NothingWaits
from rawgate.protocols.base import read_body, typed
from rawgate.server.access import caller_of
from rawgate.server.lasting import Lasting
from rawgate.server.routes.shared import JsonReply

_MOST_BYTES = 4096


class _Verdict(Struct):
    approve: bool


def routes(lasting: Lasting) -> list[Route]:
    async def waiting(_: Request) -> JsonReply:
        rows = [held.public_fields() | held.private_fields() for held in lasting.approvals.waiting()]
        return JsonReply(rows, headers={"cache-control": "no-store"})

    async def decide(request: Request) -> JsonReply:
        _refuse_other_pages(request)
        with lasting.bodies.room() as body:
            verdict = typed(read_body(await body.receive(request.scope, request.receive, _MOST_BYTES)), _Verdict)
        held = lasting.approvals.find(request.path_params["id"])
        if held is None:
            raise NothingWaits(
                "No call waits under this id. It was decided or has expired, its client left, "
                "or another replica of the gateway holds it."
            )
        caller = caller_of(request.scope)
        objection = caller.objection(held.record.identity)
        if objection:
            raise Forbidden(objection)
        lasting.approvals.decide(held, verdict.approve, caller.name)
        return JsonReply({"id": held.id, "approved": verdict.approve})

    return [Route("/approvals", waiting), Route("/approvals/{id}", decide, methods=["POST"])]


def _refuse_other_pages(request: Request) -> None:
    """No form can send JSON, and a script's request says which page it comes from."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        is_foreign = headers["sec-fetch-site"] != "same-origin"
    else:
        is_foreign = "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
    if is_foreign:
        raise Forbidden("Of web pages, only the gateway's own status page may decide on a call.")
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Forbidden("A decision must be sent with `Content-Type: application/json`.")
