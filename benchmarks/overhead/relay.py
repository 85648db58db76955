"""The floor: Starlette and aiohttp passing NDJSON on as SSE, with no template, parser, check or log."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import uvicorn
from msgspec import json
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route


@asynccontextmanager
async def lifespan(_: Starlette) -> AsyncIterator[dict[str, aiohttp.ClientSession]]:
    async with aiohttp.ClientSession(sys.argv[2], connector=aiohttp.TCPConnector(limit=0)) as session:
        yield {"session": session}


async def chat(request: Request) -> Response:
    body = json.decode(await request.body())
    data = json.encode({"model": body["model"], "prompt": json.encode([body["messages"], body.get("tools")]).decode()})

    async def events() -> AsyncIterator[bytes]:
        async with request.state.session.post("/api/generate", data=data) as response:
            pending = b""
            async for block in response.content.iter_any():
                *lines, pending = (pending + block).split(b"\n")
                deltas = ({"choices": [{"delta": {"content": json.decode(line)["response"]}}]} for line in lines)
                yield b"".join(b"data: %b\n\n" % json.encode(delta) for delta in deltas)
        yield b"data: [DONE]\n\n"

    return StreamingResponse(events()) if body.get("stream") else Response(b"".join([part async for part in events()]))


if __name__ == "__main__":
    app = Starlette(routes=[Route("/v1/chat/completions", chat, methods=["POST"])], lifespan=lifespan)
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
