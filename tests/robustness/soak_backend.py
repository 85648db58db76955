"""The soak's model server, as a process: `python -m robustness.soak_backend PORT`. A prompt says what it does."""

import asyncio
import random
import re
import sys
import time

from aiohttp import web

from support.backend import Backend, Output
from support.chat import hermes

_ABANDONED_SECONDS = 10  # a client that leaves does so within one


def text_for(nonce, mode):
    words = random.Random(nonce).sample(range(10**6), 700 if mode == "long" else 12)
    return " ".join(map(str, [nonce, *words, nonce]))


def output_for(nonce, mode):
    if mode == "call":
        return Output(hermes(arguments={"code": nonce}), pace=0.005)
    if mode in ("hang", "silent"):
        return Output(wait=3600)
    if mode == "endless":
        return Output(text_for(nonce, "long"), pace=0.1)
    return Output(text_for(nonce, mode), pace=0 if mode == "long" else 0.01, die=mode == "die")


class SoakBackend(Backend):
    def __init__(self):
        super().__init__()
        self.abandoned = {}  # when each generation began whose client is going to leave
        self.ordered = 0  # requests with an order in their prompt
        self.working = asyncio.Event()  # clear while it is wedged
        self.working.set()

    async def _generate(self, request):
        body = await request.json()
        order = re.search(r"nonce=(\w+) mode=(\w+)", body["prompt"])
        self.ordered += bool(order)
        await self.working.wait()
        if order:
            self.play(output_for(*order.groups()))
            if order[2] in ("silent", "endless"):
                self.abandoned[id(request)] = time.monotonic()
        try:
            return await super()._generate(request)
        finally:
            self.abandoned.pop(id(request), None)


async def serve(port):
    backend = SoakBackend()

    async def state(_):
        overdue = sum(time.monotonic() - since > _ABANDONED_SECONDS for since in backend.abandoned.values())
        connections = len(runner.server.connections) - 1
        return web.json_response({"connections": connections, "overdue": overdue, "requests": backend.ordered})

    async def wedge(_):
        """A second time frees it."""
        (backend.working.clear if backend.working.is_set() else backend.working.set)()
        return web.Response()

    app = backend.application()
    app.router.add_get("/state", state)
    app.router.add_get("/wedge", wedge)
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
