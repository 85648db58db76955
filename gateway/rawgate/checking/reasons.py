"""Says why an output was not read as expected, and which key of the spec decides that."""

from collections.abc import Iterator

from rawgate.checking.reading import ExpectedCall, Reading, Sample, events_of, quoted
from rawgate.core.request import ToolCall
from rawgate.families.spec import Family
from rawgate.parsing.events import BrokenCall
from rawgate.parsing.writing import write_calls, write_reasoning


def why(family: Family, sample: Sample, got: Reading) -> str:
    return next(_reasons(family, sample, got), "")


def _reasons(family: Family, sample: Sample, got: Reading) -> Iterator[str]:
    """The cause that explains most comes first."""
    expected = sample.expected
    if got.reasoning != expected.reasoning:
        yield _of_reasoning(family, expected, got)
    if len(got.calls) < len(expected.calls) or got.broken > expected.broken:
        yield _of_lost_calls(family, sample)
    if len(got.calls) > len(expected.calls) or got.broken < expected.broken:
        yield "the output has a whole call, as `call` describes one, where none was expected"
    for wanted, read in zip(expected.calls, got.calls, strict=False):
        if str(wanted) != str(read):
            yield _of_call(family, wanted, read)
    if got.text.strip() == expected.text.strip():
        yield "the text differs only in the whitespace around it, which is dropped beside a marker and kept elsewhere"
    elif expected.text in got.text:
        extra = got.text.replace(expected.text, " ", 1) if expected.text else got.text
        keys = "`stop`, `answer`, `section`, `separator` or `ignore`"
        yield f"no key accounts for {quoted(extra.strip())}, so it is read as text. A marker belongs under {keys}"
    else:
        yield "some of the text is taken for a marker. Look for its words under `ignore`, `answer` and `call`"


def _of_reasoning(family: Family, expected: Reading, got: Reading) -> str:
    if not family.reasoning:
        return "the spec has no `reasoning` pattern"
    block = quoted(write_reasoning(family, "..."))
    if not got.reasoning:
        return f"nothing opens the reasoning, neither the output nor the end of its `prompt`. The spec has {block}"
    if expected.reasoning in got.reasoning:
        return f"the reasoning does not close where it was expected to. The spec has {block}"
    return f"reasoning is what stands between the markers of {block}"


def _of_lost_calls(family: Family, sample: Sample) -> str:
    if not family.call_patterns:
        return "the spec has no `call` pattern"
    if not sample.tools:
        return "no tool is offered, so nothing is read as a call. List the tools under `tools` in the cases file"
    cause = "the output does not begin a call as `call`, `section` and `separator` say"
    for event in events_of(family, sample):
        if isinstance(event, BrokenCall):
            cause = f"a call begins but cannot be read: {event.problem.rstrip('.')}"
            break
    if not sample.expected.calls:
        return cause
    calls = [ToolCall("call00000", call.name, call.arguments) for call in sample.expected.calls]
    try:
        return f"{cause}. The spec would write {quoted(write_calls(family, calls))}"
    except (TypeError, ValueError):  # YAML has values that JSON lacks
        return cause


def _of_call(family: Family, wanted: ExpectedCall, read: ExpectedCall) -> str:
    if wanted.name != read.name:
        return f"the name is read as {quoted(read.name)}. Check what stands around `$name`, or `keys.name`"
    where = "`arguments.pair`" if family.arguments.pair else "`arguments` and `keys.arguments`"
    if wanted.arguments.keys() != read.arguments.keys():
        return f"other argument names are read than were expected. Check {where}"
    key = next(key for key in wanted.arguments if _shown(wanted, key) != _shown(read, key))
    if type(wanted.arguments[key]) is type(read.arguments[key]):
        return f"`{key}` has another value in the output, or {where} takes part of it for a marker"
    decides = "The tool's schema decides a tagged value's type" if family.arguments.pair else "Quotes make a string"
    return f"`{key}` is read as another type. {decides}, and YAML gives a type to an expected value without quotes"


def _shown(call: ExpectedCall, key: str) -> str:
    return str(ExpectedCall("", {key: call.arguments[key]}))
