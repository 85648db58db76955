"""Presents the Responses API's kinds of tool to the model as plain functions, and restores them in its calls."""

from collections.abc import Iterator
from typing import Literal

import orjson
from msgspec import Struct, field

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Json, Part, Tool, ToolCall, ToolChoice
from rawgate.protocols import base, fields
from rawgate.protocols.base import Described, Grammar, Name, typed
from rawgate.protocols.offer import Offer

_CALLABLE = ("function", "custom")
_SEARCH = "tool_search"


class _Kind(Struct):
    type: Name = "function"
    execution: str | None = None


class _Definition(Described, kw_only=True):
    name: Name
    type: str = "function"
    parameters: Json | None = None
    format: Grammar | None = None
    defer_loading: bool | None = None
    tools: list[Json] = field(default_factory=list)
    namespace: str = ""


class Choice(Struct):
    """Also a reference to a tool."""

    type: Name
    name: Name | None = None
    namespace: str | None = None
    mode: Literal["none", "auto", "required"] = "auto"
    tools: list["Choice"] = []


class Update(Struct):
    add: list[Json] = []
    remove: list[Choice] = []
    replace: list[Json] | None = None


class Toolbox:
    def __init__(self, offered: list[Json]) -> None:
        self.left_out: list[str] = []
        self._offer = Offer()
        self._definitions: dict[str, _Definition] = {}
        self._homes: dict[str, set[str]] = {}
        self._members: dict[str, list[str]] = {}
        definitions = self._read_all(offered, "tools")
        # A plain tool keeps its name, so those are reserved first.
        self._names = {("", tool.name): tool.name for tool in definitions if not tool.namespace}
        self._taken = set(self._names.values())
        # Without a search that the client runs, nothing would ever load a deferred tool.
        can_load = any(tool.type == _SEARCH for tool in definitions)
        for tool in definitions:
            self._offer.declare(self._register(tool), hidden=can_load and bool(tool.defer_loading))

    def list_too(self, tools: list[Json], at: str) -> None:
        """Tools that come before the model's first turn stand with the request's own."""
        for tool in self._read_all(tools, at):
            self._offer.define(self._register(tool), listed=True)

    def load(self, tools: list[Json], at: str) -> tuple[Part, ...]:
        """What the history shows where they were loaded."""
        return tuple(map(self._offer.load, self._define(tools, at)))

    def update(self, update: Update, at: str) -> tuple[Part, ...]:
        added = self._define(update.add, f"{at}.add") + self._define(update.replace or [], f"{at}.replace")
        removed = [name for reference in update.remove for name in self._chosen(reference, at)]
        if update.replace is not None:
            removed = sorted(self._offer.callable.difference(added))
        return (*map(self._offer.remove, removed), *map(self._offer.load, added))

    def name_for(self, namespace: str | None, name: str) -> str:
        """The name that the model sees. Clients may leave out a namespace where only one is possible."""
        homes = self._homes.get(name, set())
        if not namespace and len(homes) == 1:
            [namespace] = homes
        return self._flatten(namespace or "", name)

    def settle(
        self, choice: Literal["none", "auto", "required"] | Choice | None
    ) -> tuple[tuple[Tool, ...], ToolChoice]:
        wanted = self._choice(choice)
        only_hosted = self.left_out and not self._definitions
        if wanted.mode == "required" and (wanted.names == () or only_hosted):
            raise InvalidRequest(
                "`tool_choice` forces a call, but allows no `function` or `custom` tool. rawgate runs no hosted tools.",
                "tool_choice",
            )
        return self._offer.settle(wanted)

    def restore(self, call: ToolCall, arguments: str) -> Json:
        """The fields of the output item that the caller expects for this call."""
        tool = self._definitions.get(call.name) or _Definition(name=call.name)
        if tool.type == _SEARCH:
            query = orjson.Fragment(arguments)
            return {"type": "tool_search_call", "call_id": call.id, "execution": "client", "arguments": query}
        item: Json = {"call_id": call.id, "name": tool.name}
        if tool.namespace:
            item["namespace"] = tool.namespace
        if tool.type == "custom":
            return item | {"type": "custom_tool_call", "input": base.free_text(call, arguments)}
        return item | {"type": "function_call", "arguments": arguments}

    def _choice(self, choice: Literal["none", "auto", "required"] | Choice | None) -> ToolChoice:
        if not isinstance(choice, Choice):
            return ToolChoice(choice or "auto")
        if choice.type == "allowed_tools":
            names = [name for tool in choice.tools for name in self._chosen(tool, "tool_choice")]
            return ToolChoice(choice.mode, tuple(names))
        return ToolChoice("required", tuple(self._chosen(choice, "tool_choice")))

    def _define(self, entries: list[Json], at: str) -> list[str]:
        """The names of these tools, each of which is given whole or by a reference."""
        names = []
        for index, entry in enumerate(entries):
            place = f"{at}[{index}]"
            if "reference" in entry:
                names += self._chosen(typed(entry["reference"], Choice, f"{place}.reference"), place)
                continue
            for definition in self._read(typed(entry.get("definition", entry), Json, place), place):
                tool = self._register(definition)
                self._offer.define(tool, listed=False)
                names.append(tool.name)
        return names

    def _register(self, tool: _Definition) -> Tool:
        name = self._flatten(tool.namespace, tool.name)
        if name not in self._definitions:
            self._members.setdefault(tool.namespace, []).append(name)
        self._definitions[name] = tool
        self._homes.setdefault(tool.name, set()).add(tool.namespace)
        if tool.type == "custom":
            return base.free_text_tool(name, tool.about, tool.format)
        return base.tool(name, tool.about, tool.parameters, tool.strict)

    def _read_all(self, tools: list[Json], at: str) -> list[_Definition]:
        return [definition for index, tool in enumerate(tools) for definition in self._read(tool, f"{at}[{index}]")]

    def _read(self, tool: Json, at: str, namespace: str = "") -> Iterator[_Definition]:
        kind = typed(tool, _Kind, at)
        if kind.type in _CALLABLE:
            yield fields.read("tool", tool | {"namespace": namespace}, _Definition, at, _CALLABLE)
        elif kind.type == _SEARCH and kind.execution == "client":
            yield fields.read("tool", tool | {"name": _SEARCH, "namespace": ""}, _Definition, at)
        elif kind.type == "namespace" and not namespace:
            group = typed(tool, _Definition, at)
            about = group.description and f"About all tools of `{group.name}`: {group.description}"
            for index, member in enumerate(group.tools):
                for definition in self._read(member, f"{at}.tools[{index}]", group.name):
                    definition.description = base.paragraphs(definition.description, about)
                    about = None  # said once, since a server's description can be longer than its tools'
                    yield definition
        else:
            self.left_out.append(kind.type)

    def _flatten(self, namespace: str, name: str) -> str:
        if (namespace, name) not in self._names:
            flat = f"{namespace.rstrip('_')}__{name}" if namespace else name
            while flat in self._taken:
                flat += f"_{len(self._taken)}"
            self._names[namespace, name] = flat
            self._taken.add(flat)
        return self._names[namespace, name]

    def _chosen(self, choice: Choice, at: str) -> list[str]:
        if choice.type == _SEARCH and ("", _SEARCH) in self._names:
            return [self._names["", _SEARCH]]
        if choice.type not in (*_CALLABLE, "namespace"):
            return []
        if choice.name is None:
            raise InvalidRequest(f"`{at}` does not give the tool's `name`.", at)
        if choice.type == "namespace":
            members = self._members.get(choice.name, [])
            self._offer.count(len(members))
            return members
        return [self.name_for(choice.namespace, choice.name)]
