"""OpenAI's Chat Completions API: `POST /v1/chat/completions`."""

import time

from msgspec import to_builtins

from rawgate.core.errors import GatewayError
from rawgate.core.events import Call, CallPiece, Event, Finish, NextChoice, Reasoning, Reply, Text, Usage
from rawgate.core.ids import new_id
from rawgate.core.logprobs import Logprobs
from rawgate.core.request import Json
from rawgate.protocols import chat_request
from rawgate.protocols.base import Exchange, free_text, sse

DONE = b"data: [DONE]\n\n"


class Chat(Exchange):
    protocol = "chat"
    takes_pieces = True

    def __init__(self, body: Json) -> None:
        fields = chat_request.read(body)
        self.request = chat_request.decode(fields)
        self._custom = fields.custom_tools
        self._wants_usage = bool(fields.stream_options and fields.stream_options.include_usage)
        self.reply_id = new_id("chatcmpl-")
        self._head = {"id": self.reply_id, "created": int(time.time()), "model": fields.model}
        self._begin_choice(0)

    def _begin_choice(self, index: int) -> None:
        self._index = index
        self._role: Json = {"role": "assistant"}
        self._calls = 0
        self._sent = 0  # characters of the open call's arguments

    def frame(self, event: Event) -> bytes:
        match event:
            case Text(text, logprobs):
                return self._delta({"content": text}, logprobs=logprobs)
            case Reasoning(text):
                return self._delta(self._reasoning(text))
            case CallPiece() if event.name not in self._custom:
                return self._delta({"tool_calls": [self._piece(event)]})
            case Call():
                return self._delta({"tool_calls": [self._rest(event)]}, logprobs=event.logprobs)
            case NextChoice(finish):
                frame = self._delta({}, finish.reason)
                self._begin_choice(self._index + 1)
                return frame
            case Finish(reason, usage):
                counts = self._chunk([], usage=usage_fields(usage)) if self._wants_usage else b""
                return self._delta({}, reason) + counts + DONE
        # SSE comments do not reset clients' timers, and empty deltas do.
        return self._delta({})

    def error_frame(self, error: GatewayError) -> bytes:
        return sse(self.error_body(error))

    def whole(self, reply: Reply) -> Json:
        return self._head | {
            "object": "chat.completion",
            "choices": [self._choice(index, choice) for index, choice in enumerate(reply.choices)],
            "usage": usage_fields(reply.choices[-1].finish.usage),
        }

    def _choice(self, index: int, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply.text or (None if reply.calls else "")}
        message |= {"refusal": None, "annotations": []}
        if reply.reasoning:
            message |= self._reasoning(reply.reasoning)
        if reply.calls:
            message["tool_calls"] = [self._call(call) for call in reply.calls]
        logprobs = None if self.request.logprobs is None else _logprobs(reply.logprobs)
        return {"index": index, "message": message, "logprobs": logprobs, "finish_reason": reply.finish.reason}

    def _reasoning(self, text: str) -> Json:
        if self.reasoning_field == "both":
            return {"reasoning": text, "reasoning_content": text}
        return {self.reasoning_field: text}

    def _call(self, event: Call) -> Json:
        call = event.call
        fields: Json = {"id": call.id}
        if call.name in self._custom:
            fields |= {"type": "custom", "custom": {"name": call.name, "input": free_text(call, event.arguments)}}
        else:
            fields |= {"type": "function", "function": {"name": call.name, "arguments": event.arguments}}
        if event.fault:
            fields["rawgate_invalid"] = event.fault
        return fields

    def _piece(self, piece: CallPiece) -> Json:
        fields: Json = {"index": self._calls, "function": {"arguments": piece.arguments}}
        if not self._sent:
            fields |= {"id": piece.id, "type": "function"}
            fields["function"]["name"] = piece.name
        self._sent += len(piece.arguments)
        return fields

    def _rest(self, event: Call) -> Json:
        fields = {"index": self._calls, **self._call(event)}
        if self._sent:  # clients join whatever is given twice
            del fields["id"], fields["type"]
            fields["function"] = {"arguments": event.arguments[self._sent :]}
        self._calls += 1
        self._sent = 0
        return fields

    def _delta(self, delta: Json, reason: str | None = None, logprobs: Logprobs = ()) -> bytes:
        if self._role:
            delta, self._role = self._role | delta, {}
        choice = {"index": self._index, "delta": delta, "finish_reason": reason}
        if logprobs:
            choice["logprobs"] = _logprobs(logprobs)
        return self._chunk([choice])

    def _chunk(self, choices: list[Json], **more: Json) -> bytes:
        return sse({**self._head, "object": "chat.completion.chunk", "choices": choices, **more})


def _logprobs(tokens: Logprobs) -> Json:
    return {"content": to_builtins(tokens), "refusal": None}


def usage_fields(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.prompt_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
