"""One trial of a task: the model is asked, and given scripted results, until it stops calling."""

import time
from typing import Any

import msgspec
from msgspec import Struct, field

from rawgate.commands.evaluation.endpoint import Endpoint, EndpointReply, Refused
from rawgate.core.patterns import fits
from rawgate.core.request import Json
from rawgate.suites.task import CallPattern, ScriptedResult, Task


class Transcript(Struct, kw_only=True):
    messages: list[Json] = field(default_factory=list)  # those that follow the task's own
    finish_reason: str | None = None
    error: str | None = None
    error_code: str | None = None
    prompt_tokens: int | None = 0  # None if a step did not report them
    completion_tokens: int | None = 0
    seconds: float = 0
    call_probability: float | None = None  # of the first reply, where a gateway weighed it


class Made(Struct, frozen=True):
    """A call that the model made. Arguments that are not JSON stay text."""

    name: str
    arguments: Any

    def fits(self, wanted: CallPattern | ScriptedResult) -> bool:
        return self.name == wanted.name and (wanted.arguments is None or fits(wanted.arguments, self.arguments))

    def __str__(self) -> str:
        return f"{self.name}({as_text(self.arguments)})"


def attempt(task: Task, model: str, endpoint: Endpoint) -> Transcript:
    """Raises Unavailable."""
    transcript, unused = Transcript(), list(task.results)
    body = {**task.request, "model": model} | ({"tools": task.tools} if task.tools else {})
    for _ in range(task.max_steps):
        started = time.monotonic()
        try:
            reply = endpoint.chat(body | {"messages": [*task.messages, *transcript.messages]})
        except Refused as refusal:
            transcript.error, transcript.error_code = str(refusal), refusal.code
            transcript.prompt_tokens = transcript.completion_tokens = None
            transcript.seconds += time.monotonic() - started
            break
        message = _add(transcript, reply)
        if not (message.get("tool_calls") and task.results):
            break
        for sent, call in zip(message["tool_calls"], calls_in(message), strict=True):
            transcript.messages.append(
                {"role": "tool", "tool_call_id": sent["id"], "content": _result(call, task, unused)}
            )
    return transcript


def calls_in(message: Json) -> list[Made]:
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    return [Made(function.get("name") or "", _decoded(function.get("arguments", ""))) for function in functions]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def _add(transcript: Transcript, reply: EndpointReply) -> Json:
    message = {key: value for key, value in reply.message.items() if value not in (None, [])}
    message["role"] = "assistant"
    for index, call in enumerate(message.get("tool_calls", ())):
        call["id"] = call.get("id") or f"call{len(transcript.messages):03}{index:02}"
    if not transcript.messages:
        transcript.call_probability = reply.call_probability
    transcript.messages.append(message)
    transcript.finish_reason = reply.finish_reason
    transcript.prompt_tokens = _sum(transcript.prompt_tokens, reply.prompt_tokens)
    transcript.completion_tokens = _sum(transcript.completion_tokens, reply.completion_tokens)
    transcript.seconds += reply.seconds
    return message


def _sum(total: int | None, more: int | None) -> int | None:
    return None if total is None or more is None else total + more


def _decoded(arguments: Any) -> Any:
    try:
        return msgspec.json.decode(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except (msgspec.MsgspecError, RecursionError):
        return arguments


def _result(call: Made, task: Task, unused: list[ScriptedResult]) -> str:
    """Results that fit the same call are given in turn, and the last of them from then on."""
    if fresh := next((scripted for scripted in unused if call.fits(scripted)), None):
        unused.remove(fresh)
        return as_text(fresh.result)
    again = next((scripted for scripted in reversed(task.results) if call.fits(scripted)), None)
    return as_text(again.result if again else {"error": f"There is no result for {call}."})
