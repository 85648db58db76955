"""`rawgate serve`."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rawgate.cli.options import ConfigFile
from rawgate.core.errors import ConfigError

if TYPE_CHECKING:
    from rawgate.config import Config

log = logging.getLogger("rawgate")

Listen = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Where to listen. By default the config's, else 127.0.0.1:11500."),
]
Backend = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The model server. By default the config's, else OLLAMA_HOST or 127.0.0.1:11434."),
]
AllowUnauthenticated = Annotated[
    bool, typer.Option("--allow-unauthenticated", help="Listen beyond loopback with no API key.")
]


def serve(
    config: ConfigFile = None,
    listen: Listen = None,
    backend: Backend = None,
    allow_unauthenticated: AllowUnauthenticated = False,
    as_json: Annotated[bool, typer.Option("--json", help="Log requests as JSON lines on a terminal too.")] = False,
) -> None:
    """Run the gateway. With no config it serves every model of the Ollama at OLLAMA_HOST. SIGHUP reloads."""
    from rawgate.config import load
    from rawgate.core.documents import read_text
    from rawgate.server import run

    read = partial(load, config, listen, backend, open_to_all=allow_unauthenticated)
    settings = read()
    readable = os.isatty(2) and not as_json

    def read_again() -> "Config":
        # A file is empty while it is being saved, and the default config has no keys and no rules.
        if config and not read_text(config).strip():
            raise ConfigError(f"{config} is empty. For the default config, write {{}} in it.")
        return read()

    def announce(url: str) -> None:
        backends = ", ".join(entry.url for entry in settings.backends.values())
        log.info("rawgate is serving %s/v1 in front of %s", url, backends)
        if readable:
            log.info("Its status page is %s/", url)
        if config is None and Path("config.yaml").exists():
            log.info("The config.yaml in this folder is read only with --config config.yaml")

    with naming(config):
        run.serve(settings, announce, read_again, readable=readable)


@contextmanager
def naming(config: Path | None) -> Iterator[None]:
    """Puts the file's name before an error that begins with a key."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{config}: {error}" if config and str(error).startswith("`") else error) from None
