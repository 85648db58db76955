"""What every route on which a model works does: read, decode, find the route, deliver, and record."""

import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Generic, TypeVar

from msgspec import structs
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.types import Message, Receive, Scope, Send

from rawgate.backends.http import conversation
from rawgate.core.errors import DeadlineExceeded, GatewayError
from rawgate.core.events import Emit, Event, Finish, Retract, Usage
from rawgate.core.offload import offload
from rawgate.core.record import Capture, Record
from rawgate.core.request import Json, Request
from rawgate.models.catalog import Catalog
from rawgate.models.routing import Route
from rawgate.pipeline.answer import Pipeline, answer, count_only
from rawgate.pipeline.embedding import embed
from rawgate.pipeline.failover import on_any_host
from rawgate.pipeline.limits import check_size, deadline
from rawgate.pipeline.read_ahead import ReadAhead
from rawgate.protocols.base import Api, Exchange, read_body
from rawgate.protocols.embeddings import EmbeddingExchange
from rawgate.protocols.ollama import OllamaExchange
from rawgate.protocols.ollama_request import is_load
from rawgate.protocols.response_store import Shelf
from rawgate.protocols.responses import Responses
from rawgate.server.access import Caller, caller_of, key_digest
from rawgate.server.body import Body
from rawgate.server.delivery import Delivery, as_gateway_error, report, send_error, send_json, while_connected
from rawgate.server.origin import derived_conversation, note_body, note_headers
from rawgate.server.services import Services

A = TypeVar("A", bound=Api)
E = TypeVar("E", bound=Exchange)
T = TypeVar("T")

_ITEM_WORK = 500  # characters that cost as much as one more message or tool
_LAST_WORDS_SECONDS = 5  # after the deadline, for a client that has stopped reading


class _Sender:
    """Remembers whether the status line has gone out."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.started = False

    def send(self, message: Message) -> Awaitable[None]:
        self.started = True
        return self._send(message)


class Endpoint(ABC, Generic[A]):
    def __init__(self, api: type[A], catalog: Catalog, services: Services) -> None:
        self.error_body = api.error_body
        self._api = api
        self._catalog = catalog
        self._services = services
        self._telemetry = services.telemetry
        self._pipeline = Pipeline(catalog, services.approvals, ReadAhead(services.telemetry.metrics.note_read_ahead))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        record = Record(self._api.protocol, capture=Capture() if self._telemetry.captures else None)
        caller = caller_of(scope)
        record.origin.key = caller.name
        record.origin.identity = caller.identity
        note_headers(record, dict(scope["headers"]))
        sender = _Sender(send)
        try:
            with self._services.bodies.room() as body:
                exchange, size = await self._decode(body, record, scope, receive)
                await self._serve(exchange, size, caller, record, receive, sender.send)
        except ClientDisconnect:
            pass
        except TimeoutError:
            # The client has left or stopped reading, or else the loop was held up beyond the last words.
            if not sender.started and not await HttpRequest(scope, receive).is_disconnected():
                record.trips["deadline"] = f"{time.monotonic() - record.started:.0f} seconds"
                message = f"No reply within {record.trips['deadline']}. Raise `timeout_seconds` to wait longer."
                await self._refuse(DeadlineExceeded(message), record, send)
        except Exception as fault:
            await self._refuse(as_gateway_error(fault), record, send)
        finally:
            record.seconds = time.monotonic() - record.started
            self._telemetry.end(record)

    @abstractmethod
    async def _serve(
        self, exchange: A, size: int, caller: Caller, record: Record, receive: Receive, send: Send
    ) -> None:
        """Answers a decoded request. It raises an error only while the status line has not gone out."""

    async def _refuse(self, error: GatewayError, record: Record, send: Send) -> None:
        record.note_error(error)
        await send_error(send, error, self.error_body(error), report(record))

    async def _decode(self, body: Body, record: Record, scope: Scope, receive: Receive) -> tuple[A, int]:
        data = await body.receive(scope, receive, self._services.bodies.limits.body_bytes)

        def decode() -> A:
            fields = read_body(data)
            note_body(record, fields)
            return self._open(fields, scope)

        exchange = await offload(len(data), decode)
        body.hold(exchange.recalled)
        return exchange, len(data)

    def _open(self, body: Json, scope: Scope) -> A:
        return self._api(body)

    async def _find(self, name: str, caller: Caller, record: Record) -> Route:
        async with deadline(self._catalog.router.entry(name), record.started, record):
            route = await self._catalog.awaited_route(name)
        record.model = route.name
        caller.check_model(route.name, route.entry)
        conversation.set(record.origin.conversation)
        route = route.for_conversation(record.origin.conversation or record.id)
        record.backend = route.upstream.name
        self._telemetry.begin(record)
        return route

    async def _run(
        self, work: Callable[[Route], Awaitable[T]], route: Route, record: Record, can_restart: Callable[[], bool]
    ) -> T:
        """Runs the work under the request's deadline, on the first backend of the route that does not fail."""
        async with deadline(route.entry, record.started, record):
            return await on_any_host(work, route, self._catalog, record, can_restart)


