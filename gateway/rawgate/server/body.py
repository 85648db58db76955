"""Receives requests' bodies, and bounds the bytes that they hold together."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from rawgate.config import Limits
from rawgate.core.errors import Overloaded, RequestTimeout, RequestTooLarge

SILENCE_SECONDS = 25
UPLOAD_SECONDS = 600  # or a body that drips would keep its room for ever


class Bodies:
    """The room that all requests share."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.free = limits.held_bytes

    @contextmanager
    def room(self) -> Iterator["Body"]:
        """Counts one request's body until the request ends, since what is made from the body lives as long."""
        body = Body(self)
        try:
            yield body
        finally:
            body.release()


class Body:
    def __init__(self, bodies: Bodies) -> None:
        self._bodies = bodies
        self._held = 0

    async def receive(self, scope: Scope, receive: Receive, limit: int) -> bytes:
        give_up_at = asyncio.get_running_loop().time() + UPLOAD_SECONDS
        blocks: list[bytes] = []
        size = 0
        announced = 0
        refused = False
        more = True
        while more:
            message = await _next_message(receive, give_up_at, size)
            block = message.get("body", b"")
            more = message.get("more_body", False)
            if more and not size:
                announced = int(Headers(scope=scope).get("content-length", 0))
            size += len(block)
            if size > limit:
                raise too_large(limit)
            # A body must leave as much room free as it takes, so there is always some for a smaller one.
            if self._bodies.free - len(block) < max(size, announced):
                refused = True
                blocks.clear()
                self.release()
            # A refused body is read to its end, since a client that is still sending would miss the reply.
            if not refused:
                blocks.append(block)
                self._held += len(block)
                self._bodies.free -= len(block)
        if refused:
            raise self._no_room(size)
        return b"".join(blocks)

    def hold(self, size: int) -> None:
        """Takes room for stored history that the body refers to, as if it had been sent."""
        if size > self._bodies.limits.held_bytes / 2:
            raise RequestTooLarge(f"The request refers to {size:,} stored bytes. Raise `limits.held_megabytes`.")
        if size and self._bodies.free < 2 * size:
            raise self._no_room(size)
        self._held += size
        self._bodies.free -= size

    def _no_room(self, size: int) -> Overloaded:
        return Overloaded(
            f"The bodies of other requests leave no room for this one of {size:,} bytes among the "
            f"{self._bodies.limits.held_bytes:,} that are held at once. "
            "Try again shortly, or raise `limits.held_megabytes`."
        )

    def release(self) -> None:
        self._bodies.free += self._held
        self._held = 0


def too_large(limit: int) -> RequestTooLarge:
    return RequestTooLarge(f"The request body is larger than {limit:,} bytes. See `limits.body_megabytes`.")


async def _next_message(receive: Receive, give_up_at: float, size: int) -> Message:
    silent_at = asyncio.get_running_loop().time() + SILENCE_SECONDS
    try:
        async with asyncio.timeout_at(min(silent_at, give_up_at)):
            message = await receive()
    except TimeoutError:
        raise RequestTimeout(
            f"The request body was not complete after {size:,} bytes. It may pause for {SILENCE_SECONDS} seconds "
            f"and take {UPLOAD_SECONDS} in all. Check its Content-Length, and send it again."
        ) from None
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return message
