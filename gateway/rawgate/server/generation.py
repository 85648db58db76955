"""The endpoint that every protocol's generating route shares."""

import asyncio
import time
from functools import partial

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from rawgate.core.errors import GatewayError, RequestTooLarge
from rawgate.core.events import Emit
from rawgate.core.record import Record
from rawgate.core.request import Request
from rawgate.pipeline.catalog import Catalog
from rawgate.pipeline.jobs import Job, respond, run
from rawgate.pipeline.offload import offload
from rawgate.protocols.base import Exchange, read_body
from rawgate.server.delivery import Delivery, report, send_json
from rawgate.telemetry.hub import Telemetry

_ITEM_WORK = 500  # characters that cost as much as one more message or tool
_UPLOAD_SECONDS = 120
_LAST_WORDS_SECONDS = 5  # after the deadline, for a client that has stopped reading


class Generation:
    def __init__(self, protocol: type[Exchange], catalog: Catalog, telemetry: Telemetry, job: Job = respond) -> None:
        self._job, self.error_body = job, protocol.error_body
        self._protocol, self._catalog, self._telemetry = protocol, catalog, telemetry

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        record = Record(self._protocol.protocol, capture=self._telemetry.captures)
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                data = await receive_body(receive, self._catalog.config.limits.body_bytes)
            exchange = await offload(len(data), lambda: self._protocol(read_body(data)))
            request = exchange.request
            record.stream, record.request = request.stream, request if record.capture else None
            record.size = len(data) + _ITEM_WORK * (len(request.messages) + len(request.tools))
            entry = self._catalog.config.entry(request.model)
            longest = max(each.timeout_seconds for each in (entry, self._catalog.config.defaults))
            work, seconds = partial(self._work, request, record), longest + _LAST_WORDS_SECONDS
            await Delivery(exchange, record, send).run(
                work, receive, heartbeat=entry.heartbeat_seconds, seconds=seconds
            )
        except GatewayError as error:
            record.outcome = error.code
            await send_json(send, error.status, self._protocol.error_body(error), report(record))
        except (ClientDisconnect, TimeoutError):
            pass
        finally:
            record.seconds = time.monotonic() - record.started
            self._telemetry.end(record)

    async def _work(self, request: Request, record: Record, emit: Emit) -> None:
        place = await self._catalog.locate(request.model)
        record.model, record.backend = place.name, place.upstream.name
        self._telemetry.begin(record)
        await run(self._job, request, place, self._catalog, record, emit)


async def receive_body(receive: Receive, limit: int) -> bytes:
    blocks, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        blocks.append(message.get("body", b""))
        if (size := size + len(blocks[-1])) > limit:
            raise too_large(limit)
        if not message.get("more_body"):
            return b"".join(blocks)


def too_large(limit: int) -> RequestTooLarge:
    return RequestTooLarge(f"The request body is larger than {limit:,} bytes. See `limits.body_megabytes`.")
