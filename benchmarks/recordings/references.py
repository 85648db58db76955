"""Reads an output's calls with Python's standard library, for comparison with rawgate's reading."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from typing import Any

Calls = list[tuple[str, Any]]

_BLOCK = re.compile(r"(?s)<tool_call>(.*?)(?=</tool_call>|<tool_call>|\Z)")
_FUNCTION = re.compile(r"(?s)<function=([^>]*)>(.*?)(?=</function>|<function=|\Z)")
_JSON_WORDS = {"true": True, "false": False, "null": None}


def is_marked(output: str) -> bool:
    return "<tool_call>" in output or "<function=" in output


def reference(output: str) -> tuple[str, Calls | None]:
    """The name of the first reader that can read every marked call, and those calls."""
    for name, load in (("strict JSON", json.loads), ("Python literal", _literal)):
        try:
            return name, _calls(output, load)
        except (ValueError, SyntaxError, TypeError, KeyError):
            continue
    return "neither", None


def are_equal(first: Calls, second: Calls) -> bool:
    """As JSON, in which a tuple is a list, and 1 is neither 1.0 nor true."""
    return json.dumps(first, default=repr) == json.dumps(second, default=repr)


def _calls(output: str, load: Callable[[str], Any]) -> Calls:
    objects = [load(block) for block in _BLOCK.findall(output)]
    functions = [(name, load(arguments)) for name, arguments in _FUNCTION.findall(output)]
    return [(each["name"], each["arguments"]) for each in objects] + functions


def _literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # of unknown escapes
        tree = ast.parse(text.strip(), mode="eval")
    return ast.literal_eval(_JsonWords().visit(tree))


class _JsonWords(ast.NodeTransformer):
    """Models mix the two notations."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_JSON_WORDS[node.id])
