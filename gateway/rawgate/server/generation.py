"""The endpoint that every protocol's generating route shares."""

from functools import partial

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from rawgate.core.errors import GatewayError, RequestTooLarge
from rawgate.core.record import Record
from rawgate.pipeline.answer import answer
from rawgate.pipeline.catalog import Catalog
from rawgate.protocols.base import Exchange, read_body
from rawgate.server.delivery import Delivery, send_json

MAX_BODY = 32 * 2**20


class Generation:
    def __init__(self, protocol: type[Exchange], catalog: Catalog) -> None:
        self._protocol, self._catalog = protocol, catalog

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            exchange = self._protocol(read_body(await receive_body(receive, MAX_BODY)))
        except GatewayError as error:
            return await send_json(send, error.status, self._protocol.error_body(error), [])
        except ClientDisconnect:
            return None
        heartbeat = self._catalog.config.entry(exchange.request.model).heartbeat_seconds
        record = Record(exchange.protocol)
        work = partial(answer, exchange.request, self._catalog, record)
        return await Delivery(exchange, send).run(work, receive, heartbeat)


async def receive_body(receive: Receive, limit: int) -> bytes:
    blocks, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        blocks.append(message.get("body", b""))
        if (size := size + len(blocks[-1])) > limit:
            raise RequestTooLarge(f"The request body is larger than {limit:,} bytes.")
        if not message.get("more_body"):
            return b"".join(blocks)
