"""Hashes of a prompt, by which a later prompt can be compared with it although no text is kept."""

from array import array
from dataclasses import dataclass

_BLOCK = 256  # characters that share a hash
_TAIL = 256  # characters at the end of a prompt, which the next one may rewrite
_REWRITTEN = (0, 16, 64, _TAIL)


@dataclass(frozen=True, slots=True)
class Start:
    """A prompt less some of its end."""

    length: int
    digest: int  # of what follows the blocks
    left_out: int  # bytes, and so the most tokens that the end can have had


@dataclass(frozen=True, slots=True)
class Outline:
    """Enough of a prompt to tell whether another begins with it."""

    blocks: int  # how many
    digest: int  # of all the blocks
    starts: tuple[Start, ...]  # the longest first


class HashedPrompt:
    def __init__(self, text: str) -> None:
        self.text = text
        end = max(len(text) - _TAIL, 0) // _BLOCK * _BLOCK
        self.blocks = array("q", [hash(text[start : start + _BLOCK]) for start in range(0, end, _BLOCK)])
        lengths = [max(len(text) - rewritten, 0) for rewritten in _REWRITTEN]
        starts = [Start(at, hash(text[end:at]), len(text[at:].encode(errors="replace"))) for at in lengths]
        self.outline = Outline(len(self.blocks), hash(self.blocks.tobytes()), tuple(starts))

    def shared_start(self, earlier: Outline) -> Start | None:
        """The longest start of the earlier prompt with which this one begins, if only its tail was rewritten."""
        if hash(self._first_blocks(earlier.blocks).tobytes()) != earlier.digest:
            return None
        end = earlier.blocks * _BLOCK
        return next((start for start in earlier.starts if hash(self.text[end : start.length]) == start.digest), None)

    def shared_blocks(self, earlier: "array[int]") -> int:
        """How many characters of whole blocks the two prompts have in common."""
        pairs = zip(earlier, self._first_blocks(len(earlier)), strict=True)
        number = next((number for number, (old, new) in enumerate(pairs) if old != new), len(earlier))
        return number * _BLOCK

    def _first_blocks(self, count: int) -> "array[int]":
        """The hashes of the first blocks, also beyond those that were kept for this prompt."""
        further = range(len(self.blocks) * _BLOCK, count * _BLOCK, _BLOCK)
        return self.blocks[:count] + array("q", [hash(self.text[start : start + _BLOCK]) for start in further])
