"""Ollama's API: `POST /api/chat` and `POST /api/generate`."""

import time
from abc import abstractmethod
from datetime import UTC, datetime

import orjson
from msgspec import to_builtins

from rawgate.core import wire
from rawgate.core.errors import GatewayError
from rawgate.core.events import Call, Event, Finish, Reasoning, Reply, Text
from rawgate.core.logprobs import Logprobs
from rawgate.core.request import Json, Request
from rawgate.protocols.base import Exchange
from rawgate.protocols.ollama_request import decode_chat, decode_generate, is_load


def error_body(error: GatewayError) -> Json:
    """An error in Ollama's shape. Its clients read `error` as a string, and ignore what stands beside it."""
    return {"error": error.message, "code": error.code}


class OllamaExchange(Exchange):
    protocol = "ollama"
    stream_type = "application/x-ndjson"
    error_body = staticmethod(error_body)

    def __init__(self, body: Json) -> None:
        self.request = self._decode(body)
        self.unload = self.request.keep_alive == 0
        self._began = time.monotonic_ns()
        self._first_output: int | None = None

    @abstractmethod
    def _decode(self, body: Json) -> Request: ...

    @abstractmethod
    def _content(self, text: str, thinking: str, calls: list[Call]) -> Json: ...

    def frame(self, event: Event) -> bytes:
        # A heartbeat is a chunk without content, since a comment line breaks NDJSON clients.
        text, thinking = (event.text if isinstance(event, kind) else "" for kind in (Text, Reasoning))
        if (text or thinking) and self._first_output is None:
            self._first_output = time.monotonic_ns()
        content = self._content(text, thinking, [event] if isinstance(event, Call) else [])
        content |= _logprobs(event.logprobs if isinstance(event, Text | Call) else ())
        return wire.write(self._chunk(content, event if isinstance(event, Finish) else None)) + b"\n"

    def error_frame(self, error: GatewayError) -> bytes:
        return wire.write(error_body(error)) + b"\n"

    def whole(self, reply: Reply) -> Json:
        content = self._content(reply.text, reply.reasoning, reply.calls)
        return self._chunk(content | _logprobs(reply.logprobs), reply.finish)

    def _chunk(self, content: Json, finish: Finish | None) -> Json:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        chunk = {"model": self.request.model, "created_at": now, **content, "done": finish is not None}
        return chunk | self._ending(finish) if finish else chunk

    def _ending(self, finish: Finish) -> Json:
        if is_load(self.request):
            return {"done_reason": "unload" if self.unload else "load"}
        now = time.monotonic_ns()
        # Text that is held until the end, as under a schema, says nothing about when the prompt was read.
        first = self._began if self.request.response_format else self._first_output or self._began
        return {
            "done_reason": "length" if finish.reason == "length" else "stop",
            "total_duration": now - self._began,
            "load_duration": 0,
            "prompt_eval_count": finish.usage.prompt_tokens,
            "prompt_eval_cached_count": finish.usage.cached_tokens,
            "prompt_eval_duration": max(first - self._began, 1),  # clients divide by these
            "eval_count": finish.usage.output_tokens,
            "eval_duration": max(now - first, 1),
        }


class OllamaChat(OllamaExchange):
    _calls = 0

    def _decode(self, body: Json) -> Request:
        return decode_chat(body)

    def _content(self, text: str, thinking: str, calls: list[Call]) -> Json:
        message: Json = {"role": "assistant", "content": text}
        if thinking:
            message["thinking"] = thinking
        if calls:
            message["tool_calls"] = [_call(call, index) for index, call in enumerate(calls, self._calls)]
            self._calls += len(calls)
        return {"message": message}


class OllamaGenerate(OllamaExchange):
    def _decode(self, body: Json) -> Request:
        return decode_generate(body)

    def _content(self, text: str, thinking: str, calls: list[Call]) -> Json:
        return {"response": text, "thinking": thinking} if thinking else {"response": text}


def _logprobs(tokens: Logprobs) -> Json:
    return {"logprobs": to_builtins(tokens)} if tokens else {}


def _call(event: Call, index: int) -> Json:
    call = event.call
    arguments = orjson.Fragment(event.arguments)
    fields = {"id": call.id, "function": {"index": index, "name": call.name, "arguments": arguments}}
    return fields | {"rawgate_invalid": event.fault} if event.fault else fields
