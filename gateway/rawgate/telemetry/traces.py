"""Sends spans to an OTLP collector over HTTP, from a thread of its own. Needs the extra `traces`."""

import ssl
from collections.abc import Callable, Mapping
from functools import partial

import httpx
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from rawgate import __version__
from rawgate.core.record import Capture
from rawgate.core.request import Json
from rawgate.telemetry.audit import held_bytes
from rawgate.telemetry.spans import key_values, parameters, spans_of
from rawgate.telemetry.spool import Spool
from rawgate.telemetry.summary import Summary

WAITING_BYTES = 32 * 2**20
_SUMMARY_BYTES = 4096
_BATCH_BYTES = 2**20
_SEND_SECONDS = 10
_CLOSE_SECONDS = 0.5


class Traces:
    """A batch that cannot be sent is counted and not tried again, so a dead collector holds no memory for long."""

    def __init__(
        self, count_drop: Callable[[], None], *, url: str, headers: Mapping[str, str], service: str, content: bool
    ) -> None:
        self._count_drop = count_drop
        self._url = url
        self._service = service
        self._content = content
        self._client = httpx.Client(
            headers={**headers, "content-type": "application/x-protobuf"},
            timeout=_SEND_SECONDS,
            verify=ssl.create_default_context(),
            trust_env=False,  # so that spans go to no proxy
        )
        self._batch: list[list[Span]] = []  # by request
        self._batch_bytes = 0
        self._is_failing = False
        self._spool = Spool("trace", WAITING_BYTES, count_drop)

    def add(self, summary: Summary, capture: Capture) -> None:
        asked = parameters(capture.request)
        if self._content:
            self._spool.put(partial(self._take, summary, asked, capture), held_bytes(capture))
        else:
            self._spool.put(partial(self._take, summary, asked, None), _SUMMARY_BYTES)

    def close(self) -> None:
        self._spool.put(self._send, 0)
        self._spool.close(0 if self._is_failing else _CLOSE_SECONDS)

    def _take(self, summary: Summary, asked: Json, private: Capture | None) -> None:
        spans = spans_of(summary, asked, private)
        if spans:
            self._batch.append(spans)
            self._batch_bytes += sum(span.ByteSize() for span in spans)
        if self._spool.is_empty or self._batch_bytes >= _BATCH_BYTES:
            self._send()

    def _send(self) -> None:
        batch = self._batch
        if not batch:
            return
        self._batch = []
        self._batch_bytes = 0
        problem = self._post([span for spans in batch for span in spans])
        self._is_failing = bool(problem)
        if problem:
            for _ in batch[1:]:  # the spool counts one
                self._count_drop()
            raise OSError(f"the collector at {self._url} {problem}")

    def _post(self, spans: list[Span]) -> str:
        """What went wrong, if anything."""
        export = ExportTraceServiceRequest()
        source = export.resource_spans.add()
        source.resource.attributes.extend(key_values({"service.name": self._service, "service.version": __version__}))
        scope = source.scope_spans.add(spans=spans)
        scope.scope.name = "rawgate"
        try:
            response = self._client.post(self._url, content=export.SerializeToString())
        except httpx.HTTPError as error:
            return f"does not answer OTLP over HTTP ({type(error).__name__})"
        return "" if response.is_success else f"answered with status {response.status_code}"
