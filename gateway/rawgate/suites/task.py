"""A task, as a suite describes it."""

import hashlib
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType, field

from rawgate.core.request import Json


class CallPattern(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    arguments: Json | None = None  # a pattern; without one, any arguments fit


class ScriptedResult(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    arguments: Json | None = None
    result: Any


Share = Annotated[float, Meta(ge=0, le=1)]


class Items(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    wanted: tuple[Any, ...]  # patterns; a string is an item that mentions it
    at: str = ""  # the dotted keys of the list in the answer
    min_precision: Share = 1
    min_recall: Share = 1


class Expect(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    calls: tuple[CallPattern, ...] | UnsetType = UNSET  # over all steps
    never: tuple[CallPattern, ...] = ()
    ordered: bool = False
    allow_other_calls: bool = False
    allow_invalid_calls: bool = False
    answer: Any = UNSET
    schema: Json | UnsetType = UNSET
    items: Items | None = None
    unlike: "Expect | None" = None  # a trial that meets all of this fails

    @property
    def judges_answer(self) -> bool:
        return self.answer is not UNSET or self.schema is not UNSET or self.items is not None


class Task(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    id: Annotated[str, Meta(min_length=1)]
    tags: tuple[str, ...] = ()
    note: str = ""
    messages: Annotated[tuple[Json, ...], Meta(min_length=1)]
    tools: tuple[Json, ...] = ()
    results: tuple[ScriptedResult, ...] = ()
    max_steps: Annotated[int, Meta(ge=1)] = 8
    request: Json = field(default_factory=dict)
    expect: Expect

    @property
    def digest(self) -> str:
        """Covers all that can change a transcript. `expect` cannot: every report judges the transcripts afresh."""
        inputs = self.messages, self.tools, self.results, self.max_steps, sorted(self.request.items())
        return hashlib.sha256(msgspec.json.encode(inputs)).hexdigest()[:16]

    @property
    def goal_digest(self) -> str:
        """Covers what is asked and expected. Runs that are compared may differ in tools, system text and settings."""
        asked = [message for message in self.messages if message.get("role") not in ("system", "developer")]
        return hashlib.sha256(msgspec.json.encode((asked, self.expect))).hexdigest()[:16]

    @property
    def parameters(self) -> dict[str, Json]:
        """Each tool's schema, by its name."""
        return {tool["function"]["name"]: tool["function"].get("parameters") or {} for tool in self.tools}
