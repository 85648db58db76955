"""`rawgate audit` and `rawgate replay`."""

import heapq
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from rawgate.cli import filters
from rawgate.cli.options import ConfigFile, sendable_key
from rawgate.core.addresses import base_url, host_and_port
from rawgate.core.errors import ConfigError

if TYPE_CHECKING:
    from rawgate.audit.entry import Entry

_LOG_HELP = "An audit log, with its rotated files; one for each replica. By default the config's."
_TRY_HELP = "Only the entries on which this config's rules and guards would have acted."


def audit(
    logs: Annotated[list[Path] | None, typer.Argument(metavar="LOG", help=_LOG_HELP)] = None,
    config: ConfigFile = None,
    since: filters.Since = None,
    until: filters.Until = None,
    id: filters.Id = None,
    conversation: filters.Conversation = None,
    model: Annotated[str | None, Option(metavar="NAME", help="The served name.")] = None,
    key: filters.Key = None,
    outcome: filters.Outcome = None,
    tool: filters.Tool = None,
    text: filters.Text = None,
    failed: filters.Failed = False,
    marked: filters.Marked = None,
    tried: Annotated[Path | None, Option("--try", metavar="CONFIG", help=_TRY_HELP)] = None,
    last: Annotated[int | None, Option(min=1, metavar="N", help="Entries to list: 20, or all with --json.")] = None,
    summary: Annotated[bool, Option("--summary", help="Only the totals.")] = False,
    as_json: Annotated[bool, Option("--json", help="The entries as JSON lines, or with --summary the totals.")] = False,
    mark: Annotated[filters.Verdict | None, Option(metavar="good|wrong", help="Mark the turns that match.")] = None,
    note: Annotated[str, Option(metavar="WORDS", help="With --mark: why.")] = "",
    call: Annotated[list[str] | None, Option(metavar="'NAME JSON'", help="With --mark wrong: the right call.")] = None,
) -> None:
    """Search the audit log, sum up its failures, and mark turns good or wrong."""
    from rawgate.audit.search import Query, moment
    from rawgate.commands.audit import display
    from rawgate.commands.audit.marking import Marking, mark_turns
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
        marked=marked,
    )
    if (note or call) and not mark:
        raise ConfigError("--note and --call go with --mark.")
    if mark and (tried or summary or as_json):
        raise ConfigError("--mark cannot go with --try, --summary or --json.")
    totals = Totals()
    with filters.searching(logs or [_configured_log(config)]) as search:
        if mark:
            _print([mark_turns(search, query, last, Marking(mark.value, note, call or ()))])
            return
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

    api_key = sendable_key(api_key)
    root = _gateway(url, config)
    with filters.searching(log or [_configured_log(config)]) as search:
        entry = find_entry(search, id.strip())
        then = recorded(entry)
        now = send_again(entry, root, model, api_key, timeout)
    _print(comparison(then, now))
    raise typer.Exit(int(then.lines != now.lines))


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
