"""Decodes a request to OpenAI's Chat Completions API. Ollama's has the same messages and tools."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Json, Message, Request, Tool, ToolCall, ToolChoice
from rawgate.protocols import base, fields
from rawgate.protocols.base import Choices, Described, Grammar, Name, TokenLimit, TopLogprobs, typed
from rawgate.protocols.content import Content, read_content, read_images
from rawgate.protocols.settings import Settings, limited, read_settings, wanted_logprobs

_KINDS = ("function", "custom")


class _Call(Struct):
    name: Name
    arguments: Any = None
    id: str | None = None


class _Thought(Struct):
    thinking: str | None = None
    text: str | None = None
    summary: str | None = None


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Any = None
    images: list[str] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    thinking_blocks: list[_Thought] | None = None  # LiteLLM's
    reasoning_details: list[_Thought] | None = None  # OpenRouter's
    tool_calls: list[Json] | None = None
    function_call: Json | None = None
    tool_call_id: str | None = None
    is_error: bool | None = None
    name: str | None = None
    tool_name: str | None = None
    # Asks for this message to be continued, as DeepSeek's and Moonshot's APIs spell it.
    prefix: bool | None = None
    partial: bool | None = None


class _Function(Described, kw_only=True):
    name: Name
    parameters: Json | None = None


class _CustomFormat(Struct):
    grammar: Grammar | None = None


class _Custom(Described, kw_only=True):
    name: Name
    format: _CustomFormat | None = None


class _Kind(Struct):
    type: Literal["function", "custom"] = "function"


class _Named(Struct):
    name: Name


class _Allowed(Struct):
    tools: list[Json]
    mode: Literal["auto", "required"] = "auto"


class _Choice(Struct):
    type: Literal["function", "custom", "allowed_tools"] = "function"
    function: _Named | None = None
    custom: _Named | None = None
    allowed_tools: _Allowed | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class Conversation(Settings, kw_only=True):
    messages: list[Json] | None = None
    system: Content = None
    tools: list[Json] | None = None
    tool_choice: Literal["none", "auto", "required", "any", ""] | _Choice | None = None

    def request(self) -> Request:
        messages = [_message(message, f"messages[{index}]") for index, message in enumerate(self.messages or ())]
        if self.system and messages:
            messages.insert(0, Message("system", read_content(self.system, "system")[0]))
        return structs.replace(
            super().request(),
            messages=tuple(messages),
            tools=tuple(_tool(tool, f"tools[{index}]") for index, tool in enumerate(self.tools or ())),
            tool_choice=_choice(self.tool_choice),
        )


class Body(Conversation, kw_only=True):
    messages: Annotated[list[Json], Meta(min_length=1)]
    max_tokens: TokenLimit | None = None
    max_completion_tokens: TokenLimit | None = None
    n: Choices | None = None
    logprobs: bool | None = None
    top_logprobs: TopLogprobs | None = None
    stream_options: _StreamOptions | None = None
    continue_final_message: bool | None = None
    add_generation_prompt: bool | None = None

    @property
    def continues(self) -> bool:
        last = self.messages[-1]
        return bool(self.continue_final_message or last.get("prefix") or last.get("partial"))

    @property
    def custom_tools(self) -> set[str]:
        tools = enumerate(self.tools or ())
        return {_tool(tool, f"tools[{index}]").name for index, tool in tools if _is_custom(tool)}


def read(raw: Json) -> Body:
    return read_settings(raw, Body)


def decode(body: Body) -> Request:
    request = limited(body.request(), body.max_completion_tokens or body.max_tokens)
    request = structs.replace(request, choices=body.n or 1, logprobs=wanted_logprobs(body.logprobs, body.top_logprobs))
    if not body.continues:
        if body.add_generation_prompt is False:
            raise InvalidRequest(
                "`add_generation_prompt` can be false only beside `continue_final_message`.", "add_generation_prompt"
            )
        return request
    last = request.messages[-1]
    if last.role != "assistant" or last.calls:
        raise InvalidRequest(
            "Only a final assistant message without tool calls can be continued. End `messages` with one, "
            "or leave out `continue_final_message`, `prefix` and `partial`.",
            "messages",
        )
    return base.continued(request)


def _is_custom(tool: Json) -> bool:
    """Whether this is OpenAI's free-text tool. Anthropic has the same word for a tool with a schema."""
    return tool.get("type") == "custom" and "input_schema" not in tool


