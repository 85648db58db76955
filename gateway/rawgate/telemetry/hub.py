"""Hands each request's record to the metrics, the log, the audit log, the traces and the status page."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, cast

from rawgate.core import wire
from rawgate.core.record import Capture, Record
from rawgate.telemetry.audit import AuditLog, held_bytes
from rawgate.telemetry.metrics import Metrics
from rawgate.telemetry.recent import Recent
from rawgate.telemetry.spool import Spool
from rawgate.telemetry.stream import SpooledStream
from rawgate.telemetry.summary import Summary, summarise

if TYPE_CHECKING:
    from rawgate.telemetry.traces import Traces

log = logging.getLogger("rawgate")
request_log = logging.getLogger("rawgate.requests")

WAITING_LINES = 10_000
WAITING_AUDIT_BYTES = 64 * 2**20
Tracing = Callable[[Callable[[], None]], "Traces"]  # it is given a function that counts a drop


class Telemetry:
    """`begin` and `end` are called from one thread, the event loop's."""

    def __init__(
        self,
        *,
        capture: bool,
        audit_path: Path | None,
        audit_bytes: int,
        audit_keep: int,
        tracing: Tracing | None = None,
    ) -> None:
        self.audit_path = audit_path
        self._audit = AuditLog(audit_path, audit_bytes, audit_keep) if audit_path else None
        self.shows_text = capture  # the audit log alone puts no private text on the status page
        self.captures = capture or self._audit is not None or tracing is not None
        self.metrics, self.recent = Metrics(), Recent()
        self.in_flight: dict[str, str] = {}  # each request's model
        self.reload_error = ""  # of the last reload
        self._lines = Spool("request", WAITING_LINES, self.metrics.dropped.labels("request").inc)
        self._entries = self._audit and Spool("audit", WAITING_AUDIT_BYTES, self.metrics.dropped.labels("audit").inc)
        self._traces = tracing and tracing(self.metrics.dropped.labels("trace").inc)
        self._stream: SpooledStream | None = None

    @contextmanager
    def owning_standard_error(self) -> Iterator[None]:
        """For a process that does nothing but serve. Handlers that are made inside write without waiting."""
        self._stream = SpooledStream(sys.stderr, self.metrics.dropped.labels("request").inc)
        with redirect_stderr(cast(TextIO, self._stream)):
            try:
                yield
            finally:
                self.close()

    def begin(self, record: Record) -> None:
        if record.id not in self.in_flight:
            self.in_flight[record.id] = record.model
            self.metrics.in_flight[record.model].inc()

    def end(self, record: Record) -> None:
        """Never raises and never blocks. The record must not change afterwards."""
        try:
            self._end(record)
        except Exception as error:
            self._lines.put(partial(log.error, "Could not record request %s.", record.id, exc_info=error))

    def reloaded(self, error: str = "") -> None:
        self.reload_error = error
        self.metrics.note_reload(failed=bool(error))
        if error:
            log.error("The config was not reloaded, and the old one stays in use. %s", error)
        else:
            log.info("The config was reloaded.")

    def close(self) -> None:
        if self._entries:
            self._entries.close()
        if self._traces:
            self._traces.close()
        self._lines.close()
        if self._stream:
            self._stream.finish()

    def _end(self, record: Record) -> None:
        if (model := self.in_flight.pop(record.id, None)) is not None:
            self.metrics.in_flight[model].dec()
        summary = summarise(record)
        capture = record.capture or Capture()
        level = logging.WARNING if summary.troubled else logging.INFO
        if request_log.isEnabledFor(level):
            self._lines.put(partial(_log_line, level, summary))
        if self.shows_text:
            self.recent.add(summary, capture.transcript, capture.error)
        else:
            self.recent.add(summary, ())
        try:
            self.metrics.observe(summary)
        finally:
            if self._audit and self._entries:
                self._entries.put(partial(self._audit.write, summary, capture), held_bytes(capture))
            if self._traces:
                self._traces.add(summary, capture)


def _log_line(level: int, summary: Summary) -> None:
    # `log` would walk the stack to find its caller, which costs more than the line.
    line = wire.write(summary).decode()
    extra = {"summary": summary}
    request_log.handle(request_log.makeRecord(request_log.name, level, "", 0, line, (), None, extra=extra))
