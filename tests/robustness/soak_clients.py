"""The soak's requests in each protocol, and the reading of their replies."""

import json
from dataclasses import dataclass

from support.chat import PARCEL, tool

PATHS = ["/v1/chat/completions", "/v1/responses", "/v1/messages", "/api/chat"]
_TOOLS = {
    "/v1/responses": {"type": "function", "name": "track", "parameters": PARCEL},
    "/v1/messages": {"name": "track", "input_schema": PARCEL},
}


def request_body(path, model, prompt, stream):
    history = {"input" if path == "/v1/responses" else "messages": [{"role": "user", "content": prompt}]}
    limit = {"max_tokens": 4000} if path == "/v1/messages" else {}
    return {"model": model, "stream": stream, "tools": [_TOOLS.get(path, tool())], **history, **limit}


@dataclass
class Reading:
    text: str = ""
    arguments: str = ""
    finished: bool = False
    error: str = ""


def read_reply(path, body):
    reading = Reading()
    take = dict(zip(PATHS, (_chat, _responses, _messages, _ollama), strict=True))[path]
    for line in body.splitlines():
        if (data := line.removeprefix("data: ")).startswith("{"):
            event = json.loads(data)
            if event.get("error") or event.get("type") in ("error", "response.failed"):
                reading.error = data
            else:
                take(event, reading)
    return reading


def _chat(event, reading):
    for choice in event["choices"]:
        part = choice.get("delta") or choice.get("message") or {}
        reading.text += part.get("content") or ""
        reading.arguments += "".join(call["function"]["arguments"] for call in part.get("tool_calls", ()))
        reading.finished |= choice["finish_reason"] in ("stop", "tool_calls")


def _responses(event, reading):
    for item in event.get("output", ()):
        reading.text += "".join(part["text"] for part in item.get("content", ()))
        reading.arguments += item.get("arguments", "")
    kind = event.get("type")
    reading.text += event["delta"] if kind == "response.output_text.delta" else ""
    reading.arguments += event["delta"] if kind == "response.function_call_arguments.delta" else ""
    reading.finished |= event.get("response", event).get("status") == "completed"


def _messages(event, reading):
    for block in [*event.get("content", ()), event.get("delta", {})]:
        reading.text += block.get("text", "")
        reading.arguments += json.dumps(block["input"]) if "input" in block else block.get("partial_json", "")
    reading.finished |= event.get("delta", event).get("stop_reason") in ("end_turn", "tool_use")


def _ollama(event, reading):
    message = event.get("message", {})
    reading.text += message.get("content", "")
    reading.arguments += "".join(json.dumps(call["function"]["arguments"]) for call in message.get("tool_calls", ()))
    reading.finished |= event.get("done_reason") == "stop"
