"""The ASGI application. A request keeps the config under which it began."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from msgspec import structs
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from rawgate.audit.index import TurnIndex
from rawgate.config import AuditConfig, Config
from rawgate.core import heap
from rawgate.core.errors import ConfigError
from rawgate.models.catalog import Catalog
from rawgate.server.assembly import assemble
from rawgate.server.body import Bodies
from rawgate.server.services import Services
from rawgate.telemetry.hub import Telemetry, Tracing

log = logging.getLogger("rawgate")

_FIXED_AT_START = ("listen", "limits", "audit_log", "capture", "traces")
_UNWINDING_SECONDS = 0.5  # for the last request of an edition to let go of it


def create_app(config: Config) -> ASGIApp:
    gateway = Gateway(config, open_telemetry(config))
    gateway.announce("")  # only the server around it knows the address
    return gateway


def open_telemetry(config: Config) -> Telemetry:
    audit = config.audit_log or AuditConfig(path="")
    return Telemetry(
        capture=config.capture,
        audit_path=Path(audit.path) if audit.path else None,
        audit_bytes=int(audit.max_megabytes * 2**20),
        audit_keep=audit.keep,
        tracing=tracing(config),
    )


def tracing(config: Config) -> Tracing | None:
    traces = config.traces
    if traces is None:
        return None
    try:
        from rawgate.telemetry.traces import Traces
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"`traces` needs the module {error.name}. Install rawgate with its extra: pip install '.[traces]'"
        ) from None
    return partial(
        Traces, url=traces.endpoint, headers=traces.headers, service=traces.service_name, content=traces.content
    )


class _Edition:
    """The models and routes of one config."""

    def __init__(self, catalog: Catalog, services: Services) -> None:
        self.catalog = catalog
        self.app = assemble(catalog, services)
        self.requests = 0
        services.configure(catalog.config)


class Gateway:
    def __init__(self, config: Config, telemetry: Telemetry) -> None:
        self.on_start: Callable[[], None] = lambda: None
        self.report: Callable[[Catalog], Coroutine[None, None, None]] | None = None  # runs beside the first requests
        self._first = config
        self._url = ""
        turns = TurnIndex(telemetry.audit_path) if telemetry.audit_path else None
        self._services = Services(telemetry, Bodies(config.limits), turns)
        self._current = _Edition(Catalog(config), self._services)
        self._open = {self._current}
        self._reloading = asyncio.Lock()
        self._life = Router(lifespan=self._lifespan)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._life(scope, receive, send)
            return
        edition = self._current
        edition.requests += 1
        try:
            await edition.app(scope, receive, send)
        finally:
            edition.requests -= 1
            if edition is not self._current:
                await self._retire(edition)

    def stop(self) -> None:
        """Ends what would otherwise wait for a request that can no longer come."""
        self._services.approvals.stop()

    def announce(self, url: str) -> None:
        """Shows the approver's link under this address: now, or at the first reload that needs it."""
        self._url = url
        self._services.approver.show_link(self._current.catalog.config, url)

    async def reload(self, load: Callable[[], Config]) -> None:
        """A config that cannot be used changes nothing."""
        telemetry = self._services.telemetry
        async with self._reloading:
            old = self._current
            try:
                catalog = await asyncio.to_thread(lambda: Catalog(self._reloadable(load()), old.catalog.upstreams))
            except ConfigError as error:
                telemetry.reloaded(str(error))
                return
            except Exception:  # whatever the fault, the old config still works
                log.exception("A reload failed inside rawgate.")
                telemetry.reloaded("rawgate failed on it; its log has the details.")
                return
            catalog.inherit(old.catalog)
            self._current = _Edition(catalog, self._services)
            self._open.add(self._current)
            if old.catalog.config.api_keys and not catalog.config.api_keys:
                log.warning("The new config has no `api_keys`, so no route needs a key.")
            self.announce(self._url)
            telemetry.reloaded()
            await self._retire(old)

    def _reloadable(self, config: Config) -> Config:
        """The new config, with the old values of the settings that only a restart changes."""
        fixed = {key: getattr(self._first, key) for key in _FIXED_AT_START}
        for key, value in fixed.items():
            if getattr(config, key) != value:
                log.warning("`%s` has changed, which takes a restart.", key)
        return structs.replace(config, **fixed)

    async def _retire(self, edition: _Edition) -> None:
        if edition.requests or edition not in self._open:
            return
        self._open.remove(edition)
        in_use = [upstream for other in self._open for upstream in other.catalog.upstreams.values()]
        for upstream in edition.catalog.upstreams.values():
            if upstream not in in_use:
                await upstream.aclose()
        asyncio.get_running_loop().call_later(_UNWINDING_SECONDS, _free_cycles)

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        self.on_start()
        reporting = asyncio.create_task(self.report(self._current.catalog)) if self.report else None
        yield
        if reporting:
            reporting.cancel()
        for edition in list(self._open):
            await edition.catalog.aclose()
        self._services.telemetry.close()


def _free_cycles() -> None:
    """Frees a retired edition. It has cycles and may hold tokenizers, and a full collection is rare."""
    gc.collect()
    heap.release()
