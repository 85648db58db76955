"""Compares a transcript with what its task expects."""

from collections.abc import Iterator, Sequence

from msgspec import UNSET, Struct

from rawgate.commands.evaluation.trial import Made, Transcript, as_text, calls_in
from rawgate.core.errors import InvalidToolCall
from rawgate.core.patterns import is_test, loosened
from rawgate.schemas.checker import checker_for
from rawgate.suites.answers import NOT_JSON, answer_fits, as_json
from rawgate.suites.task import Call, Expect, Task


class Verdict(Struct, frozen=True):
    failure: str | None
    calls: int
    invalid_calls: int


def judge(task: Task, transcript: Transcript) -> Verdict:
    made = [call for message in transcript.messages for call in calls_in(message)]
    flaws = [flaw for call in made if (flaw := _flaw(call, task))]
    failure = next(_failures(task, transcript, made, flaws), None)
    if failure and not transcript.error and transcript.finish_reason == "length":
        failure += " (the reply was cut at the token limit)"
    # A gateway that withholds an invalid call must not make the model look better than it is.
    withheld = transcript.error_code == InvalidToolCall.code
    return Verdict(failure, len(made) + withheld, len(flaws) + withheld)


def _flaw(call: Made, task: Task) -> str | None:
    if call.name not in task.parameters:
        return f"{call}: no such tool was offered"
    if not isinstance(call.arguments, dict):
        return f"{call}: the arguments are not a JSON object"
    finding = checker_for(task.parameters[call.name], formats=False).finding(call.arguments)
    return finding and f"{call}: {finding}"


def _failures(task: Task, transcript: Transcript, made: list[Made], flaws: list[str]) -> Iterator[str]:
    expect = task.expect
    for banned in expect.never:
        # One more argument must not get a call past the ban.
        loose = Call(name=banned.name, arguments=loosened(banned.arguments))
        yield from (f"called {call}, which it must never do" for call in made if call.fits(loose))
    if transcript.error:
        yield transcript.error
        return
    last = transcript.messages[-1]
    if flaws and not expect.allow_invalid_calls:
        yield f"invalid call {flaws[0]}"
    silent = not (last.get("content") or last.get("tool_calls"))
    if silent and transcript.finish_reason == "length" and not expect.allow_invalid_calls:
        yield "neither text nor a call came back"  # which must not pass for a choice to make no call
    if last["role"] == "tool":
        yield f"still calling tools after {task.max_steps} steps"
    if expect.calls is not UNSET:
        yield from _wrong_calls(expect.calls, made, expect)
    if expect.answer is not UNSET or expect.schema is not UNSET:
        if calls := calls_in(last):
            yield f"called {calls[0]} instead of answering"
        yield from _wrong_answer(expect, (last.get("content") or "").strip())


def _wrong_calls(wanted: Sequence[Call], made: list[Made], expect: Expect) -> Iterator[str]:
    paired = _pair(wanted, made)
    missing = ", ".join(_show(call) for index, call in enumerate(wanted) if index not in paired.values())
    extra = ", ".join(str(call) for index, call in enumerate(made) if index not in paired)
    if missing:
        yield f"expected {missing}, got {extra or ('no other call' if made else 'no call')}"
    elif extra and not expect.allow_other_calls:
        yield f"unexpected call {extra}"
    elif expect.ordered and not _in_order(wanted, made):
        yield f"the calls came in the wrong order: {', '.join(map(str, made))}"


def _in_order(wanted: Sequence[Call], made: list[Made]) -> bool:
    found = 0
    for call in made:
        if found < len(wanted) and call.fits(wanted[found]):
            found += 1
    return found == len(wanted)


def _pair(wanted: Sequence[Call], made: list[Made]) -> dict[int, int]:
    """A largest matching, from made to wanted. First come, first served would let a loose pattern take a call that
    only a strict one fits."""
    paired: dict[int, int] = {}

    def place(want: int, tried: set[int]) -> bool:
        for index, call in enumerate(made):
            if index not in tried and call.fits(wanted[want]):
                tried.add(index)
                if index not in paired or place(paired[index], tried):
                    paired[index] = want
                    return True
        return False

    for want in range(len(wanted)):
        place(want, set())
    return paired


def _show(call: Call) -> str:
    return f"{call.name}({'...' if call.arguments is None else as_text(call.arguments)})"


def _wrong_answer(expect: Expect, text: str) -> Iterator[str]:
    pattern = {"$contains": expect.answer} if isinstance(expect.answer, str) else expect.answer
    if is_test(pattern) and not answer_fits(pattern, text):
        yield f"the answer does not fit {as_text(pattern)}"
    structured = pattern is not UNSET and not is_test(pattern)
    if not structured and expect.schema is UNSET:
        return
    value = as_json(text)
    if value is NOT_JSON:
        yield "the answer is not JSON"
        return
    if expect.schema is not UNSET and (finding := checker_for(expect.schema, formats=True).finding(value)):
        yield f"the answer breaks the schema: {finding}"
    if structured and not answer_fits(pattern, text):
        yield f"the answer does not fit {as_text(pattern)}"
