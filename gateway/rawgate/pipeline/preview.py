"""The arguments of a call that is still being written, as far as they are likely to stand.

It needs no reader of its own for any codec: it ends the call as the family would, and has the parser read that.
What was read is then cut out of the open string, so that the work stays linear.
"""

import re
from collections.abc import Sequence
from typing import Any

from rawgate.core.request import Json, Tool, ToolCall
from rawgate.core.texts import Prefixes
from rawgate.families.syntax import Syntax
from rawgate.parsing.events import BrokenCall, ParsedCall
from rawgate.parsing.parser import Parser
from rawgate.parsing.writing import write_calls

_HERE = "zq9z"  # marks the place to which the model has come
_STEP = 40  # characters between two readings, at first
_LONGEST_STEP = 200  # each reading costs as much as several tokens, so a long call is read less often
_SHARE = 20  # a step is this fraction of the call so far
_HELD = 48  # characters of the open string, which may yet turn out to be a garbled closing tag
_OPEN_ESCAPE = re.compile(r"(?:\\\w{0,9})+\Z")

Additions = list[tuple[str, Any]]  # keys, each with more of its string or with its whole value


class Preview:
    def __init__(self, family: Syntax, tools: Sequence[Tool], stripped: frozenset[str]) -> None:
        self._family = family
        self._tools = tools
        self._stripped = stripped
        self._endings = _endings(family, stripped)
        self._closers = Prefixes([*self._endings, *(ending.lstrip() for ending in self._endings)])
        self._tags = re.findall(r"\A\s*(<[^<>]*)", self._endings[0])
        self._due = _STEP
        self.restart()

    def restart(self) -> None:
        """What came so far was no part of a call."""
        self.call = ParsedCall("", {}, "")  # with only the start of each string
        self._head = ""  # its text, up to a place in the open string
        self._open = ""
        self._held = ""
        self._length = 0
        self._keep("")

    def feed(self, text: str) -> Additions:
        self._pending.append(text)
        self._size += len(text)
        if self._size < self._due:
            return []
        pending = "".join(self._pending)
        segment = self._without_loose_end(pending)
        read = self._read(segment)
        if read is None:
            self._due = self._size + max(_STEP // 4, self._size // 4)
            return []
        call, key = read
        additions = self._growth(call.arguments, key)
        if key != self._open:
            self._head += segment
            self._open = key
            self.call = call
        self._length += len(segment)
        self._keep(pending[len(segment) :])
        return additions

    def _keep(self, text: str) -> None:
        self._pending = [text]
        self._size = len(text)
        self._due = len(text) + max(_STEP, min(self._length // _SHARE, _LONGEST_STEP))

    def _without_loose_end(self, text: str) -> str:
        """Cuts off half a closing tag or half an escape, which would be read as characters of the string."""
        text, _ = self._closers.split(text)
        escape = _OPEN_ESCAPE.search(text, max(len(text) - _STEP, 0))
        if escape:
            return text[: escape.start()].rstrip("\\")
        return text

    def _read(self, segment: str) -> tuple[ParsedCall, str] | None:
        """The call so far and its open key, if it is faultless and has come to a place in a string."""
        text = self._head + segment
        for ending in self._endings_after(text):
            parser = Parser(self._family, self._tools, "", stripped=self._stripped)
            parsed = parser.feed(text + _HERE + ending) + parser.close(False)
            calls = [item for item in parsed if isinstance(item, ParsedCall | BrokenCall)]
            if len(calls) != 1 or not isinstance(calls[0], ParsedCall) or calls[0].recoveries:
                continue
            call = calls[0]
            key = next(reversed(call.arguments), "")
            value = call.arguments.get(key, "")
            if self._is_open_string(value):
                return ParsedCall(call.name, call.arguments | {key: value.removesuffix(_HERE)}, ""), key
        return None

    def _endings_after(self, text: str) -> list[str]:
        """An element's closing tag repeats its key."""
        prefix = self._family.arguments.prefix
        if not prefix:
            return self._endings
        key = text.rpartition(f"{prefix}<")[2].partition(">")[0]
        return [ending.replace("</key>", f"</{key}>", 1) for ending in self._endings]

    def _is_open_string(self, value: Any) -> bool:
        """Whether the value is a string that is still being written.

        Between tags, a short one may be a number, and one that holds its closing tag may have ended there.
        """
        if not isinstance(value, str) or len(value) < _STEP:
            return False
        return value.endswith(_HERE) and not any(tag in value for tag in self._tags)

    def _growth(self, arguments: Json, open_key: str) -> Additions:
        additions: Additions = []
        for key, value in arguments.items():
            if key == self._open:
                additions.append((key, self._held + str(value)[len(self.call.arguments[key]) :]))
            elif key not in self.call.arguments:
                additions.append((key, value))
        _, text = additions.pop()
        self._held = text[-_HELD:]
        return [*additions, (open_key, text[:-_HELD])]


def _endings(family: Syntax, stripped: frozenset[str]) -> list[str]:
    """What follows the last character of a call's last string."""
    ending = write_calls(family, [ToolCall("a1B2c3D4e", "tool", {"key": _HERE})]).partition(_HERE)[2]
    for marker in stripped:
        ending = ending.replace(marker, "")
    if family.arguments.codec == "python":
        return [quote + ending[1:] for quote in ('"', "'", '"""')]
    return [ending]
