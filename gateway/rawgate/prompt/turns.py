"""The history as our own templates see it: one entry for each turn of the prompt."""

from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct

from rawgate.core.request import Json, Message, Role, ToolCall


class TemplateCall(Struct, frozen=True):
    id: str
    name: str
    arguments: Json


class Result(Struct, frozen=True):
    id: str
    name: str
    text: str


class Turn(Struct, frozen=True):
    role: Role
    text: str = ""
    reasoning: str = ""
    calls: Sequence[TemplateCall] = ()
    results: Sequence[Result] = ()  # a tool turn holds all the results of the turn before it
    current: bool = False  # its reasoning is replayed: no user message follows, or all reasoning is kept


def arguments_of(call: ToolCall) -> Json:
    """Most formats can only write an object, so broken arguments are shown as the one value of one."""
    if isinstance(call.arguments, str):
        return {"unparsed_arguments": call.arguments} if call.arguments.strip() else {}
    return call.arguments


def split_turns(messages: Sequence[Message], *, all_current: bool = False) -> tuple[str, list[Turn]]:
    """The leading system text, and the turns after it."""
    system = ""
    if messages and messages[0].role == "system":
        system, messages = messages[0].text, messages[1:]
    last_user = max((index for index, message in enumerate(messages) if message.role == "user"), default=-1)
    if all_current:
        last_user = -1
    turns = []
    for are_results, run in groupby(enumerate(messages), lambda item: item[1].role == "tool"):
        if are_results:
            group = list(run)
            results = [Result(message.call_id, message.name, message.text) for _, message in group]
            turns.append(Turn("tool", results=results, current=group[0][0] > last_user))
        else:
            turns += [_turn(message, index > last_user) for index, message in run]
    return system, turns


def _turn(message: Message, current: bool) -> Turn:
    calls = [TemplateCall(call.id, call.name, arguments_of(call)) for call in message.calls]
    return Turn(message.role, message.text, message.reasoning, calls, current=current)


def merge_into_user(turns: Sequence[Turn], *roles: Role) -> list[Turn]:
    """Makes one user turn of each run of user turns and turns in `roles`, for formats whose roles must alternate."""
    merged: list[Turn] = []
    for from_user, run in groupby(turns, lambda turn: turn.role == "user" or turn.role in roles):
        group = list(run)
        merged += [Turn("user", "\n\n".join(turn.text for turn in group))] if from_user else group
    return merged
