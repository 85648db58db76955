"""The engine: routes one turn of output to reasoning, text and calls."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from rawgate.core.events import Reasoning, Text
from rawgate.core.request import Tool
from rawgate.families.syntax import Syntax
from rawgate.parsing.calls import CallReader
from rawgate.parsing.cursor import Cursor, Needles, Read, needles
from rawgate.parsing.events import BrokenCall, Parsed, ParsedCall
from rawgate.parsing.forms import Forms, Tokens, compile_forms, firsts, literal
from rawgate.parsing.matching import Matcher
from rawgate.parsing.prose import Prose

_TICKS = {"`": re.compile("`*"), "~": re.compile("~*")}
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "«": "»"}
# A false start is read again as text. Only so many long ones are, which keeps the work linear.
_SHORT, _LONG_REREADS = 256, 8


class Parser:
    """Reads one generation. The end of `prompt` says whether it begins inside reasoning.

    `unmarked=False` leaves calls with no opening marker as text. `stripped` holds the markers that the backend erases.
    """

    def __init__(
        self,
        family: Syntax,
        tools: Sequence[Tool],
        prompt: str,
        *,
        unmarked: bool = True,
        stripped: frozenset[str] = frozenset(),
    ) -> None:
        self._forms = forms = compile_forms(family, stripped)
        self._cursor = Cursor()
        self._match = Matcher(self._cursor, forms, tools)
        self._calls = CallReader(self._match, unmarked)
        self._events: list[Parsed] = []
        self._text, self._thought = Prose(Text, self._events), Prose(Reasoning, self._events)
        self._bare = bool(tools and unmarked and forms.bare)
        self._called = False
        self._may_think = True
        self._rereads = _LONG_REREADS
        self._idle = False  # in the middle of a line, with nothing held back

        erased = unmarked and any(not isinstance(form.head[0], str) for form in forms.calls)
        self._names = frozenset(filter(None, self._match.tools) if erased else ())
        self._openers, self._initials, self._needles = _landmarks(forms, bool(tools), self._names)
        self._special = self._needles.initial.search

        end = "".join(prompt[-200:].split())
        self._prose = self._thought if _ends_with(end, forms.reasoning.opens) else self._text
        self._thought.marker()
        if _ends_with(end, forms.reasoning.closes):
            self._text.marker()
        self._reader = self._read()

    @property
    def in_reasoning(self) -> bool:
        return self._prose is self._thought

    @property
    def in_call(self) -> bool:
        return self._calls.busy

    def feed(self, text: str) -> list[Parsed]:
        if not text:
            return []
        if self._idle and not text[-1].isspace() and not self._special(text):
            self._prose.last = text[-1]
            return [self._prose.kind(text)]
        self._cursor.add(text)
        return self._resume()

    def close(self, cut: bool) -> list[Parsed]:
        """The output has ended; `cut` says that the token limit ended it."""
        self._cursor.closed, self._cursor.cut = True, cut
        return self._resume()

    def _resume(self) -> list[Parsed]:
        self._idle = False
        next(self._reader, None)
        events = _merged(self._events)
        self._events.clear()
        return events

    def _read(self) -> Read[None]:
        cursor = self._cursor
        while True:
            prose, start = self._prose, cursor.position
            if prose.line_start:
                prose.write((yield from cursor.space()))
            else:
                found = cursor.advance(self._needles)
                prose.write(cursor.slice(start))
                if not found and not cursor.closed:
                    self._idle = cursor.drained and not prose.held
                    yield
                    continue
            if not (ahead := (yield from cursor.peek())):
                break
            if (ahead in self._initials and (yield from self._marker())) or (yield from self._call(ahead)):
                continue
            if ahead in _TICKS:
                prose.ticks((yield from cursor.run(_TICKS[ahead])))
            else:
                prose.write((yield from cursor.next()))
        self._prose.end(beside_markers=self._called)

    def _marker(self) -> Read[bool]:
        """Take a marker that is not a call's."""
        match, forms, prose = self._match, self._forms, self._prose
        if (yield from match.sees(forms.stops)) and (yield from match.at_end()):
            return True
        if self.in_reasoning:
            return (yield from self._marker_in_reasoning())
        if prose.in_code:
            if not (yield from match.take(end + start for end in forms.answer.closes for start in forms.ignored)):
                return (yield from self._ends_turn(forms.answer.closes))
            prose.fence = prose.inline = ""  # code that was left open ends with its message
            prose.wrapper()
            return True
        opening = self._may_think and not prose.begun and not self._called
        if (opening or forms.syntax.interleaved) and (yield from match.take(forms.reasoning.opens)):
            prose.marker()
            self._prose = self._thought
        elif (yield from match.take(forms.ignored + forms.answer.opens + forms.answer.closes)):
            prose.wrapper()
        elif opening and (yield from match.take(forms.reasoning.closes)):
            prose.marker()
        else:
            return False
        return True

    def _marker_in_reasoning(self) -> Read[bool]:
        cursor, match, forms, thought = self._cursor, self._match, self._forms, self._thought
        start = cursor.position
        if thought.framed and (yield from match.take(forms.reasoning.opens)):
            thought.marker()
            return True
        if not (yield from match.take(forms.reasoning.closes)):
            # An answer that opens shows that reasoning is over. Its marker is taken next, as the answer's.
            if thought.in_code or not (yield from match.sees(forms.answer.opens + forms.ignored)):
                return False
            if (yield from match.sees(forms.reasoning.opens)):
                return False
        elif thought.inline and (yield from cursor.sees("`")):
            cursor.seek(start)
            return False
        self._leave_reasoning()
        return True

    def _leave_reasoning(self) -> None:
        self._may_think = not self._thought.begun
        self._thought.marker()
        self._text.marker()
        self._prose = self._text

    def _ends_turn(self, closers: tuple[Tokens, ...]) -> Read[bool]:
        start = self._cursor.position
        if (yield from self._match.take(closers)) and (yield from self._match.at_end()):
            return True
        self._cursor.seek(start)
        return False

    def _call(self, ahead: str) -> Read[bool]:
        """Read what begins like a call. False leaves the cursor where it was."""
        cursor, prose = self._cursor, self._prose
        start, found = cursor.position, None
        drafting = self.in_reasoning or prose.in_code
        if ahead in self._initials and (yield from self._sees_opener()):
            found = yield from (self._draft() if drafting else self._calls.marked(prose.line_start))
        elif self._bare and ahead in "{[`" and prose.line_start and not drafting:
            found = yield from self._calls.bare(whole_reply=not prose.begun)
        if found and prose.last in _QUOTES and (yield from cursor.sees(_QUOTES[prose.last])):
            prose.write(cursor.slice(start))  # a call between quotation marks is only shown
            return True
        if found is None:
            return self._give_back(start)
        if not found:
            return True
        if self.in_reasoning:
            self._leave_reasoning()
        for event in found:
            if isinstance(event, Text):
                self._text.write(event.text)
            else:
                self._text.marker()
                self._events.append(event)
        self._called = True
        return True

    def _sees_opener(self) -> Read[bool]:
        inside_word = self._prose.last.isalnum() or self._prose.last == "_"
        for word in self._openers if inside_word else self._openers | self._names:
            if (yield from self._cursor.sees(word)):
                return True
        return False

    def _draft(self) -> Read[list[Parsed] | None]:
        """Calls inside reasoning or open code count only if they end the turn, or if the reasoning is never closed.

        No events at all means that the calls were drafts, and have been passed on as they stand.
        """
        cursor, match, calls = self._cursor, self._match, self._calls
        closers = self._forms.reasoning.closes if self.in_reasoning else ()
        start = end = cursor.position
        drafts: list[Parsed] = []
        counted = 0
        while found := (yield from calls.marked(self._prose.line_start or bool(drafts))):
            drafts += found
            sound = all(isinstance(event, ParsedCall) for event in found)
            if (yield from match.at_end()) or (yield from self._ends_turn(closers)):
                if not cursor.cut and (sound or self._is_attempt(found[-1], closers)):
                    return drafts
                sound = False
            if not sound:
                break
            end, counted = cursor.position, len(drafts)
            yield from cursor.space()
        calls.in_section = False
        if end > start and (yield from self._reasoning_stays_open(end)):
            return drafts[:counted]
        if end > start:  # sound drafts are not read again, so that markers in their strings stay text
            self._prose.write(cursor.slice(start, end))
            self._give_back(end)
            return []
        return None

    def _reasoning_stays_open(self, end: int) -> Read[bool]:
        """Whether the calls up to `end` stand apart, and the turn ends with no marker after them.

        The model then left its reasoning without saying so. The cursor stays at `end`.
        """
        cursor, forms, prose = self._cursor, self._forms, self._prose
        if not self.in_reasoning or prose.in_code or not (prose.line_start or prose.last in ".!?"):
            return False
        cursor.seek(end)
        markers = self._openers | firsts(forms.reasoning.closes, forms.answer.opens, forms.ignored)
        found = yield from cursor.find(needles(markers))
        cursor.seek(end)
        return not (found or cursor.cut)

    def _is_attempt(self, event: Parsed, closers: tuple[Tokens, ...]) -> bool:
        if not isinstance(event, BrokenCall) or self._prose.in_code or event.name not in self._match.tools:
            return False
        return not any(literal(closer) in event.raw for closer in closers)

    def _give_back(self, start: int) -> bool:
        """What was read from `start` on is no call. True if it was passed on as it stands, unread."""
        if self._cursor.position - start > _SHORT:
            if not self._rereads:
                self._prose.write(self._cursor.slice(start))
                return True
            self._rereads -= 1
        self._cursor.seek(start)
        return False


