"""Assistant turns that every family must cope with, written by its spec and by its template."""

import re
from collections.abc import Iterator

from rawgate.checking.reading import ExpectedCall, Reading, Sample, split_at_stops
from rawgate.core.request import Json, Message, Request, Tool, ToolCall
from rawgate.families.spec import Family
from rawgate.families.syntax import spellings
from rawgate.parsing.markup.forms import MARKER, literal
from rawgate.parsing.writing import open_answer, write_calls, write_reasoning
from rawgate.prompt.template import Template

_VALUES: Json = {
    "body": 'He said "héllo" 日本 🙂\n  if a < b && c: {x} [y], \\n it\'s C:\\tmp',
    "code": "007",
    "count": -3,
    "draft": True,
    "labels": ["a", "b c"],
    "place": {"depth": None, "size": [1, 2.5]},
}
_WITHOUT_NULL = _VALUES | {"place": {"size": [1, 2.5]}}  # elements leave out a member that is null
_TYPES = {"body": "string", "code": "string", "count": "integer", "draft": "boolean", "labels": "array"}
TOOLS = (
    Tool(
        "get_weather",
        "The weather in a city.",
        {"type": "object", "properties": {"city": {"type": "string", "description": "Its name."}}},
    ),
    Tool(
        "save_note",
        "Saves a note.",
        {"type": "object", "properties": {k: {"type": _TYPES.get(k, "object"), "description": k} for k in _VALUES}},
    ),
    Tool("get_time", "The time."),
)
QUESTION = Message("user", ("What is the weather in Oslo?",))
OSLO, LIMA = ExpectedCall("get_weather", {"city": "Oslo"}), ExpectedCall("get_weather", {"city": "Lima"})
_PIECE = re.compile(rf"(?s){MARKER.pattern}|\w+|.")


def standard_turns(family: Family) -> Iterator[tuple[str, Reading]]:
    yield "an answer", Reading(text="It is sunny.")
    if family.reasoning:
        yield "reasoning and an answer", Reading(reasoning="No tool is needed.", text="It is sunny.")
    if family.call_patterns:
        yield "one call", Reading(calls=(OSLO,))
        yield "two calls", Reading(calls=(OSLO, LIMA))
        yield "no arguments", Reading(calls=(ExpectedCall("get_time"),))
        values = _WITHOUT_NULL if family.arguments.codec == "elements" else _VALUES
        yield "values of every type", Reading(calls=(ExpectedCall("save_note", values),))
    if family.reasoning and family.call_patterns:
        yield "reasoning and a call", Reading(reasoning="I need the weather.", calls=(OSLO,))


def written_by_spec(family: Family, name: str, turn: Reading) -> Sample:
    output = write_reasoning(family, turn.reasoning) if turn.reasoning else ""
    output += open_answer(family) + turn.text if turn.text else write_calls(family, _with_ids(turn, 0))
    return Sample(name, output, TOOLS, turn)


def as_history(turn: Reading, step: int = 0) -> tuple[Message, ...]:
    """The turn, and the results or the user's message that follow it."""
    calls = _with_ids(turn, step)
    results = [Message("tool", (f"zqnext{call.id}",), call_id=call.id, name=call.name) for call in calls]
    return Message("assistant", (turn.text,), turn.reasoning, calls), *(results or [Message("user", ("zqnext",))])


def written_by_template(template: Template, turn: Reading) -> tuple[str, list[str]] | None:
    """The prompt ahead of the turn, and the generations in it: some formats end one at every call.

    None if no stop word ends the turn.
    """
    before, after = (
        template.render(Request(model="", messages=messages, tools=TOOLS, thinking=bool(turn.reasoning)))
        for messages in ((QUESTION,), (QUESTION, *as_history(turn)))
    )
    # What precedes the question may move as the history grows, so the two prompts are lined up at it.
    before, after = (prompt.partition(QUESTION.text)[2] for prompt in (before, after))
    shared = common_start(before, after)
    family, written = template.family, after[len(shared) :].partition("zqnext")[0]
    generations = split_at_stops(family, written)[:-1]
    if not generations and family.answer and turn.text:  # a history may close an answer with its wrapper alone
        closer = literal(spellings(family.answer)[0][-1:])
        generations = [written.rpartition(closer)[0]] if closer in written else []
    return (shared, generations) if generations else None


def common_start(left: str, right: str) -> str:
    """It never ends inside a marker or a word."""
    end = 0
    for one, other in zip(_PIECE.finditer(left), _PIECE.finditer(right), strict=False):
        if one[0] != other[0]:
            break
        end = one.end()
    return left[:end]


def _with_ids(turn: Reading, step: int) -> tuple[ToolCall, ...]:
    return tuple(ToolCall(f"check0{step}0{at}", call.name, call.arguments) for at, call in enumerate(turn.calls))
