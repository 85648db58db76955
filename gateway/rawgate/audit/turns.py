"""Joins the audit log's requests into turns: a user's message, and all steps that the model took to answer it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from rawgate.audit.entry import Entry, Function, Message
from rawgate.audit.marks import Mark

_NO_TURN = ("completions", "count_tokens", "embeddings")


@dataclass(eq=False)
class Turn:
    last: Entry  # its messages hold the earlier steps
    requests: list[str] = field(default_factory=list)  # the ids of all its requests
    alarms: set[str] = field(default_factory=set)  # the failures and guards of any of them
    mark: Mark | None = None

    @property
    def id(self) -> str:
        return self.last.record.request_id

    @property
    def questions(self) -> tuple[str, ...]:
        """What the user has said in its conversation so far."""
        return _questions(self.last.messages)


class Turns:
    """Subagents and strangers may share a conversation's id. So a request joins only a turn that it continues."""

    def __init__(self) -> None:
        self.all: list[Turn] = []
        self._waiting: dict[int, list[Turn]] = defaultdict(list)  # by the state in which their next request will be

    def add(self, entry: Entry) -> Turn | None:
        """None for an entry that holds no conversation. Entries must come in the order of their log."""
        if not entry.messages or entry.record.protocol in _NO_TURN:
            return None
        calls = calls_of_turn(entry.messages)
        turn = self._continued(entry, calls)
        if turn is None:
            turn = Turn(entry)
            self.all.append(turn)
        turn.last = entry
        turn.requests.append(entry.record.request_id)
        turn.alarms.update(entry.failures, entry.record.guards)
        if entry.mark and (turn.mark is None or entry.mark.time >= turn.mark.time):
            turn.mark = entry.mark
        if entry.reply is None:  # the client may try again
            self._waiting[_state(entry, calls)].append(turn)
        elif entry.reply.message.calls:
            self._waiting[_state(entry, [*calls, *entry.reply.message.calls])].append(turn)
        return turn

    def _continued(self, entry: Entry, calls: Sequence[Function]) -> Turn | None:
        """Of equal runs side by side, the one whose call's id the entry has. Some clients make up their own ids."""
        state = _state(entry, calls)
        waiting = self._waiting.pop(state, [])
        if not waiting:
            return None
        ids = {call.id for message in entry.messages for call in message.tool_calls or () if call.id}
        turn = next((turn for turn in waiting if _last_call_id(turn.last) in ids), waiting[-1])
        waiting.remove(turn)
        if waiting:
            self._waiting[state] = waiting
        return turn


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


def _questions(messages: Sequence[Message]) -> tuple[str, ...]:
    return tuple(message.text for message in messages[: start_of_turn(messages)] if message.role == "user")


def _state(entry: Entry, calls: Sequence[Function]) -> int:
    """It leaves out the system text and the results, which agents rewrite from step to step."""
    made = [(call.name, _canonical(call.arguments)) for call in calls]
    return hash((entry.record.key, entry.record.conversation, _questions(entry.messages)[-1:], *made))


def _canonical(arguments: str) -> str:
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(arguments), sort_keys=True)
    return arguments


def _last_call_id(entry: Entry) -> str:
    calls = entry.reply and entry.reply.message.tool_calls
    return calls[-1].id if calls else ""
