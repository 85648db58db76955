"""Calls with no head: the whole reply, or known by their tail, by a tag around them, or by a marker's being erased."""

from rawgate.parsing.calls.bodies import FENCE_CLOSES, FENCE_OPENS, finished
from rawgate.parsing.calls.broken import read_broken
from rawgate.parsing.calls.mentions import call_is_mentioned
from rawgate.parsing.calls.names import attempted_name, is_offered
from rawgate.parsing.calls.objects import NotACall, ObjectReader
from rawgate.parsing.cursor import Read, Unreadable
from rawgate.parsing.events import BrokenCall, Found, ParsedCall, Recoveries
from rawgate.parsing.markup.forms import CallForm
from rawgate.parsing.markup.matching import Matcher
from rawgate.parsing.markup.stray_tags import take_wrapper
from rawgate.parsing.prose import Prose
from rawgate.parsing.values.call_end import Closing


class BareReader:
    """Reads one row of such calls."""

    def __init__(self, match: Matcher, form: CallForm, prose: Prose) -> None:
        self._match = match
        self._cursor = match.cursor
        self._form = form
        self._prose = prose
        self._whole_reply = not prose.begun
        self._erased = match.forms.erased
        self._start = match.cursor.position
        self._fenced = False
        self._wrapper = ""

    def read(self) -> Read[Found]:
        cursor = self._cursor
        if self._whole_reply:
            self._fenced = yield from self._match.take(FENCE_OPENS)
        if self._prose.line_start and not self._fenced:
            self._wrapper = yield from take_wrapper(cursor)
        if not (self._whole_reply or self._wrapper or self._erased or self._form.tail_lines):
            return None
        yield from cursor.space()
        reader = ObjectReader(self._match, marked=False, closing=self._closing())
        begins = yield from reader.begins()
        if not begins:
            cursor.seek(self._start)
            return None
        self._match.in_call = self._whole_reply
        try:
            last = yield from reader.read()
        except Unreadable as error:
            return (yield from self._broken(error))
        finally:
            self._match.in_call = False
        if last is None:
            return None
        return (yield from self._end([*reader.calls, last], reader.recoveries))

    def _closing(self) -> Closing:
        if self._wrapper:
            return Closing(f"</{self._wrapper}>")
        return Closing(by_stop=self._whole_reply or self._erased)

    def _broken(self, error: Unreadable) -> Read[Found]:
        name = attempted_name(self._match, self._cursor.slice(self._start))
        if isinstance(error, NotACall) or not name:
            return None
        # No sentence runs into a bracket without a space, unless a marker stood between them.
        glued = self._prose.last.isalnum() or self._prose.last in (".", "!", "?")
        if not self._whole_reply and not (self._erased and glued):
            ahead = yield from self._cursor.peek()
            if ahead or not (self._erased and self._cursor.cut):
                return None
        broken = yield from read_broken(self._match, self._start, str(error), name)
        return [broken]

    def _end(self, calls: list[ParsedCall], slips: Recoveries) -> Read[Found]:
        match = self._match
        form = self._form
        if form.head or form.enclosed:
            slips.append("missing_opener")
        tailed = yield from self._tail(slips)
        separator = match.forms.syntax.separator.strip()
        if separator:
            yield from match.take([(separator,)])
        if not any(is_offered(match, call.name) for call in calls):
            return None
        if tailed:
            return finished(match, calls, slips)
        ended = False
        if self._whole_reply:
            ended = yield from match.at_end()
        if ended and form.tail_lines and self._cursor.cut:
            return [BrokenCall(self._cursor.slice(self._start), "the call is never closed", calls[0].name, cut=True)]
        if ended:
            return finished(match, calls, slips)
        if not self._erased or self._fenced or self._wrapper:
            return None
        mentioned = yield from call_is_mentioned(match)
        if mentioned:
            return None
        return finished(match, calls, [*slips, "erased_marker"])

    def _tail(self, slips: Recoveries) -> Read[bool]:
        if self._fenced:
            slips.append("code_fence")
            yield from self._match.take(FENCE_CLOSES)
            return False
        tails = list(self._form.tail_lines[-1:])
        if self._wrapper:
            slips.append("other_wrapper")
            tails.append((f"</{self._wrapper}>",))
        return (yield from self._match.take(tails))
