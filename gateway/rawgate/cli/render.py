"""`rawgate render`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rawgate.cli.options import ConfigFile, Dirs, find_family, load_settings, open_library
from rawgate.core.errors import ConfigError, InvalidRequest

if TYPE_CHECKING:
    from rawgate.config import Config
    from rawgate.core.request import Request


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

    from rawgate.pipeline.preview import preview
    from rawgate.pipeline.templates import check_template, choose_template, needs_backend

    request = _read_request(file, needs_model=not family)
    settings = load_settings(config, dirs, backend)
    given = {key: value for key, value in {"family": family, "template": template}.items() if value}
    entry, library = structs.replace(settings.entry(request.model), **given), open_library(settings)
    spec = find_family(library, entry.family) if entry.family else None
    if spec and not needs_backend(entry, spec):
        check_template(request.model, entry, library)
        prompt = preview(request, spec, choose_template(request.model, entry, spec, None), None, entry)
    else:
        prompt = asyncio.run(_with_backend(request, settings, given))
    sys.stdout.buffer.write(prompt.encode())  # as bytes, so that no platform changes a line ending
    sys.stdout.buffer.flush()


async def _with_backend(request: "Request", settings: "Config", given: dict[str, str]) -> str:
    """Describes the model without loading it."""
    from msgspec import structs

    from rawgate.pipeline.catalog import Catalog
    from rawgate.pipeline.model import choose_family
    from rawgate.pipeline.preview import preview
    from rawgate.pipeline.templates import choose_template

    catalog = Catalog(settings)
    try:
        place = await catalog.locate(request.model)
        card = await (await place.upstream.backend()).describe(place.listing.name, fully=True)
    finally:
        await catalog.aclose()
    entry = structs.replace(place.entry, **given)
    family = choose_family(place.name, entry, card, catalog.library)
    return preview(request, family, choose_template(place.name, entry, family, card), card, entry)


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
