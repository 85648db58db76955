"""Counts a text's tokens exactly as a backend does, once it has been fitted to that backend."""

import hashlib
import logging
import threading
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from rawgate.core.errors import ConfigError
from rawgate.core.vocabulary import Vocabulary
from rawgate.counting.added import read_added_tokens
from rawgate.counting.tally import Tally

if TYPE_CHECKING:
    from rawgate.counting.building import Blueprint

log = logging.getLogger(__name__)
_from_files: WeakValueDictionary[bytes, Tally] = WeakValueDictionary()  # equal files share one

# Digits, contractions, inner capitals, punctuation beside letters, combining marks and several kinds of whitespace.
CALIBRATION = (
    "Ask McDonald's iPhone: it's 1234567 or 2024, don't.\n\n"
    '{"a": [10, 200]},\n\tself.getName(x_id);\n// y ~~z\r\n'
    "    Việc nghiệp, हिन्दी में, 中文。\u00a0\u00a0fin \u00a0de</s> ok"
)


class Tokenizer:
    def __init__(self, tally: Tally, blueprint: "Blueprint | None" = None) -> None:
        from tokenizers import set_max_threads

        # By default a long text is spread over a pool with a thread for each core, and the model needs those cores.
        set_max_threads(1)
        self._tally, self._blueprint = tally, blueprint
        self._others = blueprint.ways[1:] if blueprint else []
        self._way = blueprint.ways[0] if blueprint else None
        self._sample: tuple[str, int] | None = None
        self._fitting = threading.Lock()

    @classmethod
    def rebuild(cls, vocabulary: Vocabulary) -> "Tokenizer | None":
        """None if the vocabulary is of an unknown kind, or damaged."""
        from rawgate.counting.building import Blueprint

        try:
            blueprint = Blueprint.of(vocabulary)
            return cls(blueprint.compile(blueprint.ways[0]), blueprint)
        except Exception as error:  # the metadata is a stranger's, and the library raises plain Exceptions
            log.info("The tokenizer cannot be rebuilt: %s", error)
            return None

    @classmethod
    def from_file(cls, path: str | Path) -> "Tokenizer":
        try:
            digest = hashlib.sha256(Path(path).read_bytes()).digest()
            return cls(_from_files.get(digest) or _from_files.setdefault(digest, _read(Path(path))))
        except Exception as error:
            raise ConfigError(f"{path}: cannot be read as a tokenizer.json: {error}") from error

    def count(self, text: str) -> int:
        """Without BOS. The text of a special token counts as that token."""
        return self._tally.count(text)

    def fit(self, text: str, reported: int) -> bool:
        """Looks for a way of splitting that counts `text` as `reported`. May take seconds.

        The first text that fits is kept, and a way that disagrees with it is never taken.
        """
        with self._fitting:
            fits = self.count(text) == reported or self._switch(text, reported)
            if fits and self._sample is None:
                self._sample = text, reported
            return fits

    def _switch(self, text: str, reported: int) -> bool:
        if self._blueprint is None or self._way is None:
            return False
        for way in tuple(self._others):
            tally = self._blueprint.compile(way)
            if self._sample and tally.count(self._sample[0]) != self._sample[1]:
                self._others.remove(way)  # so that it is not compiled again
            elif tally.count(text) == reported:
                self._others.remove(way)
                self._others.append(self._way)
                self._way, self._tally = way, tally
                return True
        return False


def _read(path: Path) -> Tally:
    import tokenizers

    loaded = tokenizers.Tokenizer.from_file(path)
    loaded.truncation = loaded.padding = None
    added = read_added_tokens(path)
    if any(token.depends_on_text_before for token in added):  # then turns cannot be counted one by one
        added = []
    return Tally(loaded.compile(), frozenset(token.content for token in added))
