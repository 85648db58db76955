"""Strings that stand between two quote tokens and have no escapes, and those that lack one token or both."""

import re
from collections.abc import Collection

from rawgate.parsing.cursor import Cursor, Read, Unreadable, needles
from rawgate.parsing.events import Recoveries
from rawgate.parsing.values.strings import encodable

_BARE_VALUE = re.compile(r"[^,{}\[\]<\"\n]*")
_BEFORE_KEY = re.compile(r"(-?[0-9.]+|true|false|null) *([^:]+):")
_LONGEST_GUESS = 4096  # a longer text is not read a second time, which keeps the work linear
_NEXT_KEY = re.compile(r",\s*(?:[^,:=\s][^,:=\n]{0,63}[:=]|$)")


class TokenedStrings:
    """`closer` is the marker that ends the call, and `bracket` ends its arguments, of which `keys` are declared."""

    def __init__(self, cursor: Cursor, quote: str, closer: str, recoveries: Recoveries) -> None:
        self._cursor = cursor
        self._quote = quote
        self._closer = closer
        self._recoveries = recoveries
        self.keys: Collection[str] = ()
        self.bracket = "}"

    def quoted(self, is_argument: bool) -> Read[str | None]:
        cursor = self._cursor
        opened = yield from cursor.take(self._quote)
        if not opened:
            return None
        start = cursor.position
        closed = yield from cursor.find(needles(frozenset([self._quote])))
        text = cursor.slice(start)
        if closed:
            yield from cursor.take(self._quote)
        else:
            text = self._unclosed(text, is_argument)
            cursor.seek(start + len(text))
            self._require_no_garbled_quote(text)
        return encodable(text)

    def _unclosed(self, rest: str, is_argument: bool) -> str:
        """The model closed the call and stopped, so the bracket before the closing marker ends the last string."""
        text, found, after = rest.partition(self.bracket + self._closer)
        if self._cursor.cut or not is_argument or not self._closer or not found or self._closer in after:
            raise Unreadable("a string is never closed")
        if any(re.search(rf",\s*{re.escape(key)}:", text) for key in self.keys):
            raise Unreadable("a string is not closed before the next argument")
        if text.endswith(('"', "'")) and text.count(text[-1]) % 2:
            raise Unreadable("a string ends in a quote that may be meant to close it")
        self._recoveries.append("unclosed_string")
        return text

    def unquoted(self) -> Read[str | None]:
        """An argument that can only be a string, and has no opening token.

        It reaches to a closing token, the next argument or the end of the call.
        """
        cursor = self._cursor
        if not self._closer:
            return None
        start = cursor.position
        follows = [self.bracket + self._closer, *(f",{gap}{key}:" for key in self.keys for gap in ("", " "))]
        found = yield from cursor.find(needles(frozenset([*follows, self._closer, self._quote])))
        text = cursor.slice(start).strip()
        if not found and len(text) > _LONGEST_GUESS:
            raise Unreadable("a string has no quotes, and nothing shows where it ends")
        closed = yield from cursor.take(self._quote)
        ends = yield from cursor.sees_any(follows)
        if closed:
            fits = bool(text) and not text.endswith(":")
        else:
            fits = _is_balanced(text) and not _BARE_VALUE.fullmatch(text) and not _NEXT_KEY.search(text)
        if ends and fits and not self._holds_a_key(text):
            self._recoveries.append("unquoted_string")
            self._require_no_garbled_quote(text)
            return encodable(text)
        cursor.seek(start)
        return None

    def word(self) -> Read[str]:
        """A value with no quotes, less the parenthesis or the next key that it has run into."""
        start = self._cursor.position
        word = yield from self._cursor.run(_BARE_VALUE)
        glued = _BEFORE_KEY.match(word[:200])
        if glued and glued[2] in self.keys:
            word = glued[1]
        elif self.bracket == ")" and word.count(")") > word.count("("):
            word = word[: word.rindex(")")]
        self._cursor.seek(start + len(word))
        return word

    def _require_no_garbled_quote(self, text: str) -> None:
        """For a string that lacks a token, which may be there with a character missing."""
        garbled = [self._quote[:at] + self._quote[at + 1 :] for at in range(len(self._quote))]
        if len(self._quote) > 3 and any(text.startswith(each) or text.endswith(each) for each in garbled):
            raise Unreadable(f"a string's `{self._quote}` is garbled")

    def _holds_a_key(self, text: str) -> bool:
        return any(re.search(rf"\s[\"']?{re.escape(key)}[\"']?\s*[:=]", text) for key in self.keys)


def _is_balanced(text: str) -> bool:
    return all(text.count(a) == text.count(b) and text.find(a) <= text.find(b) for a, b in ("{}", "[]"))
