"""What rawgate knows of one engine's prompt cache.

Sliding-window and hybrid models resume only at checkpoints, and a raw prompt gets them only near its end. The next
prompt often differs within the last user turn: its reasoning is dropped, or another subagent has another task. So the
prompt up to that turn is sent first, which leaves a checkpoint there.
"""

from rawgate.backends.base import End, Engine

_LEAST_CHECKPOINT = 1000  # characters; fewer are soon read again
_MOST_CHECKPOINTS = 256
_LEAST_TIMED = 256  # tokens; the time for fewer is mostly overhead


class PromptCache:
    def __init__(self, engine: Engine) -> None:
        self.requests = 0  # that have used the engine
        self._engine = engine
        self._checkpoints: dict[int, None] = {}  # hashes of prefixes, oldest first
        self._seconds_per_token = 0.0  # of the slowest prompt, of which nothing was cached

    async def keep_checkpoint(self, prefix: str) -> End | None:
        """Sends a prefix if that leaves a new checkpoint. A second time would only cut what follows from the cache."""
        if not self._engine.keeps_checkpoints or len(prefix) < _LEAST_CHECKPOINT or hash(prefix) in self._checkpoints:
            return None
        self.note_checkpoint(prefix)
        return await self._engine.read(prefix)

    def note_checkpoint(self, prefix: str) -> None:
        self._checkpoints[hash(prefix)] = None
        if len(self._checkpoints) > _MOST_CHECKPOINTS:
            del self._checkpoints[next(iter(self._checkpoints))]

    def cached_tokens(self, end: End) -> int | None:
        """How much of a prompt was cached. An older Ollama does not say, so it is judged by the time that it took."""
        if end.cached_tokens is not None:
            return end.cached_tokens
        tokens = end.prompt_tokens or 0
        if not end.prefill_seconds or tokens < _LEAST_TIMED:
            return None
        self._seconds_per_token = max(self._seconds_per_token, end.prefill_seconds / tokens)
        return tokens - round(end.prefill_seconds / self._seconds_per_token)
