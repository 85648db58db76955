"""Calls that carry their own name: JSON objects and Python calls, alone, in a row or in a list."""

import re
from typing import Any

from rawgate.core.request import Json
from rawgate.families.syntax import Arguments
from rawgate.parsing.calls.names import is_offered, offered_name
from rawgate.parsing.cursor import Cursor, Read, Unreadable
from rawgate.parsing.events import ParsedCall, Recoveries
from rawgate.parsing.markup.matching import Matcher
from rawgate.parsing.values.call_end import Closing, closes_here
from rawgate.parsing.values.declared import Declared
from rawgate.parsing.values.literals import Literals, decode

PYTHON = Arguments(codec="python")
_NAME_KEYS = ("name", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args")
_OTHER_KEYS = ("type", "function", "id", "tool_call_id")
_KEY = re.compile(r"\w*")


class ObjectReader:
    """After a failure, `calls` holds the calls that are complete all the same, and `start` is where the rest begins."""

    def __init__(self, match: Matcher, marked: bool, closing: Closing) -> None:
        self._closing = closing
        self._match = match
        self._cursor = match.cursor
        self._marked = marked
        syntax = match.forms.syntax
        self._name_keys = (syntax.keys.name, *_NAME_KEYS)
        self._argument_keys = (syntax.keys.arguments, *_ARGUMENT_KEYS)
        self._keys = {*self._name_keys, *self._argument_keys, *_OTHER_KEYS, syntax.keys.id}
        self._python = syntax.arguments.codec == "python" or any(form.body == "kwargs" for form in match.forms.calls)
        self.recoveries: Recoveries = []
        self.calls: list[ParsedCall] = []
        self.start = self._cursor.position
        self.listed = False

    def begins(self) -> Read[bool]:
        """Whether the first words could be those of a call. Most JSON answers are let go here, and so stream."""
        cursor = self._cursor
        start = cursor.position
        listed = yield from cursor.take("[")
        ahead = yield from cursor.after_space()
        begins = False
        if ahead == "{":
            yield from cursor.next()
            ahead = yield from cursor.after_space()
            if ahead in ('"', "'"):
                yield from cursor.next()
                key = yield from cursor.run(_KEY, 64)
                begins = key in self._keys
        elif listed and self._python:
            name = yield from self._match.name()
            if is_offered(self._match, name):
                begins = yield from cursor.sees("(")
        cursor.seek(start)
        return begins

    def read(self) -> Read[ParsedCall | None]:
        """The last call, which is complete only once its tail is. None for an empty list."""
        cursor = self._cursor
        yield from cursor.space()
        self.listed = yield from cursor.take("[")
        ahead = yield from cursor.after_space()
        if self.listed and ahead == "]":
            yield from cursor.next()
            return None
        while True:
            call = yield from self._call()
            more = yield from self._another()
            if not more:
                return call
            self.calls.append(call)
            self.start = cursor.position

    def _another(self) -> Read[bool]:
        cursor = self._cursor
        end = cursor.position
        ahead = yield from cursor.after_space()
        separated = ahead in (",", ";")
        if separated:
            yield from cursor.next()
            ahead = yield from cursor.after_space()
        if self.listed:
            return (yield from self._another_in_list(ahead, separated))
        if ahead == "{":
            begins = yield from self.begins()
            if begins:
                return True
        cursor.seek(end)
        return False

    def _another_in_list(self, ahead: str, separated: bool) -> Read[bool]:
        cursor = self._cursor
        if ahead == "]":
            yield from cursor.next()
            return False
        if separated or ahead == "{":
            return True
        closed = yield from closes_here(cursor, self._closing)
        stopped = self._marked and not ahead and not cursor.cut
        if closed or stopped:
            self.recoveries.append("missing_brackets")
            return False
        raise Unreadable("the list of calls is never closed")

    def _call(self) -> Read[ParsedCall]:
        cursor = self._cursor
        recoveries: Recoveries = []
        ahead = yield from cursor.after_space()
        start = cursor.position
        name = ""
        if ahead != "{":
            name = yield from self._match.name()
            if not self._python:
                recoveries.append("variant_spelling")
            if not name or not (self._python or name in self._match.tools):
                raise Unreadable("the call has no name" if self._python else "the call does not begin with `{`")
        if name:
            arguments = yield from read_keywords(cursor, self._declared(name), self._closing, recoveries)
        else:
            whole = yield from Literals(cursor, Arguments(), recoveries, self._closing).members("{", ())
            name, arguments = self._unpack(whole, recoveries)
        if recoveries:
            self._declared(name).require_one_nesting(arguments, recoveries)
        return ParsedCall(name, arguments, cursor.slice(start), tuple(recoveries))

    def _declared(self, name: str) -> Declared:
        return Declared.of(self._match.tools.get(offered_name(self._match, name, [])))

    def _unpack(self, whole: Json, recoveries: Recoveries) -> tuple[str, Json]:
        if isinstance(whole.get("function"), dict) and whole.keys() <= set(_OTHER_KEYS):
            whole = whole["function"]
            recoveries.append("other_keys")
        name_key = next((key for key in self._name_keys if key in whole), "function")
        name = whole.get(name_key)
        if not isinstance(name, str) or not name:
            raise NotACall(self._why_nameless(whole, recoveries))
        given = [key for key in dict.fromkeys(self._argument_keys) if key in whole]
        rest = {key: value for key, value in whole.items() if key != name_key and key not in given}
        if not self._marked and not (given and rest.keys() <= self._keys):
            raise NotACall("the object has other keys than a call")
        if name_key != self._name_keys[0] or given != [self._argument_keys[0]]:
            recoveries.append("other_keys")
        schema = self._declared(name)
        declared = schema.properties.keys()
        if not given and rest.keys() <= declared and rest.get("type") != "function":
            return name, rest
        if len(given) > 1 or any(key in declared or not given for key in rest.keys() - self._keys):
            raise Unreadable(f"the arguments are not all inside `{self._argument_keys[0]}`")
        if not given:
            return name, {}
        arguments = as_object(whole[given[0]], schema, recoveries)
        if "unclosed_bracket" in recoveries and (arguments.keys() - declared) & self._keys:
            raise Unreadable(f"a `}}` is missing, and a key of the call may be inside `{given[0]}`")
        has_properties = not self._marked and "properties" in arguments.keys() - declared
        is_described = "description" in rest and "type" not in declared
        if arguments.get("type") == "object" and (has_properties or is_described):
            raise NotACall("the object is a tool's definition")
        return name, arguments

    def _why_nameless(self, whole: Json, recoveries: Recoveries) -> str:
        """A model that wrote the name cannot act on being told that there is none."""
        key = self._name_keys[0]
        if "unclosed_bracket" in recoveries and any(isinstance(each, dict) and key in each for each in whole.values()):
            return f"a `}}` is missing, so that `{key}` stands inside the arguments"
        return f"the call has no `{key}`"


class NotACall(Unreadable):
    """Sound JSON of another shape."""


def read_keywords(
    cursor: Cursor, declared: Declared, closing: Closing, recoveries: Recoveries, dialect: Arguments = PYTHON
) -> Read[Json]:
    """Arguments between parentheses: keywords, or one object, or the one string that the tool takes."""
    if not dialect.quote:
        dialect = PYTHON
    texts = declared.texts() if dialect.quote else []
    literals = Literals(cursor, dialect, recoveries, closing, texts)
    yield from cursor.space()
    start = cursor.position
    opened = yield from cursor.take("(")
    yield from cursor.space()
    positional = yield from cursor.sees_any(filter(None, ("{", '"', "'", dialect.quote)))
    if opened and positional:
        value = yield from literals.value(1)
        yield from cursor.space()
        closed = yield from cursor.take(")")
        if closed:
            recoveries.append("other_brackets")
            return as_object(value, declared, recoveries)
    cursor.seek(start)
    return (yield from literals.members("(", declared.properties))


def as_object(arguments: Any, declared: Declared, recoveries: Recoveries) -> Json:
    if isinstance(arguments, str):
        key = declared.sole_text()
        if key is not None and arguments.strip()[:1] not in "{":
            recoveries.append("free_text")
            return {key: arguments}
        recoveries.append("arguments_as_string")
        if not arguments.strip():
            return {}
        arguments = decode(arguments, recoveries)
    if arguments is None or arguments == []:
        return {}
    if not isinstance(arguments, dict):
        raise Unreadable("the arguments are not an object")
    return arguments
