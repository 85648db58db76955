"""Decodes a request to OpenAI's Chat Completions API."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import (
    Attachment,
    Json,
    Message,
    Part,
    Request,
    ResponseFormat,
    Sampling,
    Tool,
    ToolCall,
    ToolChoice,
)
from rawgate.protocols import base
from rawgate.protocols.base import Grammar, Name, Penalty, Probability, Temperature, TokenLimit, TopK

# Fields of OpenAI, vLLM and llama-server that change the answer, with the values that do not.
UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "best_of": (1,),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "logit_bias": ({}, []),
    "modalities": (["text"], []),
    "functions": ([],),
    "function_call": ("none", "auto"),
    "min_tokens": (0,),
    "add_generation_prompt": (True,),
    **dict.fromkeys(("echo", "ignore_eos", "continue_final_message", "use_beam_search"), (False,)),
    **dict.fromkeys(("documents", "stop_token_ids", "bad_words", "allowed_token_ids"), ([],)),
    **dict.fromkeys(("audio", "web_search_options", "chat_template", "grammar", "json_schema", "suffix"), ()),
    **dict.fromkeys(("structured_outputs", "guided_json", "guided_regex", "guided_choice", "guided_grammar"), ()),
}
_CONTINUING = ("continue_final_message", "add_generation_prompt")
_THOUGHTS = ("thinking", "reasoning")


class _Url(Struct):
    url: str


class ContentPart(Struct):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None
    thinking: str | None = None
    image_url: _Url | str | None = None


Content = str | list[ContentPart | str] | None


class _CalledFunction(Struct):
    name: Name
    arguments: Any = None


class _CalledCustom(Struct):
    name: Name
    input: str = ""


class _Call(Struct):
    function: _CalledFunction | None = None
    custom: _CalledCustom | None = None
    id: str | None = None


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Content = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None
    function_call: _CalledFunction | None = None
    tool_call_id: str | None = None
    name: str | None = None
    # Asks for this message to be continued, as DeepSeek's and Moonshot's APIs spell it.
    prefix: bool | None = None
    partial: bool | None = None


class _Function(Struct):
    name: Name
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class FunctionTool(Struct, kw_only=True):
    type: Literal["function"] = "function"
    function: _Function


class _CustomFormat(Struct):
    grammar: Grammar | None = None


class _Custom(Struct):
    name: Name
    description: str | None = None
    format: _CustomFormat | None = None


class _Tool(Struct):
    type: Literal["function", "custom"] = "function"
    function: _Function | None = None
    custom: _Custom | None = None


class _Allowed(Struct):
    tools: list[_Tool]
    mode: Literal["auto", "required"] = "auto"


class _Choice(Struct):
    type: Literal["function", "custom", "allowed_tools"] = "function"
    function: _Function | None = None
    custom: _Custom | None = None
    allowed_tools: _Allowed | None = None


class _JsonSchema(Struct):
    schema: Json | None = None
    description: str | None = None


class _Format(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _JsonSchema | None = None
    schema: Json | None = None  # llama-server's spelling


class _StreamOptions(Struct):
    include_usage: bool | None = None


class SamplingFields(Struct, kw_only=True):
    temperature: Temperature | None = None
    top_p: Probability | None = None
    top_k: TopK | None = None
    min_p: Probability | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    repeat_penalty: Temperature | None = None
    repetition_penalty: Temperature | None = None
    seed: int | None = None
    stop: str | list[str] | None = None

    def sampling(self) -> Sampling:
        return Sampling(
            temperature=self.temperature,
            top_p=self.top_p,
            top_k=self.top_k and max(self.top_k, 0),
            min_p=self.min_p,
            presence_penalty=self.presence_penalty,
            frequency_penalty=self.frequency_penalty,
            repeat_penalty=self.repeat_penalty or self.repetition_penalty or None,
            seed=base.seed32(self.seed),
        )


class Body(SamplingFields, kw_only=True):
    model: Name
    messages: Annotated[list[_Message], Meta(min_length=1)]
    tools: list[_Tool] | None = None
    tool_choice: Literal["none", "auto", "required", "any"] | _Choice | None = None
    parallel_tool_calls: bool | None = None
    response_format: _Format | None = None
    max_tokens: TokenLimit | None = None
    max_completion_tokens: TokenLimit | None = None
    max_reasoning_tokens: TokenLimit | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    chat_template_kwargs: Json | None = None
    reasoning_effort: str | None = None
    # The same hint, as OpenRouter, Anthropic, Ollama and Qwen's API spell it.
    reasoning: Any = None
    thinking: Any = None
    think: Any = None
    enable_thinking: bool | None = None
    preserve_thinking: bool | None = None
    clear_thinking: bool | None = None
    continue_final_message: bool | None = None

    @property
    def continues(self) -> bool:
        last = self.messages[-1]
        return bool(self.continue_final_message or last.prefix or last.partial)

    @property
    def custom_tools(self) -> set[str]:
        return {tool.custom.name for tool in self.tools or () if tool.type == "custom" and tool.custom}


def read(raw: Json) -> Body:
    body = base.typed(with_results_as_content(raw), Body)
    if body.continues:
        raw = {name: value for name, value in raw.items() if name not in _CONTINUING}
    base.refuse_fields(raw, UNSUPPORTED)
    return body


def with_results_as_content(raw: Json) -> Json:
    """The request with each tool's result as text or parts, since agents also send what the tool returned."""
    messages = raw.get("messages")
    if not isinstance(messages, list) or not any(map(_has_json_result, messages)):
        return raw
    messages = list(messages)
    for index, message in enumerate(messages):
        if _has_json_result(message):
            messages[index] = message | {"content": base.result_content(message["content"])}
    return raw | {"messages": messages}


