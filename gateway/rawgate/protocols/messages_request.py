"""Decodes a request to Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import SUMMARY, Attachment, Image, Json, Message, Part, Request, ToolCall
from rawgate.protocols import base, fields
from rawgate.protocols.base import Name, typed
from rawgate.protocols.content import read_part
from rawgate.protocols.messages_tools import Choice, Toolbox
from rawgate.protocols.settings import Settings, limited, read_settings

_RUNNING = "The tool call is still running."
_TURN_BLOCKS = {"thinking": "assistant", "tool_use": "assistant", "tool_result": "user"}

_Content = str | list[Json]
_Blocks = list[tuple[str, Json, str]]  # each block's type, itself and its place in the request


class _Block(Struct):
    type: Name


class _Thought(Struct):
    thinking: str


class _Call(Struct):
    name: Name
    id: str = ""
    input: Any = None


class _Result(Struct):
    tool_use_id: str
    content: Any = None
    is_error: bool | None = None
    status: str | None = None


class _Source(Struct):
    type: Name
    data: str | None = None
    content: _Content | None = None


class _Media(Struct):
    source: _Source
    title: str | None = None
    context: str | None = None


class _SearchResult(Struct):
    content: _Content
    source: str = ""
    title: str = ""


class _ToolReference(Struct):
    tool_name: Name


class _Compaction(Struct):
    content: str | None = None
    encrypted_content: str | None = None
    tool_changes: list[Json] | None = None


class _Edit(Struct):
    type: Name
    keep: Any = None


class _Management(Struct):
    edits: list[_Edit] | None = None


class _Effort(Struct):
    effort: str | None = None


class _Message(Struct):
    role: Literal["system", "user", "assistant"]
    content: _Content | None = None
    name: str | None = None
    output_config: Json | None = None
    clear_at: Literal["never", "next_user_message"] | None = None


class Body(Settings, kw_only=True):
    messages: Annotated[list[Json], Meta(min_length=1)]
    system: _Content | None = None
    max_tokens: Annotated[int, Meta(ge=0)] | None = None
    tools: list[Json] | None = None
    tool_choice: Choice | None = None
    context_management: _Management | None = None
    mcp_servers: list[Json] | None = None


def decode(raw: Json) -> Request:
    body = read_settings(raw, Body)
    given = [fields.read("message", each, _Message, f"messages[{index}]") for index, each in enumerate(body.messages)]
    toolbox = Toolbox(body.tools or [])
    if body.mcp_servers:
        toolbox.left_out.append("mcp_servers")
    messages = _Reader(toolbox).history(body.system, given)
    asked = body.tool_choice or Choice()
    tools, choice = toolbox.settle(asked)
    request = limited(body.request(), body.max_tokens)
    request = structs.replace(
        request,
        messages=messages,
        tools=tools,
        tools_left_out=tuple(dict.fromkeys(toolbox.left_out)),
        tool_choice=choice,
        parallel_calls=request.parallel_calls and not asked.disable_parallel_tool_use,
        thinking_is_opt_in=True,
        reasoning_effort=_latest_effort(given) or request.reasoning_effort,
        keep_reasoning=_keeps_reasoning(body.context_management or _Management()) or request.keep_reasoning,
    )
    return base.continued(request)


def _latest_effort(messages: list[_Message]) -> str | None:
    effort = None
    for index, message in enumerate(messages):
        if message.output_config:
            output = fields.read("setting", message.output_config, _Effort, f"messages[{index}].output_config")
            effort = output.effort or effort
    return effort


def _keeps_reasoning(management: _Management) -> bool | None:
    for edit in management.edits or ():
        if edit.type.startswith("clear_thinking") and edit.keep in ("all", {"type": "all"}):
            return True
    return None


class _Reader:
    """Reads blocks in order, since some of them change the tools."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    def history(self, instructions: _Content | None, messages: list[_Message]) -> tuple[Message, ...]:
        system = [Message("system", self._parts(instructions, "system"))] if instructions else []
        last_user = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
        turns: list[Message] = []
        for index, message in enumerate(messages):
            at = f"messages[{index}].content"
            if message.content is None and message.output_config is None:
                raise InvalidRequest(f"`{at}` is missing.", at)
            blocks = _blocks(message.content or [], at)
            if message.role == "system" and message.clear_at == "next_user_message" and index < last_user:
                blocks = [block for block in blocks if block[0] != "text"]
            start = _last_compaction(blocks)
            if start is not None:  # it stands for everything before it
                turns = [self._summary(*blocks[start][1:])]
                blocks = blocks[start + 1 :]
            if blocks or start is None:
                turns += self._turns(message, blocks)
        return (*system, *turns)

    def _summary(self, block: Json, at: str) -> Message:
        compaction = typed(block, _Compaction, at)
        parts: list[Part] = [SUMMARY, compaction.content or ""]
        for index, change in enumerate(compaction.tool_changes or ()):
            parts += self._toolbox.change(change, f"{at}.tool_changes[{index}]")
        return Message("user", tuple(parts))

    def _turns(self, message: _Message, blocks: _Blocks) -> Iterator[Message]:
        """Splits a message. Tool results are messages of their own, ahead of whatever else the user says."""
        parts: list[Part] = []
        thoughts = []
        calls = []
        results = []
        for kind, block, at in blocks:
            if _TURN_BLOCKS.get(kind, message.role) != message.role:
                raise InvalidRequest(f"`{at}`: a `{kind}` block needs the role `{_TURN_BLOCKS[kind]}`.", at)
            if kind == "thinking":
                thoughts.append(typed(block, _Thought, at).thinking)
            elif kind == "tool_use":
                call = fields.read("call", block, _Call, at)
                calls.append(ToolCall(call.id, call.name, base.past_arguments(call.input)))
            elif kind == "tool_result":
                results.append(self._result(fields.read("message", block, _Result, at), at))
            else:
                parts += self._read(kind, block, at)
        yield from results
        if parts or not results:
            yield Message(message.role, tuple(parts), "\n".join(thoughts), tuple(calls), name=message.name or "")

    def _result(self, result: _Result, at: str) -> Message:
        parts = self._parts(base.result_content(result.content) or [], f"{at}.content")
        if result.is_error or result.status == "failed":
            parts = (base.FAILED, *parts)
        elif result.status == "running":
            parts = (*parts, _RUNNING)
        return Message("tool", parts, call_id=result.tool_use_id)

    def _parts(self, content: _Content, at: str) -> tuple[Part, ...]:
        return tuple(part for block in _blocks(content, at) for part in self._read(*block))

    def _read(self, kind: str, block: Json, at: str) -> tuple[Part, ...]:
        match kind:
            case "text" | "input_text" | "output_text" | "image_url" | "input_image":
                return read_part(block, at)
            case "image":
                source = typed(block, _Media, at).source
                return (Image(source.data) if source.data else Attachment(f"image given by {source.type}"),)
            case "document":
                return self._document(typed(block, _Media, at), at)
            case "search_result":
                found = typed(block, _SearchResult, at)
                return (*filter(None, (found.title, found.source)), *self._parts(found.content, f"{at}.content"))
            case "tool_reference":
                return (self._toolbox.offer.load(typed(block, _ToolReference, at).tool_name),)
            case "tool_addition" | "tool_removal":
                return self._toolbox.change(block, at)
            case "compaction" if not typed(block, _Compaction, at).encrypted_content:
                return ()  # one that failed, and has no summary
        return (Attachment(kind),)

    def _document(self, document: _Media, at: str) -> tuple[Part, ...]:
        source = document.source
        heading = filter(None, (document.title, document.context))
        content = source.data if source.type == "text" else source.content
        if content is None:
            return (*heading, Attachment("document"))
        return (*heading, *self._parts(content, f"{at}.source.content"))


def _blocks(content: _Content, at: str) -> _Blocks:
    if isinstance(content, str):
        return [("text", {"text": content}, at)]
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
    return [(typed(block, _Block, f"{at}[{i}]").type, block, f"{at}[{i}]") for i, block in enumerate(content)]


def _last_compaction(blocks: _Blocks) -> int | None:
    places = [index for index, (kind, block, _) in enumerate(blocks) if kind == "compaction" and block.get("content")]
    return max(places, default=None)
