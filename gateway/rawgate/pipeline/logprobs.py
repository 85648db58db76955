"""Finds the tokens that wrote each part of a reply. Markup, reasoning and drafts that were turned down stay behind."""

from bisect import bisect_left, bisect_right

from msgspec import structs

from rawgate.core.logprobs import Logprobs


class TokenTrail:
    """All that the model has written for one reply, piece by piece."""

    def __init__(self, top: int) -> None:
        self._top = top
        self._text = ""
        self._starts: list[int] = []
        self._tokens: list[Logprobs] = []

    def add(self, piece: str, tokens: Logprobs) -> None:
        self._starts.append(len(self._text))
        self._text += piece
        self._tokens.append(tuple(structs.replace(t, top_logprobs=t.top_logprobs[: self._top]) for t in tokens))

    def take(self, text: str) -> Logprobs:
        """The tokens of the last place where `text` was written, each only once. Words of our own have none."""
        start = self._text.rfind(text) if text else -1
        if start < 0:
            return ()
        # A server that holds text back sends its tokens as empty pieces, which belong to the piece after them.
        first_start = self._starts[bisect_right(self._starts, start) - 1]
        places = range(bisect_left(self._starts, first_start), bisect_left(self._starts, start + len(text)))
        taken = tuple(token for place in places for token in self._tokens[place])
        for place in places:
            self._tokens[place] = ()
        return taken
