"""Reads the input items of a request to OpenAI's Responses API."""

import base64
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from rawgate.core import model_json
from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Attachment, Json, Message, Part, Role, ToolCall
from rawgate.protocols import base, fields
from rawgate.protocols.base import Name, typed
from rawgate.protocols.content import Content, read_content, read_text
from rawgate.protocols.responses_tools import Toolbox, Update

_PACKED = "rawgate:"  # begins an `encrypted_content` of our own
# Calls of OpenAI's own tools that a client runs, and the field that holds their arguments.
_OWN_CALLS = {
    "apply_patch_call": "operation",
    "shell_call": "action",
    "local_shell_call": "action",
    "tool_search_call": "arguments",
}


class _Item(Struct):
    type: Name | None = None
    call_id: str | None = None


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant"]
    content: Content = None
    name: str | None = None


class _Thought(Struct):
    summary: Content = None
    content: Content = None
    encrypted_content: str | None = None


class _Call(Struct):
    name: Name
    namespace: str | None = None
    arguments: Any = None


class _Result(Struct):
    output: Any
    call_id: str | None = None
    name: str | None = None
    is_error: bool | None = None


class _OwnResult(Struct):
    output: str | list[Json] | None = None
    status: str | None = None


class _MoreTools(Struct):
    tools: list[Json]


class _Reminder(Struct):
    current_time: str


class _Deadline(Struct):
    deadline: str


class _Update(Struct):
    tools: Update | None = None


def pack(reasoning: str) -> str:
    """Encodes reasoning as an `encrypted_content`. It hides nothing: the same reply holds the text."""
    return _PACKED + base64.b64encode(reasoning.encode()).decode()


def is_unfinished(item: Json) -> bool:
    return item.get("role") == "assistant" and item.get("status") in ("in_progress", "incomplete")


def read_history(items: list[tuple[str, Json]], tools: Toolbox) -> list[Message]:
    """Reads the items, each with its place in the request. The toolbox follows what they load and remove."""
    messages: list[Message] = []
    has_replied = False
    was_unfinished = False
    for at, item in items:
        if item.get("type") == "additional_tools" and not has_replied:
            tools.list_too(typed(item, _MoreTools, at).tools, f"{at}.tools")
            continue
        message = _item(item, at, tools)
        if was_unfinished and item.get("role") == "assistant" and _is_words(messages[-1]) and _is_words(message):
            message = Message("assistant", (messages.pop().text + message.text,))  # it goes on, even inside a word
        was_unfinished = is_unfinished(item) and message.role == "assistant"
        if message.role != "system" or message.parts:
            messages.append(message)
        has_replied |= message.role == "assistant"
    return list(_turns(messages))


def _is_words(message: Message) -> bool:
    return bool(message.parts) and all(isinstance(part, str) for part in message.parts)


def _turns(items: list[Message]) -> Iterator[Message]:
    """The model wrote its reasoning, text and calls as one turn, and must see them as one."""
    for role, run in _runs(items):
        if role != "assistant":
            yield from run
        elif any(item.parts or item.reasoning or item.calls for item in run):
            yield Message(
                role,
                parts=tuple(part for item in run for part in item.parts if part),
                reasoning="\n".join(item.reasoning for item in run if item.reasoning),
                calls=tuple(call for item in run for call in item.calls),
                name=next((item.name for item in run if item.name), ""),
            )


def _runs(items: list[Message]) -> list[tuple[Role, list[Message]]]:
    """Neighbours of one role, until another speaker is named."""
    runs: list[tuple[Role, list[Message]]] = []
    speaker = ""
    for item in items:
        is_other = bool(speaker and item.name) and item.name != speaker
        if not runs or runs[-1][0] != item.role or is_other:
            runs.append((item.role, []))
            speaker = ""
        runs[-1][1].append(item)
        speaker = item.name or speaker
    return runs


def _item(item: Json, at: str, tools: Toolbox) -> Message:
    head = typed(item, _Item, at)
    kind = head.type or "message"
    call_id = head.call_id or ""
    match kind:
        case "message":
            message = fields.read("message", item, _Message, at)
            role = "system" if message.role == "developer" else message.role
            parts, thoughts = read_content(message.content, f"{at}.content")
            return Message(role, parts, thoughts, name=message.name or "")
        case "reasoning":
            return _reasoning(typed(item, _Thought, at), at)
        case "function_call" | "custom_tool_call":
            call = fields.read("call", item, _Call, at)
            arguments = (
                base.past_arguments(call.arguments) if kind == "function_call" else {"input": call.arguments or ""}
            )
            name = tools.name_for(call.namespace, call.name)
            return Message("assistant", calls=(ToolCall(call_id, name, arguments),))
        case "function_call_output" | "custom_tool_call_output":
            return _result(fields.read("message", item, _Result, at), f"{at}.output")
        case "tool_search_output":
            found = tools.load(typed(item, _MoreTools, at).tools, f"{at}.tools")
            return Message("tool", found or ("No tool was found.",), call_id=call_id)
        case "additional_tools":
            return Message("system", tools.load(typed(item, _MoreTools, at).tools, f"{at}.tools"))
        case "configuration_update":
            return Message("system", tools.update(typed(item, _Update, at).tools or Update(), f"{at}.tools"))
        case "compaction" | "compaction_trigger":
            raise InvalidRequest(
                f"rawgate neither writes nor reads OpenAI's compactions, so it cannot honour the `{kind}` at `{at}`. "
                "Leave it out, and send the conversation or a summary of it in `input`.",
                at,
            )
    return _other(kind, item, call_id, at)


def _other(kind: str, item: Json, call_id: str, at: str) -> Message:
    if kind == "current_time_reminder":
        return Message("system", (f"The current time is {typed(item, _Reminder, at).current_time}.",))
    if kind == "reasoning_deadline":
        return Message("system", (f"The deadline for this turn is {typed(item, _Deadline, at).deadline}.",))
    if kind in _OWN_CALLS:
        arguments = base.past_arguments(item.get(_OWN_CALLS[kind]))
        return Message("assistant", calls=(ToolCall(call_id, kind.removesuffix("_call"), arguments),))
    if kind.removesuffix("_output") in _OWN_CALLS:
        return Message("tool", _own_result(typed(item, _OwnResult, at)), call_id=call_id)
    if kind.endswith("_output"):
        return Message("tool", (Attachment(kind),), call_id=call_id)
    return Message("assistant" if kind.endswith("_call") else "user", (Attachment(kind),))


def _result(result: _Result, at: str) -> Message:
    parts, _ = read_content(base.result_content(result.output), at)
    if result.is_error:
        parts = (base.FAILED, *parts)
    return Message("tool", parts, call_id=result.call_id or "", name=result.name or "")


def _own_result(result: _OwnResult) -> tuple[Part, ...]:
    text = model_json.dumps(result.output) if isinstance(result.output, list) else result.output
    if result.status == "failed":
        return (base.FAILED, text or "")
    return (text or result.status or "",)


def _reasoning(thought: _Thought, at: str) -> Message:
    text = _unpack(thought.encrypted_content or "")
    text = text or read_text(thought.content, f"{at}.content") or read_text(thought.summary, f"{at}.summary")
    if thought.encrypted_content and not text:
        return Message("assistant", (Attachment("encrypted reasoning"),))
    return Message("assistant", reasoning=text)


def _unpack(content: str) -> str:
    if not content.startswith(_PACKED):
        return ""
    try:
        return base64.b64decode(content.removeprefix(_PACKED), validate=True).decode()
    except ValueError:
        return ""
