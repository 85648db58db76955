"""`rawgate launch`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rawgate.cli.options import ConfigFile


def launch(
    agent: Annotated[str, Argument(metavar="AGENT", help="aider, claude, codex, hermes, opencode, pi or qwen.")],
    arguments: Annotated[list[str] | None, Argument(metavar="-- ARGS", help="Passed on to the agent.")] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", envvar="RAWGATE_MODEL", help="Needed if several models would do.")
    ] = None,
    print_only: Annotated[bool, Option("--print", help="Print the settings as a script, and start nothing.")] = False,
    url: Annotated[str | None, Option("--url", metavar="URL", help="A gateway that runs elsewhere.")] = None,
    api_key: Annotated[str | None, Option(metavar="KEY", envvar="RAWGATE_API_KEY", help="The agent's key.")] = None,
    config: ConfigFile = None,
    backend: Annotated[str | None, Option(metavar="URL", help="Start a gateway for this model server.")] = None,
    log: Annotated[Path | None, Option(metavar="FILE", help="Keep the log of the gateway that is started.")] = None,
) -> None:
    """Start a coding agent on a local model, through a running gateway or one of its own."""
    from rawgate.commands.launch import run
    from rawgate.commands.launch.agent import find

    options = run.Options(model=model, url=url, key=api_key, config=config, backend=backend, log=log)
    if print_only:
        typer.echo(run.settings(find(agent), options, arguments or ()))
        return
    raise typer.Exit(run.launch(find(agent), options, arguments or ()))
