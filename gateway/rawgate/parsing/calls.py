"""Reads what may be a call, and decides whether it is one, a broken one, or only text."""

import re
from collections.abc import Iterable

from rawgate.core.events import Text
from rawgate.core.request import Json
from rawgate.parsing.cursor import Read, Unreadable, needles
from rawgate.parsing.declared import Declared
from rawgate.parsing.events import BrokenCall, NoCall, Parsed, ParsedCall
from rawgate.parsing.forms import CallForm, Tokens, firsts, literal
from rawgate.parsing.literals import Literals
from rawgate.parsing.matching import Head, Matcher
from rawgate.parsing.objects import PYTHON, NotACall, ObjectReader, as_object
from rawgate.parsing.tagged import TaggedReader
from rawgate.parsing.tails import read_tail

Found = list[Parsed] | None  # None is text, and leaves the cursor wherever reading stopped

_WORDS = re.compile(r"[\w .,:;!?'-]*")
_SENTENCE_GOES_ON = re.compile(r"[ \t]+[^\s<\[{]|[.,;)'\"`?!*]")
_REST_OF_TAG = re.compile(r"[^<\n]*")
_BLANKS = re.compile(r"[ \t]*")
_DOUBLED = re.compile(r"(.+?)(?:[:._]|:?call:)?\1")
_NAMESPACE = re.compile(r"^(?:functions|default_api|call)[.:]")
_LONGEST_NAME = 600
_FENCES: tuple[Tokens, ...] = (("```", "json"), ("```", "python"), ("```",))


