"""A token count without a vocabulary. Every pass over the text runs in C."""

import string

_CONTINUATIONS = bytes(range(0x80, 0xC0))  # without them, UTF-8 has one byte for each character
_LETTERS = string.ascii_letters.encode()
_JOINERS = b"'_\xe2"  # it's, <|end_of_text|> and <｜end▁of▁sentence｜> may each be one token
_ACCENTED = bytes(range(0xC3, 0xCE))
_ALPHABETS = bytes(range(0xCE, 0xE2))  # Greek, Cyrillic, Arabic, Indic scripts, Thai
_IDEOGRAPHS = bytes(range(0xE4, 0xEE))  # and Hangul

# For each kind of character: its bytes, and the tokens that one of them costs. The first kind that has a byte wins.
_KINDS = {
    b"a": (string.ascii_lowercase.encode(), 0.07),
    b"A": (string.ascii_uppercase.encode(), 0.4),
    b"0": (string.digits.encode(), 1.1),
    b" ": (b" \t\r", 0.06),
    b"e": (_ACCENTED, 1.0),
    b"c": (_ALPHABETS, 0.35),
    b"h": (b"\xe3" + _IDEOGRAPHS, 0.8),
    b"*": (bytes(range(0xC2, 0x100)), 1.6),
    b".": (bytes(range(0x100)), 0.55),
}
_WORD = 0.85  # tokens, on top of its letters
_SAMPLED_FROM, _STRIDE = 16_000, 7  # the mix of kinds in a long text is taken from a sample

# Nearly every word starts a token of its own, but a few tokens hold two.
_LEAST_FOR_WORD = 0.5
_MOST_IDEOGRAPHS = 12  # in one token
_MOST_CHARACTERS = 1024  # in one token

_TO_KIND = b"".join(next(kind for kind, (members, _) in _KINDS.items() if byte in members) for byte in range(256))
_TO_WORDS = b"".join(
    b"w" if byte in _LETTERS + _ACCENTED + _ALPHABETS else b"_" if byte in _JOINERS else b" " for byte in range(256)
)
_NOT_IDEOGRAPHS = bytes(byte for byte in range(256) if byte not in _IDEOGRAPHS)


def estimate(text: str) -> tuple[int, int]:
    """A best guess, and a floor that real vocabularies stay above."""
    data, ideographs = text.encode(errors="replace"), 0
    if not text.isascii():
        data = data.translate(None, _CONTINUATIONS)
        ideographs = len(data.translate(None, _NOT_IDEOGRAPHS))
    words = _count_words(data)
    stride = _STRIDE if len(data) > _SAMPLED_FROM else 1
    kinds = data[::stride].translate(_TO_KIND)
    guess = words * _WORD + stride * sum(kinds.count(kind) * cost for kind, (_, cost) in _KINDS.items())
    floor = int(max(words * _LEAST_FOR_WORD + ideographs / _MOST_IDEOGRAPHS, len(data) / _MOST_CHARACTERS))
    return max(round(guess), floor, bool(text)), floor


def _count_words(data: bytes) -> int:
    marked = data.translate(_TO_WORDS)
    return marked.count(b" w") + marked.startswith(b"w")
