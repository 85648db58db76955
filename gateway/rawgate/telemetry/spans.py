"""A finished request as OpenTelemetry spans: one for the request, and one for each generation."""

import os
from contextlib import suppress
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from rawgate.core import model_json
from rawgate.core.record import Capture, Generation
from rawgate.core.request import Definition, Image, Json, Message, Part, Request, ToolCall
from rawgate.telemetry.summary import Summary, shorten

_LONGEST_TEXT = 64_000  # collectors refuse a batch of more than a few megabytes
_OPERATIONS = {"completions": "text_completion", "embeddings": "embeddings", "count_tokens": "count_tokens"}
_SAMPLING = ("temperature", "top_p", "top_k", "presence_penalty", "frequency_penalty", "seed")


def parameters(request: Request | None) -> Json:
    """What the caller asked for, none of which is private."""
    if request is None:
        return {}
    asked = {f"gen_ai.request.{name}": getattr(request.sampling, name) for name in _SAMPLING}
    return asked | {"gen_ai.request.max_tokens": request.max_tokens}


def spans_of(summary: Summary, asked: Json, private: Capture | None) -> list[Span]:
    """Empty if the caller's trace is not sampled. Text comes only from `private`."""
    trace_id = os.urandom(16)
    parent_id = b""
    if summary.traceparent:
        _, trace, parent, flags = map(bytes.fromhex, summary.traceparent.split("-"))
        if any(trace) and any(parent):  # an id of zeros stands for none
            if not flags[0] & 1:
                return []
            trace_id = trace
            parent_id = parent
    operation = _OPERATIONS.get(summary.protocol, "chat")
    attributes = _of_request(summary) | asked
    if private:
        attributes |= _request_content(private)
    root = _span(summary, operation, 0, summary.seconds, attributes)
    root.kind = Span.SPAN_KIND_SERVER
    root.trace_id = trace_id
    root.parent_span_id = parent_id
    if summary.failed:
        root.status.CopyFrom(Status(code=Status.STATUS_CODE_ERROR, message=summary.error))
    spans = [root]
    for number, generation in enumerate(summary.timeline):
        attributes = _of_generation(generation)
        if private:
            attributes |= _generation_content(*private.transcript[number])
        span = _span(summary, "text_completion", generation.started, generation.seconds, attributes)
        span.kind = Span.SPAN_KIND_CLIENT
        span.trace_id = trace_id
        span.parent_span_id = root.span_id
        spans.append(span)
    return spans


def key_values(attributes: Json) -> list[KeyValue]:
    return [KeyValue(key=key, value=_value(value)) for key, value in attributes.items() if value not in (None, "", [])]


def _span(summary: Summary, operation: str, started: float, seconds: float, attributes: Json) -> Span:
    start = int(summary.time.timestamp() * 1e9) + int(started * 1e9)
    shared = {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": "rawgate",
        "gen_ai.request.model": summary.model,
        "gen_ai.conversation.id": summary.conversation,
    }
    return Span(
        name=f"{operation} {summary.model}".strip(),
        span_id=os.urandom(8),
        start_time_unix_nano=start,
        end_time_unix_nano=start + int(seconds * 1e9),
        attributes=key_values(shared | attributes),
    )


def _of_request(summary: Summary) -> Json:
    return {
        "gen_ai.request.stream": summary.stream,
        "gen_ai.response.id": summary.reply_id,
        "gen_ai.response.model": summary.model,
        "gen_ai.response.finish_reasons": summary.finish and [summary.finish],
        "gen_ai.response.time_to_first_chunk": summary.first_token_seconds,
        "gen_ai.usage.input_tokens": summary.reported_tokens or summary.expected_tokens,
        "gen_ai.usage.output_tokens": summary.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": summary.cached_tokens,
        "gen_ai.usage.reasoning.output_tokens": summary.reasoning_tokens,
        "error.type": summary.outcome if summary.failed else None,
        "user.id": summary.user,
        "rawgate.request_id": summary.request_id,
        "rawgate.outcome": summary.outcome,
        "rawgate.key": summary.key,
        "rawgate.backend": summary.backend,
        "rawgate.family": summary.family,
        "rawgate.expected_tokens": summary.expected_tokens,
        "rawgate.losses": list(summary.losses),
        "rawgate.guards": list(summary.guards),
        "rawgate.notices": list(summary.notices),
        "rawgate.calls": summary.calls,
        "rawgate.mending": summary.mending,
    }


def _of_generation(generation: Generation) -> Json:
    return {
        "rawgate.purpose": generation.purpose,
        "gen_ai.usage.input_tokens": generation.prompt_tokens,
        "gen_ai.usage.output_tokens": generation.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": generation.cached_tokens,
    }


def _request_content(capture: Capture) -> dict[str, str]:
    content: dict[str, list[Json]] = {}
    if capture.request:
        content["gen_ai.input.messages"] = [_message(message) for message in capture.request.messages]
        content["gen_ai.tool.definitions"] = [
            {"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in capture.request.tools
        ]
    if capture.reply:
        calls = tuple(event.call for event in capture.reply.calls)
        reply = Message("assistant", (capture.reply.text,), capture.reply.reasoning, calls)
        content["gen_ai.output.messages"] = [_message(reply) | {"finish_reason": capture.reply.finish.reason}]
    return {key: model_json.dumps(value) for key, value in content.items() if value}


def _generation_content(prompt: str, output: str) -> dict[str, str]:
    return {
        "gen_ai.input.messages": model_json.dumps([_message(Message("user", (prompt,)))]),
        "gen_ai.output.messages": model_json.dumps([_message(Message("assistant", (output,))) | {"finish_reason": ""}]),
    }


def _message(message: Message) -> Json:
    if message.role == "tool":
        result = {"type": "tool_call_response", "id": message.call_id, "response": shorten(message.text, _LONGEST_TEXT)}
        return {"role": "tool", "parts": [result]}
    parts = [_part(part) for part in message.parts if part]
    if message.reasoning:
        parts.insert(0, {"type": "reasoning", "content": shorten(message.reasoning, _LONGEST_TEXT)})
    return {"role": message.role, "parts": parts + [_call(call) for call in message.calls]}


def _part(part: Part) -> Json:
    if isinstance(part, Definition):
        part = part.text
    if isinstance(part, str):
        return {"type": "text", "content": shorten(part, _LONGEST_TEXT)}
    return {"type": "image" if isinstance(part, Image) else part.kind}


def _call(call: ToolCall) -> Json:
    return {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}


def _value(value: Any) -> AnyValue:
    if isinstance(value, list):
        return AnyValue(array_value=ArrayValue(values=map(_value, value)))
    if isinstance(value, bool):
        return AnyValue(bool_value=value)
    if isinstance(value, float):
        return AnyValue(double_value=value)
    if isinstance(value, int):
        with suppress(ValueError):  # a caller's seed may not fit in 64 bits
            return AnyValue(int_value=value)
    return AnyValue(string_value=str(value))
