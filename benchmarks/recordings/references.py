"""Reads an output's calls with Python's standard library, for comparison with rawgate's reading."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_MARKER = re.compile(r"</?tool_call>|<function=([^<>]*)>|</?function>")
_JSON_WORDS = {"true": True, "false": False, "null": None}


def is_marked(output: str) -> bool:
    return "<tool_call>" in output or "<function=" in output


def identity(name: str, arguments: Any) -> str:
    """Equal for equal calls. As JSON, a tuple is a list, and 1 is neither 1.0 nor true."""
    return json.dumps([name, arguments], default=repr)


def readings(output: str) -> dict[str, str]:
    """The identity of each call that stands between markers, and the first reader that takes it."""
    found: dict[str, str] = {}
    for reader, load in (("strict JSON", _strict), ("a Python literal", _literal)):
        for name, block in _blocks(output):
            with suppress(ValueError, SyntaxError, TypeError, KeyError):
                value = load(block)
                call = identity(name, value) if name else identity(value["name"], value["arguments"])
                found.setdefault(call, reader)
    return found


def _blocks(output: str) -> Iterator[tuple[str | None, str]]:
    """The text after each marker, with the tool's name where the marker holds it."""
    parts = _MARKER.split(output)
    return zip(parts[1::2], map(str.strip, parts[2::2]), strict=True)


def _strict(text: str) -> Any:
    return json.JSONDecoder().raw_decode(text)[0]


def _literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # of unknown escapes
        tree = ast.parse(text.partition("\n\n")[0], mode="eval")
    return ast.literal_eval(_JsonWords().visit(tree))


class _JsonWords(ast.NodeTransformer):
    """Models mix the two notations."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_JSON_WORDS[node.id])