class Answering(Endpoint[E]):
    async def _serve(
        self, exchange: E, size: int, caller: Caller, record: Record, receive: Receive, send: Send
    ) -> None:
        request = exchange.request
        record.stream = request.stream
        if record.capture:
            record.capture.request = request
        record.origin.conversation = record.origin.conversation or derived_conversation(request, caller.name)
        record.reply_id = exchange.reply_id
        route = await self._find(request.model, caller, record)
        check_size(request, self._catalog.config.limits)
        exchange.reasoning_field = route.entry.reasoning_field
        size += request.size + _ITEM_WORK * (len(request.messages) + len(request.tools))
        request = structs.replace(request, size=size, takes_pieces=request.stream and exchange.takes_pieces)
        delivery = Delivery(exchange, record, send)
        owner = (caller.name, route.name)
        request = self._services.reasoning.restored(request, owner)

        async def work(route: Route) -> None:
            delivery.restart()
            await self._work(exchange, request, route, record, self._services.reasoning.keeping(delivery.emit, owner))

        attempt = partial(self._run, work, route, record, delivery.can_restart)
        async with while_connected(receive, route.entry.timeout_seconds + _LAST_WORDS_SECONDS):
            await delivery.run(attempt, route.entry.heartbeat_seconds)

    async def _work(self, exchange: E, request: Request, route: Route, record: Record, emit: Emit) -> None:
        await answer(request, route, self._pipeline, record, emit)


class Responding(Answering[Responses]):
    def _open(self, body: Json, scope: Scope) -> Responses:
        return self._api(body, Shelf(self._services.responses, key_digest(dict(scope["headers"]))))


class Counting(Answering[E]):
    async def _work(self, exchange: E, request: Request, route: Route, record: Record, emit: Emit) -> None:
        await count_only(request, route, self._catalog, record, emit)


class CountingResponses(Counting[Responses], Responding):
    def _open(self, body: Json, scope: Scope) -> Responses:
        return super()._open(body | {"stream": False, "store": False}, scope)


class OllamaAnswering(Answering[OllamaExchange]):
    async def _work(self, exchange: OllamaExchange, request: Request, route: Route, record: Record, emit: Emit) -> None:
        backend = await route.upstream.backend()

        async def unload() -> None:
            """The generations carry `keep_alive` too, but counting may have loaded the model again."""
            if exchange.unload:
                with suppress(GatewayError):
                    await backend.unload(route.listing.name)

        async def emit_unloading(event: Event | Retract) -> None:
            if isinstance(event, Finish):  # after it, the client may leave and so cancel this task
                await unload()
            await emit(event)

        if not is_load(request):
            try:
                await answer(request, route, self._pipeline, record, emit_unloading)
            except GatewayError:
                await unload()
                raise
            return
        if exchange.unload:
            route.upstream.stop_idle_work()
            await backend.unload(route.listing.name)
        record.outcome = "ok"
        await emit(Finish("stop", Usage()))


class Embedding(Endpoint[EmbeddingExchange]):
    async def _serve(
        self, exchange: EmbeddingExchange, size: int, caller: Caller, record: Record, receive: Receive, send: Send
    ) -> None:
        route = await self._find(exchange.request.model, caller, record)

        async def work(route: Route) -> tuple[list[list[float]], int]:
            async with route.slot(record):
                return await embed(exchange.request, route, self._catalog, record)

        async with while_connected(receive, route.entry.timeout_seconds + _LAST_WORDS_SECONDS):
            vectors, tokens = await self._run(work, route, record, can_restart=lambda: True)
            record.outcome = "ok"
            record.finish = "stop"
            await send_json(send, 200, exchange.whole(vectors, tokens), report(record))
