"""Carries one reply to its client: the status line, heartbeats, and stopping the work when the client leaves."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from starlette.types import Receive, Send

from rawgate.core import wire
from rawgate.core.errors import GatewayError
from rawgate.core.events import Event, Finish, Heartbeat, NextChoice, Reply, Retract
from rawgate.core.record import Record
from rawgate.core.request import Json
from rawgate.protocols.base import Exchange

log = logging.getLogger("rawgate")
Headers = list[tuple[bytes, bytes]]


async def send_json(send: Send, status: int, body: Json, headers: Headers) -> None:
    data = wire.write(body)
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
        b"x-rawgate-expected-tokens": record.tokens.expected,
        b"x-rawgate-reported-tokens": record.tokens.reported,
        b"x-rawgate-counting": record.tokens.counting,
        b"x-rawgate-call-probability": record.call_probability,
        b"x-rawgate-context-loss": ", ".join(record.losses),
        b"x-rawgate-guards": ", ".join(record.trips),
        b"x-rawgate-notices": ", ".join(record.notices),
    }
    return [(name, str(value).encode()) for name, value in values.items() if value]


def as_gateway_error(fault: Exception) -> GatewayError:
    if isinstance(fault, GatewayError):
        return fault
    log.error("A request failed inside rawgate.", exc_info=fault)
    return GatewayError("rawgate failed on this request. Its log has the details.")


@asynccontextmanager
async def while_connected(receive: Receive, seconds: float) -> AsyncIterator[None]:
    """Stops its block with a TimeoutError when the client leaves, or after `seconds`."""

    async def watch() -> None:
        await receive()
        if not limit.expired():
            limit.reschedule(0)

    async with asyncio.timeout(seconds) as limit:
        watcher = asyncio.create_task(watch())
        try:
            yield
        finally:
            watcher.cancel()


class Delivery:
    """The only place that collects a reply: for a client that wants it whole, and for the audit log."""

    def __init__(self, exchange: Exchange, record: Record, send: Send) -> None:
        self._exchange = exchange
        self._record = record
        self._send = send
        self._streams = exchange.request.stream
        self._keeps = record.capture or not self._streams
        self._events: list[Event] = []
        self._seen = False  # more than heartbeats
        self._opened = False
        self._ended = False
        self._sent_at = record.started

    async def run(self, work: Callable[[], Awaitable[None]], heartbeat: float) -> None:
        beating = asyncio.create_task(self._beat(heartbeat)) if self._streams else None
        try:
            await work()
        except Exception as fault:
            await self._fail(as_gateway_error(fault))
        finally:
            if beating:
                beating.cancel()

    def can_restart(self) -> bool:
        return not self._seen

    def restart(self) -> None:
        self._events.clear()

    async def emit(self, event: Event | Retract) -> None:
        if isinstance(event, Retract):
            while self._events and not isinstance(self._events[-1], NextChoice):
                self._events.pop()
            return
        if self._keeps:
            self._events.append(event)
        if self._keeps and isinstance(event, Finish):
            await self._complete(Reply.collect(self._events))
        if self._streams:
            self._seen = True
            await self._stream(event)

    async def _complete(self, reply: Reply) -> None:
        if self._record.capture:
            self._record.capture.reply = reply
        if not self._streams:
            await send_json(self._send, 200, self._exchange.whole(reply), report(self._record))

    async def _beat(self, every: float) -> None:
        while not self._ended:
            wait = self._sent_at + every - time.monotonic()
            if wait > 0:
                await asyncio.sleep(wait)
            elif self._record.is_queued and not self._opened:
                await asyncio.sleep(every)  # the status line waits, so that a refusal is one that SDKs retry
            else:
                await self._stream(Heartbeat())

    async def _stream(self, event: Event) -> None:
        if not self._opened:
            self._exchange.prompt_tokens = self._record.tokens.expected or 0
        await self._write(self._exchange.frame(event), last=isinstance(event, Finish))

    async def _fail(self, error: GatewayError) -> None:
        self._record.note_error(error)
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
