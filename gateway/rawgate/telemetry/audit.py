"""The audit log: one JSON line a request, with its private text, in files that only their owner can read."""

import os
import stat
from contextlib import suppress
from io import FileIO
from pathlib import Path

from rawgate.core import jsontext, wire
from rawgate.core.errors import ConfigError
from rawgate.core.record import Capture
from rawgate.telemetry.chat_shape import reply_fields, request_fields
from rawgate.telemetry.summary import Summary

VERSION = 1
_ENTRY_BYTES = 4096  # what a waiting entry holds beside its text


class AuditLog:
    def __init__(self, path: Path, max_bytes: int, keep: int) -> None:
        self._path, self._max_bytes, self._keep = path, max_bytes, keep
        try:
            _open(path).close()
        except OSError as error:
            raise _unwritable(path, error.strerror) from None

    def write(self, summary: Summary, capture: Capture) -> None:
        entry = {
            "version": VERSION,
            "record": summary,
            "request": capture.request and wire.fragment(request_fields(capture.request)),
            "generations": [{"prompt": prompt, "output": output} for prompt, output in capture.transcript],
            "reply": capture.reply and reply_fields(capture.reply),
            "error": capture.error or None,
        }
        line = wire.write(entry) + b"\n"
        with suppress(FileNotFoundError):
            if (size := self._path.stat().st_size) > 0 and size + len(line) > self._max_bytes:
                self._rotate()
        append_line(self._path, line)

    def _rotate(self) -> None:
        names = [self._path, *(Path(f"{self._path}.{number}") for number in range(1, self._keep + 1))]
        for index in reversed(range(self._keep)):
            with suppress(FileNotFoundError):
                names[index].replace(names[index + 1])


def check_writable(path: Path) -> None:
    """It makes no file, since that would belong to whoever checks, and not to the service."""
    if os.path.exists(path):
        if not os.path.isfile(path):
            raise _unwritable(path, "it is not a regular file")
        if not os.access(path, os.R_OK | os.W_OK):
            raise _unwritable(path, "this user may not")
    elif not os.path.isdir(path.parent):
        raise _unwritable(path, "there is no such folder")
    elif not os.access(path.parent, os.W_OK | os.X_OK):
        raise _unwritable(path, "this user may not")


def _unwritable(path: Path, cause: str | None) -> ConfigError:
    return ConfigError(f"`audit_log.path`: cannot write to {path}: {cause}.")


def held_bytes(capture: Capture) -> int:
    """Roughly what an entry costs while it waits to be written."""
    texts = sum(len(prompt) + len(output) for prompt, output in capture.transcript)
    return _ENTRY_BYTES + texts + len(jsontext.encode(capture.request))


def append_line(path: Path, line: bytes) -> None:
    """Opens the file each time, so that one that was moved or deleted is made again."""
    with _open(path) as file:
        _append(file, line)


def _open(path: Path) -> FileIO:
    # Without O_NONBLOCK, opening a named pipe that nobody reads would hang.
    flags = getattr(os, "O_NONBLOCK", 0)
    file = FileIO(path, "a+", opener=lambda name, mode: os.open(name, mode | flags, 0o600))
    try:
        mode = os.fstat(file.fileno()).st_mode
        if not stat.S_ISREG(mode):
            raise OSError(0, "it is not a regular file")
        if stat.S_IMODE(mode) != 0o600:
            path.chmod(0o600)
    except OSError:
        file.close()
        raise
    return file


def _append(file: FileIO, line: bytes) -> None:
    start = file.seek(0, os.SEEK_END)
    if start:
        file.seek(start - 1)
        if file.read(1) != b"\n":  # a crash tore the last line
            line = b"\n" + line
    rest = memoryview(line)
    try:
        while rest:
            rest = rest[file.write(rest) :]
    except OSError:
        file.truncate(start)  # half a line would spoil the next one too
        raise
