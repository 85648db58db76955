"""Runs the application under uvicorn."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from rawgate.config import Config
from rawgate.core.addresses import base_url, host_and_port
from rawgate.core.errors import ConfigError
from rawgate.server.app import create_app


def serve(config: Config, announce: Callable[[str], None]) -> None:
    """Serves until a signal comes. `announce` is given the URL once the port is ours."""
    settings, listener = _settings(config), _listen(config)
    announce(_url(listener))
    uvicorn.Server(settings).run([listener])


@asynccontextmanager
async def running(config: Config) -> AsyncIterator[str]:
    """Serves inside the caller's event loop, and gives the URL."""
    server, listener = _Embedded(_settings(config)), _listen(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield _url(listener)
    finally:
        server.should_exit = True
        await task


class _Embedded(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals belong to the program around us


def _settings(config: Config) -> uvicorn.Config:
    return uvicorn.Config(
        create_app(config),
        log_config=None,
        access_log=False,
        proxy_headers=False,
        ws="none",
        server_header=False,
        headers=[("server", "rawgate")],
        timeout_keep_alive=75,  # longer than clients and nginx keep an idle connection, so they close first
        timeout_graceful_shutdown=30,
    )


def _listen(config: Config) -> socket.socket:
    host, port = host_and_port(config.listen)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on {config.listen}: {error.strerror}. Choose another with --listen."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return base_url(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
