"""What a model has done since the last user message, and whether it is going round in circles."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from rawgate.core.request import Message, ToolCall

_LONGEST_CYCLE = 6  # calls


class Steps:
    def __init__(self, messages: Sequence[Message]) -> None:
        """`messages` are normalised, so that results stand in the order of their calls."""
        start = next((at for at in reversed(range(len(messages))) if messages[at].role == "user"), -1)
        self._messages = messages[start + 1 :]

    @property
    def count(self) -> int:
        return sum(bool(message.calls) for message in self._messages)

    @property
    def answered(self) -> set[str]:
        """The tools that have given a result."""
        return {message.name for message in self._messages if message.role == "tool"}

    def cycle(self, new: Sequence[ToolCall], polling: Sequence[str]) -> list[str] | None:
        """The tools of a cycle that ran twice with the same results, if the new calls only begin it a third time."""
        calls = [(call.name, call.arguments) for message in self._messages for call in message.calls]
        results = [message.parts for message in self._messages if message.role == "tool"]
        for period in range(1, min(_LONGEST_CYCLE, len(calls) // 2) + 1):
            cycle, last, before = calls[-period:], slice(-period, None), slice(-2 * period, -period)
            if calls[before] != cycle or results[before] != results[last]:
                continue
            names = [name for name, _ in cycle]
            goes_on = all((call.name, call.arguments) == cycle[at % period] for at, call in enumerate(new))
            if new and goes_on and not any(matches(name, polling) for name in names):
                return names
        return None


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)
