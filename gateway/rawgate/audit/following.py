"""Reads only the new lines of files that grow and are renamed, and finds a line again later."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

_HEAD_BYTES = 4096  # they hold a request's id or a mark's time

Files = dict[bytes, BinaryIO]  # by the digest of their beginning, since rotation changes names and reuses inodes


class Place(NamedTuple):
    file: bytes
    offset: int
    length: int


def open_files(paths: Iterable[Path], stack: ExitStack) -> Files:
    """Those that exist and are not empty, in order."""
    files: Files = {}
    for path in paths:
        with suppress(FileNotFoundError):
            file = stack.enter_context(path.open("rb"))
            if head := file.readline(_HEAD_BYTES):
                files[_digest(head)] = file
    return files


def line_at(files: Files, place: Place) -> bytes:
    file = files[place.file]
    file.seek(place.offset)
    return file.read(place.length)


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=16).digest()


class Follower:
    def __init__(self) -> None:
        self._last: dict[bytes, tuple[Place, bytes]] = {}  # of each file, the last line that was read, and its digest

    def has_lost(self, files: Files) -> bool:
        return any(name not in files for name in self._last)

    def can_follow(self, files: Files) -> bool:
        """False once a file was edited, or an older one was put back."""
        known = [name for name in files if name in self._last]
        if known != list(files)[: len(known)]:
            return False
        return all(_digest(line_at(files, place)) == digest for place, digest in map(self._last.__getitem__, known))

    def new_lines(self, files: Files) -> Iterator[tuple[Place, bytes]]:
        """Up to the size that each file has now. A line without its end is being written, and is left for later."""
        self._last = {name: last for name, last in self._last.items() if name in files}
        for name, file in files.items():
            last = self._last[name][0] if name in self._last else Place(name, 0, 0)
            offset = file.seek(last.offset + last.length)
            size = os.fstat(file.fileno()).st_size
            while offset < size:
                line = file.readline()
                if not line.endswith(b"\n"):
                    break
                place = Place(name, offset, len(line))
                if line.strip():
                    yield place, line
                self._last[name] = place, _digest(line)
                offset += len(line)