@lru_cache(maxsize=256)
def _landmarks(forms: Forms, with_calls: bool, names: frozenset[str]) -> tuple[frozenset[str], set[str], Needles]:
    """What opens a call, the first characters of all markers, and what to look for in prose."""
    openers = firsts([form.head for form in forms.calls], forms.section.opens) if with_calls else frozenset()
    wrappers = (forms.reasoning.opens, forms.reasoning.closes, forms.answer.opens, forms.answer.closes)
    starts = openers | firsts(*wrappers, forms.ignored, forms.stops)
    # A marker that is an ordinary word counts only at the start of a line.
    in_prose = frozenset(word for word in starts if not word[0].isalpha()) | names | {"\n", "`"}
    return openers, {word[0] for word in starts | names}, needles(in_prose)


def _ends_with(end: str, markers: tuple[Tokens, ...]) -> bool:
    return end.endswith(tuple(map(literal, markers)))


def _merged(events: list[Parsed]) -> list[Parsed]:
    if len(events) < 2:
        return events.copy()
    merged: list[Parsed] = []
    for kind, group in groupby(events, type):
        if kind is Text or kind is Reasoning:
            merged.append(kind("".join([event.text for event in group if isinstance(event, Text | Reasoning)])))
        else:
            merged += group
    return merged
