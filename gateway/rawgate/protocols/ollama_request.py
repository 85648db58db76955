"""Decodes requests to Ollama's `/api/chat` and `/api/generate`."""

from typing import Any

from msgspec import Struct, structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Image, Json, Message, Part, Request, ResponseFormat, Role, ToolCall
from rawgate.protocols import base
from rawgate.protocols.base import Name, refuse_fields, typed
from rawgate.protocols.chat_request import FunctionTool, SamplingFields

# Fields that change the answer, with the values that do not. Go clients send every field, with its zero value.
_UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    "template": ("",),
    "suffix": ("",),
    "context": ([],),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "_debug_render_only": (False,),
}
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}


class _Options(SamplingFields, kw_only=True):
    """What is not named here, such as `num_gpu`, never reaches a backend."""

    num_ctx: int | None = None
    num_predict: int | None = None


class _Common(Struct, kw_only=True):
    model: Name
    stream: bool | None = None
    format: str | Json | None = None
    think: bool | str | None = None
    options: Json | None = None


class _Function(Struct):
    name: Name
    arguments: Any = None


class _Call(Struct):
    function: _Function
    id: str | None = None


class _Message(Struct):
    role: str
    content: str | None = None
    thinking: str | None = None
    images: list[str] | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    name: str | None = None


class _Chat(_Common, kw_only=True):
    messages: list[_Message] | None = None
    tools: list[FunctionTool] | None = None


class _Generate(_Common, kw_only=True):
    prompt: str | None = None
    system: str | None = None
    images: list[str] | None = None
    raw: bool | None = None


def decode_chat(body: Json) -> Request:
    refuse_fields(body, _UNSUPPORTED)
    fields = typed(body, _Chat)
    functions = [tool.function for tool in fields.tools or ()]
    return structs.replace(
        _request(fields),
        messages=tuple(_message(message, f"messages[{index}]") for index, message in enumerate(fields.messages or ())),
        tools=tuple(base.tool(each.name, each.description, each.parameters, each.strict) for each in functions),
    )


def decode_generate(body: Json) -> Request:
    refuse_fields(body, _UNSUPPORTED)
    fields = typed(body, _Generate)
    request = _request(fields)
    if not fields.prompt and not fields.images:
        return request
    if not fields.raw:
        system = (Message("system", (fields.system,)),) if fields.system else ()
        return structs.replace(request, messages=(*system, Message("user", _parts(fields.prompt, fields.images))))
    for name in ("system", "images"):
        if body.get(name):
            raise InvalidRequest(f"With `raw`, only `prompt` reaches the model. Leave out `raw` or `{name}`.", name)
    return structs.replace(request, raw_prompt=fields.prompt)


def is_load(request: Request) -> bool:
    """With nothing to answer, a request asks Ollama to load or unload the model."""
    return not request.messages and request.raw_prompt is None


def _request(fields: _Common) -> Request:
    # Ollama reads every number as a float, so 4096.0 is a window.
    given = {k: int(v) if isinstance(v, float) and v.is_integer() else v for k, v in (fields.options or {}).items()}
    options = typed(given, _Options, "options")
    return Request(
        model=fields.model,
        messages=(),
        response_format=_format(fields.format),
        sampling=options.sampling(),
        max_tokens=max(options.num_predict or 0, 0) or None,  # -1 is no limit, and -2 is the rest of the window
        stop=base.stop_words(options.stop),
        thinking=fields.think if isinstance(fields.think, bool) else None,
        reasoning_effort=fields.think if isinstance(fields.think, str) else None,
        stream=fields.stream is not False,
        asked_window=options.num_ctx,
    )


def _format(wanted: str | Json | None) -> ResponseFormat | None:
    if isinstance(wanted, dict):
        return ResponseFormat(wanted or None)
    if wanted and wanted != "json":
        raise InvalidRequest('`format` must be "json" or a JSON schema, as an object.', "format")
    return ResponseFormat() if wanted else None


def _message(message: _Message, at: str) -> Message:
    spelled = message.role.lower()
    if spelled not in _ROLES:
        raise InvalidRequest(f"`{at}.role` must be one of {', '.join(_ROLES)}.", f"{at}.role")
    role = _ROLES[spelled]
    if message.tool_calls and role != "assistant":
        raise InvalidRequest(f"`{at}`: only an assistant makes tool calls.", f"{at}.tool_calls")
    return Message(
        role=role,
        parts=_parts(message.content, message.images),
        reasoning=message.thinking or "",
        calls=tuple(
            ToolCall(call.id or "", call.function.name, base.past_arguments(call.function.arguments))
            for call in message.tool_calls or ()
        ),
        call_id=message.tool_call_id or "" if role == "tool" else "",
        name=message.tool_name or message.name or "" if role == "tool" else "",
    )


def _parts(text: str | None, images: list[str] | None) -> tuple[Part, ...]:
    """Ollama puts a message's images ahead of its text."""
    return (*map(_image, images or ()), *([text] if text else ()))


def _image(data: str) -> Part:
    # Go's decoder skips the line breaks that `base64` writes.
    return base.image_at(data) if ":" in data[:10] else Image("".join(data.split()))
