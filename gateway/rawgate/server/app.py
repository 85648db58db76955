"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from rawgate.backends.http import HOP_HEADER
from rawgate.config import AuditConfig, Config
from rawgate.core.errors import GatewayError, InvalidRequest
from rawgate.pipeline.catalog import Catalog
from rawgate.protocols.base import Exchange
from rawgate.server.delivery import send_json
from rawgate.server.routes import anthropic, embeddings, listing, monitoring, ollama, openai, responses
from rawgate.telemetry.hub import Telemetry

_APIS = (openai, responses, anthropic, ollama, embeddings, monitoring)


def create_app(config: Config) -> ASGIApp:
    catalog, audit = Catalog(config), config.audit_log or AuditConfig(path="")
    telemetry = Telemetry(
        capture=config.capture,
        audit_path=Path(audit.path) if audit.path else None,
        audit_bytes=int(audit.max_megabytes * 2**20),
        audit_keep=audit.keep,
    )

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        await catalog.aclose()
        telemetry.close()

    app = Starlette(
        routes=[*listing.routes(catalog), *(route for api in _APIS for route in api.routes(catalog, telemetry))],
        exception_handlers={GatewayError: _error_reply, HTTPException: _error_reply},
        lifespan=lifespan,
    )

    async def refuse_loops(scope: Scope, receive: Receive, send: Send) -> None:
        if any(name == HOP_HEADER.encode() for name, _ in scope.get("headers", ())):
            return await send_json(send, 508, {"error": "One rawgate cannot be the backend of another."}, [])
        return await app(scope, receive, send)

    return refuse_loops


async def _error_reply(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, GatewayError):
        return JSONResponse(Exchange.error_body(error), error.status)
    assert isinstance(error, HTTPException)
    path = request.url.path
    hint = "" if path.startswith(("/v1/", "/api/")) else " An OpenAI client's base URL must end in /v1."
    problem = InvalidRequest(f"rawgate has no route {request.method} {path}.{hint}")
    return JSONResponse(Exchange.error_body(problem), error.status_code, error.headers)
