"""Reads an audit log of any release, with its rotated files and its torn lines."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from rawgate.core.errors import ConfigError
from rawgate.core.request import Json

_ENTRY_START = re.compile(rb'\{"version": ?\d+, ?"record": ?\{')


@dataclass(frozen=True, slots=True)
class Line:
    place: str  # the file and the line's number
    entry: Json | None  # None if it holds no whole one


def read_lines(path: Path, *, missing_ok: bool = False) -> Iterator[Line]:
    """Oldest first. All files are opened at once, so that a rotation during the reading hides nothing."""
    with reading(path), ExitStack() as stack:
        for file in _open_all(path, missing_ok, stack):
            for number, entry in _numbered(file):
                yield Line(f"{file.name}, line {number}", entry)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a failure to read into a ConfigError that names the file."""
    try:
        yield
    except OSError as error:
        raise ConfigError(f"{error.filename or path}: cannot be read: {error.strerror}.") from None


def _numbered(file: BinaryIO) -> Iterator[tuple[int, Json | None]]:
    for number, line in enumerate(file, 1):
        if line.strip():
            yield number, entry_in(line)


def rotated_files(path: Path) -> list[Path]:
    """Oldest first."""
    rotated = {}
    with suppress(OSError):  # a folder that cannot be listed may still hold a file that can be read
        for other in path.parent.iterdir():
            if other.stem == path.name and re.fullmatch(r"\.[0-9]+", other.suffix):
                rotated[int(other.suffix[1:])] = other
    return [rotated[number] for number in sorted(rotated, reverse=True)]


def _open_all(path: Path, missing_ok: bool, stack: ExitStack) -> list[BinaryIO]:
    paths = rotated_files(path)
    if path.exists() or not (paths or missing_ok):
        paths.append(path)
    return [stack.enter_context(each.open("rb")) for each in paths]


def entry_in(line: bytes) -> Json | None:
    """Earlier releases wrote the entry that followed a torn one on the same line."""
    starts = [found.start() for found in _ENTRY_START.finditer(line, 1)]
    for start in (0, *starts):
        entry = _whole_entry(line[start:])
        if entry:
            return entry
    return None


def _whole_entry(line: bytes) -> Json | None:
    try:
        entry: Json = json.loads(line)
        return entry if entry["record"]["request_id"] else None
    except (ValueError, LookupError, TypeError, RecursionError):  # such as the line that the gateway is writing
        return None
