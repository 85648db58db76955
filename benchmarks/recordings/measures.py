"""Takes one recorded run through the parser and the guards, and says what each did."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.recordings.loaders import Run
from benchmarks.recordings.references import identity, is_marked, readings

from rawgate.config.keys import ModelConfig
from rawgate.core.events import Text
from rawgate.core.request import Json, Message
from rawgate.families.library import Library
from rawgate.guards.doubts import with_doubts
from rawgate.guards.leftovers import Markup
from rawgate.guards.results import has_failed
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
    case: Json | None = None  # what to read, unless the outcome is the ordinary one


def findings(run: Run) -> Iterator[Finding]:
    for sent, turn in run.turns():
        output = turn.text if run.family else _written(turn)
        if output.strip():
            yield from _of_output(run, sent, output)
        elif run.family:
            yield Finding("Outputs with no call marker", "empty")
    if run.passed is not None:
        yield _of_loops(run)
    if run.errors is not None:
        yield from (_of_result(each, each.call_id in run.errors) for each in run.messages if each.role == "tool")


def _written(turn: Message) -> str:
    objects = [json.dumps({"name": call.name, "arguments": call.arguments}, ensure_ascii=False) for call in turn.calls]
    return "\n".join([turn.text, *(f"<tool_call>\n{each}\n</tool_call>" for each in objects)])


def _of_output(run: Run, sent: Sequence[Message], output: str) -> Iterator[Finding]:
    family = _FAMILIES[run.family or _STAND_IN]
    parser = Parser(family, run.tools, "", foreign=True)
    events = parser.feed(output) + parser.close(cut=False)
    calls = with_doubts(events, sent, erased=False)
    text = "".join(event.text for event in events if isinstance(event, Text))
    case = {"output": output}

    yield _of_marker(output, calls, case)
    expected = readings(output)
    for call in calls:
        if isinstance(call, ParsedCall):
            yield from _of_call(call, expected, case | {"call": [call.name, call.arguments]})
    yield from (Finding("Recoveries", recovery, case) for recovery in parser.recoveries)
    if not text.strip():
        return
    markup = Markup(answer_markers(family), family.reasoning or "", run.tools, [tool.name for tool in run.tools])
    found = markup.leftover(text, sent)
    measure = "Leftovers, in words beside a call" if calls else "Leftovers, in answers"
    if found:
        yield Finding(measure, found.kind, case | {"from": text[found.start :][:200]})
    else:
        yield Finding(measure, "none")


def _of_marker(output: str, calls: Sequence[ParsedCall | BrokenCall], case: Json) -> Finding:
    marked = is_marked(output)
    measure = "Outputs with a call marker" if marked else "Outputs with no call marker"
    problems = [call.problem for call in calls if isinstance(call, BrokenCall)]
    if problems:
        return Finding(measure, "a call is broken", case | {"problems": problems})
    is_odd = marked != bool(calls)
    return Finding(measure, "read as calls" if calls else "text", case if is_odd else None)


def _of_call(call: ParsedCall, expected: dict[str, str], case: Json) -> Iterator[Finding]:
    reader = expected.get(identity(call.name, call.arguments), "neither")
    yield Finding("Calls read", f"equal to {reader}", None if reader == "strict JSON" else case)
    yield Finding("Doubts, by call", call.doubt or "none", case if call.doubt else None)
    yield from (Finding("Recoveries", recovery, case) for recovery in call.recoveries)


def _of_loops(run: Run) -> Finding:
    """The recorded model got no note, so a run in which the guard fires again need not have been ended."""
    measure = f"Loop guard, in runs that {'passed' if run.passed else 'failed'}"
    cycles = []
    for sent, turn in run.turns():
        cycle = turn.calls and Steps(sent).cycle(turn.calls, _DEFAULTS.polling_tools, _DEFAULTS.max_polls)
        if cycle:
            cycles.append({"tools": cycle.names, "message": len(sent)})
    if not cycles:
        return Finding(measure, "quiet")
    return Finding(measure, "fires once" if len(cycles) == 1 else "fires again", {"cycles": cycles})


def _of_result(result: Message, is_error: bool) -> Finding:
    failed = has_failed(result)
    measure = "Results that are errors" if is_error else "Results that are no errors"
    case = None if failed == is_error else {"result": result.text}
    return Finding(measure, "read as a failure" if failed else "read as a success", case)
