"""Joins the audit log's requests into turns: a user's message, and all steps that the model took to answer it."""

import itertools
import json
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from rawgate.audit.entry import Entry, Function, Message
from rawgate.audit.marks import Mark

NO_TURN = ("completions", "count_tokens", "embeddings")  # protocols
_MOST_OPEN = 10_000  # many a call never gets its result


@dataclass(eq=False)
class Turn:
    last: Entry  # its messages hold the earlier steps
    requests: list[str] = field(default_factory=list)  # the ids of all its requests
    mark: Mark | None = None

    @property
    def id(self) -> str:
        return self.last.record.request_id

    @property
    def questions(self) -> tuple[str, ...]:
        """What the user has said in its conversation so far."""
        return questions_of(self.last.messages)


class Turns:
    def __init__(self) -> None:
        self._joiner = Joiner()
        self._turns: dict[int, Turn] = {}

    @property
    def all(self) -> list[Turn]:
        return list(self._turns.values())

    def add(self, entry: Entry) -> Turn | None:
        """None for an entry that holds no conversation. Entries must come in the order of their log."""
        if not is_step(entry):
            return None
        turn = self._turns.setdefault(self._joiner.turn_of(entry), Turn(entry))
        turn.last = entry
        turn.requests.append(entry.record.request_id)
        if entry.mark and (turn.mark is None or entry.mark.time >= turn.mark.time):
            turn.mark = entry.mark
        return turn


class _Open(NamedTuple):
    """A turn that another request may continue."""

    number: int
    call_id: str  # of its last call


class Joiner:
    """Numbers the turns, and keeps no text.

    Subagents and strangers may share a conversation's id. So a request joins only a turn that it continues.
    """

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._open: OrderedDict[int, list[_Open]] = OrderedDict()  # by the state in which their next request will be
        self._count = 0

    def turn_of(self, entry: Entry) -> int:
        calls = calls_of_turn(entry.messages)
        continued = self._continued(entry, calls)
        turn = _Open(continued.number if continued else next(self._numbers), _last_call_id(entry))
        if entry.reply is None:  # the client may try again
            self._keep_open(turn, _state(entry, calls))
        elif entry.reply.message.calls:
            self._keep_open(turn, _state(entry, [*calls, *entry.reply.message.calls]))
        return turn.number

    def _keep_open(self, turn: _Open, state: int) -> None:
        self._open.setdefault(state, []).append(turn)
        self._open.move_to_end(state)
        self._count += 1
        if self._count > _MOST_OPEN:
            oldest = next(iter(self._open))
            self._close(self._open[oldest][0], oldest)

    def _close(self, turn: _Open, state: int) -> None:
        self._open[state].remove(turn)
        self._count -= 1
        if not self._open[state]:
            del self._open[state]

    def _continued(self, entry: Entry, calls: Sequence[Function]) -> _Open | None:
        """Of equal runs side by side, the one whose call's id the entry has. Some clients make up their own ids."""
        state = _state(entry, calls)
        waiting = self._open.get(state)
        if not waiting:
            return None
        ids = {call.id for message in entry.messages for call in message.tool_calls or () if call.id}
        turn = next((turn for turn in waiting if turn.call_id in ids), waiting[-1])
        self._close(turn, state)
        return turn


def is_step(entry: Entry) -> bool:
    """Whether it is a part of some turn."""
    return bool(entry.messages) and entry.record.protocol not in NO_TURN


def start_of_turn(messages: Sequence[Message]) -> int:
    """The index after the user's message. What follows a result in a user's role is an agent's reminder."""
    start = 0
    after_result = False
    for index, message in enumerate(messages):
        if message.role in ("tool", "assistant"):
            after_result = message.role == "tool"
        elif not after_result:
            start = index + 1
    return start


def calls_of_turn(messages: Sequence[Message]) -> list[Function]:
    return [call for message in messages[start_of_turn(messages) :] for call in message.calls]


def last_of_each(turns: Iterable[Turn]) -> list[Turn]:
    """Those after which the user said no more."""
    asked = {turn: turn.questions for turn in turns}
    continued = {questions[:length] for questions in asked.values() for length in range(len(questions))}
    return [turn for turn, questions in asked.items() if questions not in continued]


def questions_of(messages: Sequence[Message]) -> tuple[str, ...]:
    return tuple(message.text for message in messages[: start_of_turn(messages)] if message.role == "user")


def _state(entry: Entry, calls: Sequence[Function]) -> int:
    """It leaves out the system text and the results, which agents rewrite from step to step."""
    made = [(call.name, _canonical(call.arguments)) for call in calls]
    return hash((entry.record.key, entry.record.conversation, questions_of(entry.messages)[-1:], *made))


def _canonical(arguments: str) -> str:
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(arguments), sort_keys=True)
    return arguments


def _last_call_id(entry: Entry) -> str:
    calls = entry.reply and entry.reply.message.tool_calls
    return calls[-1].id if calls else ""
