"""A chat client for tests that reads streamed and whole replies alike, and the requests that tests share."""

import json
from dataclasses import dataclass, field

import httpx

ASK = [{"role": "user", "content": "Where is parcel P-7?"}]
PARCEL = {
    "type": "object",
    "properties": {"code": {"type": "string"}, "days": {"type": "integer", "minimum": 1}},
    "required": ["code"],
    "additionalProperties": False,
}
TRACK = ("track", {"code": "P-7"})


def tool(name="track", parameters=PARCEL, **more):
    return {
        "type": "function",
        "function": {"name": name, "description": "Finds it.", "parameters": parameters, **more},
    }


def hermes(name="track", arguments=TRACK[1]):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}\n</tool_call>"


def step(result, call_id="c1", name="track", arguments=TRACK[1]):
    """A past call and its result."""
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


@dataclass
class Answer:
    status: int
    headers: httpx.Headers
    text: str = ""
    reasoning: str = ""
    calls: list = field(default_factory=list)
    raw_calls: list = field(default_factory=list)
    finish: str | None = None
    usage: dict | None = None
    error: dict = field(default_factory=dict)
    heartbeats: int = 0

    @property
    def code(self):
        return self.error.get("code")


def read(response):
    answer = Answer(response.status_code, response.headers)
    streamed = response.headers["content-type"] == "text/event-stream"
    events = [line[6:] for line in response.text.split("\n\n") if line] if streamed else [response.text]
    for body in (json.loads(event) for event in events if event != "[DONE]"):
        answer.error, answer.usage = body.get("error", {}), body.get("usage") or answer.usage
        for choice in body.get("choices", ()):
            part = choice["delta" if streamed else "message"]
            answer.text += part.get("content") or ""
            answer.reasoning += part.get("reasoning") or ""
            answer.raw_calls += part.get("tool_calls", ())
            answer.finish = choice["finish_reason"]
            answer.heartbeats += not (part.keys() - {"role"} or answer.finish)
    answer.calls = [(c["function"]["name"], json.loads(c["function"]["arguments"])) for c in answer.raw_calls]
    return answer


class Client(httpx.Client):
    def __init__(self, url, backend):
        super().__init__(base_url=url, timeout=20, trust_env=False, verify=False)  # loading CAs is slow
        self.url, self.backend = url, backend

    def chat(self, messages=ASK, model="m", **fields):
        body = json.dumps({"model": model, "messages": messages, **fields})
        return read(self.post("/v1/chat/completions", content=body, headers={"content-type": "application/json"}))
