"""Arguments written as tagged pairs. Values have no escapes, so only what follows a tag shows whether it is one."""

from typing import Any

from rawgate.core.request import Json
from rawgate.parsing.cursor import SHORT, Read, Unreadable, needles
from rawgate.parsing.events import Recoveries
from rawgate.parsing.markup.forms import CallForm, PairForm, Tokens, firsts, is_tag
from rawgate.parsing.markup.matching import Holes, Matcher
from rawgate.parsing.markup.stray_tags import take_stray_closer
from rawgate.parsing.values.declared import Declared
from rawgate.parsing.values.literals import decode, put
from rawgate.parsing.values.nesting import Nesting
from rawgate.parsing.values.strings import encodable
from rawgate.parsing.values.value_end import Endings

_MOST_STRAYS = 4


class TaggedReader:
    """Reads the arguments of one call, and stops before its tail."""

    def __init__(self, match: Matcher, form: CallForm, declared: Declared, recoveries: Recoveries) -> None:
        self._match = match
        self._cursor = match.cursor
        self._pairs = match.forms.pairs
        self._declared = declared
        self._recoveries = recoveries
        self._tails = (*filter(None, form.tails), *form.tail_lines, *match.forms.section.closes)
        self._first_line = (*filter(None, form.tails), *form.tail_lines[:1])
        self._last_line = form.tail_lines[-1:]
        heads = [pair.head for pair in self._pairs.forms] + [call.head for call in match.forms.calls]
        self._tags = needles(firsts(heads, self._pairs.closes, self._tails))
        self._closer = self._pairs.closer
        self._opener: str | None = None  # as the first pair spelled it. Another spelling after that is text.
        self._endings = Endings(self._pairs, form.tail_lines, recoveries)
        self._arguments: Json = {}
        self._nests = False  # the value holds an opening tag
        self._inside_until = 0  # the value is known to reach this far
        match.keys = declared.properties

    def read(self) -> Read[Json]:
        while True:
            pair = yield from self._next_pair()
            if pair is None:
                pair = yield from self._pair_after_strays()
                if pair is None:
                    return self._arguments
                self._recoveries.append("stray_closer")
            form, holes = pair
            key = encodable(holes["key"])
            if form not in self._pairs.forms:
                self._recoveries.append("other_marker")
            elif form is not self._pairs.forms[0]:
                self._recoveries.append("variant_spelling")
            if form in self._pairs.forms and isinstance(form.head[0], str):
                self._opener = form.head[0]
            text = yield from self._framed_value(form, key)
            text = self._endings.closed_once(key, text, self._declared.is_free_text)
            self._require_own_tags(form, key, text)
            put(self._arguments, key, self._typed(holes, text))

    def _framed_value(self, form: PairForm, key: str) -> Read[str]:
        crlf = False
        if form.lead == "\n":
            crlf = yield from self._cursor.take("\r\n")
        led = crlf
        if not crlf:
            led = yield from self._cursor.take(form.lead)
        text = yield from self._value(key, led)
        if crlf and self._pairs.trail:
            text = text.removesuffix("\r")
        return encodable(text)

    def _require_own_tags(self, form: PairForm, key: str, text: str) -> None:
        """Tags in a value are its own only if nothing else is in doubt."""
        written = self._pairs.forms[0].head
        lacks_markers = form not in self._pairs.forms or len(form.head) < len(written)
        stems = [token.strip("</>") for token in written if isinstance(token, str) and is_tag(token)]
        if lacks_markers and any(stem in key or stem in text for stem in stems):
            raise Unreadable(f"the tags around `{key[:60]}` are out of order")
        if not self._nests and self._endings.holds_garbled_pair(text, self._missing_keys(key)):
            raise Unreadable(f"the opening tag after `{key[:60]}` cannot be read")
        undeclared = self._declared.properties and key not in self._declared.properties
        if undeclared and self._arguments and self._closer and self._closer in text:
            raise Unreadable(f"`{key[:60]}` may be an argument, or a part of the value before it")

    def _typed(self, holes: Holes, text: str) -> Any:
        if holes.get("is_string") == "true" or holes.get("type") == "string":
            return text
        if holes.keys() & {"is_string", "type"}:
            try:
                return decode(text, self._recoveries)
            except Unreadable:
                return text
        return self._declared.typed(holes["key"], text, self._recoveries)

    def _pair_head(self) -> Read[tuple[PairForm, Holes] | None]:
        start = self._cursor.position
        forms = self._pairs.forms
        found = yield from self._match.longest([form.head for form in forms])
        if found:
            index, holes = found
            form = forms[index]
            if self._match.forms.syntax.arguments.escaped_keys:
                holes["key"] = holes["key"].replace("&quot;", '"').replace("&amp;", "&")
            opener = form.head[0]
            if isinstance(opener, str) and self._opener:
                fits = opener == self._opener
            else:
                fits = opener == forms[0].head[0] or holes["key"] in self._declared.properties
            if fits:
                return form, holes
        self._cursor.seek(start)
        return None

    def _next_pair(self) -> Read[tuple[PairForm, Holes] | None]:
        """Where only a pair or the tail can stand, a head counts even with one wrong marker."""
        cursor = self._cursor
        start = cursor.position
        pair = yield from self._pair_head()
        if pair and pair[0] is self._pairs.forms[0]:
            return pair
        end = cursor.position
        cursor.seek(start)
        found = yield from self._match.longest([form.head for form in self._pairs.slipped])
        if found and cursor.position > end and found[1]["key"] in self._missing_keys():
            return self._pairs.slipped[found[0]], found[1]
        cursor.seek(end)
        return pair

    def _pair_after_strays(self) -> Read[tuple[PairForm, Holes] | None]:
        start = self._cursor.position
        strays = yield from self._take_strays(self._tails)
        if strays:
            pair = yield from self._pair_head()
            if pair and pair[1]["key"] in self._missing_keys():
                return pair
        self._cursor.seek(start)
        return None

    def _take_strays(self, spared: tuple[Tokens, ...]) -> Read[bool]:
        for count in range(_MOST_STRAYS):
            stray = yield from take_stray_closer(self._match, self._tails, spared)
            if not stray:
                return count > 0
        return True

    def _take_key(self) -> Read[str | None]:
        pair = yield from self._pair_head()
        return pair[1]["key"] if pair else None

    def _missing_keys(self, *given: str) -> set[str]:
        return self._declared.properties.keys() - self._arguments.keys() - set(given)

    def _value(self, key: str, led: bool) -> Read[str]:
        """A value that was `led` by its framing whitespace is expected to end with it too."""
        cursor = self._cursor
        trail = self._pairs.trail
        start = cursor.position
        passed_closer = False
        self._nests = False
        while True:
            yield from self._next_tag(key)
            end = cursor.position
            framed = not led or end == start or cursor.slice(max(start, end - len(trail)), end) == trail
            at_closer = yield from self._match.take(self._pairs.closes)
            if at_closer:
                closes = yield from self._closes_value()
                if closes:
                    return cursor.slice(start, end).removesuffix(trail)
                passed_closer |= framed
                cursor.seek(end + 1)
                continue
            balanced = yield from self._balanced_end(key)
            if balanced is not None:
                cursor.seek(balanced)
                yield from self._match.take(self._pairs.closes)
                return cursor.slice(start, balanced).removesuffix(trail)
            starts_over = yield from self._starts_over()
            if starts_over:
                yield from self._skip_call(key)
                continue
            framed = framed or self._endings.is_garbled(cursor.slice(max(start, end - SHORT), end))
            ends = yield from self._ends_unclosed(key, framed)
            if ends:
                break
            cursor.seek(end + 1)
        text = cursor.slice(start, end).removesuffix(trail or self._pairs.gap)
        if passed_closer and not text.endswith(self._closer + ">"):
            raise Unreadable(f"text stands between `{key}` and what follows it")
        self._recoveries.append("unclosed_value")
        return self._endings.unclosed(key, text)

    def _next_tag(self, key: str) -> Read[None]:
        found = yield from self._cursor.find(self._tags)
        if not found:
            raise Unreadable(f"the value of `{key}` is never closed")

    def _balanced_end(self, key: str) -> Read[int | None]:
        """At the value's first opening tag, look for the closing tag that is left over."""
        if self._nests:
            return None
        cursor = self._cursor
        start = cursor.position
        yield from self._match.head()
        pair = yield from self._pair_head()
        cursor.seek(start)
        if pair is None:
            return None
        self._nests = True
        if not self._match.lookaheads.left:
            raise Unreadable("too many values hold tags that are never closed")
        nesting = Nesting(self._match, self._tags, self._last_line, self._missing_keys(key), self._take_key)
        end = yield from nesting.end(self._closes_value)
        if end is None:
            self._match.lookaheads.spend(start, cursor.position)
        cursor.seek(start)
        return end

    def _starts_over(self) -> Read[bool]:
        """Whether a call to an offered tool begins here. Its closing tags cannot be taken for this value's."""
        start = self._cursor.position
        head = yield from self._match.head()
        pair = yield from self._pair_head()
        self._cursor.seek(start)
        return head is not None and head.form.marked and head.name in self._match.tools and pair is not None

    def _skip_call(self, key: str) -> Read[None]:
        yield from self._cursor.next()
        ended = False
        while not ended:
            yield from self._next_tag(key)
            ended = yield from self._match.sees(self._last_line)
            yield from self._cursor.next()

    def _closes_value(self) -> Read[bool]:
        """Whether the closing tag that was just taken is followed by what follows a value."""
        start = self._cursor.position
        pair = yield from self._next_pair()
        declared = self._declared.properties
        if pair:
            # After an opening tag in the value, a pair that the tool does not declare is the value's too.
            closes = pair[1]["key"] in declared or not (declared and self._nests)
        else:
            closes = yield from self._arguments_end()
        self._cursor.seek(start)
        return closes

    def _arguments_end(self) -> Read[bool]:
        ends = yield from self._match.at_end()
        if not ends:
            ends = yield from self._call_begins()
        if ends:
            return True
        strays = yield from self._take_strays((*self._tails, *self._pairs.closes))
        if strays:
            key = yield from self._take_key()
            if key is not None:
                return key in self._missing_keys() and not self._nests
            ends = yield from self._match.at_end()
            if ends:
                return not self._cursor.cut
        return (yield from self._call_ends(sure=True))

    def _ends_unclosed(self, key: str, framed: bool) -> Read[bool]:
        """Whether the next argument or the tail begins here, although the value has no closing tag."""
        start = self._cursor.position
        pair = yield from self._pair_head()
        if pair:
            ends = framed and pair[1]["key"] in self._missing_keys(key)
        else:
            ends = yield from self._call_ends(sure=False)
        self._cursor.seek(start)
        return ends

    def _call_begins(self) -> Read[bool]:
        start = self._cursor.position
        head = yield from self._match.head()
        begins = head is not None
        if head is not None and head.name not in self._match.tools:
            pair = yield from self._pair_head()
            begins = pair is not None
        self._cursor.seek(start)
        return begins

    def _call_ends(self, sure: bool) -> Read[bool]:
        """Whether a tail is here, and no later closing tag shows that the value went on past it."""
        cursor = self._cursor
        if cursor.position < self._inside_until:
            return False
        at_tail = yield from self._match.take(self._tails)
        if not at_tail:
            return False
        while True:
            found = yield from cursor.find(self._tags)
            if not found:
                break
            at = cursor.position
            next_call = yield from self._call_begins()
            if next_call:
                return True
            went_on = yield from self._later_closer()
            if went_on:
                self._inside_until = at
                return False
            cursor.seek(at + 1)
        if cursor.cut and not sure:
            raise Unreadable("a value is never closed")
        return True

    def _later_closer(self) -> Read[bool]:
        """Whether a closing tag is here, with an argument or a tail after it."""
        at_closer = yield from self._match.take(self._pairs.closes)
        if not at_closer:
            return False
        pair = yield from self._pair_head()
        if pair:
            return True
        return (yield from self._match.sees(self._first_line))
