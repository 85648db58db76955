"""What `serve` says about its backends and models when it starts."""

import asyncio
import logging
from contextlib import aclosing

from rawgate.config import BackendConfig
from rawgate.models.catalog import Catalog
from rawgate.models.upstream import Upstream
from rawgate.server.routes.monitoring import ModelTable
from rawgate.server.status import ModelRow
from rawgate.telemetry.hub import Telemetry
from rawgate.telemetry.terminal import printable

log = logging.getLogger("rawgate")

_MOST_MODELS = 20


async def report(catalog: Catalog, telemetry: Telemetry, *, with_models: bool) -> None:
    are_up = await asyncio.gather(*(_report_backend(name, entry) for name, entry in catalog.config.backends.items()))
    if with_models and any(are_up):
        await _report_models(catalog, telemetry)


async def _report_models(catalog: Catalog, telemetry: Telemetry) -> None:
    rows = await ModelTable(catalog, telemetry).rows()
    if not rows:
        log.warning("No backend lists a model. Add one, as with `ollama pull qwen3`.")
        return
    cells = [("Model", "Family", "Window"), *map(_cells, rows[:_MOST_MODELS])]
    name_width = max(len(name) for name, _, _ in cells)
    family_width = max(len(family) for _, family, _ in cells)
    lines = [f"  {name:{name_width}}  {family:{family_width}}  {window}" for name, family, window in cells]
    if len(rows) > _MOST_MODELS:
        lines.append(f"  and {len(rows) - _MOST_MODELS:,} more, on the status page")
    log.info("\n%s\n", "\n".join(lines))


async def _report_backend(name: str, config: BackendConfig) -> bool:
    """Reports a backend's state at the start. It has its own connection, so that no request inherits an early fault."""
    async with aclosing(Upstream(name, config)) as upstream:
        state = await upstream.state()
    if state == "ok":
        log.info("%s is up.", upstream.http.where)
    else:
        log.warning("%s", state)
    return state == "ok"


def _cells(row: ModelRow) -> tuple[str, str, str]:
    name = printable(row.name)
    if row.problem:
        return name, "-", printable(row.problem)
    return name, row.family or "not known yet", f"{row.window:,}" if row.window else "not known yet"
