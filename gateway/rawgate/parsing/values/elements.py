"""Arguments written as elements that are named by their keys. Objects and lists nest as elements too.

A prefix stands before every tag, so a tag without it is text.
"""

import re
from typing import Any

from rawgate.core.request import Json
from rawgate.families.syntax import ITEM
from rawgate.parsing.cursor import Read, Unreadable, needles
from rawgate.parsing.events import Recoveries
from rawgate.parsing.markup.forms import CallForm, Tokens
from rawgate.parsing.markup.matching import Matcher
from rawgate.parsing.values.declared import Declared
from rawgate.parsing.values.literals import put
from rawgate.parsing.values.strings import encodable

_DEEPEST = 64
_LONGEST_KEY = 1024
_KEY = re.compile(r"[^>]*")

Element = tuple[str, "str | list[Element]"]  # a key, with its text or its children


def read_elements(match: Matcher, form: CallForm, declared: Declared, recoveries: Recoveries) -> Read[Json]:
    """The arguments of one call. Stops before its tail."""
    elements = yield from _children(match, form.tails, 0)
    return _object(elements, declared, recoveries)


def _children(match: Matcher, ends: tuple[Tokens, ...], depth: int) -> Read[list[Element]]:
    if depth > _DEEPEST:
        raise Unreadable(f"values are nested more than {_DEEPEST} deep")
    elements: list[Element] = []
    while True:
        ended = yield from match.sees(ends)
        if ended:
            return elements
        element = yield from _element(match, depth)
        elements.append(element)


def _element(match: Matcher, depth: int) -> Read[Element]:
    cursor = match.cursor
    prefix = match.forms.syntax.arguments.prefix
    opened = yield from match.take([(f"{prefix}<",)])
    if not opened:
        raise Unreadable("expected an argument's opening tag, or a closing tag")
    key = yield from cursor.run(_KEY, _LONGEST_KEY)
    named = yield from cursor.take(">")
    if not named:
        raise Unreadable("an opening tag lacks its `>`")
    closer = f"{prefix}</{key}>"
    is_empty = yield from match.sees([(closer,)])
    nests = yield from match.sees([(prefix,)])
    content: str | list[Element]
    if nests and not is_empty:
        content = yield from _children(match, ((closer,),), depth + 1)
    else:
        content = yield from _text(match, key, closer)
    yield from match.take([(closer,)])
    return encodable(key), content


def _text(match: Matcher, key: str, closer: str) -> Read[str]:
    start = match.cursor.position
    closed = yield from match.cursor.find(needles(frozenset([closer])))
    if not closed:
        raise Unreadable(f"the value of `{key[:60]}` is never closed")
    text = match.cursor.slice(start)
    if match.forms.syntax.arguments.prefix in text:
        raise Unreadable(f"the value of `{key[:60]}` holds both text and elements")
    return encodable(text)


def _object(elements: list[Element], declared: Declared, recoveries: Recoveries) -> Json:
    members: Json = {}
    for element in elements:
        put(members, element[0], _value(element, declared, recoveries))
    return members


def _value(element: Element, declared: Declared, recoveries: Recoveries) -> Any:
    key, content = element
    if isinstance(content, str):
        return _leaf(key, content, declared, recoveries)
    inner = declared.inside(key)
    types = declared.types(key)
    wants_object = "array" not in types and ("object" in types or ITEM in inner.properties)
    if wants_object or any(name != ITEM for name, _ in content):
        return _object(content, inner, recoveries)
    return [_value(child, inner.item(ITEM, index), recoveries) for index, child in enumerate(content)]


def _leaf(key: str, text: str, declared: Declared, recoveries: Recoveries) -> Any:
    """An empty list, an empty object and null are all written as nothing, so the schema tells them apart."""
    types = declared.types(key)
    may_be_string = not types or "string" in types
    if not may_be_string and not text.strip():
        empty: Json = {"array": [], "object": {}, "null": None}
        return next((value for kind, value in empty.items() if kind in types), text)
    value = declared.typed(key, text, recoveries)
    if may_be_string and isinstance(value, list | dict):  # those would have been elements
        return text
    return value
