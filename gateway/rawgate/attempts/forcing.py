"""Which prefill and constraint force a call. Backends ignore constraints, so each result is still to be validated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rawgate.attempts.base import Attempt, Deciding, Prefill, Prepared, Purpose, ask
from rawgate.core import model_json
from rawgate.core.request import Json, Request
from rawgate.grammars.calls import call_grammar, has_grammar
from rawgate.parsing.events import BrokenCall, ParsedCall
from rawgate.schemas.reduce import pinned, reduce


@dataclass(frozen=True, slots=True)
class Written:
    """An attempt at one JSON value."""

    text: str
    value: Any = None
    problem: str | None = None  # why it cannot be used
    cut: bool = False
    ran: bool = True  # False where there was no room for the attempt


def force_json(attempt: Attempt) -> Deciding[Written]:
    draft = yield from ask(attempt)
    if draft.ended == "no_room":
        return Written("", problem=draft.problem, ran=False)
    try:
        value, text = model_json.leading(draft.text)
    except ValueError as error:
        return Written(draft.text, problem=f"it is not JSON ({error})", cut=draft.cut)
    # A grammar allows blanks after the value, and a model may spend its last tokens on them. Only a number can go on.
    could_go_on = isinstance(value, int | float) and draft.text[-1].isdigit()
    return Written(text, value, cut=draft.cut and could_go_on)


def force_call(
    prepared: Prepared,
    purpose: Purpose,
    request: Request,
    names: Sequence[str],
    reasoning: str = "",
    kept: Json | None = None,
) -> Deciding[ParsedCall | BrokenCall]:
    """Forces one call to one of these tools, after this reasoning, and with the `kept` arguments."""
    attempt = Attempt(purpose, request, prefill=Prefill(reasoning))
    schemas = {name: _arguments_schema(prepared.contract.checkers[name].reduced) for name in names}
    if kept:
        schemas = {name: pinned(schema, kept) for name, schema in schemas.items()}
    if prepared.constraints == "grammar" and has_grammar(prepared.family):
        draft = yield from ask(replace(attempt, grammar=call_grammar(prepared.family, schemas)))
        if draft.calls:
            return draft.calls[0]
        return BrokenCall(draft.raw, draft.problem or "it wrote no call", cut=draft.cut)
    name = names[0]
    if len(names) > 1:
        one_of = reduce({"type": "string", "enum": list(names)})
        choice = yield from force_json(replace(attempt, prefill=Prefill(reasoning, "name"), schema=one_of))
        if choice.value not in names:
            problem = "it chose none of the tools" if choice.ran else str(choice.problem)
            return BrokenCall(choice.text, problem, cut=choice.cut)
        name = choice.value
    if schemas[name].get("properties") == {}:
        return ParsedCall(name, {}, "")
    prefill = Prefill(reasoning, "arguments", name)
    written = yield from force_json(replace(attempt, prefill=prefill, schema=schemas[name]))
    if isinstance(written.value, dict):
        return ParsedCall(name, written.value, written.text)
    return BrokenCall(written.text, written.problem or "its arguments are not an object", name, written.cut)


def _arguments_schema(reduced: Json) -> Json:
    """The schema narrowed to an object, which arguments always are."""
    objects = [branch for branch in reduced.get("anyOf", ()) if branch.get("type") == "object"]
    if objects:
        return reduced | {"anyOf": objects}
    if reduced.get("type") == "object":
        return reduced
    return {"type": "object"}
