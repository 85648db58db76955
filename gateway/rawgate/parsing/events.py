"""What the parser finds beside text and reasoning."""

from msgspec import Struct

from rawgate.core.events import Reasoning, Text
from rawgate.core.request import Json


class ParsedCall(Struct, frozen=True):
    """A complete call. Neither its name nor its arguments have been validated."""

    name: str
    arguments: Json
    raw: str  # as the model wrote it
    recoveries: tuple[str, ...] = ()  # the near misses that were put right, from a fixed set of words


class BrokenCall(Struct, frozen=True):
    """An attempted call that cannot be read."""

    raw: str
    problem: str
    name: str | None = None
    cut: bool = False  # the token limit ended it


class NoCall(Struct, frozen=True):
    """An empty list of calls: the model's way to say that it would answer in words."""


Parsed = Text | Reasoning | ParsedCall | BrokenCall | NoCall
