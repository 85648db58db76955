"""What a good run shows to be required. A value that the user or a result gave must match; free text need not."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from rawgate.core.patterns import is_test
from rawgate.core.request import Json, Message
from rawgate.guards.sources import Sources
from rawgate.suites.answers import as_json

ANY_WORDS = {"$regex": r"\S"}
APOLOGY = {"$regex": r"(?i)^[^.!?\n]*\b(sorry|apolog\w+|unfortunately|unable|(can|could) ?n[o'’]?t)\b"}
_QUESTION = {"$regex": "[?？؟]"}
_FIXED_FORM = ("enum", "const", "format", "pattern")
_DATE_OR_TIME = re.compile(r"\d[\d:./T+Z -]*")
_LIST_NUMBER = re.compile(r"(?m)^[\s#*]*\d{1,3}[.)]\s")
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_FIGURE = re.compile(r"[\w@./:-]*[\d@][\w@./:-]*(?:,\d{3}\b[\d.]*)*")  # a number, a code or an address
_NAME = re.compile(r"(?<=[\w,] )[^\W\d_a-z][^\W\d_]{2,}")  # a capitalised word within a sentence
_MOST_FACTS = 20
_LONGEST_FACT = 60  # characters


def arguments_pattern(arguments: Json, schema: Json, sources: Sources) -> Json:
    """What the model chose freely may be left out, and a default may be spelt out."""
    if is_test(arguments):
        return {"$equals": arguments}
    pattern = {}
    for key, value in arguments.items():
        declared = _part(_part(schema, "properties"), key)
        pattern[key] = _value_pattern(value, declared, sources)
        is_chosen = _is_sourced(value, sources) or isinstance(value, bool) or "enum" in declared
        is_default = "default" in declared and declared["default"] == value
        if key not in schema.get("required", ()) and (is_default or not is_chosen):
            pattern[key] = {"$optional": True} | (_as_test(pattern[key]) if is_default else {})
    for key, declared in _part(schema, "properties").items():
        if key not in pattern and not key.startswith("$") and isinstance(declared, dict) and "default" in declared:
            pattern[key] = {"$optional": True, "$equals": declared["default"]}
    return pattern


def _value_pattern(value: Any, schema: Json, sources: Sources) -> Any:
    if isinstance(value, dict):
        return arguments_pattern(value, {"required": list(value)} | schema, sources)
    if isinstance(value, list):
        patterns = [_value_pattern(item, _part(schema, "items"), sources) for item in value]
        is_free = value and all(pattern == {"$type": "string"} for pattern in patterns)
        return {"$type": "array"} if is_free else patterns
    if not isinstance(value, str) or schema.keys() & _FIXED_FORM or _DATE_OR_TIME.fullmatch(value):
        return value  # a choice or a result of reckoning, and no free text
    if not _is_sourced(value, sources):
        return {"$type": "string"}
    return {"$like": value} if value.replace(" ", "").isalpha() else value


def _is_sourced(value: Any, sources: Sources) -> bool:
    return any(origin.source != "none" and not origin.is_mixed for _, origin in sources.in_arguments(value))


def _part(schema: Json, key: str) -> Json:
    part = schema.get(key)
    return part if isinstance(part, dict) else {}


def _as_test(pattern: Any) -> Json:
    return pattern if is_test(pattern) else {"$one_of": [pattern]}


def answer_pattern(answer: str, history: Sequence[Message]) -> Any:
    """The facts that the answer took from results. With none, only its kind: a question, or no apology."""
    facts = facts_in(answer, history, "result")
    if facts:
        return all_of(facts)
    if answer.rstrip().endswith(("?", "？", "؟")):
        return _QUESTION
    if is_apology(answer):
        return ANY_WORDS
    return {"$all_of": [ANY_WORDS, {"$not": APOLOGY}]}


def is_apology(answer: str) -> bool:
    return re.search(APOLOGY["$regex"], answer) is not None


def all_of(patterns: list[Any]) -> Any:
    return patterns[0] if len(patterns) == 1 else {"$all_of": patterns}


def facts_in(answer: str, history: Sequence[Message], source: str) -> list[Any]:
    """A pattern for each figure, name and value of a result that the answer holds, and that has this source."""
    text = _LIST_NUMBER.sub("\n", answer)
    figures = [figure.strip(".:/-") for figure in _FIGURE.findall(text)]
    candidates = [*figures, *_result_values(text, history), *_NAME.findall(text)]
    sources = Sources(history)
    facts: list[str] = []
    for candidate in candidates:
        origin = sources.of(candidate)
        is_new = not any(_stands_in(candidate, fact) for fact in facts)
        if origin and origin.source == source and is_new and len(facts) < _MOST_FACTS:
            facts.append(candidate)
    return [_mention(fact) for fact in facts]


def _result_values(answer: str, history: Sequence[Message]) -> Iterator[str]:
    """The short texts among the results' values that stand in the answer. A key, such as `left`, is no fact."""
    for message in history:
        if message.role != "tool":
            continue
        for value in _strings(as_json(message.text), message.text.strip(" .\n")):
            if 2 < len(value) <= _LONGEST_FACT and _stands_in(value, answer):
                yield value


def _strings(value: Any, plain: str = "") -> Iterator[str]:
    """`plain` stands for a result that is no JSON."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
    else:
        yield value if isinstance(value, str) else plain


def _stands_in(words: str, text: str) -> bool:
    if words.casefold() not in text.casefold():
        return False
    return re.search(rf"(?i)(?<!\w){re.escape(words)}(?!\w)", text) is not None


def _mention(fact: str) -> Any:
    """A number may be written with or without separators and closing zeros, but not inside another."""
    if not _NUMBER.fullmatch(fact):
        return fact
    whole, _, decimals = fact.replace(",", "").partition(".")
    grouped = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",?", whole)
    decimals = decimals.rstrip("0")
    ending = rf"\.{decimals}0*" if decimals else r"(\.0+)?"
    return {"$regex": rf"(?<!\d)(?<!\d[.,]){grouped}{ending}(?![.,]?\d)"}
