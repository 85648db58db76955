"""The tools on offer, as a conversation loads and removes them. What stands at the top of the prompt stays as it is."""

from collections import Counter

from msgspec import structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Definition, Part, Tool, ToolChoice

# A reference is short, so without these bounds a small request could unfold into any amount of work.
_MOST_CHANGES = 20_000
_MOST_SHOWINGS = 3  # of one definition


class Offer:
    def __init__(self) -> None:
        self.callable: set[str] = set()
        self._known: dict[str, Tool] = {}
        self._listed: set[str] = set()
        self._loaded: set[str] = set()
        self._showings: Counter[str] = Counter()
        self._changes = 0

    def declare(self, tool: Tool, *, hidden: bool) -> None:
        """A tool of the request's own list. A hidden one does not exist for the model until it is loaded."""
        if tool.name in self._known:
            raise InvalidRequest(f"Two tools are named `{tool.name}`. Names must differ.", "tools")
        self.define(tool, listed=not hidden)

    def define(self, tool: Tool, *, listed: bool) -> None:
        """Adds a tool, in the place of an earlier one of that name."""
        self._known[tool.name] = tool
        self._showings[tool.name] = 0
        if listed:
            self._listed.add(tool.name)
            self.callable.add(tool.name)

    def load(self, name: str) -> Part:
        """What the history shows at this place."""
        self.count(1)
        if name not in self._known:
            return f"The tool `{name}` is not available."
        self._loaded.add(name)
        self.callable.add(name)
        self._showings[name] += 1
        if self._showings[name] > _MOST_SHOWINGS:
            return f"The tool `{name}` is available, as defined above."
        return Definition.of(self._known[name])

    def remove(self, name: str) -> Part:
        self.count(1)
        self.callable.discard(name)
        return f"The tool `{name}` is no longer available."

    def count(self, changes: int) -> None:
        self._changes += changes
        if self._changes > _MOST_CHANGES:
            raise InvalidRequest(f"The request refers to tools more than {_MOST_CHANGES:,} times. Shorten it.", "tools")

    def settle(self, choice: ToolChoice) -> tuple[tuple[Tool, ...], ToolChoice]:
        """The request's tools and its choice among them, once the whole history has been read."""
        if choice.mode == "required":  # the model must see a tool that it has to call
            unseen = set(choice.names or ()) - self._loaded - self._listed
            self._listed |= unseen
            self.callable |= unseen
        tools = tuple(
            structs.replace(tool, deferred=name not in self._listed)
            for name, tool in self._known.items()
            if name in self._listed or name in self._loaded
        )
        barred = self._known.keys() - self.callable
        if choice.names is not None:
            return tools, ToolChoice(choice.mode, tuple(name for name in choice.names if name not in barred))
        allowed = tuple(tool.name for tool in tools if tool.name not in barred)
        if len(allowed) < len(tools):
            return tools, ToolChoice(choice.mode, allowed)
        return tools, choice
