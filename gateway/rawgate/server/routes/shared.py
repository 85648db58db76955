"""What the routes that describe the gateway have in common."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import JSONResponse

from rawgate.core import wire
from rawgate.core.errors import Forbidden
from rawgate.models.catalog import Catalog
from rawgate.models.routing import Route
from rawgate.protocols.base import read_body, typed
from rawgate.server.access import caller_of
from rawgate.server.body import Bodies

T = TypeVar("T")

_AT_ONCE = 32


class JsonReply(JSONResponse):
    def render(self, content: Any) -> bytes:
        return wire.write(content)


async def posted_from_own_page(request: Request, bodies: Bodies, kind: type[T], most_bytes: int) -> T:
    """The body of a request that a program or the gateway's own page has sent. Other web pages are refused."""
    _refuse_other_pages(request)
    with bodies.room() as body:
        return typed(read_body(await body.receive(request.scope, request.receive, most_bytes)), kind)


def _refuse_other_pages(request: Request) -> None:
    """No form can send JSON, and a script's request says which page it comes from."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        is_foreign = headers["sec-fetch-site"] != "same-origin"
    else:
        is_foreign = "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
    if is_foreign:
        raise Forbidden("Of web pages, only the gateway's own may decide on a call or mark a turn.")
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Forbidden("A decision or a mark must be sent with `Content-Type: application/json`.")


async def allowed_route(catalog: Catalog, request: Request, name: str) -> Route:
    route = await catalog.route(name)
    caller_of(request.scope).check_model(route.name, route.entry)
    return route


async def rows_of(names: Sequence[str], describe: Callable[[str], Awaitable[T | None]]) -> list[T]:
    """In order, less those that fail. A few at a time, so that thousands flood neither a backend nor the loop."""
    rows: list[T | None] = [None] * len(names)
    waiting = enumerate(names)

    async def work() -> None:
        for index, name in waiting:
            with suppress(Exception):  # one model that cannot be described must not hide the others
                rows[index] = await describe(name)
            await asyncio.sleep(0)

    await asyncio.gather(*(work() for _ in names[:_AT_ONCE]))
    return [row for row in rows if row is not None]
