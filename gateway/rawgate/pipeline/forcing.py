"""Constrained decoding. Backends ignore and drop constraints, so every result is still to be validated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rawgate.core import jsontext
from rawgate.core.request import Json
from rawgate.grammars.calls import call_grammar
from rawgate.parsing.events import BrokenCall, ParsedCall
from rawgate.parsing.prefill import before_arguments, before_name
from rawgate.pipeline.draft import write_draft
from rawgate.pipeline.generation import generate
from rawgate.pipeline.turn import Turn
from rawgate.schemas.reduce import reduce


@dataclass
class Written:
    """An attempt at one JSON value."""

    text: str
    value: Any = None
    problem: str | None = None  # why it is not JSON
    cut: bool = False


async def force_json(turn: Turn, prompt: str, schema: Json) -> Written:
    collector = _Collector()
    cut = await generate(turn, prompt, collector, schema=schema)
    text = "".join(collector.parts)
    try:
        value, own_text = jsontext.leading(text)
    except ValueError as error:
        return Written(text, problem=f"it is not JSON ({error})", cut=cut)
    if (restored := turn.escapes.restore_json(value)) != value:
        value, own_text = restored, jsontext.dumps(restored)
    # A grammar allows blanks after the value, and a model may spend its last tokens on them. Only a number can go on.
    return Written(own_text, value, cut=cut and text[-1].isdigit() and isinstance(value, int | float))


async def force_call(turn: Turn, prompt: str, names: Sequence[str]) -> ParsedCall | BrokenCall:
    """One call to one of these tools. Any reasoning in `prompt` is closed."""
    family = turn.model.family
    schemas = {name: _arguments_schema(turn.contract.checkers[name].reduced) for name in names}
    if turn.model.engine.constraints == "grammar" and family.call_patterns:
        draft = await write_draft(turn, turn.request, prompt, "nothing", call_grammar(family, schemas))
        return next(iter(draft.calls), BrokenCall(draft.raw, "it wrote no call", cut=draft.cut))
    name = names[0]
    if len(names) > 1:
        choice = await force_json(turn, before_name(family, prompt), _names_schema(names))
        if choice.value not in names:
            return BrokenCall(choice.text, "it chose none of the tools", cut=choice.cut)
        name = choice.value
    if schemas[name].get("properties") == {}:
        return ParsedCall(name, {}, "")
    written = await force_json(turn, before_arguments(family, prompt, name), schemas[name])
    if isinstance(written.value, dict):
        return ParsedCall(name, written.value, written.text)
    return BrokenCall(written.text, written.problem or "its arguments are not an object", name, written.cut)


def _arguments_schema(reduced: Json) -> Json:
    """Arguments are an object, whatever else the schema would allow."""
    if objects := [branch for branch in reduced.get("anyOf", ()) if branch.get("type") == "object"]:
        return reduced | {"anyOf": objects}
    return reduced if reduced.get("type") == "object" else {"type": "object"}


def _names_schema(names: Sequence[str]) -> Json:
    return reduce({"type": "string", "enum": list(names)})


class _Collector:
    """No parser reads constrained JSON: a marker inside one of its strings is text."""

    discarded = False

    def __init__(self) -> None:
        self.parts: list[str] = []

    async def read(self, text: str, tokens: int) -> bool:
        self.parts.append(text)
        return False
