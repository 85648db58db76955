"""The two forms of the log: for programs, with a level on every line, and for a person at a terminal."""

import logging

from rawgate.telemetry.hub import request_log
from rawgate.telemetry.terminal import request_line


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        if record.name == request_log.name:  # JSON, with the level as a field
            return text
        return "\n".join(f"{record.levelname} {line}" for line in text.splitlines())


class _ReadableFormatter(_Formatter):
    def format(self, record: logging.LogRecord) -> str:
        if record.name == request_log.name:
            return request_line(vars(record)["summary"])
        if record.levelno == logging.INFO:
            return record.getMessage()
        return super().format(record)


def start_logging(*, readable: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_ReadableFormatter() if readable else _Formatter())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # the format shows none
    logging.getLogger("rawgate").setLevel(logging.INFO)
