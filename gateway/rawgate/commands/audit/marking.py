"""`rawgate audit --mark`."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from rawgate.audit.marks import RightCall, Verdict, add_mark, new_mark
from rawgate.audit.search import Query, Search
from rawgate.audit.turns import last_of_each
from rawgate.core.errors import ConfigError
from rawgate.core.request import Json


@dataclass(frozen=True)
class Marking:
    verdict: Verdict
    note: str
    calls: Sequence[str]  # each a tool's name, and perhaps its arguments as JSON


def mark_turns(search: Search, query: Query, last: int | None, marking: Marking) -> str:
    """Marks all that match or none, and says what it did."""
    if query == Query() and not last:
        raise ConfigError("--mark: choose the turns, with --conversation, --id, --last or another filter.")
    calls = [_right_call(text) for text in marking.calls]
    logs = {turn: log for log in search.logs for turn in Search([log]).turns(query)}
    turns = sorted(logs, key=lambda turn: turn.last.record.time)
    if not turns:
        raise ConfigError("No turn matches, so nothing was marked.")
    words = ""
    if marking.verdict == "wrong" and query == Query(conversation=query.conversation) and not last:
        ends = last_of_each(turns)
        if len(ends) < len(turns):
            words = " It is the conversation's last turn that counts as wrong; --id chooses another."
        turns = ends
    turns = turns[-last:] if last else turns
    if calls and len(turns) > 1:
        raise ConfigError(f"--call: {len(turns)} turns match, and a right call belongs to one. Choose it with --id.")
    marks = [new_mark(marking.verdict, turn.requests, turn.last.stored, "", marking.note, calls) for turn in turns]
    for turn, mark in zip(turns, marks, strict=True):
        add_mark(logs[turn], mark)
    return f"Turns marked {marking.verdict}: {len(turns)}.{words}"


def _right_call(text: str) -> RightCall:
    name, brace, rest = text.partition("{")
    try:
        arguments = msgspec.json.decode(brace + rest.strip().removesuffix(")"), type=Json) if brace else None
    except msgspec.MsgspecError as error:
        raise ConfigError(f"""--call: expected a call such as 'track {{"code": "P-7"}}': {error}.""") from None
    return RightCall(name.strip().removesuffix("("), arguments)
