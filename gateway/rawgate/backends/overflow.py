"""Recognises a backend's own refusal of a long prompt."""

import re

from rawgate.core.errors import ContextLengthExceeded

_WORDS = re.compile(
    "exceeds the (context length|available context size|model's maximum context)|longer than the context length"
    "|maximum context length|maximum model length|longer than the model's context length"
    "|larger than the max context size|greater than the context length|loaded with context length of only"
)


def overflow(detail: str, window: int) -> ContextLengthExceeded | None:
    if not _WORDS.search(detail):
        return None
    size = re.search(r"\((\d+) tokens\) exceeds", detail)
    return ContextLengthExceeded(window, int(size[1]) if size else None)
