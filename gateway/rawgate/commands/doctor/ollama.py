"""What Ollama says about a model: the causes behind the measurements."""

import re
from contextlib import aclosing

from rawgate.backends.base import ANY_WINDOW, Card
from rawgate.backends.http import Http
from rawgate.backends.ollama import Ollama
from rawgate.backends.ollama_engine import stripped_markers
from rawgate.commands.doctor.probe import Probe
from rawgate.commands.doctor.results import Result
from rawgate.commands.doctor.servers import entry
from rawgate.core.errors import GatewayError
from rawgate.families.detect import detect
from rawgate.families.spec import Family
from rawgate.learning import Unlearnable
from rawgate.models.learnt import learn_served
from rawgate.models.memory import cache_of, gigabytes
from rawgate.parsing.markup.markers import markers

_STUB = re.compile(r"\s*\{\{-?\s*\.Prompt\s*-?\}\}\s*")
_LARGEST_DEFAULT = 262_144  # what Ollama picks from 47 GiB of VRAM on


async def inspect(probe: Probe) -> dict[str, Result]:
    try:
        async with aclosing(Http("ollama", probe.layer.url, probe.client.target.key)) as http:
            server = Ollama(http)
            card, version = await server.describe(probe.layer.model, fully=True), await server.version()
            families = await _families(probe, server, card)
    except GatewayError as error:
        return {"template": Result("fact", "not shown", probe.client.quotable(error.message))}
    weights = (await entry(probe.client, "/api/tags", "models", "name")).get("size")
    return {
        "template": _template(card, probe.passed("tool_result")),
        "markers": _markers(families, card, version),
        "memory": _memory(card, probe.layer.window, weights if isinstance(weights, int) else 0),
    }


async def _families(probe: Probe, server: Ollama, card: Card) -> list[Family]:
    found = detect(card.metadata, probe.library.values())
    if found:
        return found
    try:
        learnt = await learn_served(server, card, ANY_WINDOW)
    except (Unlearnable, GatewayError):
        return []
    return [learnt.family]


def _template(card: Card, results_arrive: bool) -> Result:
    renderer, parser = card.metadata.renderer, card.metadata.parser
    reads = f"`PARSER {parser}`, compiled into Ollama, reads the output, whatever format the template asks for."
    if renderer:
        detail = f"`RENDERER {renderer}`, compiled into Ollama, writes the prompt: editing TEMPLATE changes nothing."
        return Result("fact", f"inert: RENDERER {renderer}", f"{detail} {reads}" if parser else detail)
    if _STUB.fullmatch(card.metadata.template):
        if results_arrive:
            return Result("fact", "stub, not in use", "The template is a stub, yet tool results reach the model.")
        detail = "The template is the stub `{{ .Prompt }}`, which has no place for roles, tools or tool results."
        return Result("fault", "stub {{ .Prompt }}", detail)
    if parser:
        return Result("fact", f"with PARSER {parser}", reads)
    return Result("fact", "Jinja" if card.chat_template else "Go template" if card.metadata.template else "not shown")


def _markers(families: list[Family], card: Card, version: tuple[int, ...]) -> Result:
    """A fact and no fault: it concerns raw completion, and the other checks show what /v1 does."""
    if not families or card.vocabulary is None:
        return Result("fact", "not known")
    wanted = tuple(marker for family in families for marker in markers(family))
    if not (stripped := stripped_markers(card, wanted, version)):
        return Result("fact", "none stripped")
    detail = f"This Ollama erases {' '.join(sorted(stripped))} from raw completions."
    if any(card.metadata.parser in family.ollama_parsers for family in families):
        detail += " The model's PARSER keeps them for /v1, and for rawgate."
    else:
        detail += " llama-server can keep them, and so does a GGUF in which they are USER_DEFINED tokens."
    return Result("fact", f"{len(stripped)} stripped when raw", detail)


def _memory(card: Card, window: int | None, weights: int) -> Result:
    window = window or card.preferred_window
    cache = cache_of(card.shape)
    if cache is None or window is None:
        return Result("fact", "not known")
    needed = cache.size(window)
    detail = f"Its window of {window:,} tokens takes about {gigabytes(needed)} per parallel request"
    detail += f", beside {gigabytes(weights)} of weights." if weights else "."
    largest = min(card.trained_window or 0, _LARGEST_DEFAULT)
    if not card.preferred_window and largest > window:
        size = gigabytes(cache.size(largest))
        detail += f" No `num_ctx` is set, so with more VRAM Ollama may pick up to {largest:,}, which takes {size}."
    evidence = {"window": window, "cache_bytes": needed, "weights_bytes": weights}
    return Result("fact", f"about {gigabytes(weights + needed)}", detail, evidence)
