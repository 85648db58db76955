"""Recognises a backend's own refusal of a long prompt."""

import re

from rawgate.core.errors import ContextLengthExceeded

_WORDS = re.compile(
    "exceeds the (context length|available context size|model's maximum context)|longer than the context length"
    "|maximum context length|maximum model length|longer than the model's context length"
    "|larger than the max context size|greater than the context length|loaded with context length of only"
    "|but the model takes at most|Cannot truncate prompt with n_keep|Reached context length of"
)
_LIMIT = re.compile(r"(?:maximum context length (?:is|of)|takes at most) ([1-9]\d{0,9})")


def overflow(detail: str, window: int) -> ContextLengthExceeded | None:
    if not _WORDS.search(detail):
        return None
    size = re.search(r"\((\d+) tokens\) exceeds", detail)
    limit = stated_window(detail) or window
    return ContextLengthExceeded(min(window, limit), int(size[1]) if size else None)


def stated_window(detail: str) -> int | None:
    found = _LIMIT.search(detail)
    return int(found[1]) if found else None
