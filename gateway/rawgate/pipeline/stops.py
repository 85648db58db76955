"""Finds a stop word in text that arrives in pieces."""

import re
from collections.abc import Sequence


class StopWords:
    """The result is the same however the text is cut: the word that is complete first ends it."""

    def __init__(self, words: Sequence[str]) -> None:
        self.found: str | None = None
        self._words = words
        self._starts = re.compile("|".join({re.escape(word[0]): None for word in words}) or "(?!)")
        self._longest = max(map(len, words), default=0)
        self._held = ""

    def feed(self, text: str) -> str:
        """The part of the text that is now known to come before any stop word."""
        if self.found is not None:
            return ""
        if not self._held and not self._starts.search(text):
            return text
        text, self._held = self._held + text, ""
        if hits := [(at + len(word), at, word) for word in self._words if (at := text.find(word)) >= 0]:
            _, at, self.found = min(hits)
            return text[:at]
        for start in self._starts.finditer(text, max(len(text) - self._longest + 1, 0)):
            tail = text[start.start() :]
            if any(word.startswith(tail) for word in self._words):
                self._held = tail
                return text[: start.start()]
        return text

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held
