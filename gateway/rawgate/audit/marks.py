"""People's verdicts on turns, in a file beside the audit log that is only appended to and never rotated."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from rawgate.core.errors import ConfigError
from rawgate.core.request import Json
from rawgate.telemetry.audit import append_line

VERSION = 1
Verdict = Literal["good", "wrong"]


class RightCall(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    arguments: Json | None = None  # None where only the tool is known


class Mark(Struct, frozen=True, kw_only=True):
    version: int
    time: Annotated[datetime, Meta(tz=True)]
    verdict: Verdict
    by: str = ""  # the name of the operator's key
    note: str = ""
    calls: tuple[RightCall, ...] = ()  # what the model should have called
    requests: Annotated[tuple[str, ...], Meta(min_length=1)]  # the ids of the turn's requests
    entry: Json  # a copy of the last of them, which holds the whole turn


class _Versioned(Struct):
    version: int


def marks_path(log: Path) -> Path:
    return log.with_name(f"{log.name}.marks")


def new_mark(
    verdict: Verdict,
    requests: Sequence[str],
    entry: Json,
    by: str = "",
    note: str = "",
    calls: Sequence[RightCall] = (),
) -> Mark:
    """Raises ConfigError for a right call that the turn could not have made."""
    if calls and verdict == "good":
        raise ConfigError("Only a wrong turn takes the call that was right.")
    offered = [tool["function"]["name"] for tool in entry["request"].get("tools", ())]
    for call in calls:
        if call.name not in offered:
            raise ConfigError(f"The turn had no tool named `{call.name}`. It had: {', '.join(offered) or 'none'}.")
    now = datetime.now(UTC)
    return Mark(
        version=VERSION, time=now, verdict=verdict, by=by, note=note, calls=tuple(calls), requests=tuple(requests),
        entry=entry,
    )  # fmt: skip


def add_mark(log: Path, mark: Mark) -> None:
    path = marks_path(log)
    try:
        append_line(path, msgspec.json.encode(mark) + b"\n")
    except OSError as error:
        raise ConfigError(f"{path}: cannot be written: {error.strerror}.") from None


def read_marks(log: Path) -> Iterator[tuple[int, Mark | None]]:
    """By line, oldest first. None stands for a line that is torn."""
    path = marks_path(log)
    try:
        lines = path.read_bytes().splitlines()
    except FileNotFoundError:
        return
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from None
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, mark_in(line, f"{path}, line {number}")


def mark_in(line: bytes, place: str) -> Mark | None:
    """None for a line that is torn."""
    line = line.removeprefix(BOM_UTF8)
    try:
        if msgspec.json.decode(line, type=_Versioned).version != VERSION:
            raise ConfigError(f"{place}: only version {VERSION} of marks can be read. Upgrade rawgate.")
        return msgspec.json.decode(line, type=Mark)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{place}: not a mark: {error}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
