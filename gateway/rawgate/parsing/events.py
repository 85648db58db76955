"""What the parser finds beside text and reasoning."""

from itertools import groupby
from typing import Literal

from msgspec import Struct

from rawgate.core.events import Reasoning, Text
from rawgate.core.request import Json

# The slips that are put right. The list is closed, so that its words can be labels.
Recovery = Literal[
    "missing_opener", "missing_closer", "repeated_marker", "stray_closer", "other_marker", "erased_marker",
    "variant_spelling", "other_wrapper", "other_format", "code_fence",
    "missing_brackets", "unclosed_bracket", "stray_bracket", "other_brackets",
    "name_spelling", "other_keys", "arguments_as_string", "missing_arguments", "free_text",
    "trailing_comma", "missing_comma", "unquoted_key", "key_separator", "other_quotes", "python_literal",
    "raw_control_character", "invalid_escape", "unquoted_string", "unclosed_string", "stray_quote", "unclosed_value",
    "open_code", "open_reasoning", "name_namespace", "garbled_closer", "kept_backslashes",
]  # fmt: skip
Recoveries = list[Recovery]


class ParsedCall(Struct, frozen=True):
    """A complete call. Neither its name nor its arguments have been validated."""

    name: str
    arguments: Json
    raw: str  # as the model wrote it
    recoveries: tuple[Recovery, ...] = ()
    family: str | None = None  # another family, whose format it has
    doubt: str | None = None  # why the model may not have meant it so, in words for the model


class BrokenCall(Struct, frozen=True):
    """An attempted call that cannot be read."""

    raw: str
    problem: str
    name: str | None = None
    cut: bool = False  # the token limit ended it


class NoCall(Struct, frozen=True):
    """An empty list of calls: the model's way to say that it would answer in words."""


Parsed = Text | Reasoning | ParsedCall | BrokenCall | NoCall
Found = list[Parsed] | None  # None is text, and leaves the cursor wherever reading stopped


def joined(events: list[Parsed]) -> list[Parsed]:
    """With neighbouring pieces of text or reasoning as one."""
    if len(events) < 2:
        return events.copy()
    merged: list[Parsed] = []
    for kind, group in groupby(events, type):
        if kind is Text or kind is Reasoning:
            merged.append(kind("".join([event.text for event in group if isinstance(event, Text | Reasoning)])))
        else:
            merged += group
    return merged
