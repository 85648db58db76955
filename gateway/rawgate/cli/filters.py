"""The options that choose entries of the audit log, which `audit` and `eval --from-audit` share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from rawgate.core.errors import ConfigError

if TYPE_CHECKING:
    from rawgate.audit.search import Search


class Verdict(StrEnum):
    good = "good"
    wrong = "wrong"


Since = Annotated[
    str | None, Option(metavar="TIME", help="An age such as 2h or 7d, or a UTC time such as 2027-01-31T09:00.")
]
Until = Annotated[str | None, Option(metavar="TIME", help="In the same forms.")]
Id = Annotated[str | None, Option("--id", metavar="ID", help="Of a request, a reply or a trace.")]
Conversation = Annotated[str | None, Option(metavar="ID", help="The steps of one conversation.")]
Key = Annotated[str | None, Option(metavar="NAME", help="The name of an API key.")]
Outcome = Annotated[str | None, Option(metavar="KIND", help="Such as ok or invalid_tool_call.")]
Tool = Annotated[str | None, Option(metavar="NAME", help="A tool that was called, or that failed.")]
Text = Annotated[str | None, Option(metavar="WORDS", help="Anywhere in the entry, in any case.")]
Failed = Annotated[bool, Option("--failed", help="Only failures.")]
Marked = Annotated[Verdict | None, Option(metavar="good|wrong", help="Only turns with this mark.")]


@contextmanager
def searching(logs: Iterable[Path]) -> Iterator["Search"]:
    from rawgate.audit.search import Search
    from rawgate.commands.audit.display import visible

    search = Search(list(logs))
    try:
        yield search
    except ConfigError as error:  # it may quote a server or a log
        raise ConfigError(visible(str(error))) from None
    if search.skipped:
        typer.echo(visible(f"Lines skipped: {search.skipped}. The first is {search.first_skipped}"), err=True)
