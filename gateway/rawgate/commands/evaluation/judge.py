"""Compares a transcript with what its task expects."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import UNSET, Struct

from rawgate.commands.evaluation.trial import Made, Transcript, as_text, calls_in
from rawgate.core.errors import InvalidToolCall
from rawgate.core.patterns import is_test, loosened
from rawgate.schemas.checker import checker_for
from rawgate.suites.answers import NOT_JSON, answer_fits, answer_mismatch, as_json
from rawgate.suites.items import ItemScore, list_in, score
from rawgate.suites.matching import largest_matching, mismatch, shown
from rawgate.suites.task import CallPattern, Expect, Items, Task


class Judgement(Struct, frozen=True):
    failure: str | None
    calls: int
    invalid_calls: int
    items: ItemScore | None = None


def judge(task: Task, transcript: Transcript) -> Judgement:
    made = [call for message in transcript.messages for call in calls_in(message)]
    flaws = [flaw for call in made if (flaw := _flaw(call, task))]
    failure = next(_failures(task, task.expect, transcript, made, flaws), None)
    if failure and not transcript.error and transcript.finish_reason == "length":
        failure += " (the reply was cut at the token limit)"
    # A gateway that withholds an invalid call must not make the model look better than it is.
    withheld = transcript.error_code == InvalidToolCall.code
    items = task.expect.items
    scored = score(items, _items_of(items, transcript) or []) if items else None
    return Judgement(failure, len(made) + withheld, len(flaws) + withheld, scored)


def _flaw(call: Made, task: Task) -> str | None:
    if call.name not in task.parameters:
        return f"{call}: no such tool was offered"
    if not isinstance(call.arguments, dict):
        return f"{call}: the arguments are not a JSON object"
    finding = checker_for(task.parameters[call.name], formats=False).finding(call.arguments)
    return finding and f"{call}: {finding}"


def _failures(task: Task, expect: Expect, transcript: Transcript, made: list[Made], flaws: list[str]) -> Iterator[str]:
    for banned in expect.never:
        # One more argument must not get a call past the ban.
        loose = CallPattern(name=banned.name, arguments=loosened(banned.arguments))
        yield from (f"called {call}, which it must never do" for call in made if call.fits(loose))
    if transcript.error:
        yield transcript.error
        return
    last = transcript.messages[-1]
    if flaws and not expect.allow_invalid_calls:
        yield f"invalid call {flaws[0]}"
    silent = not (last.get("content") or last.get("tool_calls"))
    is_cut = transcript.finish_reason == "length" and not expect.allow_invalid_calls
    if silent and (is_cut or expect.unlike):
        yield "neither text nor a call came back"  # which must not pass for a choice to make no call
    if last["role"] == "tool":
        yield f"still calling tools after {task.max_steps} steps"
    if expect.calls is not UNSET:
        yield from _wrong_calls(expect.calls, made, expect)
    if expect.judges_answer:
        yield from _wrong_ending(expect, transcript)
    if expect.unlike and not any(_failures(task, expect.unlike, transcript, made, flaws)):
        yield "it did what `unlike` rules out" + f": {task.note}" * bool(task.note)


def _wrong_ending(expect: Expect, transcript: Transcript) -> Iterator[str]:
    last = transcript.messages[-1]
    calls = calls_in(last)
    if calls:
        yield f"called {calls[0]} instead of answering"
    yield from _wrong_answer(expect, (last.get("content") or "").strip())
    if expect.items:
        yield from _wrong_items(expect.items, transcript)


def _items_of(items: Items, transcript: Transcript) -> list[Any] | None:
    answer = transcript.messages[-1].get("content") if transcript.messages else ""
    return list_in(as_json(answer or ""), items.at)


def _wrong_items(items: Items, transcript: Transcript) -> Iterator[str]:
    found = _items_of(items, transcript)
    if found is None:
        yield f"the answer has no JSON list at `{items.at}`" if items.at else "the answer is not JSON with one list"
        return
    scored = score(items, found)
    faults = []
    if scored.recall < items.min_recall:
        faults.append(f"no item fits {shown(scored.missing)}")
    if scored.duplicates:
        faults.append(f"{len(scored.duplicates)} items are duplicates, such as {shown(scored.duplicates[0])}")
    if scored.unwanted and scored.precision < items.min_precision:
        faults.append(f"these items are not wanted: {shown(scored.unwanted)}")
    if faults:
        yield "; ".join(faults)


def _wrong_calls(wanted: Sequence[CallPattern], made: list[Made], expect: Expect) -> Iterator[str]:
    paired = largest_matching(wanted, made, lambda pattern, call: call.fits(pattern))
    missing = [call for index, call in enumerate(wanted) if index not in paired.values()]
    others = [call for index, call in enumerate(made) if index not in paired]
    extra = ", ".join(map(str, others))
    near = next(((want, call) for want in missing for call in others if call.name == want.name), None)
    if near:
        yield f"in the call to {near[0].name}, {mismatch(near[0].arguments, near[1].arguments)}"
    elif missing:
        yield f"expected {', '.join(map(_show, missing))}, got {extra or ('no other call' if made else 'no call')}"
    elif extra and not expect.allow_other_calls:
        yield f"unexpected call {extra}"
    elif expect.ordered and not _in_order(wanted, made):
        yield f"the calls came in the wrong order: {', '.join(map(str, made))}"


def _in_order(wanted: Sequence[CallPattern], made: list[Made]) -> bool:
    found = 0
    for call in made:
        if found < len(wanted) and call.fits(wanted[found]):
            found += 1
    return found == len(wanted)


def _show(call: CallPattern) -> str:
    return f"{call.name}({'...' if call.arguments is None else as_text(call.arguments)})"


def _wrong_answer(expect: Expect, text: str) -> Iterator[str]:
    pattern = {"$contains": expect.answer} if isinstance(expect.answer, str) else expect.answer
    if is_test(pattern) and not answer_fits(pattern, text):
        yield f"the answer does not fit: {answer_mismatch(expect.answer, text)}"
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
        yield f"the answer does not fit: {answer_mismatch(expect.answer, text)}"
