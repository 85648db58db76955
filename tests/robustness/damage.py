"""Ways to damage a JSON document, and the settings that the property tests share."""

import copy
import os
from dataclasses import dataclass
from typing import Any

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

ROUNDS = int(os.environ.get("RAWGATE_FUZZ_ROUNDS", "1"))

TEXTS = [
    *["", " ", "\n", "\0", "a\0b", "\ud800", "x\udfff", "\uffff", "\ue000", "é" * 300, "💥", "a\r\nb: c", "a b", "a.b"],
    *['"', "\\", "{", "{}", "[]", "null", '{"a": 1e999}', '{"\\ud800": 1}', "{{ x }}", "%s", "$name", "(", "(a+)+$"],
    *["<|im_end|>", "</think>", "<tool_call>", '<|"|>', "[img-7]", "<|channel|>", "word " * 3000, "-1", "9" * 5000],
    *["data:image/png;base64,", "data:image/png;base64,é", "#", "#/$defs/none", "#/properties", "track", "c1"],
    *["system", "developer", "user", "assistant", "tool", "function", "none", "required", "high", "json_object"],
    *["object", "array", "string", "integer", "number", "boolean", "text", "image", "custom", "namespace"],
]
NUMBERS = [0, -1, 1, 2, 0.5, -0.0, 1.0, 1e-320, 1e308, -1e308, 2**31, 2**63, 2**64, -(2**64), 10**400]
SHAPES = [None, True, False, [], {}, [[]], [{}], [None], [""], [1, "a"], {"": ""}, {"type": None}, {"a": {"b": []}}]
KEYWORDS = [
    *["type", "properties", "required", "items", "prefixItems", "enum", "const", "default", "description", "title"],
    *["anyOf", "oneOf", "allOf", "not", "if", "then", "$ref", "$defs", "$id", "$schema", "$anchor", "nullable"],
    *["additionalProperties", "patternProperties", "propertyNames", "dependentRequired", "pattern", "format"],
    *["minimum", "maximum", "exclusiveMinimum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems"],
]
VARIABLES = [
    *["messages", "tools", "bos_token", "eos_token", "add_generation_prompt", "enable_thinking", "thinking", "self"],
    *["reasoning_effort", "preserve_thinking", "clear_thinking", "date_string", "model_identity", "builtin_tools"],
    *["documents", "namespace", "range", "raise_exception", "strftime_now", "loop", "tool_choice"],
]

odd = st.sampled_from(TEXTS) | st.sampled_from(NUMBERS) | st.sampled_from(SHAPES)
keys = st.sampled_from(KEYWORDS) | st.sampled_from(VARIABLES) | st.sampled_from(TEXTS)
any_json = st.recursive(
    odd | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)


def seeded(examples):
    return settings(
        max_examples=examples * ROUNDS,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def places(value):
    """Each container and key. Of a long list, such as a vocabulary, only the first."""
    names = (
        value
        if isinstance(value, dict)
        else range(len(value) if len(value) < 20 else 1)
        if isinstance(value, list)
        else ()
    )
    for name in names:
        yield value, name
        yield from places(value[name])


@dataclass(frozen=True)
class Damage:
    place: int
    how: str
    value: Any
    key: str

    def to(self, document):
        document, value = copy.deepcopy(document), copy.deepcopy(self.value)
        found = list(places(document))
        if self.how == "alike":  # the same type gets past the decoder
            found = [(parent, name) for parent, name in found if type(parent[name]) is type(value)]
        if not found:
            return document
        parent, name = found[self.place % len(found)]
        if self.how in ("replace", "alike"):
            parent[name] = value
        elif self.how == "remove":
            del parent[name]
        elif isinstance(parent, dict):
            parent[self.key] = parent.pop(name) if self.how == "move" else value
        else:
            parent.insert(len(self.key) % len(parent), parent.pop(name) if self.how == "move" else parent[name])
        return document


damages = st.builds(
    Damage,
    st.sampled_from(range(997)),
    st.sampled_from(["alike", "alike", "alike", "replace", "remove", "add", "move"]),
    odd,
    keys,
)
