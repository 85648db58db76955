"""The `rawgate` command. Each subcommand imports what it needs when it runs, so that `serve` starts quickly."""

import sys
from typing import Annotated

import typer

from rawgate import __version__
from rawgate.cli.audit import audit, replay
from rawgate.cli.config import config
from rawgate.cli.demo import demo
from rawgate.cli.doctor import doctor
from rawgate.cli.evaluate import evaluate
from rawgate.cli.family import family
from rawgate.cli.help import use_plain_help
from rawgate.cli.launch import launch
from rawgate.cli.render import render
from rawgate.cli.serve import serve
from rawgate.core.errors import ConfigError, GatewayError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve)
app.command()(launch)
app.command()(demo)
app.command()(doctor)
app.command("eval")(evaluate)
app.command()(audit)
app.command()(replay)
app.command()(render)
app.add_typer(family, name="family")
app.add_typer(config, name="config")
use_plain_help(app, family, config)


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Dependable tool calling on local model servers."""
    if version:
        typer.echo(f"rawgate {__version__}")
        raise typer.Exit


def main() -> None:
    try:
        app(prog_name="rawgate")
    except (ConfigError, GatewayError) as error:
        typer.echo(f"rawgate: {error}", err=True)
        sys.exit(2)
