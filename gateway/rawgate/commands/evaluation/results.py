"""The results file: one JSON line a trial, only ever appended to."""

import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from rawgate.commands.evaluation.trial import Transcript
from rawgate.core.errors import ConfigError

VERSION = 1
_OPENING = b'{"version":1,"endpoint":'


class Key(NamedTuple):
    endpoint: str
    model: str
    task: str
    digest: str
    trial: int


class _Line(Struct):
    version: int
    endpoint: str
    model: str
    task: str
    digest: str
    trial: int
    transcript: Transcript
    origin: str = ""  # a digest of what served it; empty where that is unknown


class Results:
    def __init__(self, file: FileIO, lines: dict[Key, _Line]) -> None:
        self._file, self.path = file, file.name
        self.saved = {key: line.transcript for key, line in lines.items()}
        self.origins = {key: line.origin for key, line in lines.items()}

    def forget(self, key: Key) -> None:
        """For this run only. The line stays in the file, where a later one overrides it."""
        del self.saved[key], self.origins[key]

    def add(self, key: Key, transcript: Transcript, origin: str = "") -> None:
        rest = memoryview(msgspec.json.encode(_Line(VERSION, *key, transcript, origin)) + b"\n")
        with writing(self.path):
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
        self.saved[key] = transcript
        self.origins[key] = origin


def read(path: Path) -> dict[Key, Transcript]:
    """Safe while a run is writing."""
    lines = _parse(path.read_bytes(), path)[0] if path.exists() else {}
    return {key: line.transcript for key, line in lines.items()}


@contextmanager
def appending(path: Path) -> Iterator[Results]:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        file = FileIO(path, "a+")
    with file:
        _lock(file, path)
        with writing(path):
            file.seek(0)
            data = file.readall()
            saved, whole = _parse(data, path)
            file.truncate(whole)
            if whole and not data[:whole].endswith(b"\n"):
                file.write(b"\n")
        yield Results(file, saved)


def set_aside(path: Path) -> Path | None:
    """Gives the file the first free numbered name, so that starting afresh loses nothing."""
    if not path.exists():
        return None
    names = (path.with_name(f"{path.name}.{number}") for number in itertools.count(1))
    with appending(path), writing(path):
        return path.rename(next(name for name in names if not name.exists()))


def _parse(data: bytes, path: Path) -> tuple[dict[Key, _Line], int]:
    """Also gives the length without a last line that was torn."""
    saved: dict[Key, _Line] = {}
    lines = data.split(b"\n")
    for number, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            line = msgspec.json.decode(text, type=_Line)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            # A power cut can leave zeros. Anything else that we did not write is not ours to cut off.
            if number == len(lines) and _OPENING.startswith(text.rstrip(b"\0")[: len(_OPENING)]):
                return saved, len(data) - len(text)
            line = None
        if line is None or line.version != VERSION:
            raise ConfigError(
                f"{path}, line {number}: not a result of format version {VERSION}. "
                "Remove that line, or name another file with --results."
            )
        saved[Key(line.endpoint, line.model, line.task, line.digest, line.trial)] = line
    return saved, len(data)


def _lock(file: FileIO, path: Path) -> None:
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):  # some network file systems have no locks
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ConfigError(f"{path}: another run is writing to it. Wait, or use --results.") from None


@contextmanager
def writing(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"{path}: cannot be written: {error.strerror}.") from None
