"""Rewrites call ids into the form that a family was trained on."""

import hashlib
import re
import string
from collections.abc import Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from rawgate.core.request import Message, ToolCall

_ALPHABET = string.ascii_letters + string.digits


def rewrite_ids(messages: Sequence[Message], form: str | None) -> Sequence[Message]:
    """An id depends only on what comes before it, so a longer history keeps the ids of a shorter one."""
    if form is None:
        return messages
    used: set[str] = set()
    renamed: dict[str, str] = {}
    rewritten = []
    for message in messages:
        if message.calls:
            calls = []
            for call in message.calls:
                new_id = next(each for each in _candidates(call, form, len(used)) if each not in used)
                used.add(new_id)
                renamed[call.id] = new_id
                calls.append(replace(call, id=new_id))
            message = replace(message, calls=tuple(calls))
        elif message.role == "tool":
            message = replace(message, call_id=renamed.get(message.call_id, message.call_id))
        rewritten.append(message)
    return rewritten


def _candidates(call: ToolCall, form: str, position: int) -> Iterator[str]:
    """The call's own id if it fits, then as many others as it takes."""
    if form == "alnum9":
        if re.fullmatch("[A-Za-z0-9]{9}", call.id):
            yield call.id
        for index in count(position):
            digest = hashlib.sha256(f"{index} {call.id!a}".encode()).digest()
            yield "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in digest[:9])
    else:
        pieces = [piece.replace("$name", call.name) for piece in form.split("$index")]
        if re.fullmatch("[0-9]+".join(map(re.escape, pieces)), call.id):
            yield call.id
        if len(pieces) == 1:  # a form with no index still has to tell two calls of one tool apart
            yield pieces[0]
            pieces = [pieces[0] + "_", ""]
        for index in count(position):
            yield str(index).join(pieces)
