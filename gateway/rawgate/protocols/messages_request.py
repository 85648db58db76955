"""Decodes a request to Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from rawgate.core import jsontext
from rawgate.core.errors import InvalidRequest
from rawgate.core.request import (
    Attachment,
    Image,
    Json,
    Message,
    Part,
    Request,
    ResponseFormat,
    Tool,
    ToolCall,
    ToolChoice,
)
from rawgate.protocols import base, chat_request
from rawgate.protocols.base import Name, TokenLimit, typed
from rawgate.protocols.chat_request import SamplingFields

UNSUPPORTED = chat_request.UNSUPPORTED | dict.fromkeys(("container", "response_format"), ())
_FAILED = "Error: the tool call failed."
_TURN_BLOCKS = {"thinking": "assistant", "tool_use": "assistant", "tool_result": "user"}

_Content = str | list[Json]
_Blocks = list[tuple[str, Json, str]]  # each block's type, itself and its place in the request


class _Block(Struct):
    type: Name


class _Text(Struct):
    text: str


class _Thought(Struct):
    thinking: str


class _Call(Struct):
    name: Name
    id: str = ""
    input: Any = None


class _Result(Struct):
    tool_use_id: str
    content: _Content | None = None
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


class _Message(Struct):
    role: Literal["system", "user", "assistant"]
    content: _Content


class _Tool(Struct):
    type: Name | None = None
    name: Name | None = None
    description: str | None = None
    input_schema: Json | None = None
    input_examples: list[Json] | None = None
    strict: bool | None = None

    @property
    def is_hosted(self) -> bool:
        """Anthropic's own tools come without a schema, whoever runs them."""
        return self.type not in (None, "custom") and self.input_schema is None


class _Choice(Struct):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: Name | None = None
    disable_parallel_tool_use: bool | None = None


class _Thinking(Struct):
    type: Name
    budget_tokens: TokenLimit | None = None


class _Format(Struct):
    type: Literal["json_schema"]
    schema: Json


class _Output(Struct):
    effort: str | None = None
    format: _Format | None = None


class Body(SamplingFields, kw_only=True):
    model: Name
    messages: Annotated[list[_Message], Meta(min_length=1)]
    system: _Content | None = None
    max_tokens: TokenLimit | None = None
    tools: list[_Tool] | None = None
    tool_choice: _Choice | None = None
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
    tools, choice, output = body.tools or [], body.tool_choice or _Choice(), body.output_config or _Output()
    thinking, wanted = body.thinking or _Thinking("disabled"), output.format or body.output_format
    hosted = [tool.type or "" for tool in tools if tool.is_hosted] + ["mcp_servers"] * bool(body.mcp_servers)
    system = [Message("system", _parts(body.system, "system"))] if body.system else []
    turns = (turn for i, message in enumerate(body.messages) for turn in _turns(message, f"messages[{i}].content"))
    return Request(
        model=body.model,
        messages=(*system, *turns),
        tools=tuple(_tool(tool, f"tools[{i}]") for i, tool in enumerate(tools) if not tool.is_hosted),
        tools_left_out=tuple(dict.fromkeys(hosted)),
        tool_choice=_choice(choice, tools),
        parallel_calls=not choice.disable_parallel_tool_use,
        response_format=ResponseFormat(wanted.schema) if wanted else None,
        sampling=body.sampling(),
        max_tokens=body.max_tokens,
        max_reasoning_tokens=thinking.budget_tokens,
        stop=base.stop_words(body.stop_sequences or body.stop),
        thinking=thinking.type != "disabled",
        reasoning_effort=output.effort,
        template_kwargs=body.chat_template_kwargs or {},
        stream=bool(body.stream),
    )


def _tool(tool: _Tool, at: str) -> Tool:
    if tool.name is None:
        raise InvalidRequest(f"`{at}.name` is missing.", f"{at}.name")
    if tool.input_schema is None:
        raise InvalidRequest(f"`{at}.input_schema` is missing.", f"{at}.input_schema")
    examples = [f"Example input: {jsontext.dumps(example)}" for example in tool.input_examples or ()]
    return base.tool(tool.name, "\n".join(filter(None, (tool.description, *examples))), tool.input_schema, tool.strict)


def _choice(choice: _Choice, tools: list[_Tool]) -> ToolChoice:
    if choice.type == "auto" or choice.type == "none":
        return ToolChoice(choice.type)
    if choice.type == "tool" and choice.name is None:
        raise InvalidRequest("`tool_choice.name` is missing.", "tool_choice.name")
    allowed = [tool for tool in tools if choice.type == "any" or tool.name == choice.name]
    if allowed and all(tool.is_hosted for tool in allowed):
        raise InvalidRequest(
            f"`tool_choice` forces a call to `{allowed[0].type}`, a hosted tool that rawgate cannot run. "
            "Offer a tool with an `input_schema` in its place.",
            "tool_choice",
        )
    return ToolChoice("required", (choice.name,) if choice.type == "tool" and choice.name else None)


def _turns(message: _Message, at: str) -> Iterator[Message]:
    """Tool results are messages of their own, ahead of whatever else the user says."""
    parts: list[Part] = []
    thoughts, calls, results = [], [], []
    for kind, block, place in _blocks(message.content, at):
        if _TURN_BLOCKS.get(kind, message.role) != message.role:
            raise InvalidRequest(f"`{place}`: a `{kind}` block needs the role `{_TURN_BLOCKS[kind]}`.", place)
        if kind == "thinking":
            thoughts.append(typed(block, _Thought, place).thinking)
        elif kind == "tool_use":
            call = typed(block, _Call, place)
            calls.append(ToolCall(call.id, call.name, base.past_arguments(call.input)))
        elif kind == "tool_result":
            results.append(_result(typed(block, _Result, place), place))
        else:
            parts += _read(kind, block, place)
    yield from results
    if parts or not results:
        yield Message(message.role, tuple(parts), "\n".join(thoughts), tuple(calls))


def _result(result: _Result, at: str) -> Message:
    parts = _parts(result.content or [], f"{at}.content")
    # No chat template has a place for the flag, so it is said in words.
    return Message("tool", (_FAILED, *parts) if result.is_error else parts, call_id=result.tool_use_id)


def _blocks(content: _Content, at: str) -> _Blocks:
    if isinstance(content, str):
        return [("text", {"text": content}, at)]
    return [(typed(block, _Block, f"{at}[{i}]").type, block, f"{at}[{i}]") for i, block in enumerate(content)]


def _parts(content: _Content, at: str) -> tuple[Part, ...]:
    return tuple(part for block in _blocks(content, at) for part in _read(*block))


def _read(kind: str, block: Json, at: str) -> tuple[Part, ...]:
    match kind:
        case "text":
            return (typed(block, _Text, at).text,)
        case "image":
            source = typed(block, _Media, at).source
            return (Image(source.data) if source.data else Attachment(f"image given by {source.type}"),)
        case "document":
            return _document(typed(block, _Media, at), at)
        case "search_result":
            found = typed(block, _SearchResult, at)
            return (*filter(None, (found.title, found.source)), *_parts(found.content, f"{at}.content"))
        case "tool_reference":
            return (f"The tool `{typed(block, _ToolReference, at).tool_name}` is available.",)
    return (Attachment(kind),)


def _document(document: _Media, at: str) -> tuple[Part, ...]:
    source, heading = document.source, filter(None, (document.title, document.context))
    content = source.data if source.type == "text" else source.content
    if content is None:
        return (*heading, Attachment("document"))
    return (*heading, *_parts(content, f"{at}.source.content"))
