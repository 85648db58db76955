"""Reads what may be a call, and decides whether it is one, a broken one, or only text."""

import re

from rawgate.parsing.calls.bodies import finished, read_arguments, read_objects
from rawgate.parsing.calls.broken import read_broken
from rawgate.parsing.calls.exact import read_exact
from rawgate.parsing.calls.mentions import marker_is_mentioned, was_attempted
from rawgate.parsing.calls.names import names_a_tool, offered_name
from rawgate.parsing.calls.objects import ObjectReader
from rawgate.parsing.calls.tails import read_tail
from rawgate.parsing.cursor import Read, Unreadable
from rawgate.parsing.events import Found, NoCall, Parsed, ParsedCall, Recoveries
from rawgate.parsing.markup.forms import CallForm, firsts
from rawgate.parsing.markup.matching import Head, Matcher
from rawgate.parsing.markup.stray_tags import take_wrapper
from rawgate.parsing.prose import Prose
from rawgate.parsing.values.call_end import closing_of

_REST_OF_TAG = re.compile(r"[^<\n]*")


class CallReader:
    def __init__(self, match: Matcher, answer: Prose, unmarked: bool) -> None:
        self._answer = answer
        self._match = match
        self._cursor = match.cursor
        self._forms = match.forms
        self._unmarked = unmarked
        self.in_section = False

    @property
    def expects_call(self) -> bool:
        """Whether what comes next is a call, though no marker says so."""
        return self.in_section and bool(self._forms.enclosed)

    def marked(self, line_start: bool) -> Read[Found]:
        """A call with a head, with the section markers beside it."""
        match = self._match
        exact = yield from read_exact(match)
        if exact:
            return [exact]
        section = self._forms.section
        start = self._cursor.position
        match.needs_input = False
        opened = yield from match.take(section.opens)
        if opened:
            empty = yield from match.take(section.closes)
            if empty:
                return [NoCall()]
        recoveries = yield from self._repeated_opener()
        head = yield from self._head(opened)
        if head is None:
            found = yield from self._headless(start, opened, line_start)
        else:
            sure = opened or self.in_section or (head.form.marked and not section.opens)
            if section.opens and not sure:
                recoveries.append("missing_opener")
            found = yield from self._call(head, start, recoveries, sure, line_start)
        self._match.in_call = False
        if found is None or self._cursor.position == start:  # a call of no text would be found again for ever
            self.in_section = self.in_section and not self._forms.enclosed
            return None
        self.in_section = (opened or self.in_section) and bool(section.opens)
        yield from self._section_end()
        return found

    def wrapped(self) -> Read[Found]:
        """A call with a head, after a tag that the family does not have. Without one, the cursor stays."""
        start = self._cursor.position
        wrapper = yield from take_wrapper(self._cursor)
        opens = False
        if wrapper:
            opens = yield from self._match.sees_opener()
        if not opens:
            self._cursor.seek(start)
            return None
        yield from self._cursor.space()
        found = yield from self.marked(line_start=True)
        if not found or not isinstance(found[0], ParsedCall):
            return None
        return [*finished(self._match, [found[0]], ["other_wrapper"]), *found[1:]]

    def _head(self, opened: bool) -> Read[Head | None]:
        start = self._cursor.position
        head = yield from self._match.head(opened or self.in_section)
        if head is None or not head.form.enclosed:
            return head
        # With no marker, only a bracket tells a call from the words after a section that was never closed.
        end = self._cursor.position
        word = yield from self._match.name()
        ahead = yield from self._cursor.peek()
        if word and ahead != "(":
            self._cursor.seek(start)
            return None
        self._cursor.seek(end)
        return head

    def _call(self, head: Head, start: int, recoveries: Recoveries, sure: bool, line_start: bool) -> Read[Found]:
        form = head.form
        name = head.name
        if name:
            name = offered_name(self._match, name, recoveries)
        credible = yield from self._credible(form, name, start, sure)
        if not credible:
            return None
        in_sentence = False
        if not line_start and not form.enclosed and isinstance(form.head[-1], str):
            in_sentence = yield from marker_is_mentioned(self._match)
        self._match.in_call = True
        if form.recovery:
            recoveries.append(form.recovery)
        reader = ObjectReader(self._match, marked=True, closing=closing_of(self._forms, form))
        try:
            return (yield from self._after_head(form, name, reader, start, recoveries))
        except Unreadable as error:
            problem = str(error)
        if in_sentence:
            return None
        if reader.calls:
            start = reader.start
        broken = yield from read_broken(self._match, start, problem, name)
        meant = yield from was_attempted(self._match, broken, self._answer, line_start)
        if not reader.calls and not meant:
            return None
        return [*finished(self._match, reader.calls, recoveries), broken]

    def _after_head(
        self, form: CallForm, name: str | None, reader: ObjectReader, start: int, recoveries: Recoveries
    ) -> Read[list[Parsed]]:
        if name is None:
            last = yield from read_objects(self._match, form, reader, recoveries)
        else:
            arguments = yield from read_arguments(self._match, form, name, recoveries)
            last = ParsedCall(name, arguments, "")
        yield from read_tail(self._match, form, recoveries)
        if last is None:
            return [NoCall()]
        if not reader.calls:
            last = ParsedCall(last.name, last.arguments, self._cursor.slice(start), last.recoveries)
        return finished(self._match, [*reader.calls, last], recoveries)

    def _credible(self, form: CallForm, name: str | None, start: int, sure: bool) -> Read[bool]:
        """Whether the head just read opens a call. The less of a marker it has, the more else must be right."""
        if form.enclosed:
            return True
        first = form.head[0]
        offered = name in self._match.tools
        if not sure and not offered:
            return False
        if not isinstance(first, str) or (not sure and first[0].isalpha()):
            return (yield from self._object_follows(after_word=isinstance(first, str)))
        if name is None:
            mentioned = yield from marker_is_mentioned(self._match)
            return not mentioned
        return offered or not self._cursor.slice(start).endswith(" " + name)

    def _headless(self, start: int, opened: bool, line_start: bool) -> Read[Found]:
        """No head can be read here. That is a broken call if an opening marker stands where calls do."""
        cursor = self._cursor
        match = self._match
        forms = self._forms
        if self.expects_call and not opened:
            ahead = yield from cursor.after_space()
            if ahead.isalpha() and not (match.needs_input and cursor.cut):
                return None
        elif not opened:
            openers = firsts(form.head for form in forms.calls if form.marked)
            marked = yield from match.take((word,) for word in openers)
            if not marked:
                return None
        marker = cursor.slice(start)
        cut = match.needs_input and cursor.cut
        if not cut:
            mentioned = yield from marker_is_mentioned(self._match)
            if mentioned:
                return None
        # An ordinary word, a marker that answers have too, or one outside its section proves nothing alone.
        is_word = marker[:1].isalpha()
        weak = is_word or marker in firsts(forms.reasoning.opens, forms.answer.opens)
        sure = cut or opened or self.in_section
        if not sure and (weak or forms.section.opens):
            rest = yield from cursor.run(_REST_OF_TAG, 100)
            if not names_a_tool(match, rest) or (is_word and "{" not in rest):
                return None
        self._match.in_call = True
        broken = yield from read_broken(match, start, "no call can be read after the opening marker", None)
        meant = yield from was_attempted(match, broken, self._answer, line_start)
        if not meant:
            return None
        return [broken]

    def _section_end(self) -> Read[None]:
        closers = yield from self._match.take_all(self._forms.section.closes)
        separator = self._forms.syntax.separator.strip()
        if self._forms.enclosed and not closers:
            yield from self._match.take([(separator or ",",)])
            closers = yield from self._match.take_all(self._forms.section.closes)
        elif separator and not self._forms.enclosed:
            yield from self._match.take([(separator,)])
        if closers:
            self.in_section = False

    def _repeated_opener(self) -> Read[Recoveries]:
        for word in firsts(form.head for form in self._forms.calls[:1]):
            repeated = yield from self._match.sees([(word, word)])
            if repeated:
                yield from self._match.take([(word,)])
                return ["repeated_marker"]
        return []

    def _object_follows(self, after_word: bool) -> Read[bool]:
        """For a head with no marker. After a word of the pattern a brace is enough; after a name alone it is not."""
        if not self._unmarked:
            return False
        brace = yield from self._cursor.sees("{")
        if after_word or not brace:
            return brace
        return (yield from self._match.sees([("{", '"'), ("{", "}")]))
