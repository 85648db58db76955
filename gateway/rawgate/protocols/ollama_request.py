"""Decodes requests to Ollama's `/api/chat` and `/api/generate`."""

from typing import Any

from msgspec import Struct, structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Image, Json, Message, Part, Request, ResponseFormat, Role, ToolCall
from rawgate.protocols import base
from rawgate.protocols.base import Name, refuse_fields, typed
from rawgate.protocols.chat_request import Content, FunctionTool, SamplingFields, read_content, with_results_as_content

# Fields that change the answer, with the values that do not. Go clients send every field, with its zero value.
_UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    "template": ("",),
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
    think: bool | int | str | None = None  # a number is a budget of tokens
    options: Json | None = None


class _Function(Struct):
    name: Name
    arguments: Any = None


class _Call(Struct):
    function: _Function
    id: str | None = None


class _Message(Struct):
    role: str
    content: Content = None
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
    suffix: str | None = None
    system: str | None = None
    images: list[str] | None = None
    raw: bool | None = None


def decode_chat(body: Json) -> Request:
    refuse_fields(body, _UNSUPPORTED | {"suffix": ("",)})
    fields = typed(with_results_as_content(body), _Chat)
    functions = [tool.function for tool in fields.tools or ()]
    request = structs.replace(
        _request(fields),
        messages=tuple(_message(message, index) for index, message in enumerate(fields.messages or ())),
        tools=tuple(base.tool(each.name, each.description, each.parameters, each.strict) for each in functions),
    )
    if request.response_format:  # Ollama's grammar begins a new value whatever came before
        return request
    return base.continued(request)


def decode_generate(body: Json) -> Request:
    refuse_fields(body, _UNSUPPORTED)
    fields = typed(body, _Generate)
    request = _request(fields)
    if fields.suffix:
        _refuse_beside(body, "suffix", "system", "images", "raw")
        return structs.replace(request, raw_prompt=fields.prompt or "", suffix=fields.suffix)
    if not fields.prompt and not fields.images:
        return request
    if fields.raw:
        _refuse_beside(body, "raw", "system", "images")
        return structs.replace(request, raw_prompt=fields.prompt)
    system = (Message("system", (fields.system,)),) if fields.system else ()
    question = Message("user", _after_images(fields.images, (fields.prompt or "",)))
    return structs.replace(request, messages=(*system, question))


def _refuse_beside(body: Json, given: str, *others: str) -> None:
    for name in others:
        if body.get(name):
            raise InvalidRequest(f"With `{given}`, `{name}` would have no effect. Leave out one of them.", name)


def is_load(request: Request) -> bool:
    """With nothing to answer, a request asks Ollama to load or unload the model."""
    return not request.messages and not request.unfinished and request.raw_prompt is None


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
        thinking=bool(fields.think) if isinstance(fields.think, int) else None,
        max_reasoning_tokens=_budget(fields.think),
        reasoning_effort=fields.think if isinstance(fields.think, str) else None,
        stream=fields.stream is not False,
        asked_window=options.num_ctx,
    )


def _budget(think: bool | int | str | None) -> int | None:
    if type(think) is int and think > 0:
        return think
    return None


def _format(wanted: str | Json | None) -> ResponseFormat | None:
    if isinstance(wanted, dict):
        return ResponseFormat(wanted or None)
    if wanted and wanted != "json":
        raise InvalidRequest('`format` must be "json" or a JSON schema, as an object.', "format")
    return ResponseFormat() if wanted else None


def _message(message: _Message, index: int) -> Message:
    at = f"messages[{index}]"
    spelled = message.role.lower()
    if spelled not in _ROLES:
        raise InvalidRequest(f"`{at}.role` must be one of {', '.join(_ROLES)}.", f"{at}.role")
    role = _ROLES[spelled]
    if message.tool_calls and role != "assistant":
        raise InvalidRequest(f"`{at}`: only an assistant makes tool calls.", f"{at}.tool_calls")
    parts, thoughts = read_content(message.content, index)
    return Message(
        role=role,
        parts=_after_images(message.images, parts),
        reasoning=message.thinking or thoughts,
        calls=tuple(
            ToolCall(call.id or "", call.function.name, base.past_arguments(call.function.arguments))
            for call in message.tool_calls or ()
        ),
        call_id=message.tool_call_id or "" if role == "tool" else "",
        name=message.tool_name or message.name or "" if role == "tool" else "",
    )


def _after_images(images: list[str] | None, parts: tuple[Part, ...]) -> tuple[Part, ...]:
    """Ollama puts a message's images ahead of its text."""
    return (*map(_image, images or ()), *filter(None, parts))


def _image(data: str) -> Part:
    # Go's decoder skips the line breaks that `base64` writes.
    return base.image_at(data) if ":" in data[:10] else Image("".join(data.split()))
