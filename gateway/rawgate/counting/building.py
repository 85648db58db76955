"""Turns a GGUF vocabulary into a `tokenizers` tokenizer."""

import hashlib
import zlib
from collections.abc import Iterator
from typing import cast
from weakref import WeakValueDictionary

import msgspec
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from rawgate.core.vocabulary import CONTROL, USER_DEFINED, Vocabulary
from rawgate.counting import ways
from rawgate.counting.tally import Tally
from rawgate.counting.ways import Way

_UNKNOWN = 2
_SPACE = "▁"


class _Pair(msgspec.Struct, array_like=True, gc=False):
    """Half a million tuples would keep the garbage collector busy."""

    left: str
    right: str


class Blueprint:
    """A vocabulary, packed small, which can be compiled for any way of splitting."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        """Raises ValueError for a vocabulary of another kind."""
        ids = {token: index for index, token in enumerate(vocabulary.tokens) if token}
        self._bytes = False
        if ways.merges_characters(vocabulary):
            known, merges = ways.for_characters(vocabulary), list(_listed_merges(vocabulary))
        elif vocabulary.kind == "gpt2":
            known, merges = ways.for_bytes(vocabulary), list(_listed_merges(vocabulary))
            self._bytes = True
        elif vocabulary.kind == "llama":
            known, merges = ways.for_scores(vocabulary.adds_space), _scored_merges(vocabulary, ids)
        else:
            raise ValueError(f"unknown kind of vocabulary: {vocabulary.kind!r}")
        if not merges:
            raise ValueError("the vocabulary has no merges")
        self._special = vocabulary.of_type(CONTROL, USER_DEFINED, _UNKNOWN) - {""}
        self.ways = ways.with_promotions(known, ids.keys() - self._special) if self._bytes else known
        # As JSON, because the library reads that without holding the GIL, and its editable model is 20 times larger.
        model = {"type": "BPE", "vocab": ids, "merges": merges}
        flags = {"byte_level": self._bytes, "byte_fallback": not self._bytes}
        self._packed = zlib.compress(msgspec.json.encode({"version": "2.0", "model": model | flags}), 1)
        self._compiled: WeakValueDictionary[Way, Tally] = WeakValueDictionary()

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> "Blueprint":
        """Models with equal vocabularies share one, for as long as any of them is open."""
        digest = hashlib.sha256(msgspec.msgpack.encode(vocabulary)).digest()
        return _blueprints.get(digest) or _blueprints.setdefault(digest, cls(vocabulary))

    def compile(self, way: Way) -> Tally:
        return self._compiled.get(way) or self._compiled.setdefault(way, self._build(way))

    def _build(self, way: Way) -> Tally:
        tokenizer = Tokenizer.from_str(zlib.decompress(self._packed).decode())
        cast(models.BPE, tokenizer.model).ignore_merges = way.whole_words
        special = self._special | way.promoted
        added = [AddedToken(token, normalized=False, rstrip=way.strips_after(token)) for token in sorted(special)]
        tokenizer.add_tokens(added)
        if way.patterns:
            splits = [pre_tokenizers.Split(Regex(pattern)) for pattern in way.patterns]
            tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splits)
        if not self._bytes:
            prefix = [normalizers.Prepend(_SPACE)] if way.space_prefix else []
            tokenizer.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", _SPACE)])
        return Tally(tokenizer.compile(), special)


_blueprints: WeakValueDictionary[bytes, Blueprint] = WeakValueDictionary()


def _listed_merges(vocabulary: Vocabulary) -> Iterator[_Pair]:
    """The library refuses a whole vocabulary for one merge of tokens that it lacks."""
    tokens = set(vocabulary.tokens) - {""}
    for merge in vocabulary.merges:
        cut = merge.find(" ", 1)
        left = merge[:cut]
        right = merge[cut + 1 :]
        if cut > 0 and left in tokens and right in tokens and left + right in tokens:
            yield _Pair(left, right)


def _scored_merges(vocabulary: Vocabulary, ids: dict[str, int]) -> list[_Pair]:
    """SentencePiece joins whichever two neighbours make the token with the best score."""
    if len(vocabulary.scores) != len(vocabulary.tokens):
        raise ValueError("the vocabulary lacks scores")
    # Among equal scores it takes the leftmost pair, which in a run of spaces is the one that has grown longest.
    ranked = sorted(
        (-vocabulary.scores[index], -cut, token)
        for token, index in ids.items()
        for cut in range(1, len(token))
        if token[:cut] in ids and token[cut:] in ids
    )
    return [_Pair(token[:-cut], token[-cut:]) for _, cut, token in ranked]
