"""Keys without quotes, and the sight of a key where something else was expected."""

import re
from collections.abc import Collection

from rawgate.parsing.cursor import Cursor, Read, Unreadable
from rawgate.parsing.values.scalars import shown
from rawgate.parsing.values.strings import encodable

_BARE_KEY = re.compile(r"[^:={}(),<\"\n]*")
_REST_OF_KEY = re.compile(r"[^:{},<\"\n]*")
_BEFORE_SIGN = re.compile(r"""[\w"' -]*""")
_QUOTED_KEY = re.compile(r"""(["'])[\w-]+\1""")


def sees_key(cursor: Cursor, declared: Collection[str]) -> Read[bool]:
    """Whether a key and its sign are next. One without quotes must be declared."""
    start = cursor.position
    yield from cursor.space()
    key = yield from cursor.run(_BEFORE_SIGN, 80)
    sign = yield from cursor.peek()
    cursor.seek(start)
    key = key.strip()
    return sign in (":", "=") and (key in declared or _QUOTED_KEY.fullmatch(key) is not None)


def read_odd_key(cursor: Cursor, declared: Collection[str], sign: str) -> Read[str | None]:
    """A declared key with characters that would end any other."""
    for key in declared:
        if _BARE_KEY.fullmatch(key):
            continue
        found = yield from cursor.sees(key + sign)
        if found:
            yield from cursor.take(key)
            return key
    return None


def read_bare_key(cursor: Cursor, declared: Collection[str], keyword: bool) -> Read[str]:
    key = yield from cursor.run(_BARE_KEY, 1024)
    if not keyword and key.strip() not in declared:
        start = cursor.position
        rest = yield from cursor.run(_REST_OF_KEY, 1024)
        ahead = yield from cursor.peek()
        if "'" not in rest and ahead == ":":
            key += rest
        else:
            cursor.seek(start)
    key = key.strip()
    if not key:
        ahead = yield from cursor.peek()
        raise Unreadable(f"expected a key, found {shown(ahead)}")
    return encodable(key)
