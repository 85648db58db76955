"""Makes a server keep a checkpoint where a user's turn begins.

Sliding-window and hybrid models resume only at checkpoints, and a raw prompt gets them only near its end. The next
prompt often parts from this one within the turn: its reasoning is dropped, or another subagent has another task.
"""

from rawgate.backends.base import Completion

_LEAST = 1000  # characters; fewer are soon read again
_MOST_KEPT = 256


class Checkpoints:
    def __init__(self, user_opening: str) -> None:
        self._opening = user_opening
        self._sent: dict[int, None] = {}  # hashes of prefixes, oldest first

    def prefix_to_send(self, completion: Completion) -> str:
        """The prompt up to its new user turn, or nothing. A second time would only cut that turn from the cache."""
        if not self._opening or not completion.opens_turn or completion.images:
            return ""
        prefix = completion.prompt.rpartition(self._opening)[0]
        if len(prefix) < _LEAST or hash(prefix) in self._sent:
            return ""
        self._sent[hash(prefix)] = None
        if len(self._sent) > _MOST_KEPT:
            del self._sent[next(iter(self._sent))]
        return prefix
