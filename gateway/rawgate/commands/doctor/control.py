"""Whether a template's control tokens reach the model as such. No count on the chat route can show that."""

from contextlib import aclosing, suppress

from msgspec import Struct

from rawgate.backends import connect
from rawgate.backends.base import Backend, Card, EngineSetup
from rawgate.backends.completions import CompletionsServer
from rawgate.backends.control import read_as_text
from rawgate.backends.http import Http
from rawgate.backends.ollama import Ollama, doubtful_tokens
from rawgate.backends.vllm import Vllm
from rawgate.commands.doctor.probe import Probe
from rawgate.commands.doctor.results import Result
from rawgate.core.errors import GatewayError
from rawgate.families.detect import detect
from rawgate.models.window import DEFAULT_WINDOW
from rawgate.parsing.markup.markers import markers
from rawgate.prompt.escaping import Escaper
from rawgate.prompt.template import Template


class _Counted(Struct):
    prompt_eval_count: int | None = None


def reported_by_gateway(error: str) -> Result:
    detail = error or "Its backend reads the template's control tokens as text, so the model sees no turns."
    return Result("fault", "read as text", detail)


async def inspect(probe: Probe) -> Result | None:
    """None unless the layer is a model server that tokenizes on request, with a model of a known family."""
    with suppress(GatewayError):
        async with aclosing(Http("doctor", probe.layer.url, probe.client.target.key)) as http:
            backend = await connect("auto", http)
            if isinstance(backend, Vllm) or not isinstance(backend, CompletionsServer):
                return await _inspect(probe, backend)
    return None


async def _inspect(probe: Probe, backend: Backend) -> Result | None:
    names = [listing.name for listing in await backend.list_models()]
    name = names[0] if backend.one_model and len(names) == 1 else probe.layer.model
    await backend.load(name)
    card = await backend.describe(name, fully=True)
    families = detect(card.metadata, probe.library.values())
    if len(families) != 1 or not families[0].template:
        return None
    delimiters = Escaper(Template.load(families[0]), markers(families[0]), None).delimiters
    if isinstance(backend, Ollama):
        as_text = await _unread_by_ollama(backend.http, card, delimiters)
    else:
        setup = EngineSetup(
            window=card.fixed_window or DEFAULT_WINDOW, markers=(), delimiters=delimiters, tokens=delimiters
        )
        engine = await backend.open(card, setup)
        as_text = (*engine.unread, *engine.ids)
    if not as_text:
        return Result("ok", "read as tokens")
    detail = f"It reads {' '.join(as_text)} in a prompt as ordinary text"
    if card.weights_format != "gguf":  # its chat route encodes messages without writing a prompt
        return Result("fact", "text in raw prompts", f"{detail}, which garbles what clients send to /v1/completions.")
    return Result("fault", "read as text", f"{detail}, although the model has these tokens. So it sees no turns.")


async def _unread_by_ollama(http: Http, card: Card, delimiters: tuple[str, ...]) -> tuple[str, ...]:
    """An engine would set the window."""

    async def count(prompt: str) -> int | None:
        body = {"model": card.name, "prompt": prompt, "raw": True, "stream": False, "options": {"num_predict": 1}}
        return (await http.fetch(_Counted, "/api/generate", body)).prompt_eval_count

    return await read_as_text(count, doubtful_tokens(card, delimiters))
