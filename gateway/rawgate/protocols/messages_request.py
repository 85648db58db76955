"""Decodes a request to Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import SUMMARY, Attachment, Image, Json, Message, Part, Request, ResponseFormat, ToolCall
from rawgate.protocols import base, chat_request
from rawgate.protocols.base import Name, TokenLimit, typed
from rawgate.protocols.chat_request import SamplingFields
from rawgate.protocols.messages_tools import Choice, Declared, Toolbox

UNSUPPORTED = chat_request.UNSUPPORTED | dict.fromkeys(("container", "response_format"), ())
_TURN_BLOCKS = {"thinking": "assistant", "tool_use": "assistant", "tool_result": "user"}

_Content = str | list[Json]
_Blocks = list[tuple[str, Json, str]]  # each block's type, itself and its place in the request


class _Block(Struct):
    type: Name


class _Text(Struct):
    text: str | None = None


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
    tool_changes: list[Json] | None = None


class _Edit(Struct):
    type: Name
    keep: Any = None


class _Management(Struct):
    edits: list[_Edit] | None = None


class _Thinking(Struct):
    type: Name
    budget_tokens: TokenLimit | None = None


class _Format(Struct):
    type: Literal["json_schema"]
    schema: Json


class _Output(Struct):
    effort: str | None = None
    format: _Format | None = None


class _Message(Struct):
    role: Literal["system", "user", "assistant"]
    content: _Content | None = None
    output_config: _Output | None = None


class Body(SamplingFields, kw_only=True):
    model: Name
    messages: Annotated[list[_Message], Meta(min_length=1)]
    system: _Content | None = None
    max_tokens: Annotated[int, Meta(ge=0)] | None = None
    tools: list[Declared] | None = None
    tool_choice: Choice | None = None
    context_management: _Management | None = None
    mcp_servers: list[Json] | None = None
    thinking: _Thinking | None = None
    output_config: _Output | None = None
    output_format: _Format | None = None  # the earlier spelling
    stop_sequences: list[str] | None = None
    stream: bool | None = None
    chat_template_kwargs: Json | None = None


def decode(raw: Json) -> Request:
    base.refuse_fields(raw, UNSUPPORTED)
    body = typed(raw, Body)
    toolbox = Toolbox(body.tools or [])
    if body.mcp_servers:
        toolbox.left_out.append("mcp_servers")
    messages = _Reader(toolbox).history(body)
    asked = body.tool_choice or Choice()
    tools, choice = toolbox.settle(asked)
    output = body.output_config or _Output()
    wanted = output.format or body.output_format
    request = Request(
        model=body.model,
        messages=messages,
        tools=tools,
        tools_left_out=tuple(dict.fromkeys(toolbox.left_out)),
        tool_choice=choice,
        parallel_calls=not asked.disable_parallel_tool_use,
        response_format=ResponseFormat(wanted.schema) if wanted else None,
        sampling=body.sampling(),
        max_tokens=1 if body.max_tokens == 0 else body.max_tokens,  # backends read 0 as no limit
        only_warms=body.max_tokens == 0,
        max_reasoning_tokens=body.thinking.budget_tokens if body.thinking else None,
        stop=base.stop_words(body.stop_sequences or body.stop),
        thinking=body.thinking.type != "disabled" if body.thinking else None,
        thinking_is_opt_in=True,
        reasoning_effort=_effort(body),
        keep_reasoning=_keeps_reasoning(body.context_management or _Management()),
        template_kwargs=body.chat_template_kwargs or {},
        stream=bool(body.stream),
    )
    return base.continued(request)


def _effort(body: Body) -> str | None:
    """A system message may change it."""
    outputs = [body.output_config, *(message.output_config for message in body.messages)]
    return next((output.effort for output in reversed(outputs) if output and output.effort), None)


def _keeps_reasoning(management: _Management) -> bool | None:
    for edit in management.edits or ():
        if edit.type.startswith("clear_thinking") and edit.keep in ("all", {"type": "all"}):
            return True
    return None


class _Reader:
    """Reads blocks in order, since some of them change the tools."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    def history(self, body: Body) -> tuple[Message, ...]:
        system = [Message("system", self._parts(body.system, "system"))] if body.system else []
        turns: list[Message] = []
        for index, message in enumerate(body.messages):
            at = f"messages[{index}].content"
            if message.content is None and message.output_config is None:
                raise InvalidRequest(f"`{at}` is missing.", at)
            blocks = _blocks(message.content or [], at)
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
        """Tool results are messages of their own, ahead of whatever else the user says."""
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
                call = typed(block, _Call, at)
                calls.append(ToolCall(call.id, call.name, base.past_arguments(call.input)))
            elif kind == "tool_result":
                results.append(self._result(typed(block, _Result, at), at))
            else:
                parts += self._read(kind, block, at)
        yield from results
        if parts or not results:
            yield Message(message.role, tuple(parts), "\n".join(thoughts), tuple(calls))

    def _result(self, result: _Result, at: str) -> Message:
        parts = self._parts(base.result_content(result.content) or [], f"{at}.content")
        if result.is_error:
            parts = (base.FAILED, *parts)
        return Message("tool", parts, call_id=result.tool_use_id)

    def _parts(self, content: _Content, at: str) -> tuple[Part, ...]:
        return tuple(part for block in _blocks(content, at) for part in self._read(*block))

    def _read(self, kind: str, block: Json, at: str) -> tuple[Part, ...]:
        match kind:
            case "text":
                return (typed(block, _Text, at).text or "",)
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
            case "compaction":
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
