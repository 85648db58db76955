"""`rawgate eval`."""

import json
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from rawgate.cli import filters
from rawgate.cli.options import sendable_key
from rawgate.core.addresses import base_url
from rawgate.core.errors import ConfigError

if TYPE_CHECKING:
    from rawgate.audit.search import Query
    from rawgate.commands.evaluation.audit import Found
    from rawgate.commands.evaluation.run import Target

GATEWAY = "http://127.0.0.1:11500"
_URL_HELP = f"Any OpenAI-compatible endpoint; {GATEWAY} if absent. Repeat it to compare."
_AUDIT_HELP = "Print its turns as tasks: the last, or those that the options below and --model choose."


def evaluate(
    suite: Annotated[Path | None, typer.Argument(metavar="SUITE", help="Tasks, in YAML or JSONL.")] = None,
    model: Annotated[list[str] | None, Option(metavar="NAME", help="A model to try. Repeat it to compare.")] = None,
    k: Annotated[int | None, Option("-k", min=1, metavar="N", help="Trials of each task: 5, or 1 with --fit.")] = None,
    url: Annotated[list[str] | None, Option("--url", metavar="URL", help=_URL_HELP)] = None,
    api_key: Annotated[str | None, Option(metavar="KEY", envvar="RAWGATE_API_KEY", help="A bearer token.")] = None,
    timeout: Annotated[float, Option(min=0.1, metavar="SECONDS", help="For one reply.")] = 600,
    against: Annotated[Path | None, Option(metavar="REPORT", help="Compare with it, and exit 1 if worse.")] = None,
    fit: Annotated[bool, Option("--fit", help="Find the gateway's settings that help on these tasks.")] = False,
    min_pass: Annotated[float | None, Option(metavar="0..1", help="Exit 1 if a model's pass^k is lower.")] = None,
    results: Annotated[
        Path | None, Option(metavar="FILE", help="Saved trials. ./SUITE.results.jsonl if absent.")
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Set the saved trials aside instead of resuming.")] = False,
    json_to: Annotated[Path | None, Option("--json", metavar="FILE", help="Write the report; - for stdout.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write the report as one page.")] = None,
    from_audit: Annotated[list[Path] | None, Option(metavar="LOG", help=_AUDIT_HELP)] = None,
    entry: Annotated[list[str] | None, Option(metavar="ID", help="This one request. Repeat it for more.")] = None,
    last: Annotated[int | None, Option(min=1, metavar="N", help="The last N turns.")] = None,
    every: Annotated[bool, Option("--all", help="Every turn.")] = False,
    since: filters.Since = None,
    until: filters.Until = None,
    id: filters.Id = None,
    conversation: filters.Conversation = None,
    key: filters.Key = None,
    outcome: filters.Outcome = None,
    tool: filters.Tool = None,
    text: filters.Text = None,
    failed: filters.Failed = False,
    marked: filters.Marked = None,
) -> None:
    """Run your own tasks k times each, to see whether a model works every time, and whether a change helped."""
    from rawgate.audit.search import Query, moment
    from rawgate.commands.evaluation import command, fit_command
    from rawgate.commands.evaluation.endpoint import Endpoint
    from rawgate.commands.evaluation.run import Plan
    from rawgate.suites.loading import load

    query = Query(
        since=moment(since, "--since"),
        until=moment(until, "--until"),
        id=id,
        conversation=conversation,
        model=_only_model(model) if from_audit else None,
        key=key,
        outcome=outcome,
        tool=tool,
        text=text,
        failed=failed,
        marked=marked,
    )
    is_filtered = query != Query()
    _check_choice(bool(from_audit), bool(entry), bool(last), every, is_filtered)
    as_json = json_to is not None
    if from_audit:
        if suite or url or html or against or fit or min_pass is not None or json_to not in (None, command.STDOUT):
            raise ConfigError("--from-audit prints tasks and runs nothing. Append them to a suite with >> SUITE.")
        count = last if last or every or is_filtered else 1
        return _print_tasks(_audited(from_audit, entry, query, count), as_json)
    if not (suite and model):
        raise ConfigError("Run `rawgate eval SUITE --model NAME`, or `rawgate eval --from-audit LOG [--entry ID]`.")
    plan = Plan(suite.name, _targets(url or [GATEWAY], model), load(suite), k or (1 if fit else 5))
    files = command.Files(results or Path(f"{suite.stem}.results.jsonl"), json_to, html)
    files.check(suite, against)
    with ExitStack() as stack:
        urls = {target.url for target in plan.targets}
        endpoints = {
            each: stack.enter_context(closing(Endpoint(each, sendable_key(api_key), timeout))) for each in urls
        }
        if not fit:
            raise typer.Exit(command.evaluate(plan, endpoints, files, fresh, min_pass, against))
        if len(plan.targets) > 1 or as_json or html or against or min_pass is not None:
            raise ConfigError("--fit takes one model, and none of --json, --html, --against and --min-pass.")
        raise typer.Exit(fit_command.fit(plan, endpoints[plan.targets[0].url], files.results, fresh))


def _check_choice(has_log: bool, entry: bool, last: bool, every: bool, is_filtered: bool) -> None:
    if entry + last + every > 1 or (entry and is_filtered):
        raise ConfigError("Give one of --entry, --last and --all, and no filter beside --entry.")
    if not has_log and (entry or last or every or is_filtered):
        raise ConfigError("--entry, --last, --all and the filters choose from an audit log. Add --from-audit LOG.")


def _only_model(models: list[str] | None) -> str | None:
    if models and len(models) > 1:
        raise ConfigError("With --from-audit, --model chooses the turns of one model.")
    return models[0] if models else None


def _targets(urls: list[str], models: list[str]) -> list["Target"]:
    """A lone URL or model goes with each of the others. Otherwise they pair up in order."""
    from rawgate.commands.evaluation.run import Target

    if len(urls) == 1:
        urls = urls * len(models)
    if len(models) == 1:
        models = models * len(urls)
    if len(urls) != len(models):
        raise ConfigError(f"{len(urls)} of --url and {len(models)} of --model do not pair up. Give one, or as many.")
    return list(dict.fromkeys(Target(_base(url), model) for url, model in zip(urls, models, strict=True)))


def _base(url: str) -> str:
    try:
        return base_url(url.strip().rstrip("/").removesuffix("/chat/completions"))
    except ValueError as error:
        raise ConfigError(f"--url: {error}.") from None


def _audited(logs: list[Path], ids: list[str] | None, query: "Query", count: int | None) -> "Found":
    from rawgate.commands.audit.display import visible
    from rawgate.commands.evaluation.audit import named_tasks, turn_tasks

    with filters.searching(logs) as search:
        found = named_tasks(search, ids) if ids else turn_tasks(search.turns(query), count)
    for request, reason in found.left_out.items():
        typer.echo(visible(f"Warning: {request} is left out: {reason}"), err=True)
    if not found.tasks:
        raise ConfigError(f"{logs[0]}: holds no turn that matches and can become a task.")
    return found


def _print_tasks(found: "Found", as_json: bool) -> None:
    from rawgate.commands.evaluation.audit import as_yaml

    for task in found.tasks:
        typer.echo((json.dumps(task) if as_json else as_yaml(task).removesuffix("\n")).encode())
    vague = sum("calls" not in task["expect"] for task in found.tasks)
    unmarked = sum("tags" not in task and "calls" in task["expect"] for task in found.tasks)
    lines = [f"Tasks: {len(found.tasks)}. Duplicates left out: {found.duplicates}. Tasks hold private text."]
    if unmarked:
        lines.append(f"{unmarked} have no mark, and expect what the model did then. Correct them if that was wrong.")
    if vague:
        lines.append(f"{vague} only rule out what went wrong, under `unlike`. Add what is right, where you know it.")
    typer.echo("\n".join(lines), err=True)