def _has_json_result(message: Any) -> bool:
    if not isinstance(message, dict) or message.get("role") not in ("tool", "function"):
        return False
    return not isinstance(message.get("content"), str | None)


def decode(body: Body) -> Request:
    reasoning = body.reasoning if isinstance(body.reasoning, dict) else {}
    thinking = body.thinking if isinstance(body.thinking, dict) else {}
    switched = thinking["type"] != "disabled" if "type" in thinking else None
    switches = (body.enable_thinking, body.think, body.thinking, switched, reasoning.get("enabled"))
    efforts = (body.reasoning_effort, reasoning.get("effort"), body.think)
    request = Request(
        model=body.model,
        messages=tuple(_message(message, index) for index, message in enumerate(body.messages)),
        tools=tuple(_tool(tool, f"tools[{index}]") for index, tool in enumerate(body.tools or ())),
        tool_choice=_choice(body.tool_choice),
        parallel_calls=body.parallel_tool_calls is not False,
        response_format=_format(body.response_format),
        sampling=body.sampling(),
        max_tokens=body.max_completion_tokens or body.max_tokens,
        max_reasoning_tokens=body.max_reasoning_tokens,
        stop=base.stop_words(body.stop),
        thinking=next((switch for switch in switches if isinstance(switch, bool)), None),
        reasoning_effort=next((effort for effort in efforts if isinstance(effort, str)), None),
        keep_reasoning=_keeps_reasoning(body, thinking),
        template_kwargs=body.chat_template_kwargs or {},
        stream=bool(body.stream),
    )
    if not body.continues:
        return request
    last = request.messages[-1]
    if last.role != "assistant" or last.calls:
        raise InvalidRequest(
            "Only a final assistant message without tool calls can be continued. End `messages` with one, "
            "or leave out `continue_final_message`, `prefix` and `partial`.",
            "messages",
        )
    return base.continued(request)


def _keeps_reasoning(body: Body, thinking: Json) -> bool | None:
    """As Qwen's, Z.ai's and Moonshot's APIs spell it."""
    clears = thinking.get("clear_thinking", body.clear_thinking)
    if isinstance(clears, bool):
        return not clears
    if thinking.get("keep") == "all":
        return True
    return body.preserve_thinking


def _tool(tool: _Tool, at: str) -> Tool:
    if tool.type == "function" and tool.function:
        function = tool.function
        return base.tool(function.name, function.description, function.parameters, function.strict)
    if tool.type == "custom" and tool.custom:
        wanted = tool.custom.format or _CustomFormat()
        return base.free_text_tool(tool.custom.name, tool.custom.description, wanted.grammar)
    raise InvalidRequest(f"`{at}.{tool.type}` is missing.", f"{at}.{tool.type}")


def read_content(content: Content, index: int) -> tuple[tuple[Part, ...], str]:
    """The parts, and the reasoning that stood among them."""
    if not isinstance(content, list):
        return () if content is None else (content,), ""
    thoughts = [part for part in content if isinstance(part, ContentPart) and part.type in _THOUGHTS]
    parts = [_part(part, index) for part in content if isinstance(part, str) or part.type not in _THOUGHTS]
    return tuple(parts), "\n".join(thought.thinking or thought.text or "" for thought in thoughts)


def _message(message: _Message, index: int) -> Message:
    parts, thoughts = read_content(message.content, index)
    calls = message.tool_calls or ([_Call(message.function_call)] if message.function_call else [])
    if calls and message.role != "assistant":
        raise InvalidRequest(
            f"`messages[{index}]`: only an assistant makes tool calls.", f"messages[{index}].tool_calls"
        )
    is_result = message.role in ("tool", "function")
    return Message(
        role="system" if message.role == "developer" else "tool" if message.role == "function" else message.role,
        parts=(*parts, message.refusal) if message.refusal else parts,
        reasoning=message.reasoning or message.reasoning_content or thoughts,
        calls=tuple(_call(call, f"messages[{index}].tool_calls[{place}]") for place, call in enumerate(calls)),
        call_id=message.tool_call_id or "" if is_result else "",
        name=message.name or "" if is_result else "",
    )


def _call(call: _Call, at: str) -> ToolCall:
    if call.custom:
        return ToolCall(call.id or "", call.custom.name, {"input": call.custom.input})
    if call.function is None:
        raise InvalidRequest(f"`{at}.function` is missing.", f"{at}.function")
    return ToolCall(call.id or "", call.function.name, base.past_arguments(call.function.arguments))


def _part(part: ContentPart | str, index: int) -> Part:
    if isinstance(part, str):
        return part
    if part.image_url is not None:
        return base.image_at(part.image_url if isinstance(part.image_url, str) else part.image_url.url)
    if part.text is not None:
        return part.text
    if part.refusal is not None:
        return part.refusal
    if part.type.endswith("text"):
        return ""
    return Attachment(part.type)


def _choice(choice: Literal["none", "auto", "required", "any"] | _Choice | None) -> ToolChoice:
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


def _format(wanted: _Format | None) -> ResponseFormat | None:
    if wanted is None or wanted.type == "text":
        return None
    schema = wanted.json_schema.schema if wanted.json_schema else wanted.schema
    if schema is None and wanted.type == "json_schema":
        raise InvalidRequest("`response_format.json_schema.schema` is missing.", "response_format")
    description = wanted.json_schema and wanted.json_schema.description
    return ResponseFormat(schema, description or "")
