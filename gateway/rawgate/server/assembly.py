"""The routes that one config gives."""

from collections.abc import Awaitable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from rawgate.core.errors import GatewayError, InvalidRequest
from rawgate.core.request import Json
from rawgate.models.catalog import Catalog
from rawgate.protocols.base import Exchange
from rawgate.server.endpoint import Endpoint
from rawgate.server.gate import Gate
from rawgate.server.routes import approvals, generating, listing, monitoring, ollama, review
from rawgate.server.routes.shared import JsonReply
from rawgate.server.services import Services


def assemble(catalog: Catalog, services: Services) -> ASGIApp:
    working = generating.routes(catalog, services)
    routes = [
        *listing.routes(catalog),
        *working,
        *ollama.routes(catalog, services.bodies),
        *approvals.routes(services),
        *review.routes(services),
        *monitoring.routes(catalog, services),
    ]
    endpoints = {route.path: route.endpoint for route in working if isinstance(route.endpoint, Endpoint)}
    shapes = {path: endpoint.error_body for path, endpoint in endpoints.items()}

    def error_body(path: str, error: GatewayError) -> Json:
        """The error in the shape of the API that the path belongs to."""
        return shapes.get("/api/chat" if path.startswith("/api/") else path, Exchange.error_body)(error)

    async def error_reply(request: Request, error: Exception) -> JsonReply:
        path = request.scope["path"]
        if isinstance(error, GatewayError):
            return JsonReply(error_body(path, error), error.status, dict(error.headers))
        assert isinstance(error, HTTPException)
        is_under_api = f"{path}/".startswith(("/v1/", "/api/"))
        hint = "" if is_under_api else " An OpenAI client's base URL must end in /v1."
        problem = InvalidRequest(f"rawgate has no route {request.method} {path}.{hint}")
        return JsonReply(error_body(path, problem), error.status_code, error.headers)

    handlers = {GatewayError: error_reply, HTTPException: error_reply}
    others = Starlette(routes=routes, exception_handlers=handlers)

    def dispatch(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        """Sends generating routes past Starlette, whose wrappers would cost time for every token."""
        app = endpoints.get(scope["path"], others) if scope.get("method") == "POST" else others
        return app(scope, receive, send)

    return Gate(dispatch, catalog.config, services, error_body)
