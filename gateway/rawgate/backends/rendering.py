"""Asks a server for the prompt that its own chat route would make of a history."""

from msgspec import Struct, field

from rawgate.backends.base import ANY_WINDOW
from rawgate.backends.http import Http
from rawgate.core import model_json
from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Json, Message, Request, ToolCall


class _Applied(Struct):
    prompt: str


class _Debug(Struct):
    rendered_template: str = ""


class _Chat(Struct):
    debug: _Debug | None = field(default=None, name="_debug_info")


async def render_on_llama_server(http: Http, name: str, request: Request) -> str:
    body = _history(name, request, text_arguments=True)
    if request.thinking is not None:
        body["chat_template_kwargs"] = {"enable_thinking": request.thinking}
    return (await http.fetch(_Applied, "/apply-template", body)).prompt


async def render_on_ollama(http: Http, name: str, request: Request, *, window: int, thinks: bool) -> str:
    """It loads the model first. Another `num_ctx` or `shift` than the engine's would make it load twice."""
    body = _history(name, request, text_arguments=False)
    body |= {"_debug_render_only": True, "stream": False, "truncate": False}
    body["options"] = {"num_predict": 1}  # a release that cannot render would generate
    if window != ANY_WINDOW:
        body["options"]["num_ctx"] = window
        body["shift"] = False
    if thinks and request.thinking is not None:
        body["think"] = request.thinking
    lines = [line async for batch in http.lines("/api/chat", body) for line in batch]  # with no limit on the load
    reply = http.decode(b"\n".join(lines), _Chat)
    if reply.debug is None:
        raise InvalidRequest(f"{http.where} is too old to show its prompts. Upgrade Ollama.", "model")
    return reply.debug.rendered_template


def _history(name: str, request: Request, *, text_arguments: bool) -> Json:
    body: Json = {"model": name, "messages": [_message(message, text_arguments) for message in request.messages]}
    functions = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools]
    if functions:
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    return body


def _message(message: Message, text_arguments: bool) -> Json:
    """With the keys of both servers, since each ignores the other's."""
    entry: Json = {"role": message.role, "content": message.text}
    if message.reasoning:
        entry |= {"thinking": message.reasoning, "reasoning_content": message.reasoning}
    if message.calls:
        entry["tool_calls"] = [_call(call, index, text_arguments) for index, call in enumerate(message.calls)]
    if message.role == "tool":
        entry |= {"tool_call_id": message.call_id, "name": message.name, "tool_name": message.name}
    return entry


def _call(call: ToolCall, index: int, text_arguments: bool) -> Json:
    arguments = model_json.dumps(call.arguments) if text_arguments else call.arguments
    return {"id": call.id, "type": "function", "function": {"index": index, "name": call.name, "arguments": arguments}}
