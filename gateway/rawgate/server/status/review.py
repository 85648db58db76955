"""Renders the review page: the queue of turns, or one turn as a chat."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal
from urllib.parse import urlencode

import msgspec
from msgspec import Meta, Struct

from rawgate.audit.index import Listed, View
from rawgate.audit.marks import Mark
from rawgate.core.errors import NotInAuditLog
from rawgate.server.status import PAGE_ROWS
from rawgate.server.status.chat import chat_of
from rawgate.server.status.pages import Page

PAGE = Page("review.html", ["page.css", "review.css"], "review.js")


class Address(Struct, frozen=True):
    """The page's query."""

    marked: Literal["", "good", "wrong"] = ""  # which list; the queue is that of the unmarked
    page: Annotated[int, Meta(ge=1)] = 1
    turn: str = ""  # the id of any of its requests
    conversation: str = ""  # for its last turn
    after: str = ""  # the turn that was just marked


def render(address: Address, view: View) -> tuple[int, str]:
    """The status and the page."""
    listed = sorted((turn for turn in view.turns if turn.verdict == address.marked), key=_rank)
    values: dict[str, object] = {
        "address": address,
        "to": partial(_link, marked=address.marked),
        "view": view,
        "counts": Counter(turn.verdict for turn in view.turns),
        "alarmed": sum(1 for turn in view.turns if turn.alarms and not turn.mark),
        "just_marked": view.find(address.after) if address.after else None,
        "rows": listed[(address.page - 1) * PAGE_ROWS : address.page * PAGE_ROWS],
        "has_more": len(listed) > address.page * PAGE_ROWS,
        "most_rows": PAGE_ROWS,
        "turn": None,
        "problem": "",
    }
    if not (address.turn or address.conversation):
        return 200, PAGE.render(values)
    try:
        turn = find_turn(view, address.turn) if address.turn else _last_turn(view, address.conversation)
    except NotInAuditLog as error:
        return error.status, PAGE.render(values | {"problem": str(error)})
    mark = view.mark_of(turn)
    values |= {"turn": turn, "chat": chat_of(view, turn), "mark": mark, "right_calls": _right_calls(mark)}
    return 200, PAGE.render(values | _neighbours(turn, listed))


def find_turn(view: View, request_id: str) -> Listed:
    turn = view.find(request_id)
    if turn is None:
        raise _missing(view, f"a turn with the request `{request_id[:200]}`")
    return turn


def _last_turn(view: View, conversation: str) -> Listed:
    turns = [turn for turn in view.turns if turn.conversation == conversation]
    if not turns:
        raise _missing(view, f"a turn of the conversation `{conversation[:200]}`")
    return max(turns, key=lambda turn: turn.time)


def _missing(view: View, what: str) -> NotInAuditLog:
    older = " If it is older than what this page lists, `rawgate audit` finds it." if view.is_partial else ""
    return NotInAuditLog(
        f"The audit log does not have {what}. It is not written yet, held no messages, was rotated away, "
        f"or went to another replica.{older}"
    )


def _rank(turn: Listed) -> tuple[bool, float, str]:
    """Alarms first, and then the newest."""
    return not turn.alarms, -turn.time.timestamp(), turn.id


def _neighbours(turn: Listed, listed: Sequence[Listed]) -> dict[str, object]:
    """In the list, also for a turn that is not in it. After the last comes the first."""
    above = listed[: bisect_left(listed, _rank(turn), key=_rank)]
    below = listed[bisect_right(listed, _rank(turn), key=_rank) :]
    return {"previous": above[-1] if above else None, "following": next(iter(below or above), None)}


def _right_calls(mark: Mark | None) -> list[dict[str, str]]:
    """As the page posts them."""
    calls = []
    for call in mark.calls if mark else ():
        arguments = "" if call.arguments is None else msgspec.json.encode(call.arguments).decode()
        calls.append({"name": call.name, "arguments": arguments})
    return calls


def _link(**query: str | int) -> str:
    """Relative, so that it keeps the secret of a printed link and a proxy's prefix."""
    return "?" + urlencode({name: value for name, value in query.items() if value})
