"""Makes a history shorter. The system text, the latest user message and the pairing of calls and results stay."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec import structs

from rawgate.core import model_json
from rawgate.core.request import Message, Request, ToolCall
from rawgate.prompt.template import Template

_KEPT = 200  # characters of an old result
_SHORTENED = "\n[... {:,} characters of this result were removed to fit the context window ...]\n"
_DROPPED = "[Earlier {} were removed here to fit the context window.]"


@dataclass(frozen=True)
class Trimmed:
    messages: tuple[Message, ...]
    shortened: int
    dropped: int


def trim(messages: Sequence[Message], excess: int, room: int, size: Callable[[str], int], framing: int) -> Trimmed:
    """Removes at least `excess` tokens if it can. `room` is what the whole prompt may take, and `framing`
    what the template adds to each message.

    It removes whole quarters of the room, oldest first. So the next requests of a growing conversation are cut in the
    same places, and find their prefix in the backend's cache, although the gateway remembers nothing.
    """
    work = _Trimming(messages, size)
    step = max(room // 4, 1)
    wanted = math.ceil(excess / step) * step
    last_reply = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=0)
    results = [at for at, message in enumerate(messages) if message.role == "tool"]
    newest = [at for at in results if at > last_reply]
    for at in results[: len(results) - len(newest)]:
        if work.saved < wanted:
            work.shorten(at, _KEPT)
    # One huge result must not cost the whole conversation.
    work.shrink(newest, excess, spare=room // 2)
    if work.saved < excess:
        for span in _droppable(messages, last_reply):
            if work.saved < wanted:
                work.drop(span, framing)
    work.shrink(newest, excess, spare=0)
    return work.result()


def framing_of(template: Template, size: Callable[[str], int]) -> int:
    """The tokens that the template adds to a message of a tool loop, on average."""
    user, call = Message("user", ("a",)), ToolCall("probe0000", "a", {})
    turn = (
        user,
        Message("assistant", calls=(call,)),
        Message("tool", call_id=call.id, name="a"),
        Message("assistant", ("a",)),
    )
    short, long = (size(template.render(Request(model="", messages=(*before, user)))) for before in ((), turn))
    return (long - short) // len(turn)


class _Trimming:
    def __init__(self, messages: Sequence[Message], size: Callable[[str], int]) -> None:
        self._original, self._messages, self._size = messages, list(messages), size
        self._dropped: set[int] = set()
        self.saved = 0

    def shorten(self, at: int, characters: int) -> None:
        """Keeps both ends, since logs put their verdict last."""
        text = self._original[at].text
        head, tail = characters - characters // 4, characters // 4
        short = text[:head] + _SHORTENED.format(len(text) - characters) + text[len(text) - tail :]
        if len(short) < len(self._messages[at].text):
            self.saved += self._size(self._messages[at].text) - self._size(short)
            others = (part for part in self._original[at].parts if not isinstance(part, str))
            self._messages[at] = structs.replace(self._original[at], parts=(short, *others))

    def shrink(self, results: list[int], excess: int, spare: int) -> None:
        """Shortens these in proportion, no more than is needed, and not below `spare` tokens together."""
        for _ in range(4):  # tokens are not spread evenly over the characters
            total = sum(self._size(self._messages[at].text) for at in results)
            left = max(total - (excess - self.saved), spare)
            for at in results if left < total else ():
                self.shorten(at, max(len(self._messages[at].text) * left // total - 2 * len(_SHORTENED), _KEPT))

    def drop(self, span: range, framing: int) -> None:
        for at in span:
            if (message := self._messages[at]).role != "system":
                self._dropped.add(at)
                self.saved += (
                    self._size(message.text + "".join(model_json.dumps(c.arguments) for c in message.calls)) + framing
                )

    def result(self) -> Trimmed:
        kept: list[Message] = []
        pending = False
        for at, message in enumerate(self._messages):
            if at in self._dropped:
                pending = True
                continue
            if pending and message.role == "user":  # a pair, since some templates insist that roles alternate
                kept += [Message("user", (_DROPPED.format("turns"),)), Message("assistant", ("Understood.",))]
            elif pending and message.role != "system" and not message.calls:
                message = structs.replace(message, parts=(_DROPPED.format("steps"), *message.parts))
            pending = pending and (message.role == "system" or bool(message.calls))
            kept.append(message)
        changed = (at for at, message in enumerate(self._messages) if message is not self._original[at])
        return Trimmed(tuple(kept), len(set(changed) - self._dropped), len(self._dropped))


def _droppable(messages: Sequence[Message], last_reply: int) -> Iterator[range]:
    """Whole turns before the latest user message, then the steps after it but the last."""
    users = [at for at, message in enumerate(messages) if message.role == "user"]
    latest = users[-1] if users else -1
    replies = [at for at in range(latest + 1, last_reply + 1) if messages[at].role == "assistant"]
    for starts in ([0, *users], replies):
        yield from map(range, starts, starts[1:])
