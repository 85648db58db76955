"""Says where in a conversation each value of a call came from: the user, a tool's result, or nowhere."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from rawgate.core import model_json
from rawgate.core.request import SUMMARY, Message
from rawgate.guards.results import has_failed
from rawgate.schemas.walk import Path

Source = Literal["user", "result", "none"]

# Scripts without spaces are split into single characters. Any sign inside a token keeps an address in one piece.
_LETTER = r"[^\W\u2e80-\ud7ff]"
_JOINER = r"(?:[.@/+\\#%~-]{1,3}|:(?=[\d\\])\\{0,2}|(?<=\d),(?=\d{3}(?!\d)))"
_QUERY = rf"(?:/?\?[^\s\"'<>()\[\]]*{_LETTER})?"
_LEAD = r"(?:[~./\\+]{1,3}|-(?=\d))?"
_SIGN = r"[^\s.,:;!?'\"`()\[\]{}<>/]"  # such as `*`, which is a token of its own
_TOKEN = re.compile(rf"{_LEAD}{_LETTER}++(?:{_JOINER}{_LETTER}++)*+{_QUERY}|{_SIGN}")
_SCHEME = re.compile(r"(?i)\b(?:https?://|mailto:)")
_ESCAPE = r"""\\(?:[nrt"']|u00(?:22|27|3[ceCE]))"""  # of a space, a quote or an angle bracket
_JSON_ESCAPE = re.compile(rf"(\\\\)|{_ESCAPE}")
_OTHER_ESCAPE = re.compile(rf"(\\\\|\b[A-Za-z]:\\(?!\\)\S*)|{_ESCAPE}")  # a Windows path has none
# These would become Latin letters, or two characters, in lower case.
_KEEP_CASE = str.maketrans("\u212a\u212b\u2126\u0130", "\ue000\ue001\ue002\ue003")
_GROUP = r"(?:[a-z]{0,4}\d[a-z\d]{0,5}|(?<=\d )[a-z]{4}(?= \d{4}))"
_GROUPED = re.compile(rf"\b{_GROUP}(?: {_GROUP})+\b")  # a code that is written in groups, as an account number is
_IDENTIFIER = re.compile(r"\w[.@/]\w*[a-z]|(?=.*\d).{6}")
_THOUSANDS = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_SHORTEST_GROUPED = 7  # characters of a code such as a telephone number
_MOST_PHRASES = 64  # each is searched for in the whole conversation
_CONTEXT = 60  # characters on each side


@dataclass(frozen=True, slots=True)
class Origin:
    source: Source
    message: int | None = None  # the index of the message in which the value stands
    around: str = ""  # the words around it there
    is_mixed: bool = False  # its parts have different sources, of which `source` is the least trusted


_NOWHERE = Origin("none")


class _Texts:
    """The messages of one source, indexed by token."""

    def __init__(self) -> None:
        self.places: dict[str, tuple[int, int]] = {}  # the first message and offset of each token
        self.lines: list[tuple[int, str]] = []  # each message's index and its tokens, between spaces

    def add(self, index: int, text: str, skipped: frozenset[str] = frozenset()) -> None:
        folded = _folded(text)
        tokens = []
        for found in _TOKEN.finditer(folded):
            token = _plain(found[0])
            tokens.append(token)
            if token not in skipped:
                self.places.setdefault(token, (index, found.start()))
        for found in _GROUPED.finditer(folded):
            code = found[0].replace(" ", "")
            if len(code) >= _SHORTEST_GROUPED and code not in skipped:
                self.places.setdefault(code, (index, found.start()))
        self.lines.append((index, f" {' '.join(tokens)} "))

    def add_result(self, index: int, text: str, skipped: frozenset[str] = frozenset()) -> None:
        """Indexes a tool's result.

        YAML and printed values have escapes too. There a backslash may also be itself, so both readings count.
        """
        self.add(index, text, skipped)
        unescaped = text if _is_json(text) else _unescaped(text, _OTHER_ESCAPE)
        unescaped = unescaped.replace("\\/", "/")  # as PHP writes JSON
        if unescaped != text:
            self.add(index, unescaped, skipped)

    def phrase(self, tokens: Sequence[str]) -> int | None:
        """The first message that has these tokens in a row."""
        wanted = f" {' '.join(tokens)} "
        return next((index for index, line in self.lines if wanted in line), None)


class Sources:
    """One index of a conversation, built on first use. What the model itself wrote is no source."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages
        self._phrases_left = _MOST_PHRASES
        self._origins: dict[str, Origin | None] = {}

    def of(self, value: Any) -> Origin | None:
        """The source of a string or a number. Other values, and empty text, have none."""
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            return None
        text = value if isinstance(value, str) else model_json.dumps(value).removesuffix(".0")
        if text not in self._origins:
            self._origins[text] = self._find(text)
        return self._origins[text]

    def in_arguments(self, value: Any, path: Path = ()) -> Iterator[tuple[Path, Origin]]:
        """The origin of each value inside it that has one."""
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from self.in_arguments(item, (*path, key))
            return
        origin = self.of(value)
        if origin:
            yield path, origin

    @cached_property
    def _texts(self) -> dict[Source, _Texts]:
        texts: dict[Source, _Texts] = {"user": _Texts(), "result": _Texts()}
        asked: Any = []
        for index, message in enumerate(self._messages):
            if message.role == "assistant":
                asked = [call.arguments for call in message.calls]
            elif message.role == "tool" and has_failed(message):  # an error only echoes what was asked
                texts["result"].add_result(index, message.text, frozenset(_tokens(model_json.dumps(asked))))
            elif message.role == "tool" or message.parts[:1] == (SUMMARY,):  # a summary retells results
                texts["result"].add_result(index, message.text)
            else:
                texts["user"].add(index, message.text)
        return texts

    def _find(self, text: str) -> Origin | None:
        tokens = _tokens(text)
        if not tokens:
            return _NOWHERE if text.strip() else None
        code = "".join(tokens)
        if len(code) >= _SHORTEST_GROUPED and _GROUPED.fullmatch(" ".join(tokens)):  # some of its groups are not it
            return self._token(code) or _NOWHERE
        if len(tokens) == 1:
            return self._token(tokens[0]) or _NOWHERE
        return self._phrase(tokens) or self._parts(tokens)

    def _token(self, token: str) -> Origin | None:
        for source, texts in self._texts.items():
            if token in texts.places:
                return self._origin(source, *texts.places[token])
        return None

    def _phrase(self, tokens: Sequence[str]) -> Origin | None:
        for source, texts in self._texts.items():
            if self._phrases_left <= 0 or not all(token in texts.places for token in tokens):
                continue
            self._phrases_left -= 1
            index = texts.phrase(tokens)
            if index is not None:
                return self._origin(source, index, max(_folded(self._messages[index].text).find(tokens[0]), 0))
        return None

    def _parts(self, tokens: Sequence[str]) -> Origin:
        """For a text that stands nowhere as a whole. An address in it, as in `Eve <eve@example.net>`, still counts."""
        origins = [self._token(token) or _NOWHERE for token in tokens if _IDENTIFIER.search(token)]
        sources = {origin.source for origin in origins}
        if len(origins) < len(tokens):
            sources.add("none")
        from_result = next((origin for origin in origins if origin.source == "result"), None)
        if from_result:
            return Origin("result", from_result.message, from_result.around, is_mixed=len(sources) > 1)
        return origins[0] if sources == {"user"} else _NOWHERE

    def _origin(self, source: Source, index: int, offset: int) -> Origin:
        around = self._messages[index].text[max(offset - _CONTEXT, 0) : offset + 2 * _CONTEXT]
        return Origin(source, index, " ".join(around.split()))


def _folded(text: str) -> str:
    """The text in lower case, with spaces in the place of schemes and of JSON's escapes. Its length stays."""
    if _is_json(text):
        text = _unescaped(text, _JSON_ESCAPE)
    text = _SCHEME.sub(lambda found: " " * len(found[0]), text)
    return text.translate(_KEEP_CASE).lower()


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def _unescaped(text: str, escape: re.Pattern[str]) -> str:
    """With spaces in the place of each escape. What the pattern's group matches stays."""
    return escape.sub(lambda found: found[1] or " " * len(found[0]), text)


def _tokens(text: str) -> list[str]:
    return [_plain(token) for token in _TOKEN.findall(_folded(text))]


def _plain(token: str) -> str:
    """One spelling for `1,500.00` and 1500, and for a path with its backslashes escaped."""
    if "," in token and _THOUSANDS.fullmatch(token):
        token = token.replace(",", "")
    if token.endswith("0") and "." in token and token.replace(".", "", 1).isdigit():
        return token.rstrip("0").removesuffix(".")
    return token.replace("\\\\", "\\")
