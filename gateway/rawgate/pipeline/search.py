"""Tool search: every name stays in sight, and only some definitions.

Where a definition stands depends on nothing after that place. So no state is kept, and the prompt's prefix holds.
"""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from rawgate.attempts.base import Prepared
from rawgate.core import jsontext
from rawgate.core.request import Definition, Message, Tool
from rawgate.prompt.instructions import with_system_lines
from rawgate.prompt.ranking import Ranking

_LISTED = 6  # definitions at the top, for the first user message
_ADDED = 3  # after each later one
_LARGE = 0.3  # of the window
_CHARACTERS_A_TOKEN = 4
_NAMES = "You can call these tools: {names}. If you are not shown a tool's parameters, call it, and you will be."


def wants_search(prepared: Prepared, window: int) -> bool:
    setting = prepared.entry.tool_search
    if setting == "auto":
        return len(jsontext.encode(_searchable(prepared))) > _LARGE * window * _CHARACTERS_A_TOKEN
    return bool(setting)


def can_search(prepared: Prepared) -> bool:
    return prepared.entry.tool_search is not False and len(_searchable(prepared)) > _LISTED


def with_search(prepared: Prepared) -> Prepared:
    request = prepared.request
    tools = {tool.name: tool for tool in _searchable(prepared)}
    ranking = Ranking(list(tools.values()))
    opening = next((message.text for message in request.messages if message.role == "user"), "")
    listed = list(dict.fromkeys([*ranking.best(opening, _LISTED), *tools]))[:_LISTED]
    hidden = {name: tool for name, tool in tools.items() if name not in listed}
    offered = tuple(structs.replace(tool, deferred=True) if tool.name in hidden else tool for tool in request.tools)
    names = _NAMES.format(names=", ".join(tools))  # all, so that other conversations find this text in the cache

    messages = []
    for message in request.messages:
        wanted = ranking.best(message.text, _ADDED) if message.role == "user" else [message.name]
        messages.append(_loading(message, wanted, hidden))
    if messages:  # a call that is forced has no chance to ask
        chosen = request.tool_choice.names or ()
        messages[-1] = _loading(messages[-1], [*prepared.pending_calls, *chosen[:_LISTED]], hidden)

    prepared.record.notices["tool_search"] = f"{len(hidden)} of {len(request.tools)} tools are shown by name only"
    request = structs.replace(request, tools=offered, messages=with_system_lines(tuple(messages), [names]))
    return replace(prepared, request=request, unseen=frozenset(hidden), early=prepared.early.difference(hidden))


def _searchable(prepared: Prepared) -> list[Tool]:
    """A tool that the client loaded late has its place already."""
    return [tool for tool in prepared.request.tools if not tool.deferred]


def _loading(message: Message, names: Sequence[str], hidden: dict[str, Tool]) -> Message:
    """Adds the definitions of those of these tools that are still hidden."""
    definitions = [Definition.of(hidden.pop(name)) for name in names if name in hidden]
    if not definitions:
        return message
    return structs.replace(message, parts=(*message.parts, *definitions))
