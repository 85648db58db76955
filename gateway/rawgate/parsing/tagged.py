"""Arguments written as tagged pairs. Values have no escapes, so only what follows a tag shows whether it is one."""

from typing import Any

from rawgate.core.request import Json
from rawgate.parsing.cursor import Read, Unreadable, needles
from rawgate.parsing.declared import Declared
from rawgate.parsing.forms import CallForm, PairForm, firsts, literal
from rawgate.parsing.literals import decode, put
from rawgate.parsing.matching import Holes, Matcher
from rawgate.parsing.strings import encodable


class TaggedReader:
    """Reads the arguments of one call, and stops before its tail."""

    def __init__(self, match: Matcher, form: CallForm, declared: Declared, recoveries: list[str]) -> None:
        self._match, self._cursor, self._pairs = match, match.cursor, match.forms.pairs
        self._declared, self._recoveries = declared, recoveries
        self._tails = (*filter(None, form.tails), *form.tail_lines, *match.forms.section.closes)
        self._last_line = form.tail_lines[-1:]
        heads = [pair.head for pair in self._pairs.forms] + [call.head for call in match.forms.calls]
        self._tags = needles(firsts(heads, self._pairs.closes, self._tails))
        self._arguments: Json = {}
        self._inside_until = 0  # the value is known to reach this far
        match.keys = declared.properties

    def read(self) -> Read[Json]:
        while pair := (yield from self._pair_head()):
            form, holes = pair
            if form is not self._pairs.forms[0]:
                self._recoveries.append("variant_spelling")
            crlf = form.lead == "\n" and (yield from self._cursor.take("\r\n"))
            led = crlf or (yield from self._cursor.take(form.lead))
            text = encodable((yield from self._value(holes["key"], led)))
            text = text.removesuffix("\r") if crlf and self._pairs.trail else text
            self._refuse_doubled_closer(holes["key"], text)
            put(self._arguments, encodable(holes["key"]), self._typed(holes, text))
        return self._arguments

    def _refuse_doubled_closer(self, key: str, text: str) -> None:
        """A closing tag that ends a value and closes nothing in it may be a slip or may be meant."""
        closer, opener = (
            literal(self._pairs.closes[0] if self._pairs.closes else ()),
            literal(self._pairs.forms[0].head[:1]),
        )
        if closer and text.endswith(closer) and text != closer and opener.rstrip("=") not in text:
            raise Unreadable(f"the value of `{key}` is closed twice")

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
        start, forms = self._cursor.position, self._pairs.forms
        if found := (yield from self._match.longest([form.head for form in forms])):
            form, holes = forms[found[0]], found[1]
            if self._match.forms.syntax.arguments.escaped_keys:
                holes["key"] = holes["key"].replace("&quot;", '"').replace("&amp;", "&")
            if form.head[0] == forms[0].head[0] or holes["key"] in self._declared.properties:
                return form, holes
        self._cursor.seek(start)
        return None

    def _value(self, key: str, led: bool) -> Read[str]:
        """A value that was `led` by its framing whitespace is expected to end with it too."""
        cursor, trail = self._cursor, self._pairs.trail
        start, quoting, passed_closer = cursor.position, False, False
        while (yield from cursor.find(self._tags)):
            end = cursor.position
            framed = not led or end == start or cursor.slice(max(start, end - len(trail)), end) == trail
            if quoting:  # the value shows a whole call, whose tags are its own
                quoting = not (yield from self._match.sees(self._last_line))
            elif (yield from self._match.take(self._pairs.closes)):
                if (yield from self._closes_value()):
                    return cursor.slice(start, end).removesuffix(trail)
                passed_closer |= framed
            elif (yield from self._call_begins(with_pair=True)):
                quoting = True
            elif (yield from self._ends_unclosed(key, framed)):
                if passed_closer:
                    raise Unreadable(f"text stands between `{key}` and what follows it")
                self._recoveries.append("unclosed_value")
                return self._unclosed(key, cursor.slice(start, end).removesuffix(trail or self._pairs.gap))
            cursor.seek(end + 1)
        raise Unreadable(f"the value of `{key}` is never closed")

    def _unclosed(self, key: str, text: str) -> str:
        if f"<{key}" not in text and text.endswith(f"</{key}>"):  # closed as XML would be
            return text.removesuffix(f"</{key}>").removesuffix(self._pairs.trail)
        if not text:
            raise Unreadable(f"`{key}` has no value")
        return text

    def _closes_value(self) -> Read[bool]:
        """Whether the closing tag that was just taken is followed by what follows a value."""
        start = self._cursor.position
        closes = (
            (yield from self._pair_head()) is not None
            or (yield from self._match.at_end())
            or (yield from self._call_begins())
            or (yield from self._call_ends(sure=True))
        )
        self._cursor.seek(start)
        return closes

    def _ends_unclosed(self, key: str, framed: bool) -> Read[bool]:
        """Whether the next argument or the tail begins here, although the value has no closing tag."""
        start = self._cursor.position
        if pair := (yield from self._pair_head()):
            following = pair[1]["key"]
            ends = framed and following in self._declared.properties and following not in (key, *self._arguments)
        else:
            ends = yield from self._call_ends(sure=False)
        self._cursor.seek(start)
        return ends

    def _call_begins(self, with_pair: bool = False) -> Read[bool]:
        start = self._cursor.position
        head = yield from self._match.head()
        begins = head is not None and (
            (not with_pair and head.name in self._match.tools) or (yield from self._pair_head()) is not None
        )
        self._cursor.seek(start)
        return begins

    def _call_ends(self, sure: bool) -> Read[bool]:
        """Whether a tail is here, and no later closing tag shows that the value went on past it."""
        cursor, match = self._cursor, self._match
        if cursor.position < self._inside_until or not (yield from match.take(self._tails)):
            return False
        while (yield from cursor.find(self._tags)):
            at = cursor.position
            if (yield from self._call_begins()):
                return True
            if (yield from match.take(self._pairs.closes)) and (
                (yield from self._pair_head()) or (yield from match.sees(self._tails))
            ):
                self._inside_until = at
                return False
            cursor.seek(at + 1)
        if cursor.cut and not sure:
            raise Unreadable("a value is never closed")
        return True
