"""A scripted Chat Completions endpoint that loads and unloads models as Ollama does."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def says(text):
    return {"content": text}


def calls(*made):
    """Each is (name, arguments). Arguments that are text go out as they are."""
    functions = [{"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)} for name, a in made]
    return {"content": None, "tool_calls": [{"type": "function", "function": function} for function in functions]}


class Scripted:
    """`script` takes a request and gives a message, or a status and an error."""

    def __init__(self):
        self.script, self.url = lambda _: says("yes"), ""
        self.requests, self.headers, self.loaded = [], [], set()
        self.pages = {}
        self.most_loaded, self.unloads, self.outage = 0, True, None

    def play(self, *replies):
        rest = iter(replies)
        self.script = lambda _: next(rest)

    @property
    def prompts(self):
        return [request["messages"][0]["content"] for request in self.requests]

    def answer(self, path, body):
        if path == "/api/ps":
            return 200, {"models": [{"name": f"{name}:latest"} for name in self.loaded]}
        if path == "/api/generate":
            if self.unloads and body["keep_alive"] == 0:
                self.loaded.discard(body["model"])
            return 200, {}
        if path != "/v1/chat/completions":
            return (200, self.pages[path]) if path in self.pages else (404, {})
        self.loaded.add(body["model"])
        self.most_loaded = max(self.most_loaded, len(self.loaded))
        if body.get("max_tokens") == 1:
            reply = self.outage or says("")
        else:
            self.requests.append(body)
            reply = self.script(body)
        if isinstance(reply, tuple):
            return reply[0], {"error": reply[1]}
        choice = {"message": reply, "finish_reason": reply.get("finish_reason", "stop")}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}


@contextmanager
def listening():
    scripted = Scripted()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            scripted.headers.append(self.headers)
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            status, reply = scripted.answer(self.path, body)
            with suppress(ConnectionError):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        scripted.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield scripted
        finally:
            server.shutdown()
