"""One reader for JSON, for JSON with a string token and bare keys, and for Python literals.

Whatever it returns can be encoded as strict JSON.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from rawgate.core import model_json
from rawgate.core.request import Json
from rawgate.families.syntax import Arguments
from rawgate.parsing.cursor import Cursor, Read, Unreadable, finish, over
from rawgate.parsing.events import Recoveries
from rawgate.parsing.values.call_end import Closing, closes_here
from rawgate.parsing.values.keys import read_bare_key, read_odd_key, sees_key
from rawgate.parsing.values.quote_tokens import TokenedStrings
from rawgate.parsing.values.scalars import scalar, shown
from rawgate.parsing.values.strings import ODD_QUOTES, encodable, read_oddly_quoted, read_quoted

_DEEPEST = 100
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_WORD = re.compile(r"[\w.+-]*")
_KEY_WITH_SIGN = re.compile(r"([\w-]+) ?[:=][ \[{]*")
_NO_CLOSING = Closing()


class Literals:
    """`closing` ends the call, and `texts` are the arguments that can only be strings."""

    def __init__(
        self,
        cursor: Cursor,
        dialect: Arguments,
        recoveries: Recoveries,
        closing: Closing = _NO_CLOSING,
        texts: Collection[str] = (),
    ) -> None:
        self._cursor = cursor
        self._recoveries = recoveries
        self._closing = closing
        self._texts = texts
        self._quote = dialect.quote
        self._bare_keys = dialect.bare_keys
        self._python = dialect.codec == "python"
        self._tokened = None
        if dialect.quote:
            self._tokened = TokenedStrings(cursor, dialect.quote, closing.marker, recoveries)
        self._declared: Collection[str] = ()  # the keys of the arguments
        self._open_ended = False  # the last value was text with no quotes, so what follows may belong to it

    def value(self, depth: int = 0) -> Read[Any]:
        if depth > _DEEPEST:
            raise Unreadable(f"values are nested more than {_DEEPEST} deep")
        first = yield from self._cursor.after_space()
        if first == "{":
            is_set = yield from self._is_set()
            if is_set:
                return (yield from self._items(depth))
            return (yield from self.members("{", (), depth))
        if first == "[" or (first == "(" and self._python):
            return (yield from self._items(depth))
        text = yield from self._string(depth)
        if text is not None:
            return text
        return (yield from self._scalar())

    def members(self, opener: str, declared: Collection[str], depth: int = 0) -> Read[Json]:
        """An object between braces, or keyword arguments between parentheses."""
        yield from self._cursor.space()
        opened = yield from self._cursor.take(opener)
        if not opened:
            raise Unreadable(f"the arguments do not begin with `{opener}`")
        closer = _CLOSERS[opener]
        if not depth:
            self._declared = declared
        if self._tokened and not depth:
            self._tokened.keys = declared
            self._tokened.bracket = closer
        members: Json = {}
        while True:
            more = yield from self._more_members(closer, declared, members)
            if not more:
                return members
            key = yield from self._key(declared, keyword=opener == "(")
            if self._tokened and not depth and key in self._texts:
                value = yield from self._text(self._tokened)
            else:
                value = yield from self.value(depth + 1)
            put(members, key, value)

    def _more_members(self, closer: str, declared: Collection[str], members: Json) -> Read[bool]:
        cursor = self._cursor
        ahead = yield from cursor.after_space()
        if members and ahead not in ",})" and not self._open_ended:
            follows = yield from sees_key(cursor, declared)
            if follows:
                self._recoveries.append("missing_comma")
                return True
        return (yield from self._more(closer, first=not members))

    def _text(self, tokened: TokenedStrings) -> Read[Any]:
        first = yield from self._cursor.after_space()
        text = yield from self._string(1)
        if text is None and first not in "[{":
            text = yield from tokened.unquoted()
        if text is None:
            return (yield from self.value(1))
        return text

    def _is_set(self) -> Read[bool]:
        if not self._python:
            return False
        cursor = self._cursor
        start = cursor.position
        yield from cursor.next()
        yield from cursor.space()
        first = yield from self._string(0)
        if first is None:
            first = yield from cursor.run(_WORD)
        ahead = yield from cursor.after_space()
        cursor.seek(start)
        return bool(first) and ahead in (",", "}")

    def _items(self, depth: int) -> Read[Any]:
        cursor = self._cursor
        opener = yield from cursor.next()
        items: list[Any] = []
        unquoted = False
        while True:
            ahead = yield from cursor.after_space()
            more = yield from self._more_items(_CLOSERS[opener], ahead, items)
            if not more and opener == "(" and len(items) == 1 and ahead != ",":
                return items[0]  # parentheses without a comma make no tuple
            if not more:
                return items
            item = yield from self.value(depth + 1)
            if unquoted and self._open_ended and cursor.slice(cursor.position - 1) == (self._quote or "")[-1:]:
                raise Unreadable("a string has only its closing quote, and could begin in more than one place")
            unquoted = self._open_ended
            items.append(item)

    def _more_items(self, closer: str, ahead: str, items: list[Any]) -> Read[bool]:
        if ahead == "{" and items and isinstance(items[-1], dict):
            self._recoveries.append("missing_comma")
            return True
        end = self._cursor.position
        more = yield from self._more(closer, first=not items)
        if not (more and items):
            return more
        next_member = yield from sees_key(self._cursor, self._declared)
        if not next_member:
            return True
        if isinstance(items[-1], list):
            raise Unreadable(f"a `{closer}` is missing, and it could stand in more than one place")
        self._cursor.seek(end)
        self._recoveries.append("unclosed_bracket")
        return False

    def _more(self, closer: str, first: bool) -> Read[bool]:
        cursor = self._cursor
        ahead = yield from cursor.after_space()
        if ahead != closer and not first:
            if ahead != ",":
                yield from self._close_without(closer, ahead)
                return False
            yield from cursor.next()
            ahead = yield from cursor.after_space()
            if ahead == closer and not self._python:
                self._recoveries.append("trailing_comma")
        self._open_ended = False
        if ahead != closer:
            return True
        yield from cursor.next()
        return False

    def _close_without(self, closer: str, ahead: str) -> Read[None]:
        closed = yield from closes_here(self._cursor, self._closing)
        if not closed or (self._open_ended and ahead in _CLOSERS.values()):
            raise Unreadable(f"expected `,` or `{closer}`, found {shown(ahead)}")
        self._recoveries.append("unclosed_bracket")

    def _key(self, declared: Collection[str], keyword: bool) -> Read[str]:
        cursor = self._cursor
        expected = "=" if keyword else ":"
        start = cursor.position
        key = yield from self._string(0)
        if key is None:
            key = yield from read_odd_key(cursor, declared, expected)
        if key is None:
            key = yield from self._bare_key(declared, keyword)
        sign = yield from cursor.after_space()
        if sign in (":", "="):
            yield from cursor.next()
            if sign != expected:
                self._recoveries.append("key_separator")
            return key
        # In `"name="f"` the key lacks its closing quote, and the next one is the value's.
        unclosed = _KEY_WITH_SIGN.fullmatch(key)
        if not unclosed or not cursor.slice(start + 1).startswith(key):
            raise Unreadable(f"expected `{expected}` after `{key[:60]}`, found {shown(sign)}")
        cursor.seek(start + 1 + len(key.rstrip(" [{")))
        self._recoveries.append("key_separator")
        return unclosed[1]

    def _bare_key(self, declared: Collection[str], keyword: bool) -> Read[str]:
        key = yield from read_bare_key(self._cursor, declared, keyword)
        half_quoted = yield from self._cursor.sees('":')
        if half_quoted or not (keyword or self._bare_keys):
            if not _WORD.fullmatch(key):
                raise Unreadable(f"expected a key, found {shown(key)}")
            yield from self._cursor.take('"')
            self._recoveries.append("unquoted_key")
        return key

    def _string(self, depth: int) -> Read[str | None]:
        text = None
        if self._tokened:
            text = yield from self._tokened.quoted(is_argument=depth == 1)
        if text is None:
            text = yield from self._between_quotes()
        if text is not None and self._quote:
            stray = yield from self._cursor.take(self._quote)
            if stray:
                self._recoveries.append("stray_quote")
        return text

    def _between_quotes(self) -> Read[str | None]:
        cursor = self._cursor
        raw = False
        if self._python:
            raw = yield from cursor.sees_any(('r"', "r'"))
        if raw:
            yield from cursor.next()
        quote = yield from cursor.peek()
        if quote in ODD_QUOTES:
            return (yield from read_oddly_quoted(cursor, self._recoveries, plain=bool(self._quote)))
        if quote not in ('"', "'"):
            return None
        if self._quote or (quote == "'" and not self._python):
            self._recoveries.append("other_quotes")
        plain = bool(self._quote) and quote == "'"
        return (yield from read_quoted(cursor, self._recoveries, python=self._python, raw=raw, plain=plain))

    def _scalar(self) -> Read[Any]:
        cursor = self._cursor
        if self._tokened:
            word = yield from self._tokened.word()
        else:
            word = yield from cursor.run(_WORD)
        word = encodable(word.strip())
        if not word:
            ahead = yield from cursor.peek()
            raise Unreadable(f"expected a value, found {shown(ahead)}")
        if self._quote:
            closed = yield from cursor.take(self._quote)
            if closed:
                self._recoveries.append("unquoted_string")
                self._open_ended = True
                return word
        value = scalar(word, self._recoveries, python=self._python, may_be_text=bool(self._quote))
        self._open_ended = isinstance(value, str)
        return value


def decode(text: str, recoveries: Recoveries) -> Any:
    """The one JSON value that is all of `text`."""
    with suppress(ValueError):
        return model_json.exact(text)
    cursor = over(text)
    found: Recoveries = []
    value = finish(Literals(cursor, Arguments(), found).value())
    rest = finish(cursor.after_space())
    if rest:
        raise Unreadable("text follows the value")
    recoveries += found
    return value


def put(members: Json, key: str, value: Any) -> None:
    # Python takes 1 and true for equal, which their spellings are not.
    if key in members and repr(members[key]) != repr(value):
        raise Unreadable(f"`{key[:60]}` is given twice, with different values")
    members[key] = value
