"""Notices output that has fallen into a cycle."""

import re

_EVERY = 128  # characters between looks, at fixed places so that the chunking does not matter
_PROBE = 48
_CANDIDATES = 8  # earlier places of the probe, since a cycle may hold it more than once
_LONGEST_CYCLE = 4000
_LEAST_CYCLES = 4
_MEANT_CYCLES = 13  # a page may be filled with a dozen equal paragraphs
_MEANT_RUN = 12_000
_PROSE_RUN = 1600  # characters, or about 400 tokens
_CODE_RUN = 5000  # lines of code and rows of a table rightly repeat for longer than words do
_DATA_RUN = 12_000  # and zeros and rules for longer still
_KEPT = _LONGEST_CYCLE * _LEAST_CYCLES
_PHRASE = re.compile(r"[^\W\d_]{2,}[,.!?]? [^\W\d_]{2,}|[^\x00-\u2e7f]{2}")
_CODE = re.compile(r"[|=;{}_]|\w\(|\w,\w")
_LETTER = re.compile(r"[^\W\d_]")


class Repetition:
    """Looks for a cycle at the end of the output. Each look costs a bounded amount, so the work is linear."""

    def __init__(self) -> None:
        self._seen = ""
        self._new: list[str] = []
        self._waiting = 0

    def feed(self, text: str) -> int | None:
        """The length of the cycle, once there is one."""
        self._new.append(text)
        self._waiting += len(text)
        if self._waiting < _EVERY:
            return None
        new, whole = "".join(self._new), self._waiting - self._waiting % _EVERY
        self._new, self._waiting = [new[whole:]], self._waiting - whole
        for start in range(0, whole, _EVERY):
            self._seen = self._seen[-_KEPT:] + new[start : start + _EVERY]
            if len(self._seen) >= _PROSE_RUN and (period := _cycle(self._seen)):
                return period
        return None


def _cycle(text: str) -> int | None:
    probe, end = text[-_PROBE:], len(text) - 1
    for _ in range(_CANDIDATES):
        if (at := text.rfind(probe, max(len(text) - _PROBE - _LONGEST_CYCLE, 0), end)) < 0:
            return None
        period, end = len(text) - _PROBE - at, at + _PROBE - 1
        if _repeats(text, period, _PROSE_RUN):
            allowed = max(_allowed_run(text[-period:]), min(period * _MEANT_CYCLES, _MEANT_RUN))
            return period if _repeats(text, period, allowed) else None
    return None


def _repeats(text: str, period: int, run: int) -> bool:
    run = max(run, period * _LEAST_CYCLES)
    return run <= len(text) and text.endswith(text[-run:-period])


def _allowed_run(cycle: str) -> int:
    letters, visible = _LETTER.findall(cycle), len("".join(cycle.split()))
    if _PHRASE.search(cycle * 2) and len(letters) > 0.7 * visible and not _CODE.search(cycle):
        return _PROSE_RUN
    return _CODE_RUN if len(set(letters)) > 2 else _DATA_RUN
