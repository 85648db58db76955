"""A real gateway on a loopback port, in a thread of the test's process."""

import asyncio
import queue
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import uvicorn.server

from rawgate.config import parse
from rawgate.server.run import running

# uvicorn sleeps for a tenth of a second before it notices a stop, and again after it. Most tests take less than that.
uvicorn.server.asyncio = SimpleNamespace(**vars(asyncio) | {"sleep": lambda seconds: asyncio.sleep(seconds / 10)})


@contextmanager
def serving(config):
    """Serves `config`, a dict as a config file would hold, and gives the gateway's root URL."""
    settings = parse({"listen": "127.0.0.1:0", **config})
    started, stop = queue.Queue(), threading.Event()

    async def serve():
        try:
            async with running(settings) as url:
                started.put(url)
                await asyncio.to_thread(stop.wait)
        except Exception as error:
            started.put(error)

    thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    url = started.get(timeout=30)
    if isinstance(url, Exception):
        raise url
    try:
        yield url
    finally:
        stop.set()
        thread.join(timeout=40)
