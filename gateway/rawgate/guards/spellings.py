"""Recognises a marker in another spelling."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

_TAG_NAME = re.compile(r"""[<\[][\s/|｜]*((?:[^\s=>\]"'|｜]|\s?[|｜]\s?)*)""")
_LETTERS = re.compile(r"[a-z]+")
_BAR = re.compile(r"[|｜]")


@dataclass(frozen=True, slots=True)
class Stem:
    """The letters of a marker, by which its other spellings are known."""

    letters: str
    is_barred: bool
    is_square: bool
    is_plain_word: bool  # so that ordinary XML may have it too


@lru_cache(maxsize=256)
def odd_tokens(markers: tuple[str, ...]) -> tuple[str, ...]:
    """The markers that have no shape of a tag, and so only one spelling."""
    return tuple(each for each in markers if len(each) > 3 and not re.fullmatch(r"<[^<>]*>?|\[/?[\w-]+\]", each))


@lru_cache(maxsize=256)
def _stems(markers: tuple[str, ...]) -> tuple[Stem, ...]:
    stems = []
    for marker in markers:
        words = _LETTERS.findall(marker.lower())
        is_barred = _BAR.search(marker) is not None
        is_square = marker.startswith("[")
        if len("".join(words)) > 2 and marker.startswith(("<", "[", "｜")):
            stems.append(Stem("".join(words), is_barred, is_square, len(words) == 1 and not (is_barred or is_square)))
    return tuple(stems)


@lru_cache(maxsize=1024)
def stem_of(tag: str, markers: tuple[str, ...]) -> Stem | None:
    """The marker that the tag spells: with other bars, case or separators, an ending, or a slip."""
    name = _TAG_NAME.match(tag)
    words = _LETTERS.findall(name[1].lower()) if name else []
    letters = "".join(words)
    is_barred = _BAR.search(tag) is not None
    for stem in _stems(markers):
        is_alike = is_barred == stem.is_barred and tag.startswith("[") == stem.is_square
        if letters.rstrip("s") == stem.letters.rstrip("s") and (is_alike or is_barred or len(letters) > 7):
            return stem
        if is_barred and stem.is_barred and letters.startswith(stem.letters):
            return stem
        if len(stem.letters) > 7 and not stem.is_plain_word and _is_slip(letters, stem.letters):
            return stem
    return None


def _is_slip(written: str, meant: str) -> bool:
    return written[:3] == meant[:3] and SequenceMatcher(None, written, meant).ratio() >= 0.85
