"""What the parser makes of an output, in a form that can be compared and shown."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from rawgate.core.events import Reasoning, Text
from rawgate.core.request import Json, Tool
from rawgate.families.spec import Family
from rawgate.parsing.events import BrokenCall, Parsed, ParsedCall
from rawgate.parsing.parser import Parser


class ExpectedCall(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    arguments: Json = {}

    def __str__(self) -> str:
        # As JSON, true is not 1. `default` exposes what YAML has read as a date.
        return f"{self.name} {json.dumps(_sorted(self.arguments), ensure_ascii=False, default=repr)}"


class Reading(Struct, frozen=True, kw_only=True):
    reasoning: str = ""
    text: str = ""
    calls: tuple[ExpectedCall, ...] = ()
    broken: int = 0  # attempted calls that cannot be read

    def lines(self) -> list[str]:
        prose = {"reasoning": self.reasoning, "text": self.text}
        return [
            *(f"{key}: {quoted(text)}" for key, text in prose.items() if text),
            *(f"call: {call}" for call in self.calls),
            *([f"broken: {self.broken}"] if self.broken else []),
        ]


class Sample(Struct, frozen=True):
    """One generation, and what it should be read as."""

    name: str
    output: str
    tools: Sequence[Tool]
    expected: Reading
    prompt: str = ""
    cut: bool = False


def events_of(family: Family, sample: Sample, chunks: Iterable[str] | None = None, cut: bool = False) -> list[Parsed]:
    parser = Parser(family, sample.tools, sample.prompt)
    events = [event for chunk in ([sample.output] if chunks is None else chunks) for event in parser.feed(chunk)]
    return events + parser.close(cut or sample.cut)


def read(family: Family, sample: Sample, chunks: Iterable[str] | None = None, cut: bool = False) -> Reading:
    events = events_of(family, sample, chunks, cut)
    return Reading(
        reasoning="".join(event.text for event in events if isinstance(event, Reasoning)),
        text="".join(event.text for event in events if isinstance(event, Text)),
        calls=tuple(ExpectedCall(event.name, event.arguments) for event in events if isinstance(event, ParsedCall)),
        broken=sum(isinstance(event, BrokenCall) for event in events),
    )


def has_unknown_tags(family: Family, sample: Sample) -> bool:
    """Whether a call was read only because the parser passed over tags that the spec does not have."""
    calls = [event for event in events_of(family, sample) if isinstance(event, ParsedCall)]
    return any({"other_wrapper", "other_marker", "stray_closer"}.intersection(call.recoveries) for call in calls)


def split_at_stops(family: Family, text: str) -> list[str]:
    return re.split("|".join(map(re.escape, family.stop)), text) if family.stop else [text]


def diff(before: Sequence[str], after: Sequence[str], names: tuple[str, str] = ("expected", "got")) -> str:
    """Empty where they are equal."""
    lines = difflib.unified_diff(before, after, *names, lineterm="", n=2)
    return "\n".join(line for line in lines if not line.startswith("@@"))


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _sorted(value: object) -> object:
    if isinstance(value, dict):
        return {str(key): _sorted(value[key]) for key in sorted(value, key=str)}
    return [_sorted(item) for item in value] if isinstance(value, list) else value
