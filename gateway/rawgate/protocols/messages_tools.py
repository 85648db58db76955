"""The tools of a request to Anthropic's Messages API, and the blocks that load and remove them."""

from typing import Literal

from msgspec import Struct

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Json, Part, Tool, ToolChoice
from rawgate.protocols import base, fields
from rawgate.protocols.base import Described, Name, typed
from rawgate.protocols.offer import Offer


class Declared(Described, kw_only=True):
    type: Name | None = None
    name: Name | None = None
    input_schema: Json | None = None
    defer_loading: bool | None = None

    @property
    def is_hosted(self) -> bool:
        """Whether this is one of Anthropic's own tools, which come without a schema."""
        return self.type not in (None, "custom", "function") and self.input_schema is None


class Choice(Struct):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: Name | None = None
    disable_parallel_tool_use: bool | None = None


class _Changed(Struct):
    type: Name
    name: Name | None = None
    definition: Json | None = None


class _Change(Struct):
    type: Literal["tool_addition", "tool_removal"]
    tool: _Changed


class Toolbox:
    def __init__(self, given: list[Json]) -> None:
        declared = [_declared(tool, f"tools[{index}]") for index, tool in enumerate(given)]
        self.offer = Offer()
        self.left_out = [tool.type or "" for tool in declared if tool.is_hosted]
        self._declared = declared
        # A hosted search never runs here, so the tools that wait for it are listed.
        can_load = not any(kind.startswith("tool_search") for kind in self.left_out)
        for index, tool in enumerate(declared):
            if not tool.is_hosted:
                self.offer.declare(_tool(tool, f"tools[{index}]"), hidden=can_load and bool(tool.defer_loading))

    def change(self, block: Json, at: str) -> tuple[Part, ...]:
        """What the history shows for a `tool_addition` or a `tool_removal`."""
        change = typed(block, _Change, at)
        name = change.tool.name
        definition = _declared(change.tool.definition, f"{at}.tool.definition") if change.tool.definition else None
        if definition and definition.is_hosted:
            self.left_out.append(definition.type or "")
            return ()
        if definition:
            name = definition.name
            self.offer.define(_tool(definition, f"{at}.tool.definition"), listed=False)
        elif change.tool.type.startswith("mcp_"):
            return ()  # its server is hosted, and is reported as left out
        if name is None:
            raise InvalidRequest(f"`{at}.tool.name` is missing.", f"{at}.tool.name")
        if change.type == "tool_removal":
            return (self.offer.remove(name),)
        return (self.offer.load(name),)

    def settle(self, choice: Choice) -> tuple[tuple[Tool, ...], ToolChoice]:
        if choice.type == "auto" or choice.type == "none":
            return self.offer.settle(ToolChoice(choice.type))
        if choice.type == "any":
            self._refuse_hosted(self._declared)
            return self.offer.settle(ToolChoice("required"))
        if choice.name is None:
            raise InvalidRequest("`tool_choice.name` is missing.", "tool_choice.name")
        self._refuse_hosted([tool for tool in self._declared if tool.name == choice.name])
        return self.offer.settle(ToolChoice("required", (choice.name,)))

    @staticmethod
    def _refuse_hosted(allowed: list[Declared]) -> None:
        if allowed and all(tool.is_hosted for tool in allowed):
            raise InvalidRequest(
                f"`tool_choice` forces a call to `{allowed[0].type}`, a hosted tool that rawgate cannot run. "
                "Offer a tool with an `input_schema` in its place.",
                "tool_choice",
            )


def _declared(given: Json, at: str) -> Declared:
    if given.get("type") == "mcp_toolset":  # it is hosted, and so are the `tools` that it lists
        return typed(given, Declared, at)
    return fields.read("tool", given, Declared, at, ("function",))


def _tool(tool: Declared, at: str) -> Tool:
    if tool.name is None:
        raise InvalidRequest(f"`{at}.name` is missing.", f"{at}.name")
    if tool.input_schema is None:
        raise InvalidRequest(f"`{at}.input_schema` is missing.", f"{at}.input_schema")
    return base.tool(tool.name, tool.about, tool.input_schema, tool.strict)
