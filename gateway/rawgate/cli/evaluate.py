"""`rawgate eval`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from rawgate.core.addresses import base_url
from rawgate.core.errors import ConfigError
from rawgate.core.request import Json

GATEWAY = "http://127.0.0.1:11500"


def evaluate(
    suite: Annotated[Path | None, typer.Argument(metavar="SUITE", help="Tasks, in YAML or JSONL.")] = None,
    model: Annotated[list[str] | None, Option(metavar="NAME", help="A model to try. Repeat it to compare.")] = None,
    k: Annotated[int, Option("-k", min=1, metavar="N", help="Trials of each task.")] = 5,
    url: Annotated[str, Option("--url", metavar="URL", help="Any OpenAI-compatible endpoint.")] = GATEWAY,
    api_key: Annotated[str | None, Option(metavar="KEY", envvar="RAWGATE_API_KEY", help="A bearer token.")] = None,
    timeout: Annotated[float, Option(min=0.1, metavar="SECONDS", help="For one reply.")] = 600,
    min_pass: Annotated[float | None, Option(metavar="0..1", help="Exit 1 if a model's pass^k is lower.")] = None,
    results: Annotated[
        Path | None, Option(metavar="FILE", help="Saved trials. ./SUITE.results.jsonl if absent.")
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Set the saved trials aside instead of resuming.")] = False,
    json_to: Annotated[Path | None, Option("--json", metavar="FILE", help="Write the report; - for stdout.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write the report as one page.")] = None,
    from_audit: Annotated[Path | None, Option(metavar="LOG", help="Print its last entry as a task.")] = None,
    entry: Annotated[list[str] | None, Option(metavar="ID", help="This request instead. Repeat it for more.")] = None,
    last: Annotated[int | None, Option(min=1, metavar="N", help="The last N entries instead.")] = None,
    every: Annotated[bool, Option("--all", help="Every entry instead.")] = False,
    advise: Annotated[bool, Option("--advise", help="Say how to improve the tools, and run nothing.")] = False,
) -> None:
    """Run your own tasks k times each, to see whether a model works every time."""
    from rawgate.commands.evaluation import command
    from rawgate.commands.evaluation.endpoint import Endpoint
    from rawgate.commands.evaluation.run import Plan
    from rawgate.suites.loading import load

    selectors = sum(map(bool, (entry, last, every)))
    if selectors > bool(from_audit):
        raise ConfigError("Give one of --entry, --last and --all, and only with --from-audit LOG.")
    only_prints = not model and json_to in (None, command.STDOUT)
    as_json = json_to is not None
    if advise and not (only_prints and bool(suite) != bool(from_audit)):
        raise ConfigError("--advise prints advice and runs nothing. Give it a SUITE or --from-audit LOG.")
    if from_audit:
        if suite or not only_prints:
            raise ConfigError("--from-audit prints tasks and runs nothing. Append them to a suite with >> SUITE.")
        tasks = _audited(from_audit, entry, None if every else last or 1)
        if advise:
            return _print_advice([task.get("tools", ()) for task in tasks], as_json)
        return _print_tasks(tasks, as_json)
    if advise and suite:
        return _print_advice([task.tools for task in load(suite)], as_json)
    if not (suite and model):
        raise ConfigError("Run `rawgate eval SUITE --model NAME`, or `rawgate eval --from-audit LOG [--entry ID]`.")
    if min_pass is not None and not 0 <= min_pass <= 1:
        raise ConfigError("--min-pass: expected a share from 0 to 1, such as 0.9.")
    api_key = (api_key or "").strip()
    if not (api_key.isascii() and api_key.isprintable()):
        raise ConfigError("--api-key: it holds a character that cannot be sent in a header.")
    url = _base(url)
    plan = Plan(suite.name, url, list(dict.fromkeys(model)), load(suite), k)
    files = command.Files(results or Path(f"{suite.stem}.results.jsonl"), json_to, html)
    files.check(suite)
    raise typer.Exit(command.evaluate(plan, Endpoint(url, api_key, timeout), files, fresh, min_pass))


def _base(url: str) -> str:
    try:
        return base_url(url.strip().rstrip("/").removesuffix("/chat/completions"))
    except ValueError as error:
        raise ConfigError(f"--url: {error}.") from None


def _audited(log: Path, ids: list[str] | None, count: int | None) -> list[Json]:
    from rawgate.commands.evaluation.audit import last_tasks, named_tasks

    found = named_tasks(log, ids) if ids else last_tasks(log, count)
    if found.passed_over:
        lines = ", ".join(map(str, found.passed_over))
        typer.echo(
            f"Warning: {log}: these lines are torn or hold no conversation, and are left out: {lines}.", err=True
        )
    return found.tasks


def _print_tasks(tasks: list[Json], as_json: bool) -> None:
    from rawgate.commands.evaluation.audit import as_yaml

    for task in tasks:
        typer.echo((json.dumps(task) if as_json else as_yaml(task).removesuffix("\n")).encode())
    failed = [task["id"] for task in tasks if not task["expect"]]
    if len(failed) < len(tasks):
        typer.echo("`expect` is what the model did then. Correct it if that was wrong.", err=True)
    if failed:
        typer.echo(f"`expect` is for you to fill in where the request failed: {', '.join(failed)}.", err=True)
    typer.echo("A task holds its request's private text.", err=True)


def _print_advice(offers: list[Sequence[Json]], as_json: bool) -> None:
    from rawgate.commands.evaluation.advice import advise

    found = advise(offers)
    if as_json:
        typer.echo(json.dumps([advice._asdict() for advice in found], indent=2))
        return
    for advice in found:
        line = f"{advice.tool}: {advice.text}"
        # A client chose these words, so they must not steer the terminal.
        typer.echo("".join(letter for letter in line if letter.isprintable()).encode())
    if not found:
        typer.echo("No advice." if any(offers) else "No task offers a tool.")
