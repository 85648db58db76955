"""A small Chat Completions endpoint. It is sound, except for the quirks that it is given. A word is a token."""

import asyncio
import json

from aiohttp import web

WINDOW = 4096
IMAGE_TOKENS = 64
HERMES = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Paris"}}\n</tool_call>'


def error(status, message, code=None):
    return web.json_response({"error": {"message": message, "code": code}}, status=status)


def words(value):
    return len(json.dumps(value).split())


class Endpoint:
    def __init__(self, *quirks, says=None, key=None, routes=None, intercept=None, rewrite=list):
        """`says` is the model's text in place of a call. `intercept` may answer a request in the endpoint's stead.

        `rewrite` gives the messages that reach the model, as a proxy or a template would leave them.
        """
        self.rewrite = rewrite
        self.quirks, self.says, self.key, self.intercept = set(quirks), says, key, intercept
        self.routes = {"/v1/models": {"data": [{"id": "m", "max_model_len": WINDOW}]}} if routes is None else routes
        self.url, self.requests, self.keys = "", [], set()

    def application(self):
        app = web.Application(client_max_size=2**20 if "small bodies" in self.quirks else 2**24)
        app.router.add_route("*", "/{path:.*}", self._handle)
        return app

    async def _handle(self, request):
        self.keys.add(sent := request.headers.get("authorization"))
        if self.key and sent != f"Bearer {self.key}":
            return error(401, f"Wrong key: {sent}")
        if request.path != "/v1/chat/completions":
            known = request.path in self.routes
            return web.json_response(self.routes[request.path]) if known else error(404, "no such route")
        body = await request.json()
        repeated = body in self.requests
        self.requests.append(body)
        if "hangs on tools" in self.quirks and "tools" in body:
            await asyncio.sleep(60)
        if self.intercept and (answer := self.intercept(body)) is not None:
            return answer
        if (count := self._count(body)) > WINDOW:
            if "truncates" not in self.quirks:
                return error(400, "the request exceeds the available context size")
            count = 12
        count = 1 if repeated and "cached" in self.quirks else 7 if "constant count" in self.quirks else count
        return self._respond(body, count)

    def _count(self, body):
        lost = {role for role in ("tool", "system") if f"drops {role} role" in self.quirks}
        lost |= {"tool"} if "results need tools" in self.quirks and "tools" not in body else set()
        tools = [] if "drops tools" in self.quirks else body.get("tools", [])
        if "names only" in self.quirks:
            tools = [tool["function"]["name"] for tool in tools] * 5
        kept = [message for message in self.rewrite(body["messages"]) if message["role"] not in lost]
        return words(kept) + words(tools) + IMAGE_TOKENS * json.dumps(kept).count("data:image")

    def _message(self, body):
        """The message, and why it ended."""
        choice, tools = body.get("tool_choice", "auto"), body.get("tools", [])
        choice = "auto" if "ignores choice" in self.quirks else choice
        if "thinks" in self.quirks and body["max_tokens"] < 500:
            return {"reasoning": "Let me see"}, "length"
        if "response_format" in body:
            return {"content": '{"hello": 1}' if "ignores schema" in self.quirks else '{"kq": "zv7"}\n'}, "stop"
        if choice not in ("auto", "none"):
            return ({}, "length") if "forced is cut" in self.quirks else self._call("get_time", {"zone": "UTC"})
        if choice == "none" or not tools or "weather" not in body["messages"][-1]["content"]:
            return {"content": "hello"}, "length" if "rambles" in self.quirks else "stop"
        if ("leaks many" in self.quirks and len(tools) > 2) or ("leaks stream" in self.quirks and "stream" in body):
            return {"content": HERMES}, "stop"
        if self.says is not None:
            return {"content": self.says}, "stop"
        city = "Par" if "stream differs" in self.quirks and "stream" in body else "Paris"
        return self._call("get_weather", {"city": f"{city}{len(self.requests) if 'varies' in self.quirks else ''}"})

    def _call(self, name, arguments):
        return {"tool_calls": [{"index": 0, "function": {"name": name, "arguments": json.dumps(arguments)}}]}, "stop"

    def _respond(self, body, count):
        message, finish = self._message(body)
        usage = None if "no usage" in self.quirks else {"prompt_tokens": count, "completion_tokens": 20}
        if not body.get("stream"):
            return web.json_response({"choices": [{"message": message, "finish_reason": finish}], "usage": usage})
        deltas = [message]
        if calls := message.get("tool_calls"):
            name, text = calls[0]["function"].values()
            pieces = [{"name": name}, {"arguments": text[:5]}, {"arguments": text[5:]}]
            deltas = [{"tool_calls": [{"index": 0, "function": piece}]} for piece in pieces]
        events = [{"choices": [{"delta": delta}]} for delta in deltas]
        if "stream breaks" not in self.quirks:
            events += [{"choices": [{"delta": {}, "finish_reason": finish}]}, {"choices": [], "usage": usage}]
        text = "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events)
        return web.Response(text=f": hello\r\n\r\n{text}data: [DONE]\r\n\r\n", content_type="text/event-stream")
