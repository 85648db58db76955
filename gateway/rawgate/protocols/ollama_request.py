"""Decodes requests to Ollama's `/api/chat` and `/api/generate`."""

from typing import Any

from msgspec import structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Json, Message, Part, Request
from rawgate.protocols import base
from rawgate.protocols.chat_request import Conversation
from rawgate.protocols.content import read_images
from rawgate.protocols.keep_alive import read_keep_alive
from rawgate.protocols.settings import Settings, limited, read_settings, wanted_logprobs


class _Chat(Conversation, kw_only=True):
    num_ctx: int | None = None
    num_predict: int | None = None
    logprobs: bool | None = None
    top_logprobs: base.TopLogprobs | None = None
    keep_alive: Any = None


class _Generate(Settings, kw_only=True):
    num_ctx: int | None = None
    num_predict: int | None = None
    logprobs: bool | None = None
    top_logprobs: base.TopLogprobs | None = None
    keep_alive: Any = None
    prompt: str | None = None
    suffix: str | None = None
    system: str | None = None
    images: list[str] | None = None
    raw: bool | None = None


def decode_chat(body: Json) -> Request:
    fields = read_settings(_with_whole_numbers(body), _Chat)
    fields.messages = [_with_lower_role(message) for message in fields.messages or ()]
    request = _request(fields)
    messages = tuple(structs.replace(message, parts=_not_empty(message.parts)) for message in request.messages)
    request = structs.replace(request, messages=messages)
    if request.response_format:  # Ollama's grammar begins a new value whatever came before
        return request
    return base.continued(request)


def decode_generate(body: Json) -> Request:
    fields = read_settings(_with_whole_numbers(body), _Generate)
    request = _request(fields)
    if fields.suffix:
        _refuse_beside(fields, "suffix", "system", "images", "documents", "raw")
        return structs.replace(request, raw_prompt=fields.prompt or "", suffix=fields.suffix)
    if not fields.prompt and not fields.images:
        return request
    if fields.raw:
        _refuse_beside(fields, "raw", "system", "images", "documents")
        return structs.replace(request, raw_prompt=fields.prompt)
    system = (Message("system", (fields.system,)),) if fields.system else ()
    question = Message("user", (*read_images(fields.images), *_not_empty((fields.prompt or "",))))
    return structs.replace(request, messages=(*system, question))


def _refuse_beside(fields: _Generate, given: str, *others: str) -> None:
    for name in others:
        if getattr(fields, name):
            raise InvalidRequest(f"With `{given}`, `{name}` would have no effect. Leave out one of them.", name)


def is_load(request: Request) -> bool:
    """Whether the request has nothing to answer, and so asks Ollama to load or unload the model."""
    return not request.messages and not request.unfinished and request.raw_prompt is None


def _request(fields: _Chat | _Generate) -> Request:
    limit = max(fields.num_predict or 0, 0) or None  # -1 is no limit, and -2 is the rest of the window
    request = limited(fields.request(), limit)
    request = structs.replace(request, logprobs=wanted_logprobs(fields.logprobs, fields.top_logprobs))
    keep_alive = read_keep_alive(fields.keep_alive)
    stream = fields.stream is not False
    return structs.replace(request, stream=stream, asked_window=fields.num_ctx, keep_alive=keep_alive)


def _with_whole_numbers(body: Json) -> Json:
    """Turns 4096.0 into 4096, since Ollama reads every option as a float."""
    options = body.get("options")
    if not isinstance(options, dict):
        return body
    return body | {"options": {name: _whole(value) for name, value in options.items()}}


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _with_lower_role(message: Json) -> Json:
    role = message.get("role")
    return message | {"role": role.lower()} if isinstance(role, str) else message


def _not_empty(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    return tuple(filter(None, parts))