def _tool(given: Json, at: str) -> Tool:
    _require_name(given, typed(given, _Kind, at).type, at)
    if _is_custom(given):
        custom = fields.read("tool", given, _Custom, at, _KINDS)
        return base.free_text_tool(custom.name, custom.about, custom.format.grammar if custom.format else None)
    function = fields.read("tool", given, _Function, at, _KINDS)
    return base.tool(function.name, function.about, function.parameters, function.strict)


def _require_name(given: Json, kind: str, at: str) -> None:
    """Refuses a tool or a call with no name. Other APIs put the name and the rest beside `type`, and not under it."""
    if "name" in given:
        return
    if given.get(kind) is None:
        raise InvalidRequest(f"`{at}.{kind}` is missing.", f"{at}.{kind}")
    typed(given[kind], _Named, f"{at}.{kind}")


def _message(given: Json, at: str) -> Message:
    message = fields.read("message", given, _Message, at)
    is_result = message.role in ("tool", "function")
    content = base.result_content(message.content) if is_result else message.content
    if not isinstance(content, str | None):
        content = typed(content, list[Json | str], f"{at}.content")
    parts, thoughts = read_content(content, f"{at}.content")
    if message.images:  # Ollama puts them ahead of the text
        parts = (*read_images(message.images), *parts)
    if message.refusal:
        parts = (*parts, message.refusal)
    if message.is_error:
        parts = (base.FAILED, *parts)
    return Message(
        role="system" if message.role == "developer" else "tool" if message.role == "function" else message.role,
        parts=parts,
        reasoning=message.reasoning or thoughts or _joined(message.thinking_blocks or message.reasoning_details),
        calls=_calls(message, at),
        call_id=message.tool_call_id or "" if is_result else "",
        name=message.tool_name or message.name or "",
    )


def _joined(thoughts: list[_Thought] | None) -> str:
    return "\n".join([thought.thinking or thought.text or thought.summary or "" for thought in thoughts or ()])


def _calls(message: _Message, at: str) -> tuple[ToolCall, ...]:
    if not message.tool_calls and not message.function_call:
        return ()
    if message.role != "assistant":
        raise InvalidRequest(f"`{at}`: only an assistant makes tool calls.", f"{at}.tool_calls")
    calls = message.tool_calls or [{"function": message.function_call}]
    return tuple([_call(call, f"{at}.tool_calls[{index}]") for index, call in enumerate(calls)])


def _call(given: Json, at: str) -> ToolCall:
    is_custom = bool(given.get("custom"))
    _require_name(given, "custom" if is_custom else "function", at)
    call = fields.read("call", given, _Call, at, _KINDS)
    arguments = {"input": call.arguments or ""} if is_custom else base.past_arguments(call.arguments)
    return ToolCall(call.id or "", call.name, arguments)


def _choice(choice: Literal["none", "auto", "required", "any", ""] | _Choice | None) -> ToolChoice:
    if not isinstance(choice, _Choice):
        return ToolChoice("required" if choice == "any" else choice or "auto")
    if choice.allowed_tools:
        allowed = enumerate(choice.allowed_tools.tools)
        names = [_tool(tool, f"tool_choice.allowed_tools.tools[{index}]").name for index, tool in allowed]
        return ToolChoice(choice.allowed_tools.mode, tuple(names))
    named = choice.function or choice.custom
    if named:
        return ToolChoice("required", (named.name,))
    raise InvalidRequest(f"`tool_choice.{choice.type}` is missing.", "tool_choice")
