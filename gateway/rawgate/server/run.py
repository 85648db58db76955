"""Runs the application under uvicorn."""

import asyncio
import gc
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from rawgate.config import Config
from rawgate.core.addresses import base_url, host_and_port, is_loopback
from rawgate.core.errors import ConfigError
from rawgate.models.catalog import Catalog
from rawgate.server import overview
from rawgate.server.app import Gateway, open_telemetry, tracing
from rawgate.server.connection import Connection
from rawgate.telemetry.audit import check_writable
from rawgate.telemetry.levels import start_logging

_OPEN_FILES = 10_240  # the most that every macOS grants


def serve(
    config: Config, announce: Callable[[str], None], load: Callable[[], Config] | None = None, *, readable: bool = False
) -> None:
    """Serves until a signal comes. `announce` is given the URL once the port is ours, and SIGHUP calls `load`.

    A `readable` log is for a person: it lists the models, and has short lines in place of JSON.
    """
    telemetry = open_telemetry(config)
    with telemetry.owning_standard_error(), ExitStack() as stack:
        start_logging(readable=readable)
        gc.freeze()  # the modules live for ever, and need not be walked at every collection; a config does not
        gateway = Gateway(config, telemetry)
        gateway.report = partial(overview.report, telemetry=telemetry, with_models=readable)
        if load and hasattr(signal, "SIGHUP"):  # Windows has none
            previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until the loop runs
            stack.callback(signal.signal, signal.SIGHUP, previous)  # a caller's children would inherit the ignoring
            gateway.on_start = partial(_reload_on_hangup, gateway, partial(_reloaded, load, config.listen))
        server = _Server(gateway, drain_seconds=None)  # every open request ends by its own deadline
        _allow_open_files()
        listener = _listen(config)
        gateway.announce(_url(listener))
        announce(_url(listener))
        gc.set_threshold(20_000)  # a request's objects die by their reference counts, so more looks find nothing
        sys.setswitchinterval(0.001)  # while a thread works, the loop waits this long after each read and write
        server.run([listener])


def check(config: Config) -> None:
    """Checks a config as `serve` would. The port may be taken, by the gateway that is to reload."""
    start_logging()
    if config.audit_log and config.audit_log.path:
        check_writable(Path(config.audit_log.path))
    tracing(config)
    Catalog(config)
    check_exposure(config, config.listen)
    host, _ = host_and_port(config.listen)
    with _binding(config.listen), socket.socket(_family(host)) as probe:
        probe.bind((host, 0))


@asynccontextmanager
async def running(config: Config) -> AsyncIterator[str]:
    """Serves inside the caller's event loop, and gives the URL."""
    gateway = Gateway(config, open_telemetry(config))
    server = _Embedded(gateway, drain_seconds=5)
    listener = _listen(config)
    gateway.announce(_url(listener))
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield _url(listener)
    finally:
        server.should_exit = True
        await task


class _Server(uvicorn.Server):
    def __init__(self, gateway: Gateway, drain_seconds: int | None) -> None:
        super().__init__(_settings(gateway, drain_seconds))
        self._gateway = gateway

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._gateway.stop()
        await super().shutdown(sockets)


class _Embedded(_Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals belong to the program around us


def _allow_open_files() -> None:
    """Raises the limit on open files. Each request takes two, and macOS allows only 256 by default."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _reload_on_hangup(gateway: Gateway, load: Callable[[], Config]) -> None:
    reloads: set[asyncio.Task[None]] = set()  # the loop itself holds a task only weakly

    def reload() -> None:
        task = asyncio.create_task(gateway.reload(load))
        reloads.add(task)
        task.add_done_callback(reloads.discard)

    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reload)


def _reloaded(load: Callable[[], Config], listening_on: str) -> Config:
    config = load()
    check_exposure(config, listening_on)
    return config


def _settings(app: ASGIApp, drain_seconds: int | None) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=Connection,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        ws="none",
        server_header=False,
        headers=[("server", "rawgate")],
        timeout_keep_alive=75,  # longer than clients and nginx keep an idle connection, so they close first
        timeout_graceful_shutdown=drain_seconds,
    )


def check_exposure(config: Config, listen: str) -> None:
    host, _ = host_and_port(listen)
    if not (is_loopback(host) or config.api_keys or config.allow_unauthenticated):
        raise ConfigError(
            f"`listen`: {listen} is beyond loopback, where anyone could use the models. "
            "Set `api_keys`, or else `allow_unauthenticated: true` (--allow-unauthenticated)."
        )


def _listen(config: Config) -> socket.socket:
    check_exposure(config, config.listen)
    host, port = host_and_port(config.listen)
    with _binding(config.listen):
        listener = socket.create_server((host, port), family=_family(host))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _binding(listen: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"Cannot listen on {listen}: {error.strerror}. Choose another with --listen.") from None


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return base_url(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
