"""Makes a task of a turn of the audit log: with its tools, its results, and what its mark says to expect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rawgate.audit.entry import Entry
from rawgate.audit.marks import Mark, RightCall
from rawgate.audit.turns import start_of_turn
from rawgate.commands.evaluation import expectations
from rawgate.commands.evaluation.trial import Made, calls_in
from rawgate.core.patterns import fits
from rawgate.core.request import Json, Message
from rawgate.guards.results import has_failed
from rawgate.guards.sources import Sources
from rawgate.protocols.chat import Chat
from rawgate.schemas.checker import checker_for
from rawgate.suites.answers import as_json

_SPARE_STEPS = 3
_USUAL_STEPS = 8
_NO_REPLY = {"calls": [], "answer": {"$not": expectations.ANY_WORDS}}


@dataclass(frozen=True)
class _Step:
    """A call that the model made, and its result."""

    call: Made
    pattern: Json  # for this call and those that mean the same
    result: str | None

    @property
    def has_failed(self) -> bool:
        return has_failed(Message("tool", (self.result or "",)))


def task_of(entry: Entry, mark: Mark | None, *, whole_turn: bool) -> Json:
    """A turn that did not come to an answer has no results to go on with, so its task is its last request."""
    request = dict(entry.stored["request"])
    request.pop("model", None)
    messages = request.pop("messages")
    tools = request.pop("tools", [])
    reply = entry.stored["reply"]["message"] if entry.reply else None
    is_answered = reply is not None and not reply.get("tool_calls")
    is_whole = whole_turn and is_answered and "continue_final_message" not in request
    start = (start_of_turn(entry.messages) or len(messages)) if is_whole else len(messages)
    run = _Run(messages, start, reply, tools, request)
    task = {
        "id": entry.record.request_id,
        "tags": [mark.verdict] if mark else [],
        "note": mark.note if mark else "",
        "messages": messages[:start],
        "tools": tools,
        "request": request,
        "results": run.results(mark.calls if mark else ()),
        "max_steps": run.max_steps,
        "expect": run.when_wrong(mark.calls) if mark and mark.verdict == "wrong" else run.when_good(),
    }
    return {key: value for key, value in task.items() if value}


class _Run:
    """What the model did from `start` on."""

    def __init__(self, messages: list[Json], start: int, reply: Json | None, tools: list[Json], request: Json) -> None:
        self._reply = reply
        self._answer: str = (reply or {}).get("content") or ""
        self._format = request.get("response_format")
        self._schemas = {tool["function"]["name"]: tool["function"].get("parameters") or {} for tool in tools}
        self._history = _decoded(messages)
        self._steps: list[_Step] = []
        self._replies = 0
        everything = [*messages, reply or {}]
        for index in range(start, len(everything)):
            self._replies += everything[index].get("role") == "assistant"
            if everything[index].get("tool_calls"):
                self._add_steps(everything, index)

    @property
    def max_steps(self) -> int | None:
        steps = self._replies + _SPARE_STEPS
        return steps if steps > _USUAL_STEPS else None

    def results(self, right: Sequence[RightCall]) -> list[Json]:
        """A right call that was never made has no real result, and gets a bare acknowledgement."""
        real = [step.pattern | {"result": step.result} for step in self._offered() if step.result is not None]
        if not real:
            return []
        return real + [self._pattern(call) | {"result": "OK"} for call in right if not self._has_made(call)]

    def when_good(self) -> Json:
        if self._reply is None:
            return {"unlike": _NO_REPLY}
        expect = self._calls()
        if self._reply.get("tool_calls"):
            return expect
        if self._format:
            return expect | self._json_answer()
        return expect | {"answer": expectations.answer_pattern(self._answer, self._history)}

    def when_wrong(self, right: Sequence[RightCall]) -> Json:
        if not right:
            return {"unlike": self._what_went_wrong()}
        expect: Json = {"calls": [self._pattern(call) for call in right], "allow_other_calls": True}
        if all(map(self._has_made, right)):
            return expect | {"unlike": self._what_went_wrong()}
        named = {call.name for call in right}
        mistaken = [step for step in self._steps if step.call.name in named and not self._is_right(step, right)]
        if mistaken:  # making the right call as well is no cure
            expect["unlike"] = {"calls": [mistaken[0].pattern], "allow_other_calls": True, "allow_invalid_calls": True}
        return expect

    def _what_went_wrong(self) -> Json:
        """Nobody has said what, so the likeliest part is blamed: an apology, made-up figures, or else the calls."""
        if self._reply is None:
            return _NO_REPLY
        invented = expectations.facts_in(self._answer, self._history, "none")
        if not self._reply.get("tool_calls"):
            if self._format or not self._answer.strip():
                return {"answer": {"$like": self._answer.strip()}, "allow_invalid_calls": True}
            if expectations.is_apology(self._answer):
                return {"answer": expectations.APOLOGY, "allow_invalid_calls": True}
            if invented:
                return {"answer": expectations.all_of(invented), "allow_invalid_calls": True}
        if not self._schemas:
            return {"answer": {"$like": self._answer.strip()}}
        facts = [] if self._reply.get("tool_calls") else expectations.facts_in(self._answer, self._history, "result")
        return self._calls() | ({"answer": expectations.all_of(facts)} if facts else {})

    def _calls(self) -> Json:
        """A call that failed and was put right, or that was only repeated, is allowed but not required."""
        offered = self._offered()
        needed: list[Json] = []
        for index, step in enumerate(offered):
            later = [other for other in offered[index + 1 :] if other.call.name == step.call.name]
            is_corrected = step.has_failed and any(not other.has_failed for other in later)
            if not is_corrected and not any(other.call == step.call for other in later):
                needed.append(step.pattern)
        expect: Json = {"calls": needed}
        if len(needed) < len(self._steps):
            expect["allow_other_calls"] = True
        if not all(self._is_valid(step.call) for step in self._steps):
            expect["allow_invalid_calls"] = True
        return expect

    def _json_answer(self) -> Json:
        schema = (self._format or {}).get("json_schema", {}).get("schema", {"type": "object"})
        expect = {} if checker_for(schema, formats=True).flaws else {"schema": schema}
        value = as_json(self._answer)
        pattern = value and isinstance(value, dict) and expectations.arguments_pattern(value, schema, self._sources())
        if pattern and "$equals" not in pattern:
            return expect | {"answer": pattern}
        return expect | {"answer": expectations.answer_pattern(self._answer, self._history)}

    def _add_steps(self, messages: list[Json], index: int) -> None:
        sources = Sources(_decoded(messages[:index]))
        results = _results_after(messages, index)
        for place, call in enumerate(calls_in(messages[index])):
            pattern: Json = {"name": call.name}
            if isinstance(call.arguments, dict):
                schema = self._schemas.get(call.name, {})
                pattern["arguments"] = expectations.arguments_pattern(call.arguments, schema, sources)
            self._steps.append(_Step(call, pattern, results[place]))

    def _offered(self) -> list[_Step]:
        return [step for step in self._steps if step.call.name in self._schemas]

    def _sources(self) -> Sources:
        return Sources(self._history)

    def _pattern(self, right: RightCall) -> Json:
        """A person chose these values, so each must match, and further arguments are free."""
        if right.arguments is None:
            return {"name": right.name}
        given = {key: {"$equals": value} for key, value in right.arguments.items()}
        return {"name": right.name, "arguments": {"$has": given}}

    def _is_right(self, step: _Step, right: Sequence[RightCall]) -> bool:
        patterns = [self._pattern(call) for call in right if call.name == step.call.name]
        return any("arguments" not in each or fits(each["arguments"], step.call.arguments) for each in patterns)

    def _has_made(self, right: RightCall) -> bool:
        return any(self._is_right(step, [right]) for step in self._steps)

    def _is_valid(self, call: Made) -> bool:
        if call.name not in self._schemas or not isinstance(call.arguments, dict):
            return False
        return not checker_for(self._schemas[call.name], formats=False).finding(call.arguments)


def _decoded(messages: list[Json]) -> tuple[Message, ...]:
    return Chat({"model": "any", "messages": messages}).request.messages


def _results_after(messages: list[Json], index: int) -> list[str | None]:
    """For each call of this message, by id or else in order. An agent's reminder joins the result before it."""
    ids = []
    texts: list[str] = []
    for message in messages[index + 1 :]:
        if message.get("role") == "tool":
            ids.append(message.get("tool_call_id"))
            texts.append(_text(message["content"]))
        elif message.get("role") in ("user", "system") and texts:
            texts[-1] += f"\n\n{_text(message['content'])}"
        else:
            break
    results: list[str | None] = []
    for place, call in enumerate(messages[index]["tool_calls"]):
        found = ids.index(call["id"]) if ids.count(call["id"]) == 1 else place
        results.append(texts[found] if found < len(texts) else None)
    return results


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", f"[{part.get('type')}]") for part in content)
    return content or ""
