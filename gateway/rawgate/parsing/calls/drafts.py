"""Calls inside reasoning or open code. They count only if they end the turn, or if the reasoning is never closed."""

from msgspec import structs

from rawgate.core.events import Reasoning
from rawgate.parsing.calls.marked import CallReader
from rawgate.parsing.cursor import Read, needles
from rawgate.parsing.events import BrokenCall, Found, Parsed, ParsedCall, Recovery
from rawgate.parsing.markup.forms import firsts, literal
from rawgate.parsing.markup.matching import Matcher
from rawgate.parsing.prose import Prose


class DraftReader:
    """Reads one row of calls. Where they do not count, `end` is where the sound ones among them end."""

    def __init__(self, match: Matcher, calls: CallReader, prose: Prose, openers: frozenset[str]) -> None:
        self._match = match
        self._cursor = match.cursor
        self._calls = calls
        self._prose = prose
        self._openers = openers
        self._in_reasoning = prose.kind is Reasoning
        self._closers = match.forms.reasoning.closes if self._in_reasoning else ()
        self.end = match.cursor.position

    def read(self) -> Read[Found]:
        drafts: list[Parsed] = []
        while True:
            found = yield from self._calls.marked(self._prose.line_start or bool(drafts))
            if not found:
                break
            sound = all(isinstance(event, ParsedCall) for event in found)
            ended = yield from self._match.at_end()
            if not ended:
                ended = yield from self._match.ends_with(self._closers)
            if ended and not self._cursor.cut and (sound or self._is_attempt(found[-1])):
                return _with_slip(drafts + found, "open_code") if self._prose.in_code else drafts + found
            if ended or not sound:
                break
            drafts += found
            self.end = self._cursor.position
            yield from self._cursor.space()
        self._calls.in_section = False
        if drafts:
            stays_open = yield from self._reasoning_stays_open()
            if stays_open:
                return _with_slip(drafts, "open_reasoning")
        return None

    def _reasoning_stays_open(self) -> Read[bool]:
        """Whether the calls stand apart, and the turn ends with no marker after them.

        The model then left its reasoning without saying so. The cursor stays at `end`.
        """
        cursor = self._cursor
        forms = self._match.forms
        prose = self._prose
        apart = prose.line_start or prose.last in ".!?"
        if not self._in_reasoning or prose.in_code or not apart:
            return False
        cursor.seek(self.end)
        markers = self._openers | firsts(forms.reasoning.closes, forms.answer.opens, forms.ignored)
        found = yield from cursor.find(needles(markers))
        cursor.seek(self.end)
        return not (found or cursor.cut)

    def _is_attempt(self, event: Parsed) -> bool:
        if not isinstance(event, BrokenCall) or self._prose.in_code or event.name not in self._match.tools:
            return False
        return not any(literal(closer) in event.raw for closer in self._closers)


def _with_slip(found: list[Parsed], slip: Recovery) -> list[Parsed]:
    return [
        structs.replace(each, recoveries=(*each.recoveries, slip)) if isinstance(each, ParsedCall) else each
        for each in found
    ]
