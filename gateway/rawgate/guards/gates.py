"""Which calls must wait: for another call, or for a person. No other spelling of a name gets round either."""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

_NAMESPACE = re.compile(r"__|[./:]")
_BOUNDARY = re.compile(r"(?<=[a-z\d])(?=[A-Z])|[\s_-]+")


def is_named(name: str, patterns: Collection[str], *, is_offered: bool = True) -> bool:
    """Whether a pattern covers the name.

    An agent may take a name that it never offered for the nearest one, so that is compared without separators.
    """
    starts = [0, *(found.end() for found in _NAMESPACE.finditer(name))]
    joiner = "_" if is_offered else ""
    spellings = {_spelled(name[start:].strip(), joiner) for start in starts}
    for pattern in patterns:
        if fnmatchcase(name.lower(), pattern.lower()):
            return True
        if any(fnmatchcase(spelling, _spelled(pattern, joiner)) for spelling in spellings):
            return True
    return False


def lacking(name: str, requires: Mapping[str, Sequence[str]], done: Collection[str], *, is_offered: bool) -> list[str]:
    """The prerequisites of a tool that are not among the tools that have succeeded."""
    needed = [
        prerequisite
        for pattern, prerequisites in requires.items()
        if is_named(name, [pattern], is_offered=is_offered)
        for prerequisite in prerequisites
        if not is_named(name, [prerequisite])  # as under the pattern `*`
    ]
    return [wanted for wanted in dict.fromkeys(needed) if not any(is_named(tool, [wanted]) for tool in done)]


def _spelled(name: str, joiner: str) -> str:
    return _BOUNDARY.sub(joiner, name).lower()
