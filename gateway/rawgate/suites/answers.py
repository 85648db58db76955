"""What `expect.answer` means: a string is looked for in the text, a test is put to it, and a shape to its JSON."""

from collections.abc import Iterator
from typing import Any

import msgspec

from rawgate.core.documents import KeyPath
from rawgate.core.patterns import fits, is_test
from rawgate.suites.matching import mismatch, shown

NOT_JSON = object()  # fits no shape


def answer_fits(pattern: Any, text: str) -> bool:
    if isinstance(pattern, str):
        return fits({"$contains": pattern}, text)
    if is_test(pattern):
        return all(_passes(name, operand, text) for name, operand in pattern.items())
    return fits(pattern, as_json(text))


def answer_mismatch(pattern: Any, text: str) -> str:
    """The part of the pattern that the answer fails, in words. The answer must not fit."""
    if isinstance(pattern, str):
        return f"it lacks {shown(pattern)}"
    if not is_test(pattern):
        value = as_json(text)
        return "it is not JSON" if value is NOT_JSON else mismatch(pattern, value)
    name, operand = next((name, operand) for name, operand in pattern.items() if not _passes(name, operand, text))
    if name == "$all_of":
        return answer_mismatch(next(part for part in operand if not answer_fits(part, text)), text)
    if name in ("$has", "$includes"):
        value = as_json(text)
        return "it is not JSON" if value is NOT_JSON else mismatch({name: operand}, value)
    return f"it fails {shown({name: operand})}"


def _passes(name: str, operand: Any, text: str) -> bool:
    if name == "$not":
        return not answer_fits(operand, text)
    if name == "$all_of":
        return all(answer_fits(part, text) for part in operand)
    if name in ("$has", "$includes"):
        return fits({name: operand}, as_json(text))
    return fits({name: operand}, text)


def as_json(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.MsgspecError, RecursionError):
        return NOT_JSON


def answer_mistakes(pattern: Any, at: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    """For a pattern whose tests are well formed: what would be read otherwise than it was meant."""
    if pattern == "":
        yield at, "is empty, so every answer would fit it."
    if type(pattern) in (int, float, bool):
        yield at, "put it in quotes to look for it in the text."
    if not is_test(pattern):
        return
    if isinstance(pattern.get("$not"), list):
        yield (*at, "$not"), "takes one pattern. To rule out several, write {$all_of: [{$not: a}, {$not: b}]}."
    yield from answer_mistakes(pattern.get("$not"), (*at, "$not"))
    for index, part in enumerate(pattern.get("$all_of", ())):
        yield from answer_mistakes(part, (*at, "$all_of", index))
