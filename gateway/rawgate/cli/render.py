"""`rawgate render`."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rawgate.cli.options import ConfigFile, Dirs, find_family, load_settings, open_library
from rawgate.core.errors import ConfigError, InvalidRequest

if TYPE_CHECKING:
    from rawgate.backends.base import Card
    from rawgate.config import Config, ModelConfig
    from rawgate.core.request import Request
    from rawgate.models.choice import Choice


def render(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A Chat Completions request, or - for standard input.")],
    family: Annotated[str | None, typer.Option(metavar="NAME", help="By default that of the request's model.")] = None,
    template: Annotated[str | None, typer.Option(metavar="PATH", help="As `template:` in a model's entry.")] = None,
    dirs: Dirs = None,
    config: ConfigFile = None,
    backend: Annotated[str | None, typer.Option(metavar="URL", help="The model server, if one is needed.")] = None,
) -> None:
    """Print the exact prompt for a request. The backend is asked only for what is not known without it."""
    import asyncio

    from msgspec import structs

    from rawgate.backends.base import Card
    from rawgate.core.metadata import Metadata
    from rawgate.models.choice import Choice
    from rawgate.models.routing import Router
    from rawgate.models.templates import check_template, needs_backend

    request = _read_request(file, needs_model=not family)
    settings = load_settings(config, dirs, backend)
    given = {key: value for key, value in {"family": family, "template": template}.items() if value}
    entry = structs.replace(Router(settings, {}).entry(request.model), **given)
    library = open_library(settings)
    spec = find_family(library, entry.family) if entry.family else None
    if spec and not needs_backend(entry, spec):
        check_template(request.model, entry, library)
        _show(request, entry, Card(name=request.model, metadata=Metadata()), Choice(spec))
    else:
        asyncio.run(_show_with_backend(request, settings, given))


async def _show_with_backend(request: "Request", settings: "Config", given: dict[str, str]) -> None:
    """The model is loaded only if its family has to be learnt from the backend's prompts."""
    from contextlib import aclosing
    from dataclasses import replace

    from msgspec import structs

    from rawgate.models.catalog import Catalog

    async with aclosing(Catalog(settings)) as catalog:
        route = await catalog.route(request.model)
        route = replace(route, entry=structs.replace(route.entry, **given))
        card, window = await catalog.describe(route)
        choice = await catalog.chooser.choose(route, card, window)
        choice.require_chat()
    _show(request, route.entry, card, choice)


def _show(request: "Request", entry: "ModelConfig", card: "Card", choice: "Choice") -> None:
    """A loss is a warning here, since the prompt is what shows its cause."""
    from msgspec import structs

    from rawgate.attempts.reply import reply
    from rawgate.core.record import Record
    from rawgate.models.inputs import template_for
    from rawgate.models.model import compile_own_template, compile_template
    from rawgate.models.templates import without_written_examples
    from rawgate.pipeline.prepare import complete
    from rawgate.pipeline.render import render

    record = Record("render")
    entry = structs.replace(entry, on_context_loss="warn")
    template, escaper = compile_template(request.model, entry, choice, card)
    card = without_written_examples(card, template)
    own = partial(compile_own_template, request.model, entry, template, card)
    template, escaper = template_for(request, (template, escaper), own)
    prepared = complete(request, request.model, entry, card, choice.family, record, "schema")
    first = next(reply(prepared))
    prompt = render(prepared, first, template, escaper)
    for evidence in record.losses.values():
        typer.echo(f"rawgate: {evidence}", err=True)
    sys.stdout.buffer.write(prompt.text.encode())  # as bytes, so that no platform changes a line ending
    sys.stdout.buffer.flush()


def _read_request(file: str, needs_model: bool) -> "Request":
    from rawgate.core import jsontext
    from rawgate.core.documents import read_text
    from rawgate.protocols.chat import Chat

    source = "standard input" if file == "-" else file
    try:
        body = jsontext.loads(sys.stdin.buffer.read() if file == "-" else read_text(Path(file)))
    except ValueError as error:
        raise ConfigError(f"{source}: not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise ConfigError(f"{source}: a request is a JSON object with `model` and `messages`.")
    try:
        return Chat(body if needs_model else {"model": "model"} | body).request
    except InvalidRequest as error:
        raise ConfigError(f"{source}: {error}") from None
