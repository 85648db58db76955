"""The part of a family spec that says what the model writes."""

from typing import Any

from msgspec import Struct


class Syntax(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    stop: tuple[str, ...] = ()
    reasoning: str | None = None
    call: str | None = None
    arguments: Any = None
