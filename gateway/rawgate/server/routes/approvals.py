"""`GET /approvals` and `POST /approvals/ID`."""

from msgspec import Struct
from starlette.requests import Request
from starlette.routing import Route

from rawgate.core.errors import Forbidden, NothingWaits
from rawgate.server.access import caller_of
from rawgate.server.routes.shared import JsonReply, posted_from_own_page
from rawgate.server.services import Services

_MOST_BYTES = 4096


class _Verdict(Struct):
    approve: bool


def routes(services: Services) -> list[Route]:
    async def waiting(_: Request) -> JsonReply:
        rows = [held.public_fields() | held.private_fields() for held in services.approvals.waiting()]
        return JsonReply(rows, headers={"cache-control": "no-store"})

    async def decide(request: Request) -> JsonReply:
        verdict = await posted_from_own_page(request, services.bodies, _Verdict, _MOST_BYTES)
        held = services.approvals.find(request.path_params["id"])
        if held is None:
            raise NothingWaits(
                "No call waits under this id. It was decided or has expired, its client left, "
                "or another replica of the gateway holds it."
            )
        caller = caller_of(request.scope)
        objection = caller.objection(held.record.origin.identity)
        if objection:
            raise Forbidden(objection)
        held.settle("approved" if verdict.approve else "refused", caller.name)
        return JsonReply({"id": held.id, "approved": verdict.approve})

    return [Route("/approvals", waiting), Route("/approvals/{id}", decide, methods=["POST"])]
