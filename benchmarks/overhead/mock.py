"""A backend that speaks both Ollama's raw API and OpenAI's chat API. It has a real vocabulary and counts with it."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from pathlib import Path

import gguf
import uvloop
from aiohttp import web
from benchmarks.overhead.workloads import ARGUMENTS, STREAM, STREAM_CALL, STREAM_TOKENS, TOKENS_A_SECOND, WINDOW, words
from huggingface_hub import hf_hub_download

from rawgate.backends.modelfile import Shown, read_card
from rawgate.core.request import Json, ToolCall
from rawgate.counting.tokenizer import Tokenizer
from rawgate.families.library import Library
from rawgate.parsing.markup.markers import markers
from rawgate.parsing.writing import close_reasoning, write_calls

FAMILIES = {name: Library()[name] for name in ("qwen3.5", "gemma4")}
TOKENS = [f" {word}" for word in words(STREAM_TOKENS, seed=0).split()][:STREAM_TOKENS]


def describe() -> Json:
    model = json.loads(Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json")).read_bytes())[
        "model"
    ]
    special = {"<bos>", "<|im_start|>", "<|turn>"}.union(*((*markers(f), *f.stop) for f in FAMILIES.values()))
    tokens = [*sorted(model["vocab"], key=model["vocab"].get), *sorted(special - model["vocab"].keys())]
    fields = {"model": "gpt2", "pre": "qwen2", "tokens": tokens, "merges": model["merges"]}
    fields["token_type"] = [3 if token in special else 1 for token in tokens]
    info = {f"tokenizer.ggml.{key}": value for key, value in fields.items()}
    return {"model_info": info | {"general.architecture": "x", "x.context_length": WINDOW}}


def describe_file(path: str) -> Json:
    """With the vocabulary of a GGUF."""
    fields = gguf.GGUFReader(path).fields
    info = {key: field.contents() for key, field in fields.items() if key.startswith("tokenizer.ggml.")}
    return {"model_info": info | {"general.architecture": "x", "x.context_length": WINDOW}}


async def paced() -> AsyncIterator[str]:
    loop = asyncio.get_running_loop()
    began = loop.time()
    for number, token in enumerate(TOKENS, 1):
        await asyncio.sleep(began + number / TOKENS_A_SECOND - loop.time())
        yield token


async def chat(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    head = {"id": "c", "created": 1, "model": body["model"]}
    if not body.get("stream"):
        call = {"id": "c1", "type": "function", "function": {"name": "tool_0", "arguments": json.dumps(ARGUMENTS)}}
        choice = {"index": 0, "message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        return web.json_response(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)

    def event(delta: Json, reason: str | None = None) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": reason}]
        return f"data: {json.dumps(head | {'object': 'chat.completion.chunk', 'choices': choices})}\n\n".encode()

    def piece(arguments: str) -> bytes:
        return event({"tool_calls": [{"index": 0, "function": {"arguments": arguments}}]})

    if STREAM_CALL in body["messages"][0]["content"]:
        begun = {"index": 0, "id": "c1", "type": "function", "function": {"name": "tool_0", "arguments": ""}}
        await response.write(event({"tool_calls": [begun]}) + piece('{"path": "'))
        async for token in paced():
            await response.write(piece(json.dumps(token)[1:-1]))
        await response.write(piece('"}') + event({}, "tool_calls"))
    else:
        async for token in paced():
            await response.write(event({"content": token}))
        await response.write(event({}, "stop"))
    await response.write(b"data: [DONE]\n\n")
    return response


def application(shown: Json) -> web.Application:
    vocabulary = read_card("", Shown(**shown)).vocabulary
    tokenizer = vocabulary and Tokenizer.rebuild(vocabulary)
    assert tokenizer

    async def generate(request: web.Request) -> web.StreamResponse:
        body = await request.json()
        family = FAMILIES.get(body["model"], FAMILIES["qwen3.5"])
        prompt = body["prompt"]
        response = web.StreamResponse()
        opening = close_reasoning(family) if prompt.endswith("<think>\n") else ""

        def line(text: str, **more: object) -> bytes:
            return json.dumps({"model": body["model"], "response": text, "done": False} | more).encode() + b"\n"

        end = line("", done=True, done_reason="stop", prompt_eval_count=tokenizer.count(prompt), eval_count=30)
        if STREAM not in prompt and STREAM_CALL not in prompt:
            call = write_calls(family, [ToolCall("", "tool_0", ARGUMENTS)])
            return web.Response(body=line(opening + call) + end)
        head = tail = ""
        if STREAM_CALL in prompt:
            head, _, tail = write_calls(family, [ToolCall("", "tool_0", {"path": "VALUE"})]).partition("VALUE")
        await response.prepare(request)
        await response.write(line(opening + head))
        async for token in paced():
            await response.write(line(token))
        await response.write(line(tail) + end if tail else end)
        return response

    fixed = {"/api/version": {"version": "0.24.0"}, "/api/ps": {}, "/api/show": shown}
    fixed["/api/tags"] = {"models": [{"name": name} for name in FAMILIES]}

    async def metadata(request: web.Request) -> web.Response:
        return web.json_response(fixed[request.path])

    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/api/generate", generate), web.post("/v1/chat/completions", chat)])
    app.add_routes([web.route("*", path, metadata) for path in fixed])
    return app


if __name__ == "__main__":
    app = application(describe_file(sys.argv[2]) if sys.argv[2:] else describe())
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), loop=uvloop.new_event_loop(), backlog=1024)
