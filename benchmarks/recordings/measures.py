"""Takes one recorded run through the parser and the guards, and says what each did."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.recordings.loaders import Run
from benchmarks.recordings.references import are_equal, is_marked, reference

from rawgate.config.keys import ModelConfig
from rawgate.core.events import Text
from rawgate.core.request import Message
from rawgate.families.library import Library
from rawgate.guards.doubts import with_doubts
from rawgate.guards.leftovers import Markup
from rawgate.guards.steps import Steps
from rawgate.parsing.events import BrokenCall, ParsedCall
from rawgate.parsing.markup.markers import answer_markers
from rawgate.parsing.parser import Parser

_FAMILIES = Library()
_DEFAULTS = ModelConfig()
_STAND_IN = "qwen2.5"  # the format in which a turn is written out, where its raw text was not kept


@dataclass(frozen=True)
class Finding:
    measure: str
    outcome: str
    case: dict[str, Any] | None = None  # what to read, unless the outcome is the ordinary one


def findings(run: Run) -> Iterator[Finding]:
    for sent, turn in run.turns():
        yield from _of_turn(run, sent, turn)
    if run.passed is not None:
        yield _loop(run)


def _of_turn(run: Run, sent: Sequence[Message], turn: Message) -> Iterator[Finding]:
    output = turn.text if run.family else _written(turn)
    if not output.strip():
        return
    family = _FAMILIES[run.family or _STAND_IN]
    parser = Parser(family, run.tools, "", foreign=True)
    events = parser.feed(output) + parser.close(False)
    calls = with_doubts(events, sent, erased=False)
    text = "".join(event.text for event in events if isinstance(event, Text))
    case = {"output": output, "read": [_shown(call) for call in calls]}

    yield _reading(output, calls, case)
    for call in calls:
        if isinstance(call, ParsedCall):
            yield Finding("Doubts, by call", call.doubt or "none", case if call.doubt else None)
            yield from (Finding("Recoveries", recovery, case) for recovery in call.recoveries)
    yield from (Finding("Recoveries", recovery, case) for recovery in parser.recoveries)
    if text.strip():
        markup = Markup(answer_markers(family), family.reasoning or "", run.tools, [tool.name for tool in run.tools])
        found = markup.leftover(text, sent)
        measure = "Leftovers, in words beside a call" if calls else "Leftovers, in answers"
        if found:
            outcome = f"{found.kind}, perhaps only shown" if found.is_shown else found.kind
            yield Finding(measure, outcome, case | {"from": text[found.start :][:200]})
        else:
            yield Finding(measure, "none")


def _written(turn: Message) -> str:
    objects = [json.dumps({"name": call.name, "arguments": call.arguments}, ensure_ascii=False) for call in turn.calls]
    return "\n".join([turn.text, *(f"<tool_call>\n{each}\n</tool_call>" for each in objects)])


def _shown(call: ParsedCall | BrokenCall) -> Any:
    return [call.name, call.arguments] if isinstance(call, ParsedCall) else call.problem


def _reading(output: str, calls: Sequence[ParsedCall | BrokenCall], case: dict[str, Any]) -> Finding:
    if not is_marked(output):
        return Finding("Outputs with no call marker", "read as calls" if calls else "text", case if calls else None)
    reader, expected = reference(output)
    measure = f"Outputs with a call marker: {reader}"
    read = [(call.name, call.arguments) for call in calls if isinstance(call, ParsedCall)]
    if len(read) < len(calls):
        return Finding(measure, "reported as broken", case)
    if not read:
        return Finding(measure, "text", case)
    if expected is None:
        return Finding(measure, "read", case)
    if are_equal(read, expected):
        return Finding(measure, "read the same", None if reader == "strict JSON" else case)
    return Finding(measure, "read otherwise", case)


def _loop(run: Run) -> Finding:
    measure = f"Loop guard, in runs that {'passed' if run.passed else 'failed'}"
    for sent, turn in run.turns():
        cycle = turn.calls and Steps(sent).cycle(turn.calls, _DEFAULTS.polling_tools, _DEFAULTS.max_polls)
        if cycle:
            return Finding(measure, "fires", {"cycle": cycle.names, "message": len(sent), "result": sent[-1].text})
    return Finding(measure, "quiet")
