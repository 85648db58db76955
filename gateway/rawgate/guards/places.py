"""Names the message that a loss hit, by its index among those that the caller sent."""

from collections.abc import Sequence

from rawgate.core import jsontext
from rawgate.core.record import Change, Place
from rawgate.core.request import Message, ToolCall

_LONGEST_ID = 64


def place_of(change: Change, sent: Sequence[Message], index: int) -> Place:
    return Place(change, index, sent[index].role, call_id_of(sent[index]))


def call_id_of(message: Message) -> str:
    call_id = message.calls[0].id if message.calls else message.call_id
    return call_id[:_LONGEST_ID]


def place_of_call(sent: Sequence[Message], shown: Sequence[Message], call: ToolCall) -> Place | None:
    """Where the caller's messages have a call of the normalised history."""
    owner = next(index for index, message in enumerate(shown) if any(call is other for other in message.calls))
    index = _as_sent(sent, shown, owner)
    if index is None:
        return None
    return Place("unanswered", index, "assistant", call.id[:_LONGEST_ID])


def place_of_shown(sent: Sequence[Message], shown: Sequence[Message], shown_index: int | None) -> Place | None:
    """Where the caller's messages have a message of the normalised history."""
    if shown_index is None:
        return None
    index = _as_sent(sent, shown, shown_index)
    if index is None:
        return None
    return place_of("not_rendered", sent, index)


def end_of_cut(sent: Sequence[Message], kept: int) -> Place | None:
    """The last message that is damaged if only so many characters at the end of the prompt are left."""
    for index in reversed(range(len(sent))):
        message = sent[index]
        kept -= len(message.text) + sum([len(jsontext.encode(call.arguments)) for call in message.calls])
        if kept < 0 or index == 0:
            return place_of("cut", sent, index)
    return None


def _as_sent(sent: Sequence[Message], shown: Sequence[Message], shown_index: int) -> int | None:
    """The message's index in the request, or None for one of ours. Normalising merges, moves and fills in messages."""
    wanted = shown[shown_index]
    if shown_index == 0 and wanted.role == "system":
        return 0 if sent and sent[0].role == "system" else None
    alike = [index for index, message in enumerate(sent) if _is_alike(message, wanted)]
    twins = [index for index, message in enumerate(shown) if _is_alike(message, wanted)]
    if len(alike) != len(twins):
        return None
    return alike[twins.index(shown_index)]


def _is_alike(one: Message, other: Message) -> bool:
    return (one.role, one.parts, len(one.calls)) == (other.role, other.parts, len(other.calls))
