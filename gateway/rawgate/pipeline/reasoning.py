"""Keeps the reasoning that led to calls, and puts it back into a history from which the client has dropped it.

Models that think between calls were trained to see their earlier thoughts, and most clients send none back.
"""

import sys
from collections import OrderedDict

from msgspec import structs

from rawgate.core.events import Call, Emit, Event, NextChoice, Reasoning, Retract
from rawgate.core.request import Message, Request

_ROOM = 16 * 2**20  # bytes
_ENTRY_BYTES = 400  # what an entry takes beside its text

Owner = tuple[str, str]  # the name of the caller's key, and the model


class ReasoningStore:
    """Keeps reasoning by owner and call id. The least recently used goes first, and the model then only sees less."""

    def __init__(self, room: int = _ROOM) -> None:
        self._room = room
        self._used = 0
        self._thoughts: OrderedDict[tuple[Owner, str], str] = OrderedDict()

    def restored(self, request: Request, owner: Owner) -> Request:
        """The request with the reasoning of each step that lacks it. The template decides which of it is shown."""
        if not self._thoughts:
            return request
        messages = tuple(self._with_reasoning(message, owner) for message in request.messages)
        return structs.replace(request, messages=messages)

    def keeping(self, emit: Emit, owner: Owner) -> Emit:
        """Passes events on, and keeps the reply's reasoning under the id of its first call."""
        thoughts: list[str] = []

        async def keep(event: Event | Retract) -> None:
            if isinstance(event, Reasoning):
                thoughts.append(event.text)
            elif thoughts and isinstance(event, Call | Retract | NextChoice):
                if isinstance(event, Call):
                    self._keep((owner, event.call.id), "".join(thoughts))
                thoughts.clear()
            await emit(event)

        return keep

    def _with_reasoning(self, message: Message, owner: Owner) -> Message:
        if not message.calls or message.reasoning:
            return message
        key = (owner, message.calls[0].id)
        thought = self._thoughts.get(key)
        if thought is None or thought.strip() in message.text:  # some clients send it back among the words
            return message
        self._thoughts.move_to_end(key)
        return structs.replace(message, reasoning=thought)

    def _keep(self, key: tuple[Owner, str], thought: str) -> None:
        self._thoughts[key] = thought
        self._used += _size(thought)
        while self._used > self._room:
            _, oldest = self._thoughts.popitem(last=False)
            self._used -= _size(oldest)


def _size(thought: str) -> int:
    return sys.getsizeof(thought) + _ENTRY_BYTES
