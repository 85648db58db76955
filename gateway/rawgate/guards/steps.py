"""What a model has done since the last user message, and whether it is going round in circles."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise
from typing import Any

from rawgate.core.request import Message, ToolCall
from rawgate.core.texts import map_strings
from rawgate.guards.results import has_failed, say_the_same

_LONGEST_CYCLE = 6  # calls
_RUNS = 2  # of an ordinary cycle, before the next is a loop
_PATIENT_COMMAND = re.compile(
    r"""(?i)\b(?:(?:sleep|timeout /t)(?:\(| +(?:-\w+ +)?)["']?(?:\.?\d|\$)"""
    r"|send-keys|xdotool key|input (?:swipe|keyevent))"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LONGEST_ACTION = 24  # characters of a value such as `scroll_down`
# These move something that their result need not show.
_STEPPING = frozenset({
    "wait", "scroll", "swipe", "press", "keypress", "keystroke", "hotkey", "arrow", "pagedown", "pageup",
    "next", "previous", "forward", "back", "advance", "step", "undo", "redo",
    "zoom", "sendkey", "sendkeys", "loadmore", "showmore", "volumeup", "volumedown",
})  # fmt: skip
_DIRECTIONS = ("up", "down", "left", "right", "north", "south", "east", "west")


@dataclass(frozen=True)
class Cycle:
    names: list[str]
    runs: int


@dataclass(eq=False)
class _Run:
    call: ToolCall
    result: Message | None = None

    @cached_property
    def _gist(self) -> Any:
        return map_strings(self.call.arguments, _without_spacing)

    def asks_the_same(self, other: "_Run") -> bool:
        if self.call.name != other.call.name:
            return False
        return self.call.arguments == other.call.arguments or bool(self._gist == other._gist)

    def repeats(self, other: "_Run") -> bool:
        if not self.result or not other.result:
            return False
        if not self.asks_the_same(other):
            return False
        return say_the_same(self.result, other.result)


class Steps:
    def __init__(self, messages: Sequence[Message]) -> None:
        """`messages` are normalised, so that results stand in the order of their calls."""
        start = next((at for at in reversed(range(len(messages))) if messages[at].role == "user"), -1)
        self._messages = messages[start + 1 :]

    @property
    def count(self) -> int:
        return sum(bool(message.calls) for message in self._messages)

    def cycle(self, new: Sequence[ToolCall], polling: Sequence[str], most_polls: int) -> Cycle | None:
        """The cycle that the new calls only begin again, once it has run too often with the same results."""
        asked = _distinct([_Run(call) for call in new])
        done = self._latest(_LONGEST_CYCLE * max(most_polls, _RUNS))
        is_patient = False
        for period in range(1, min(_LONGEST_CYCLE, len(done) // _RUNS) + 1):
            cycle = done[-period:]
            is_patient = is_patient or _may_repeat(cycle[0].call, polling)
            if not all(run.asks_the_same(cycle[at % period]) for at, run in enumerate(asked)):
                continue
            runs = max(most_polls, _RUNS) if is_patient else _RUNS
            if _ran(done, period, runs):
                return Cycle([run.call.name for run in cycle], runs)
        return None

    def just_ran(self, new: Sequence[ToolCall], polling: Sequence[str]) -> bool:
        """Whether each of these calls has succeeded in the last step, and none waits or steps."""
        done = [run for run in self._latest(1) if run.result and not has_failed(run.result)]
        if any(_may_repeat(call, polling) for call in new):
            return False
        return all(any(_Run(call).asks_the_same(run) for run in done) for call in new)

    def _latest(self, count: int) -> list[_Run]:
        latest: list[_Run] = []
        results: dict[str, Message] = {}
        for message in reversed(self._messages):
            if message.role == "tool":
                results[message.call_id] = message
                continue
            latest[:0] = _distinct([_Run(call, results.get(call.id)) for call in message.calls])
            if len(latest) >= count:
                break
        return latest


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def _distinct(step: list[_Run]) -> list[_Run]:
    """A step's calls without repeats, since the model has seen no result between them."""
    kept: list[_Run] = []
    for run in step:
        if not any(run.asks_the_same(earlier) for earlier in kept[-_LONGEST_CYCLE:]):
            kept.append(run)
    return kept


def _ran(done: list[_Run], period: int, runs: int) -> bool:
    if len(done) < period * runs:
        return False
    return all(done[-back].repeats(done[-back - period]) for back in range(1, period * (runs - 1) + 1))


def _without_spacing(text: str) -> str:
    """The text without its spaces. Indentation stays, since an edit may change nothing else."""
    kept = []
    for line in text.strip().split("\n"):
        indent = line[: len(line) - len(line.lstrip())]
        kept += [indent, *line.split()]
    return "".join(kept)


def _may_repeat(call: ToolCall, polling: Sequence[str]) -> bool:
    if matches(call.name, polling) or _names_a_step(call.name):
        return True
    if isinstance(call.arguments, dict):
        direction = str(call.arguments.get("direction")).lower()
        if "keys" in call.arguments or direction in _DIRECTIONS:
            return True
    return any(_PATIENT_COMMAND.search(text) or _is_step(text) for text in _texts(call.arguments))


def _names_a_step(name: str) -> bool:
    words = _words(name)
    return not _STEPPING.isdisjoint([*words, *map("".join, pairwise(words))])


def _is_step(value: str) -> bool:
    """Whether a value names a stepping action. Some tools take the action as an argument."""
    words = _words(value) if len(value) <= _LONGEST_ACTION else []
    if not 0 < len(words) <= 2:
        return False
    return words == ["key"] or words[0] in _STEPPING or "".join(words) in _STEPPING


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        if all(isinstance(item, str) for item in value):
            yield " ".join(value)  # a command, word by word
        for item in value:
            yield from _texts(item)