class CallReader:
    def __init__(self, match: Matcher, unmarked: bool) -> None:
        self._match, self._cursor, self._forms, self._unmarked = match, match.cursor, match.forms, unmarked
        self.in_section = False
        self.busy = False  # inside something that began like a call

    def marked(self, line_start: bool) -> Read[Found]:
        """A call with a head, with the section markers beside it."""
        cursor, match, section = self._cursor, self._match, self._forms.section
        start, match.starved = cursor.position, False
        opened = yield from match.take(section.opens)
        if opened and (yield from match.take(section.closes)):
            return [NoCall()]
        before = (yield from self._stray_words()) if opened else []
        recoveries = yield from self._repeated_opener()
        head = yield from match.head()
        if head is None:
            found = yield from self._headless(start, opened, line_start)
        else:
            sure = opened or self.in_section or (head.form.marked and not section.opens)
            if section.opens and not sure:
                recoveries.append("missing_opener")
            found = yield from self._call(head, start, recoveries, sure, line_start)
        self.busy = False
        if found is None:
            return None
        self.in_section = (opened or self.in_section) and bool(section.opens)
        yield from self._section_end()
        return [*before, *found]

    def bare(self, whole_reply: bool) -> Read[Found]:
        """Calls with no head. They must be the whole reply, or else have their tail."""
        cursor, match, form = self._cursor, self._match, self._forms.bare
        start = cursor.position
        fenced = whole_reply and (yield from match.take(_FENCES))
        yield from cursor.space()
        reader = ObjectReader(match, marked=False)
        if form is None or not (whole_reply or form.tail_lines) or not (yield from reader.begins()):
            cursor.seek(start)
            return None
        self.busy = whole_reply
        try:
            calls = [*filter(None, [(yield from reader.read())])]
        except Unreadable as error:
            attempted = whole_reply and not isinstance(error, NotACall) and self._bare_name(cursor.slice(start))
            return [(yield from self._broken(start, str(error), attempted))] if attempted else None
        finally:
            self.busy = False
        calls = [*reader.calls, *calls]
        tailed = not fenced and (yield from match.take(form.tail_lines[-1:]))
        if fenced:
            yield from match.take(_FENCES[-1:])
        yield from match.take([(";",)])
        if not any(call.name in match.tools for call in calls):
            return None
        if not tailed and not (whole_reply and (yield from match.at_end())):
            return None
        if not tailed and form.tail_lines and cursor.cut:
            return [BrokenCall(cursor.slice(start), "the call is never closed", calls[0].name, cut=True)]
        slips = ["missing_opener"] if form.head else []
        return [self._finished(call, [*slips, "code_fence"] if fenced else slips) for call in calls]

    def _call(self, head: Head, start: int, recoveries: list[str], sure: bool, line_start: bool) -> Read[Found]:
        cursor, form = self._cursor, head.form
        name = head.name and self._offered_name(self._unglued(head, recoveries), recoveries)
        if not (yield from self._credible(form, name, start, sure)):
            return None
        in_sentence = not line_start and isinstance(form.head[-1], str) and (yield from self._mentioned(start, None))
        self.busy = True
        recoveries += filter(None, [form.recovery])
        reader = ObjectReader(self._match, marked=True, closer=literal(form.tails[0]))
        try:
            last = yield from self._body(form, name, reader, recoveries)
            yield from read_tail(self._match, form, recoveries)
        except Unreadable as error:
            if in_sentence:
                return None
            broken = yield from self._broken(reader.start if reader.calls else start, str(error), name)
            if not (line_start or broken.cut or reader.calls or self._names_a_tool(broken.raw)):
                return None
            return [*(self._finished(call, recoveries) for call in reader.calls), broken]
        if last is None:
            return [NoCall()]
        if not reader.calls:
            last = ParsedCall(last.name, last.arguments, cursor.slice(start), last.recoveries)
        return [self._finished(call, recoveries) for call in (*reader.calls, last)]

    def _credible(self, form: CallForm, name: str | None, start: int, sure: bool) -> Read[bool]:
        """Whether the head just read opens a call. The less of a marker it has, the more else must be right."""
        first = form.head[0]
        if not sure and name not in self._match.tools:
            return False
        if not isinstance(first, str):
            return self._unmarked and (yield from self._object_follows())
        if not sure and first[0].isalpha():
            return self._unmarked and (yield from self._cursor.sees("{"))
        return not (yield from self._mentioned(start, name))

    def _body(
        self, form: CallForm, name: str | None, reader: ObjectReader, recoveries: list[str]
    ) -> Read[ParsedCall | None]:
        if name is not None:
            return ParsedCall(name, (yield from self._arguments(form, name, recoveries)), "")
        fenced = yield from self._match.take(_FENCES)
        last = yield from reader.read()
        recoveries += reader.recoveries
        if fenced and (yield from self._match.take(_FENCES[-1:])):
            recoveries.append("code_fence")
        if form.body == "calls" and not reader.listed:
            recoveries.append("missing_brackets")
        return last

    def _arguments(self, form: CallForm, name: str, recoveries: list[str]) -> Read[Json]:
        cursor, dialect = self._cursor, self._forms.syntax.arguments
        declared = Declared(self._match.tools.get(name))
        if form.body is None:
            return {}
        if form.body == "kwargs" or dialect.codec == "python":
            return (yield from Literals(cursor, PYTHON, recoveries).members("(", ")", declared.properties))
        ahead = yield from cursor.after_space()
        if dialect.codec == "tagged" and ahead != "{":
            return (yield from TaggedReader(self._match, form, declared, recoveries).read())
        stopped = not (ahead or cursor.cut or declared.properties)
        if name in self._match.tools and (stopped or (yield from self._match.sees(form.tail_lines))):
            recoveries.append("missing_arguments")
            return {}
        recoveries += ["variant_spelling"] if dialect.codec == "tagged" else []
        literals = Literals(
            cursor, dialect, recoveries, literal(form.tails[0]), declared.texts() if dialect.quote else ()
        )
        if ahead == '"':
            return as_object((yield from literals.value()), recoveries)
        return (yield from literals.members("{", "}", declared.properties))

    def _headless(self, start: int, opened: bool, line_start: bool) -> Read[Found]:
        """No head can be read here. That is a broken call if an opening marker stands where calls do."""
        cursor, match, forms = self._cursor, self._match, self._forms
        openers = firsts(form.head for form in forms.calls if form.marked)
        if not opened and not (yield from match.take((word,) for word in openers)):
            return None
        marker = cursor.slice(start)
        cut = match.starved and cursor.cut
        if not cut and (yield from self._mentioned(start, None)):
            return None
        # An ordinary word, a marker that answers have too, or one outside its section proves nothing alone.
        weak = marker[0].isalpha() or marker in firsts(forms.reasoning.opens, forms.answer.opens)
        doubtful = not (cut or opened or self.in_section) and (weak or forms.section.opens)
        if doubtful:
            rest = yield from cursor.run(_REST_OF_TAG, 100)
            if not self._names_a_tool(rest) or (marker[0].isalpha() and "{" not in rest):
                return None
        self.busy = True
        broken = yield from self._broken(start, "no call can be read after the opening marker", None)
        return [broken] if line_start or broken.cut or self._names_a_tool(broken.raw) else None

    def _mentioned(self, start: int, name: str | None) -> Read[bool]:
        """Whether a sentence goes on after the marker, as in "wrap it in <call> and </call>"."""
        cursor = self._cursor
        if name is not None:
            head = cursor.slice(start)
            return name not in self._match.tools and head.endswith(" " + name)
        end = cursor.position
        blanks = yield from cursor.run(_BLANKS)
        word = (yield from self._match.name()) or (yield from cursor.peek())
        cursor.seek(end)
        return word not in self._match.tools and _SENTENCE_GOES_ON.match(blanks + word) is not None

    def _broken(self, start: int, problem: str, name: str | None) -> Read[BrokenCall]:
        """Everything up to the call's tail, the next call or the end."""
        cursor, match, forms = self._cursor, self._match, self._forms
        tails = [tail for form in forms.calls for tail in (form.tail_lines[-1:] or filter(None, form.tails))]
        others = [*forms.section.opens, *forms.section.closes, *forms.reasoning.closes]
        others += [form.head for form in forms.calls if form.marked]
        wanted = needles(firsts(tails, others))
        while (closed := (yield from cursor.find(wanted))) and not (yield from match.take(tails)):
            if (yield from match.sees(others)):
                break
            yield from cursor.next()
        raw = cursor.slice(start)
        return BrokenCall(raw, problem, name or self._bare_name(raw), cut=not closed and cursor.cut)

    def _section_end(self) -> Read[None]:
        while (yield from self._match.take(self._forms.section.closes)):
            self.in_section = False
        if separator := self._forms.syntax.separator.strip():
            yield from self._match.take([(separator,)])

    def _stray_words(self) -> Read[list[Parsed]]:
        """A few words between a section's opening marker and its first call stay text."""
        start = self._cursor.position
        words = yield from self._cursor.run(_WORDS, 80)
        if words.strip() and (yield from self._match.sees_opener()):
            return [Text(words)]
        self._cursor.seek(start)
        return []

    def _repeated_opener(self) -> Read[list[str]]:
        for word in firsts(form.head for form in self._forms.calls[:1]):
            if (yield from self._match.sees([(word, word)])):
                yield from self._match.take([(word,)])
                return ["repeated_marker"]
        return []

    def _object_follows(self) -> Read[bool]:
        return (yield from self._cursor.sees("{")) and (yield from self._match.sees([("{", '"'), ("{", "}")]))

    def _finished(self, call: ParsedCall, recoveries: Iterable[str]) -> ParsedCall | NoCall:
        slips = [*recoveries, *call.recoveries]
        name = self._offered_name(call.name, slips)
        if name == self._forms.syntax.no_call and name not in self._match.tools:
            return NoCall()
        return ParsedCall(name, call.arguments, call.raw, tuple(dict.fromkeys(slips)))

    def _unglued(self, head: Head, recoveries: list[str]) -> str:
        """Where only a tag parts the name from the first key, they run together without it. Gives the key back."""
        name, tools = head.name or "", self._match.tools
        if name in tools or not self._forms.pairs.forms or isinstance(head.form.head[-1], str):
            return name
        fits = [
            each for each in tools if name.startswith(each) and name[len(each) :] in Declared(tools[each]).properties
        ]
        if len(fits) != 1:
            return name
        self._cursor.seek(self._cursor.position - len(name) + len(fits[0]))
        recoveries.append("variant_spelling")
        return fits[0]

    def _offered_name(self, name: str, recoveries: list[str]) -> str:
        """The offered tool whose name is written twice or with a namespace, or else the name as it is."""
        doubled = _DOUBLED.fullmatch(name[:_LONGEST_NAME])
        meant = doubled[1] if doubled else _NAMESPACE.sub("", name)
        if name in self._match.tools or meant not in self._match.tools:
            return name
        recoveries.append("name_spelling")
        return meant

    def _names_a_tool(self, raw: str) -> bool:
        return any(
            re.search(rf"(?<!\w){re.escape(name)}(?!\w)", raw[:300]) for name in self._match.tools if name in raw
        )

    def _bare_name(self, raw: str) -> str | None:
        """The offered tool whose arguments were being written."""
        keys = self._forms.syntax.keys
        named = rf"""["'](?:name|{re.escape(keys.name)})["']\s*:\s*["']([^"']+)["']\s*,\s*["'](?:arg|param)"""
        found = re.search(rf"{named}|\[\s*([^\s(\[]+)\(", raw[:500])
        name = found and (found[1] or found[2])
        return name if name in self._match.tools else None
