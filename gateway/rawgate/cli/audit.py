"""`rawgate audit` and `rawgate replay`."""

import heapq
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from rawgate.cli.options import ConfigFile
from rawgate.core.addresses import base_url, host_and_port
from rawgate.core.errors import ConfigError

if TYPE_CHECKING:
    from rawgate.audit.entry import Entry
    from rawgate.audit.search import Search

_LOG_HELP = "An audit log, with its rotated files; one for each replica. By default the config's."
_TRY_HELP = "Only the entries on which this config's rules and guards would have acted."
_TIME_HELP = "An age such as 2h or 7d, or a UTC time such as 2027-01-31T09:00."


def audit(
    logs: Annotated[list[Path] | None, typer.Argument(metavar="LOG", help=_LOG_HELP)] = None,
    config: ConfigFile = None,
    since: Annotated[str | None, Option(metavar="TIME", help=_TIME_HELP)] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="In the same forms.")] = None,
    id: Annotated[str | None, Option("--id", metavar="ID", help="Show this request, reply or trace whole.")] = None,
    conversation: Annotated[str | None, Option(metavar="ID", help="The steps of one conversation.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="The served name.")] = None,
    key: Annotated[str | None, Option(metavar="NAME", help="The name of an API key.")] = None,
    outcome: Annotated[str | None, Option(metavar="KIND", help="Such as ok or invalid_tool_call.")] = None,
    tool: Annotated[str | None, Option(metavar="NAME", help="A tool that was called, or that failed.")] = None,
    text: Annotated[str | None, Option(metavar="WORDS", help="Anywhere in the entry, in any case.")] = None,
    failed: Annotated[bool, Option("--failed", help="Only failures.")] = False,
    tried: Annotated[Path | None, Option("--try", metavar="CONFIG", help=_TRY_HELP)] = None,
    last: Annotated[int | None, Option(min=1, metavar="N", help="Entries to list: 20, or all with --json.")] = None,
    summary: Annotated[bool, Option("--summary", help="Only the totals.")] = False,
    as_json: Annotated[bool, Option("--json", help="The entries as JSON lines, or with --summary the totals.")] = False,
) -> None:
    """Search the audit log, and sum up the failures by kind, tool, model and key."""
    from rawgate.audit.search import Query, moment
    from rawgate.commands.audit import display
    from rawgate.commands.audit.totals import Totals

    query = Query(
        since=moment(since, "--since"),
        until=moment(until, "--until"),
        id=id,
        conversation=conversation,
        model=model,
        key=key,
        outcome=outcome,
        tool=tool,
        text=text,
        failed=failed,
    )
    totals = Totals()
    with _searching(logs, config) as search:
        if tried:
            _show_trial(tried, search.find(query), last, summary=summary, as_json=as_json)
            return
        found = map(totals.add, search.find(query))
        if as_json and not summary:
            _print(json.dumps(entry.stored) for entry in (_latest(found, last) if last else found))
            return
        listed = _latest(found, last or 20)
        if as_json:
            _print([json.dumps(totals.as_json())])
        elif summary or not listed:
            _print(display.summary(totals))
        elif id and totals.requests == 1:
            _print(display.whole(listed[0]))
        else:
            _print(display.rows(listed))
            if len(listed) < totals.requests:
                _print([f"These are the last {len(listed)}; --last lists more."])
            _print(["", *display.summary(totals)])


def _show_trial(config: Path, entries: Iterable["Entry"], last: int | None, *, summary: bool, as_json: bool) -> None:
    from rawgate.commands.audit import display
    from rawgate.commands.audit.trying import Trial
    from rawgate.config import load

    trial = Trial(load(config))
    found = filter(trial.acts_on, entries)
    if as_json and not summary:
        chosen = _latest(found, last) if last else found
        _print(json.dumps(each.stored | {"would": trial.actions[each.record.request_id]}) for each in chosen)
        return
    listed = _latest(found, last or 20)
    if as_json:
        _print([json.dumps({"judged": trial.judged, "acted": len(trial.actions), "guards": trial.counts})])
        return
    if listed and not summary:
        _print([*display.actions(listed, trial.actions), ""])
    _print(trial.summary())


def replay(
    id: Annotated[str, typer.Argument(metavar="ID", help="The id of a request or of its reply.")],
    log: Annotated[list[Path] | None, Option("--log", metavar="LOG", help=_LOG_HELP)] = None,
    config: ConfigFile = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Another model than the entry's.")] = None,
    url: Annotated[str | None, Option("--url", metavar="URL", help="The gateway. By default the config's.")] = None,
    api_key: Annotated[str, Option(metavar="KEY", envvar="RAWGATE_API_KEY", help="A bearer token.")] = "",
    timeout: Annotated[float, Option(min=0.1, metavar="SECONDS", help="For the reply.")] = 620,
) -> None:
    """Send an entry of the audit log again, and show what differs. Exits with 1 if anything does."""
    from rawgate.commands.audit.replay import comparison, find_entry, recorded, send_again

    api_key = api_key.strip()
    if not (api_key.isascii() and api_key.isprintable()):
        raise ConfigError("--api-key: it holds a character that cannot be sent in a header.")
    root = _gateway(url, config)
    with _searching(log, config) as search:
        entry = find_entry(search, id.strip())
        then = recorded(entry)
        now = send_again(entry, root, model, api_key, timeout)
    _print(comparison(then, now))
    raise typer.Exit(int(then.lines != now.lines))


@contextmanager
def _searching(logs: list[Path] | None, config: Path | None) -> Iterator["Search"]:
    from rawgate.audit.search import Search
    from rawgate.commands.audit.display import visible

    search = Search(logs or [_configured_log(config)])
    try:
        yield search
    except ConfigError as error:  # it may quote a server or a log
        raise ConfigError(visible(str(error))) from None
    if search.skipped:
        typer.echo(visible(f"Lines skipped: {search.skipped}. The first is {search.first_skipped}"), err=True)


def _configured_log(config: Path | None) -> Path:
    from rawgate.config import load

    if config is None:
        raise ConfigError("Name the audit log, or with --config the file that sets `audit_log`.")
    settings = load(config).audit_log
    if settings is None:
        raise ConfigError(f"{config} sets no `audit_log`, so no request was recorded.")
    return Path(settings.path)


def _gateway(url: str | None, config: Path | None) -> str:
    from rawgate.config import load

    if url is None:
        host, port = host_and_port(load(config).listen)
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    try:
        return base_url(url)
    except ValueError as error:
        raise ConfigError(f"--url: {error}.") from None


def _latest(entries: Iterable["Entry"], count: int) -> list["Entry"]:
    return heapq.nlargest(count, entries, key=lambda entry: entry.record.time)[::-1]


def _print(lines: Iterable[str]) -> None:
    from rawgate.commands.audit.display import visible

    for line in lines:
        typer.echo(visible(line).encode())
