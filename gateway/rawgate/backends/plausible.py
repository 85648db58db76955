"""Drops token counts that cannot be true, so that they reach neither `usage` nor a metric."""

_MOST_A_CHARACTER = 4  # one token for each byte of UTF-8
_FRAMING = 1024  # tokens that a server may add
_MOST_AN_IMAGE = 2**16


def most_tokens(characters: int, images: int = 0) -> int:
    return _MOST_A_CHARACTER * characters + _FRAMING + _MOST_AN_IMAGE * images


def plausible(count: int | None, most: int) -> int | None:
    """None, as if the backend had given no count, for one that is negative or above `most`."""
    return count if count is not None and 0 <= count <= most else None
