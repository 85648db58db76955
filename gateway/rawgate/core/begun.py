"""A call whose start has reached the caller, and so binds what may be delivered."""

from typing import Any

from msgspec import structs

from rawgate.core import model_json
from rawgate.core.events import Call, CallPiece
from rawgate.core.ids import new_id
from rawgate.core.request import Json, ToolCall


class BegunCall:
    def __init__(self, name: str) -> None:
        self.name = name
        self._id = new_id("call_")
        self._values: dict[str, list[Any]] = {}  # the pieces of a string, or one other value
        self._open: str | None = None  # the key whose string has no closing quote yet

    def add(self, key: str, value: Any) -> CallPiece:
        """More of the last key's string, or the next key."""
        text = model_json.dumps(value).removesuffix('"')
        if key not in self._values:
            text = self._next_member(key) + text
        elif isinstance(value, str):
            text = text.removeprefix('"')
        self._open = key if isinstance(value, str) else None
        self._values.setdefault(key, []).append(value)
        return CallPiece(self._id, self.name, text, key, str(value))

    def fits(self, name: str | None, arguments: Json | str) -> bool:
        if name != self.name or not isinstance(arguments, dict):
            return False
        return all(self._fits(key, arguments.get(key)) for key in self._values)

    def completed(self, event: Call) -> Call:
        """A call that fits, with a text that begins as what was sent."""
        arguments = event.call.arguments
        assert isinstance(arguments, dict)
        ordered = {key: arguments[key] for key in self._values} | arguments
        text = model_json.as_written(ordered, event.arguments)
        return structs.replace(event, call=ToolCall(self._id, self.name, ordered), arguments=text)

    def _next_member(self, key: str) -> str:
        before = ", " if self._values else "{"
        if self._open is not None:
            before = '", '
        return f"{before}{model_json.dumps(key)}: "

    def _fits(self, key: str, value: Any) -> bool:
        sent = self._values[key]
        if type(value) is not type(sent[0]):
            return False
        if not isinstance(value, str):
            return bool(value == sent[0])
        if key == self._open:
            return value.startswith("".join(sent))
        return value == "".join(sent)
