"""Anthropic's Messages API: `POST /v1/messages` and `POST /v1/messages/count_tokens`."""

import orjson

from rawgate.core.errors import GatewayError, InvalidRequest
from rawgate.core.events import Call, CallPiece, Event, Finish, Pause, Reasoning, Reply, Text, Usage
from rawgate.core.ids import new_id
from rawgate.core.request import Json, Request
from rawgate.protocols import messages_request
from rawgate.protocols.base import Exchange, sse

# It proves nothing, but clients do not send back a thinking block that has none.
_SIGNATURE = "cmF3Z2F0ZQ=="
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
}


class Messages(Exchange):
    protocol = "messages"
    takes_pieces = True

    def __init__(self, body: Json) -> None:
        self.request = self._decode(body)
        self.reply_id = new_id("msg_")
        self._started = False
        self._open = ""  # the type of the block that is being streamed
        self._index = -1
        self._sent = 0  # characters of the open call's arguments

    @staticmethod
    def _decode(body: Json) -> Request:
        request = messages_request.decode(body)
        if request.max_tokens is None:
            raise InvalidRequest("`max_tokens` is missing.", "max_tokens")
        return request

    def frame(self, event: Event) -> bytes:
        start = b"" if self._started else _event("message_start", message=self._message(Usage(self.prompt_tokens)))
        self._started = True
        match event:
            case Text(text):
                return start + self._write(_text(""), text)
            case Reasoning(text):
                return start + self._write(_thinking("", ""), text)
            case Pause():
                return start + self._close()
            case CallPiece():
                return start + self._arguments(_tool_block(event.id, event.name), event.arguments)
            case Call():
                rest = self._arguments(_tool_use(event), event.arguments[self._sent :])
                self._sent = 0
                return start + rest + self._close()
            case Finish():
                usage = _counts(event.usage)
                ending = _event("message_delta", delta=_ending(event), usage=usage) + _event("message_stop")
                return start + self._close() + ending
        # SDKs swallow a ping, so a timer above them is reset only by a delta.
        return start + _event("ping") + self._empty_delta()

    def error_frame(self, error: GatewayError) -> bytes:
        return sse(self.error_body(error), "error")

    def whole(self, reply: Reply) -> Json:
        content = [_thinking(reply.reasoning, _SIGNATURE)] if reply.reasoning else []
        content += [_text(reply.text)] if reply.text else []
        content += [_tool_use(call) for call in reply.calls]
        return self._message(reply.finish.usage) | {"content": content} | _ending(reply.finish)

    @staticmethod
    def error_body(error: GatewayError) -> Json:
        kind = _ERROR_TYPES.get(error.status, "invalid_request_error" if error.status < 500 else "api_error")
        return {"type": "error", "error": Exchange.error_body(error)["error"] | {"type": kind}, "request_id": None}

    def _message(self, usage: Usage) -> Json:
        return {
            "id": self.reply_id,
            "type": "message",
            "role": "assistant",
            "model": self.request.model,
            "content": [],
            **dict.fromkeys(("stop_reason", "stop_sequence", "stop_details", "container")),
            "usage": _counts(usage) | dict.fromkeys(("cache_creation", "inference_geo", "service_tier")),
        }

    def _write(self, empty: Json, text: str) -> bytes:
        kind = empty["type"]
        return (b"" if self._open == kind else self._begin(empty)) + self._delta(kind, **{kind: text})

    def _arguments(self, block: Json, text: str) -> bytes:
        opening = b"" if self._sent else self._begin(block | {"input": {}})
        self._sent += len(text)
        return opening + self._delta("input_json", partial_json=text)

    def _empty_delta(self) -> bytes:
        if self._open == "tool_use":
            return self._delta("input_json", partial_json="")
        if self._open:
            return self._delta(self._open, **{self._open: ""})
        return b""

    def _begin(self, block: Json) -> bytes:
        closing = self._close()
        self._open, self._index = block["type"], self._index + 1
        return closing + _event("content_block_start", index=self._index, content_block=block)

    def _delta(self, kind: str, **fields: str) -> bytes:
        return _event("content_block_delta", index=self._index, delta={"type": f"{kind}_delta", **fields})

    def _close(self) -> bytes:
        kind, self._open = self._open, ""
        signature = self._delta("signature", signature=_SIGNATURE) if kind == "thinking" else b""
        return signature + _event("content_block_stop", index=self._index) if kind else b""


class TokenCount(Messages):
    protocol = "count_tokens"

    @staticmethod
    def _decode(body: Json) -> Request:
        return messages_request.decode(body | {"stream": False})

    def whole(self, reply: Reply) -> Json:
        return {"input_tokens": reply.finish.usage.prompt_tokens}


def _event(kind: str, **fields: object) -> bytes:
    return sse({"type": kind, **fields}, kind)


def _text(text: str) -> Json:
    return {"type": "text", "text": text, "citations": None}


def _thinking(text: str, signature: str) -> Json:
    return {"type": "thinking", "thinking": text, "signature": signature}


def _tool_block(call_id: str, name: str) -> Json:
    return {"type": "tool_use", "id": call_id, "name": name, "input": {}, "caller": {"type": "direct"}}


def _tool_use(event: Call) -> Json:
    block = _tool_block(event.call.id, event.call.name) | {"input": orjson.Fragment(event.arguments)}
    return block | {"rawgate_invalid": event.fault} if event.fault else block


def _ending(finish: Finish) -> Json:
    word = finish.stop_word if finish.reason == "stop" else None
    reason = "stop_sequence" if word else _STOP_REASONS[finish.reason]
    return {"stop_reason": reason, "stop_sequence": word, "stop_details": None, "container": None}


def _counts(usage: Usage) -> Json:
    """The usage fields. Clients add up the three input counts to learn how full the window is."""
    cached = min(usage.cached_tokens, usage.prompt_tokens)
    return {
        "input_tokens": usage.prompt_tokens - cached,
        "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": 0,
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
        "server_tool_use": None,
    }
