"""Lays out a turn as a chat, after the history that its model was given."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec import structs

from rawgate.audit.entry import Entry, Message
from rawgate.audit.index import Listed, View, hash_of_answer, hash_of_questions
from rawgate.audit.turns import calls_of_turn, start_of_turn
from rawgate.telemetry.recent import ROUTINE_GUARDS

_STEP_BYTES = 16 * 2**20  # read for one page: each step's entry repeats the whole history


@dataclass(frozen=True)
class Trouble:
    """What went wrong in one request."""

    title: str
    detail: str
    outputs: Sequence[str] = ()  # what the model wrote, where the caller got none of it
    is_routine: bool = False  # a guard that applied a setting


@dataclass(frozen=True)
class Earlier:
    messages: Sequence[Message]
    turn: Listed | None  # None if the log does not have it


@dataclass
class _Step:
    troubles: list[Trouble] = field(default_factory=list)
    reasoning: str | None = None


@dataclass(frozen=True)
class Chat:
    earlier: list[Earlier]
    items: list[Message | Trouble]  # of the turn itself
    later: list[Listed]
    tools: dict[str, str]  # each tool of the turn, and the arguments of its last call


def chat_of(view: View, turn: Listed) -> Chat:
    entry = view.last_entry(turn)
    messages = _with_tool_names(entry.messages)
    starts = [0, *(index for index in range(1, len(messages)) if _begins_turn(messages, index))]
    related = [other for other in view.turns if (other.key, other.conversation) == (turn.key, turn.conversation)]
    related.sort(key=lambda other: other.time)
    before = [other for other in related if other.time < turn.time]

    answer = [entry.reply.message] if entry.reply else []
    own = [*messages[starts[-1] :], *answer]
    tools = {tool.function.name: "" for tool in entry.request.tools} if entry.request else {}
    tools |= {call.name: call.arguments for message in own for call in message.calls if call.name in tools}
    return Chat(
        earlier=[Earlier(messages[start:end], _turn_ending(messages[:end], before)) for start, end in pairwise(starts)],
        items=[*_with_steps(messages[starts[-1] :], _steps(view, turn)), *answer, *_troubles(entry)],
        later=[other for other in related if other.time > turn.time],
        tools=tools,
    )


def _with_tool_names(messages: Sequence[Message]) -> list[Message]:
    """Names each result after the latest call with its id. Some clients use the same ids at every step."""
    tools: dict[str | None, str] = {}
    named = []
    for message in messages:
        tools |= {call.id: call.function.name for call in message.tool_calls or ()}
        named.append(structs.replace(message, name=tools.get(message.tool_call_id, message.name)))
    return named


def _begins_turn(messages: Sequence[Message], index: int) -> bool:
    return messages[index - 1].role == "assistant" and messages[index].role not in ("assistant", "tool")


def _turn_ending(history: Sequence[Message], candidates: Sequence[Listed]) -> Listed | None:
    """Runs that began alike share a conversation's id. Their answers tell them apart."""
    asked = hash_of_questions(history)
    alike = [turn for turn in candidates if turn.asked == asked]
    if len(alike) > 1:
        alike = [turn for turn in alike if turn.answered == hash_of_answer(history[-1])]
    return alike[-1] if alike else None


def _steps(view: View, turn: Listed) -> dict[int, _Step]:
    """What only the turn's earlier requests hold, by the number of calls before each. Alarms are read first."""
    places = []
    room = _STEP_BYTES
    newest_first = turn.steps[-2::-1]
    for step in sorted(newest_first, key=lambda step: not step.alarm):
        if step.place and step.place.file in view.log_files and step.place.length <= room:
            room -= step.place.length
            places.append(step.place)
    steps: dict[int, _Step] = defaultdict(_Step)
    order = list(view.log_files)
    for place in sorted(places, key=lambda place: (order.index(place.file), place.offset)):
        entry = view.entry_at(place)
        found = steps[len(calls_of_turn(entry.messages))]
        found.troubles += _troubles(entry)
        if entry.reply:
            found.reasoning = entry.reply.message.reasoning
    return steps


def _with_steps(messages: Sequence[Message], steps: dict[int, _Step]) -> list[Message | Trouble]:
    """Puts back the troubles, and the reasoning that clients leave out of the history."""
    start = start_of_turn(messages)
    items: list[Message | Trouble] = [*messages[:start]]
    calls = 0
    for message in messages[start:]:
        step = steps.pop(calls, _Step()) if message.calls else _Step()
        items += step.troubles
        items.append(structs.replace(message, reasoning=message.reasoning or step.reasoning))
        calls += len(message.calls)
    return [*items, *(trouble for step in steps.values() for trouble in step.troubles)]


def _troubles(entry: Entry) -> list[Trouble]:
    record = entry.record
    troubles = [Trouble(f"Context lost ({cause})", detail) for cause, detail in record.losses.items()]
    for guard, detail in record.guards.items():
        troubles.append(Trouble(f"Guard {guard}", detail, is_routine=guard in ROUTINE_GUARDS))
    if "passed_invalid" in record.calls:
        troubles.append(Trouble("Invalid call", "It was passed on as the model wrote it."))
    if record.outcome != "ok":
        outputs = [] if entry.reply else [generation.output for generation in entry.generations]
        troubles.append(Trouble(f"Ended as {record.outcome}", entry.error or record.error, outputs))
    elif entry.reply and entry.reply.finish_reason == "length":
        troubles.append(Trouble("Cut at the limit", "The reply reached the most tokens that it may have."))
    return troubles
