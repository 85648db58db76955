"""What the property tests run against, and what they hold every reply to."""

import json

from backends.openai_server import OpenAiServer
from support.backend import Backend


def embedding(backend):
    """Gives a scripted backend the routes that embed."""
    plain = backend.application

    def vectors(body):
        rows = [[0.6, 0.8] for _ in body.get("input", ())]
        data = [{"embedding": row, "index": index} for index, row in enumerate(rows)]
        if backend.kind != "ollama":
            return {"data": data, "usage": {"prompt_tokens": 2}}
        return {"embeddings": rows, "prompt_eval_count": 2} if rows else {"embedding": [3.0, 4.0]}

    def application():
        app = plain()
        for path in ("/api/embed", "/api/embeddings", "/v1/embeddings"):
            app.router.add_post(path, backend._json(vectors))
        return app

    backend.application = application
    return backend


def scripted(kind):
    return embedding(Backend(kind) if kind in ("ollama", "llama-server") else OpenAiServer(kind))


def ask(gateway, path, body=None):
    """A GET without a body. Fails on a 500, and on its like inside a stream."""
    reply = gateway.get(path) if body is None else gateway.post(path, content=json.dumps(body))
    assert reply.status_code != 500, reply.text
    # Ollama's and Anthropic's errors carry no code of ours, so the words are matched too.
    assert "internal_error" not in reply.text
    assert "rawgate failed on this request" not in reply.text
    if reply.status_code >= 400:
        assert reply.json().keys() & {"error", "backends"}
    return reply
