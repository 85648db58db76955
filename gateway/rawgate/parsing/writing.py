"""Writes calls and reasoning as the model would, in the first spelling of each pattern."""

import json
import re
from collections.abc import Sequence
from typing import Any

from rawgate.core.request import Json, ToolCall
from rawgate.families.notations import bare_literal, python_literal
from rawgate.families.syntax import ITEM, Arguments, Hole, Spelling, Syntax, spellings
from rawgate.parsing.markup.forms import literal, split
from rawgate.parsing.values.declared import json_type

_BARE_KEY = re.compile(r"[\w@$.-]+( [\w@$.-]+)*")


def write_calls(family: Syntax, calls: Sequence[ToolCall]) -> str:
    if not calls:
        return ""
    if not family.call_patterns:
        raise ValueError("This family has no `call` pattern, so it cannot write a call.")
    pattern = spellings(family.call_patterns[0])[0]
    if Hole("calls") in pattern:
        text = _fill(pattern, calls=f"[{', '.join(_whole(family, call) for call in calls)}]")
    else:
        text = family.separator.join(_call(family, pattern, call, index) for index, call in enumerate(calls))
    return _fill(spellings(family.section)[0], calls=text) if family.section else text


def write_reasoning(family: Syntax, text: str) -> str:
    """A closed block, or nothing for a family that does not reason."""
    return _fill(spellings(family.reasoning)[0], text=text) if family.reasoning else ""


def close_reasoning(family: Syntax) -> str:
    """What ends open reasoning, so that a call or the answer can follow."""
    return literal(split(spellings(family.reasoning or "")[0], "text")[2])


def open_answer(family: Syntax) -> str:
    """What stands before the answer's first word, in a family that wraps its answers."""
    return literal(split(spellings(family.answer or "")[0], "text")[0])


def _fill(spelling: Spelling, **holes: str) -> str:
    return "".join([part if isinstance(part, str) else holes.get(part.name, "") for part in spelling])


def _call(family: Syntax, pattern: Spelling, call: ToolCall, index: int) -> str:
    if Hole("call") in pattern:
        return _fill(pattern, call=_whole(family, call))
    dialect = family.arguments
    arguments = _arguments(call)
    if dialect.codec == "python" or Hole("kwargs") in pattern:
        text = _keywords(arguments)
    elif dialect.codec == "elements":
        text = _elements(dialect.prefix, arguments)
    elif dialect.pair:
        text = "".join(_pair(dialect, key, value) for key, value in arguments.items())
    elif dialect.quote or dialect.bare_keys:
        text = bare_literal(arguments, dialect.quote, dialect.bare_keys, sort_keys=False)
    else:
        text = _json(arguments)
    return _fill(pattern, name=call.name, id=call.id or str(index), index=str(index), args=text, kwargs=text)


def _whole(family: Syntax, call: ToolCall) -> str:
    if family.arguments.codec == "python":
        return call.name + _keywords(_arguments(call))
    keys = family.keys
    return _json({keys.name: call.name, keys.arguments: _arguments(call)} | ({keys.id: call.id} if keys.id else {}))


def _arguments(call: ToolCall) -> Json:
    if isinstance(call.arguments, str):
        raise ValueError(f"The arguments of `{call.name}` are not an object, so the call cannot be written.")
    return call.arguments


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _keywords(arguments: Json) -> str:
    pairs = (
        f"{key if _BARE_KEY.fullmatch(key) else _json(key)}={python_literal(value)}" for key, value in arguments.items()
    )
    return f"({', '.join(pairs)})"


def _elements(prefix: str, value: Any) -> str:
    """Null has no spelling: such a member is left out, and such an item is empty."""
    if isinstance(value, dict):
        children = [(key, inner) for key, inner in value.items() if inner is not None]
    elif isinstance(value, list):
        children = [(ITEM, "" if inner is None else inner) for inner in value]
    else:
        return value if isinstance(value, str) else _json(value)
    return "".join(f"{prefix}<{key}>{_elements(prefix, inner)}{prefix}</{key}>" for key, inner in children)


def _pair(dialect: Arguments, key: str, value: Any) -> str:
    return _fill(
        spellings(dialect.pair)[0],
        key=key.replace("&", "&amp;").replace('"', "&quot;") if dialect.escaped_keys else key,
        value=value if isinstance(value, str) else _json(value),
        type=json_type(value).replace("integer", "number"),
        is_string=_json(isinstance(value, str)),
    )
