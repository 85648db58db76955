"""Reads Ollama's `keep_alive`."""

import re

from rawgate.core.errors import InvalidRequest

_SECONDS = re.compile(r"-?[0-9]{1,12}")
_DURATION = re.compile(r"[-+]?(?:[0-9]{1,12}(?:\.[0-9]{0,12})?(?:ns|us|µs|ms|s|m|h)){1,6}")
_MOST_SECONDS = 10**9  # more would overflow Go's durations


def read_keep_alive(given: object) -> float | str | None:
    """Seconds or a duration, as Ollama takes them. Every spelling of no time gives 0."""
    if given is None or given == "":
        return None
    if isinstance(given, str) and _SECONDS.fullmatch(given):
        given = int(given)
    if isinstance(given, int | float) and not isinstance(given, bool):
        return given if abs(given) < _MOST_SECONDS else -1
    if isinstance(given, str) and _DURATION.fullmatch(given):
        return given if re.search("[1-9]", given) else 0
    raise InvalidRequest('`keep_alive` must be a number of seconds, or a duration such as "5m".', "keep_alive")
