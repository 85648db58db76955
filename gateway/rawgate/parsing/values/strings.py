"""Quoted strings and their escapes, in JSON and in Python."""

import re

from rawgate.parsing.cursor import SHORT, Cursor, Read, Unreadable, needles
from rawgate.parsing.events import Recoveries

ODD_QUOTES = {"`": "`", "“": "”", "‘": "’"}
_SIMPLE = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\\": "\\", '"': '"', "'": "'"}
_JSON = _SIMPLE | {"/": "/"}
_PYTHON = _SIMPLE | {"a": "\a", "v": "\v", "\n": ""}
_JSON_ESCAPE = re.compile(r"(?s)\\(u[0-9a-fA-F]{4}|.)")
_PYTHON_ESCAPE = re.compile(
    r"(?s)\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|[0-7]{1,3}|.)"
)
_RARE_ESCAPE = re.compile(r"\\[^nrtu]")
_SURE_ESCAPE = re.compile(r"""\\[\\'"]""")
_PATH = re.compile(r"""(?:\b[A-Za-z]:|%\w+%|(?<!\S)\.{1,2})(?:\\[\w .$()~*-]*)+""")
_FILE_NAME = re.compile(r"(?<!\S)[\w.-]+(?:\\[\w.-]+)+\.\w{1,4}(?!\S)")
_CODE_POINT = re.compile(r"\\(?:u[0-9a-fA-F]{4}|/)")
_ONE_WORD = re.compile(r"""[^\s'"]*""")
_LINE_ESCAPE = re.compile(r"\\[nrt]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile(r"[\x00-\x1f]")


def read_quoted(cursor: Cursor, recoveries: Recoveries, *, python: bool, raw: bool, plain: bool = False) -> Read[str]:
    """The string whose opening quote is at the cursor. A `plain` one is from a format that has no escapes."""
    quote = yield from cursor.next()
    tripled = yield from cursor.take(quote * 2)
    if tripled:
        quote *= 3
    if tripled and not python:
        recoveries.append("other_quotes")
    start = cursor.position
    ends = needles(frozenset([quote, "\\"]))
    while True:
        found = yield from cursor.find(ends)
        if not found:
            raise Unreadable("a string is never closed")
        escaped = yield from cursor.take("\\")
        if not escaped:
            break
        yield from cursor.next()
    text = cursor.slice(start)
    yield from cursor.take(quote)
    if not python and _CONTROL.search(text):
        recoveries.append("raw_control_character")
    # There, '\bword\b' is a pattern and holds no backspace.
    is_pattern = plain and _RARE_ESCAPE.search(text) and not _SURE_ESCAPE.search(text)
    if not raw and not is_pattern and "\\" in text:
        text = _unescaped(text, python, recoveries)
    return encodable(text)


def read_oddly_quoted(cursor: Cursor, recoveries: Recoveries, *, plain: bool) -> Read[str | None]:
    """A string between backticks or curly quotes. They are its quotes only if the value ends with the closing one."""
    start = cursor.position
    opener = yield from cursor.next()
    closed = yield from cursor.find(needles(frozenset([ODD_QUOTES[opener]])))
    text = cursor.slice(start + 1)
    if not closed and len(text) > SHORT:
        raise Unreadable("a string is never closed")
    yield from cursor.next()
    end = cursor.position
    ahead = yield from cursor.after_space()
    # Nothing says whether such a string has escapes, except in a format that never does.
    if not closed or ahead not in ",:}])" or ("\\" in text and not plain):
        cursor.seek(start)
        return None
    cursor.seek(end)
    recoveries.append("other_quotes")
    return encodable(text)


def encodable(text: str) -> str:
    """The text with its surrogate pairs joined."""
    if not _SURROGATE.search(text):
        return text
    try:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le")
    except UnicodeDecodeError:
        raise Unreadable("a string holds half of a surrogate pair") from None


def _unescaped(text: str, python: bool, recoveries: Recoveries) -> str:
    escapes = _PYTHON_ESCAPE if python else _JSON_ESCAPE
    known = _PYTHON if python else _JSON
    letters = {escape for escape in escapes.findall(text) if len(escape) == 1}
    unknown = letters - known.keys()
    if unknown and _has_no_escapes(text, python):
        recoveries.append("invalid_escape")
        if letters != unknown:  # some of them could have been escapes
            recoveries.append("kept_backslashes")
        return text
    if unknown and not python:
        # In "x = 1\nfind('\d')" one backslash is plainly itself, so nobody can say what the other is.
        if letters & set("ntrbf\\"):
            raise Unreadable(f"a string has the invalid escape `\\{min(unknown)}`")
        recoveries.append("invalid_escape")

    def replace(match: re.Match[str]) -> str:
        escape = match[1]
        if python and escape[0] in "01234567":
            return chr(int(escape, 8))
        if len(escape) > 1:
            return chr(int(escape[1:], 16))
        return known.get(escape, match[0])

    return escapes.sub(replace, text)


def _has_no_escapes(text: str, python: bool) -> bool:
    """For a text in which one backslash can only be itself: whether all are, as in a Windows path or a pattern."""
    if _SURE_ESCAPE.search(text) or _CODE_POINT.search(text):
        return False
    outside_paths = _FILE_NAME.sub("", _PATH.sub("", text))
    if python:  # where an unknown escape is no fault
        return "\\" not in outside_paths
    return not _LINE_ESCAPE.search(outside_paths) or _ONE_WORD.fullmatch(text) is not None
