"""Carries one reply to its client: the status line, heartbeats, and stopping the work when the client leaves."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from starlette.types import Receive, Send

from rawgate.core import jsontext
from rawgate.core.errors import GatewayError
from rawgate.core.events import Emit, Event, Finish, Heartbeat, Reply
from rawgate.core.record import Record
from rawgate.core.request import Json
from rawgate.protocols.base import Exchange

log = logging.getLogger("rawgate")
Headers = list[tuple[bytes, bytes]]
Work = Callable[[Emit], Awaitable[None]]


async def send_json(send: Send, status: int, body: Json, headers: Headers) -> None:
    data = jsontext.encode(body)
    framing = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(data))]
    await send({"type": "http.response.start", "status": status, "headers": framing + headers})
    await send({"type": "http.response.body", "body": data})


async def send_error(send: Send, error: GatewayError, body: Json, headers: Headers) -> None:
    await send_json(
        send, error.status, body, headers + [(name.encode(), text.encode()) for name, text in error.headers]
    )


def report(record: Record) -> Headers:
    """What is known by the time that the status line goes out."""
    values = {
        b"x-request-id": record.id,
        b"x-rawgate-expected-tokens": record.expected_tokens,
        b"x-rawgate-reported-tokens": record.reported_tokens,
        b"x-rawgate-counting": record.counting,
        b"x-rawgate-context-loss": ", ".join(record.losses),
        b"x-rawgate-guards": ", ".join(record.trips),
        b"x-rawgate-notices": ", ".join(record.notices),
    }
    return [(name, str(value).encode()) for name, value in values.items() if value]


class Delivery:
    def __init__(self, exchange: Exchange, record: Record, send: Send) -> None:
        self._exchange, self._record, self._send = exchange, record, send
        self._events: list[Event] = []
        self._opened = self._ended = False
        self._sent_at = time.monotonic()

    async def run(self, work: Work, receive: Receive, *, heartbeat: float, seconds: float) -> None:
        """Raises TimeoutError when the client leaves, or after `seconds`."""

        async def watch() -> None:
            await receive()
            if not limit.expired():
                limit.reschedule(0)

        async with asyncio.timeout(seconds) as limit:
            helpers = [asyncio.create_task(watch())]
            if self._exchange.request.stream:
                helpers.append(asyncio.create_task(self._beat(heartbeat)))
            try:
                await self._work(work)
            finally:
                for helper in helpers:
                    helper.cancel()

    async def _beat(self, every: float) -> None:
        while not self._ended:
            if (wait := self._sent_at + every - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            else:
                await self._stream(Heartbeat())

    async def _work(self, work: Work) -> None:
        try:
            await work(self._stream if self._exchange.request.stream else self._collect)
        except GatewayError as error:
            await self._fail(error)
        except Exception:
            log.exception("A request failed inside rawgate.")
            await self._fail(GatewayError("rawgate failed on this request. Its log has the details."))

    async def _collect(self, event: Event) -> None:
        self._events.append(event)
        if isinstance(event, Finish):
            await send_json(self._send, 200, self._exchange.whole(Reply.collect(self._events)), report(self._record))

    async def _stream(self, event: Event) -> None:
        if not self._opened:
            self._exchange.prompt_tokens = self._record.expected_tokens or 0
        await self._write(self._exchange.frame(event), last=isinstance(event, Finish))

    async def _fail(self, error: GatewayError) -> None:
        self._record.outcome = error.code
        if self._opened:
            await self._write(self._exchange.error_frame(error), last=True)
        else:
            self._ended = True
            await send_error(self._send, error, self._exchange.error_body(error), report(self._record))

    async def _write(self, frame: bytes, *, last: bool) -> None:
        self._sent_at = time.monotonic()
        if self._ended:
            return
        self._ended = last
        if not self._opened:
            # The status line has waited until now, so that early failures get a real status.
            self._opened = True
            kind = self._exchange.stream_type.encode()
            headers = [(b"content-type", kind), (b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers + report(self._record)})
        await self._send({"type": "http.response.body", "body": frame, "more_body": not last})
