"""The engine: routes one turn of output to reasoning, text and calls."""

import re
import sys
from collections.abc import Sequence

from rawgate.core.events import Reasoning, Text
from rawgate.core.request import Tool
from rawgate.families.syntax import Syntax
from rawgate.parsing.calls.bare import BareReader
from rawgate.parsing.calls.drafts import DraftReader
from rawgate.parsing.calls.foreign import ForeignReader
from rawgate.parsing.calls.marked import CallReader
from rawgate.parsing.calls.mentions import call_is_mentioned
from rawgate.parsing.cursor import SHORT, Allowance, Cursor, Read
from rawgate.parsing.events import BrokenCall, Found, Parsed, Recoveries, joined
from rawgate.parsing.markup.forms import Tokens, compile_forms, literal
from rawgate.parsing.markup.landmarks import Strays, landmarks
from rawgate.parsing.markup.matching import Matcher
from rawgate.parsing.prose import Prose

_TICKS = {"`": re.compile("`*"), "~": re.compile("~*")}
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "«": "»"}
# The marker that parted a name from the word before it may be erased. In `unlock` or `get_time`, no marker stood.
_WORD_IN_SENTENCE = re.compile(r"[^\W_] [^\W_]+\Z")


class Parser:
    """Reads one generation. The end of `prompt` says whether it begins inside reasoning.

    `unmarked=False` leaves calls with no opening marker as text. `stripped` holds the markers that the backend erases.
    `foreign=True` also reads calls in the formats of other built-in families. `thinking=True` says that the model was
    asked to reason.
    """

    def __init__(
        self,
        family: Syntax,
        tools: Sequence[Tool],
        prompt: str,
        *,
        unmarked: bool = True,
        stripped: frozenset[str] = frozenset(),
        foreign: bool = False,
        thinking: bool = False,
    ) -> None:
        forms = compile_forms(family, stripped)
        self._forms = forms
        self._cursor = Cursor()
        self._match = Matcher(self._cursor, forms, tools)
        self._events: list[Parsed] = []
        self._text = Prose(Text, self._events)
        self._thought = Prose(Reasoning, self._events)
        self._calls = CallReader(self._match, self._text, unmarked)
        self._bare = forms.bare if tools and unmarked else None
        self._foreign = ForeignReader(self._cursor, forms, tools, self._text) if tools and foreign else None
        self.recoveries: Recoveries = []  # those that belong to no call
        self._called = False
        self._call_start: int | None = None
        self._may_think = True
        self._thinking = thinking
        self._concluding = False  # inside the wrapper of an answer that follows reasoning
        self._rereads = Allowance()  # a false start is read again as text
        self._idle = False  # in the middle of a line, with nothing held back

        erased = unmarked and any(not isinstance(form.head[0], str) for form in forms.calls)
        self._names = frozenset(filter(None, self._match.tools) if erased else ())
        others = self._names
        if self._bare and forms.erased:
            others |= {"{", "["}
        if self._foreign:
            others |= self._foreign.openers
        self._marks = landmarks(forms, bool(tools), others)
        self._strays = Strays(self._match, self._marks, self._text)
        self._special = self._marks.needles.initial.search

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
        return self._match.in_call

    @property
    def call_start(self) -> int | None:
        """Where the call that is being read begins, for `since`. None if it may be only quoted or drafted."""
        return self._call_start if self.in_call else None

    def since(self, position: int) -> str:
        return self._cursor.slice(position, sys.maxsize)

    def feed(self, text: str) -> list[Parsed]:
        if not text:
            return []
        if self._idle and not text[-1].isspace() and not self._special(text):
            self._prose.passed(text)
            return [self._prose.kind(text)]
        self._cursor.add(text)
        return self._resume()

    def close(self, cut: bool) -> list[Parsed]:
        """The output has ended; `cut` says that the token limit ended it."""
        self._cursor.closed = True
        self._cursor.cut = cut
        return self._resume()

    def _resume(self) -> list[Parsed]:
        self._idle = False
        next(self._reader, None)
        events = joined(self._events)
        self._events.clear()
        return events

    def _read(self) -> Read[None]:
        cursor = self._cursor
        while True:
            prose = self._prose
            start = cursor.position
            if prose.line_start:
                space = yield from cursor.space()
                prose.write(space)
            else:
                found = cursor.advance(self._marks.needles)
                prose.write(cursor.slice(start))
                if not found and not cursor.closed:
                    self._idle = cursor.drained and not prose.held
                    yield
                    continue
            ahead = yield from cursor.peek()
            if not ahead:
                break
            if ahead in self._marks.initials:
                taken = yield from self._marker()
                if taken:
                    continue
            taken = yield from self._call(ahead)
            if taken:
                continue
            if ahead in _TICKS:
                run = yield from cursor.run(_TICKS[ahead])
                prose.ticks(run)
            else:
                yield from cursor.next()
                prose.write(ahead)
        self._prose.end(beside_markers=self._called)

    def _marker(self) -> Read[bool]:
        """Take a marker that is not a call's."""
        ended = yield from self._strays.take_last_stop()
        if ended:
            return True
        if self.in_reasoning:
            return (yield from self._marker_in_reasoning())
        if self._prose.in_code:
            return (yield from self._marker_in_code())
        return (yield from self._marker_in_text())

    def _marker_in_code(self) -> Read[bool]:
        closers = self._forms.answer.closes
        next_message = yield from self._match.take(end + start for end in closers for start in self._forms.ignored)
        if not next_message:
            last = self._forms.conclusion.closes if self._concluding else ()
            return (yield from self._match.ends_with(closers + last))
        # Code that was left open ends with its message.
        self._prose.fence = ""
        self._prose.inline = ""
        self._prose.wrapper()
        return True

    def _marker_in_text(self) -> Read[bool]:
        match = self._match
        forms = self._forms
        prose = self._prose
        opening = self._may_think and not prose.begun and not self._called
        if opening or forms.syntax.interleaved:
            thinks = yield from match.take(forms.reasoning.opens)
            if thinks:
                prose.marker()
                self._prose = self._thought
                return True
        wrapped = yield from match.take(forms.ignored + forms.answer.opens + forms.answer.closes)
        if wrapped:
            prose.wrapper()
            return True
        concluded = yield from self._conclusion_marker()
        if concluded:
            prose.marker()
            return True
        if opening:
            closed = yield from match.take(forms.reasoning.closes)
            if closed:
                prose.marker()
                return True
        stray = yield from self._strays.take(has_reasoned=self._thought.begun)
        if stray:
            self.recoveries.append("stray_closer")
        return stray

    def _conclusion_marker(self) -> Read[bool]:
        """Take such a tag only at the start or the end of an answer after reasoning. Elsewhere it is ordinary XML."""
        wrapper = self._forms.conclusion
        if self._concluding:
            return (yield from self._match.ends_with(wrapper.closes))
        if self._text.begun or not (self._thinking or self._thought.begun):
            return False
        self._concluding = yield from self._match.take(wrapper.opens)
        return self._concluding

    def _marker_in_reasoning(self) -> Read[bool]:
        start = self._cursor.position
        if self._thought.framed:
            reopened = yield from self._match.take(self._forms.reasoning.opens)
            if reopened:
                self._thought.marker()
                return True
        closed = yield from self._match.take(self._forms.reasoning.closes)
        if not closed:
            # An answer that opens shows that reasoning is over. Its marker is taken next, as the answer's.
            answers = yield from self._answer_opens()
            if not answers:
                return False
        elif self._thought.inline:
            quoted = yield from self._cursor.sees("`")
            if quoted:
                self._cursor.seek(start)
                return False
        self._leave_reasoning()
        return True

    def _answer_opens(self) -> Read[bool]:
        if self._thought.in_code:
            return False
        concludes = self._forms.conclusion.opens if self._thought.after_sentence else ()
        opens = yield from self._match.sees(self._forms.answer.opens + self._forms.ignored + concludes)
        if not opens:
            return False
        thinks_again = yield from self._match.sees(self._forms.reasoning.opens)
        return not thinks_again

    def _leave_reasoning(self) -> None:
        self._may_think = not self._thought.begun
        self._thought.marker()
        self._text.marker()
        self._prose = self._text

    def _call(self, ahead: str) -> Read[bool]:
        """Read what begins like a call. False leaves the cursor where it was."""
        prose = self._prose
        start = self._cursor.position
        drafting = self.in_reasoning or prose.in_code
        may_be_shown = drafting or prose.in_block_quote or prose.last in _QUOTES
        self._call_start = None if may_be_shown else start
        opens = self._calls.expects_call
        if not opens and ahead in self._marks.initials:
            opens = yield from self._sees_opener()
        found = None
        if opens and drafting:
            found = yield from self._draft()
        elif not drafting:
            found = yield from self._own_call(ahead, opens)
            if ahead in "<[]{":
                found = yield from self._or_foreign_call(found, start)
        if found is None:
            self._strays.disarmed |= opens and not drafting and not ahead.isalnum()
            return self._give_back(start)
        if found:
            yield from self._send(found, start)
        return True

    def _own_call(self, ahead: str, opens: bool) -> Read[Found]:
        prose = self._prose
        if opens:
            glued = _ends_in_word(prose)
            found = yield from self._calls.marked(prose.line_start)
            if found and self._names and ahead.isalnum():
                return (yield from self._if_meant(found, glued))
            return found
        if ahead == "<" and prose.line_start and self._match.tools:
            start = self._cursor.position
            found = yield from self._calls.wrapped()
            if self._cursor.position != start:
                return found
        if self._bare and ahead in "{[`<" and (prose.line_start or self._forms.erased):
            return (yield from BareReader(self._match, self._bare, prose).read())
        return None

    def _if_meant(self, found: list[Parsed], glued: bool) -> Read[Found]:
        """For a call that begins with its name. If that ends a word, only the end or another call may follow."""
        if not glued:
            mentioned = yield from call_is_mentioned(self._match)
            return None if mentioned else found
        last = yield from self._match.at_end()
        if not last:
            last = yield from self._cursor.sees_any(self._names)
        return found if last else None

    def _or_foreign_call(self, own: Found, start: int) -> Read[Found]:
        unread = own is None or (len(own) == 1 and isinstance(own[0], BrokenCall) and not own[0].cut)
        if not self._foreign or not unread:
            return own
        end = self._cursor.position
        self._cursor.seek(start)
        found = yield from self._foreign.read()
        if found is None:
            self._cursor.seek(end)
            return own
        self._calls.in_section = False
        return found

    def _send(self, found: list[Parsed], start: int) -> Read[None]:
        quoted = self._prose.in_block_quote
        if self._prose.last in _QUOTES:
            quoted = yield from self._cursor.sees(_QUOTES[self._prose.last])
        if quoted:  # it is only shown
            self._prose.write(self._cursor.slice(start))
            return
        if self.in_reasoning:
            self._leave_reasoning()
        for event in found:
            if isinstance(event, Text):
                self._text.write(event.text)
            else:
                self._text.marker()
                self._events.append(event)
        self._called = True

    def _sees_opener(self) -> Read[bool]:
        words = self._marks.openers
        if not _ends_in_word(self._prose) or _WORD_IN_SENTENCE.search(self._prose.tail):
            words = words | self._names
        return (yield from self._cursor.sees_any(words))

    def _draft(self) -> Read[list[Parsed] | None]:
        """Calls inside reasoning or open code. No events means that they were drafts, passed on as they stand."""
        start = self._cursor.position
        drafts = DraftReader(self._match, self._calls, self._prose, self._marks.openers)
        found = yield from drafts.read()
        if found is not None or drafts.end == start:
            return found
        # Sound drafts are not read again, so that markers in their strings stay text.
        self._prose.write(self._cursor.slice(start, drafts.end))
        self._give_back(drafts.end)
        return []

    def _give_back(self, start: int) -> bool:
        """What was read from `start` on is no call. True if it was passed on as it stands, unread."""
        end = self._cursor.position
        if end - start > SHORT and not self._rereads.left:
            self._prose.write(self._cursor.slice(start))
            return True
        self._rereads.spend(start, end)
        self._cursor.seek(start)
        return False


def _ends_in_word(prose: Prose) -> bool:
    """Scripts that have no spaces cannot show it."""
    return prose.last.isascii() and (prose.last.isalnum() or prose.last == "_")


def _ends_with(end: str, markers: tuple[Tokens, ...]) -> bool:
    return end.endswith(tuple(map(literal, markers)))
