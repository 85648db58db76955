"""A request and its reply as Chat Completions writes them, whichever protocol carried them."""

from rawgate.core import model_json
from rawgate.core.events import Reply
from rawgate.core.request import (
    Definition,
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

_IMAGE_TYPES = {"/9j/": "jpeg", "R0lG": "gif", "UklG": "webp"}  # by how their base64 begins


def request_fields(request: Request) -> Json:
    """A body that can be posted again."""
    messages = (*request.messages, request.unfinished) if request.unfinished else request.messages
    fields = {
        "model": request.model,
        "messages": [_message(message) for message in messages],
        "continue_final_message": True if request.unfinished else None,
        "tools": [_tool(tool) for tool in request.tools] or None,
        "tool_choice": _choice(request.tool_choice) if request.tools else None,
        "parallel_tool_calls": None if request.parallel_calls else False,
        "response_format": request.response_format and _format(request.response_format),
        "n": request.choices if request.choices > 1 else None,
        "max_tokens": request.max_tokens,
        "max_reasoning_tokens": request.max_reasoning_tokens,
        "stop": request.stop or None,
        "enable_thinking": request.thinking,
        "reasoning_effort": request.reasoning_effort,
        "preserve_thinking": request.keep_reasoning,
        "chat_template_kwargs": request.template_kwargs or None,
        **request.samplers,
    }
    return {key: value for key, value in fields.items() if value is not None} | request.sampling.given()


def reply_fields(reply: Reply) -> Json:
    calls = tuple(event.call for event in reply.calls)
    message = Message("assistant", (reply.text,) if reply.text else (), reply.reasoning, calls)
    fields: Json = {"message": _message(message), "finish_reason": reply.finish.reason}
    if reply.later_choices:
        fields["later_choices"] = [reply_fields(choice) for choice in reply.later_choices]
    return fields


def _message(message: Message) -> Json:
    more = {
        "reasoning": message.reasoning,
        "tool_calls": [_call(call) for call in message.calls],
        "tool_call_id": message.call_id,
        "name": message.name,
    }
    return {"role": message.role, "content": _content(message)} | {key: value for key, value in more.items() if value}


def _content(message: Message) -> str | list[Json] | None:
    match message.parts:
        case ():
            return None if message.calls else ""
        case (str(text),):
            return text
    return [_part(part) for part in message.parts]


def _part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Image):
        kind = _IMAGE_TYPES.get(part.data[:4], "png")
        return {"type": "image_url", "image_url": {"url": f"data:image/{kind};base64,{part.data}"}}
    if isinstance(part, Definition):
        return {"type": "text", "text": part.text}
    return {"type": part.kind}


def _tool(tool: Tool) -> Json:
    fields = {"name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": tool.strict}
    return {"type": "function", "function": fields}


def _call(call: ToolCall) -> Json:
    arguments = call.arguments if isinstance(call.arguments, str) else model_json.dumps(call.arguments)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _choice(choice: ToolChoice) -> str | Json:
    if choice.names is None or choice.mode == "none":
        return choice.mode
    named = [{"type": "function", "function": {"name": name}} for name in choice.names]
    if choice.mode == "required" and len(named) == 1:
        return named[0]
    return {"type": "allowed_tools", "allowed_tools": {"mode": choice.mode, "tools": named}}


def _format(wanted: ResponseFormat) -> Json:
    if wanted.schema is None:
        return {"type": "json_object"}
    named = {"name": "answer", "schema": wanted.schema}
    if wanted.description:
        named["description"] = wanted.description
    return {"type": "json_schema", "json_schema": named}
