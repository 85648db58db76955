"""Stands in front of every route, and turns a request away before its body is read."""

from collections.abc import Callable

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from rawgate.backends.http import HOP_HEADER
from rawgate.config import Config
from rawgate.core.errors import GatewayError, InvalidApiKey
from rawgate.core.request import Json
from rawgate.server.access import CALLER, Access
from rawgate.server.approver import LINK
from rawgate.server.body import too_large
from rawgate.server.delivery import send_error, send_json
from rawgate.server.services import Services

_OPEN = ("/health", "/ready")
_MODEL_ROUTES = ("/v1/", "/api/")
_HOP = HOP_HEADER.encode()


class _Cors(CORSMiddleware):
    def __init__(self, app: ASGIApp, access: Access) -> None:
        super().__init__(app, allow_methods=["*"], allow_headers=["*"], expose_headers=["*"])
        self._access = access

    def is_allowed_origin(self, origin: str) -> bool:
        return self._access.allows_origin(origin)


class Gate:
    def __init__(
        self, app: ASGIApp, config: Config, services: Services, error_body: Callable[[str, GatewayError], Json]
    ) -> None:
        self._app = app
        self._metrics = services.telemetry.metrics
        self._error_body = error_body
        self._access = Access(config.api_keys, config.allowed_hosts, services.approver.secret(config))
        self._limit = config.limits.body_bytes
        self._cors = _Cors(self._check, self._access)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _OPEN:
            return await self._app(scope, receive, send)
        is_from_page = any(name == b"origin" for name, _ in scope["headers"])
        if is_from_page and scope["path"].startswith(_MODEL_ROUTES):  # no other page may read or decide anything else
            return await self._cors(scope, receive, send)
        return await self._check(scope, receive, send)

    async def _check(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        if _HOP in headers:
            return await send_json(send, 508, {"error": "One rawgate cannot be the backend of another."}, [])
        link = LINK.fullmatch(scope["path"].removeprefix(scope.get("root_path", "")))
        try:
            if link:
                caller = self._access.check_link(link["secret"])
                scope = {**scope, "path": link["path"]}
            else:
                caller = self._access.check(scope["method"], scope["path"], headers)
            scope[CALLER] = caller
            caller.check_path(scope["path"])
            if int(headers.get(b"content-length", 0)) > self._limit:
                raise too_large(self._limit)
        except GatewayError as error:
            self._metrics.note_refusal(error.code)
            scheme = b'Basic realm="rawgate"' if scope["method"] == "GET" else b"Bearer"  # Basic makes a browser ask
            challenge = [(b"www-authenticate", scheme)] if isinstance(error, InvalidApiKey) else []
            return await send_error(send, error, self._error_body(scope["path"], error), challenge)
        return await self._app(scope, receive, send)
