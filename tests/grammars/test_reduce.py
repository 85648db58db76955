"""Reduced schemas keep valid values, refuse what they can, and hold only what backends take safely."""

import json

import pytest

from grammars.awkward import AWKWARD, SECTION, WHOLE, optional
from grammars.cases import FLAG, integer, record
from grammars.gbnf import Grammar
from rawgate.families.library import Library
from rawgate.grammars.calls import call_grammar
from rawgate.schemas.checker import checker_for
from rawgate.schemas.reduce import reduce
from rawgate.schemas.walk import subschemas

FAMILY = Library()["qwen3"]
SAFE = {"anyOf", "enum", "type", "properties", "required", "additionalProperties", "items", "prefixItems", "format"}
SAFE |= {"minItems", "maxItems", "minLength", "maxLength", "minimum", "maximum", "$comment"}


@pytest.mark.parametrize("case", AWKWARD)
def test_a_reduced_schema_admits_a_valid_value_and_refuses_an_invalid_one(case):
    schema, good, bad = AWKWARD[case]
    checker = checker_for(schema, formats=True)
    assert checker.finding(good) is None
    assert {key for _, part in subschemas(checker.reduced) for key in part} <= SAFE

    grammar = Grammar(call_grammar(FAMILY, {"f": record(v=checker.reduced)}))
    calls = (json.dumps({"name": "f", "arguments": {"v": value}}, ensure_ascii=False) for value in (good, bad))
    assert [grammar.admits(f"<tool_call>\n{call}\n</tool_call>") for call in calls] == [True, False]


def test_a_schema_that_is_too_large_loses_its_deepest_level_evenly():
    reduced = reduce(optional(**{f"section_{index}": SECTION for index in range(100)}))
    assert list(reduced["properties"].values()) == [{"type": "object"}] * 100


def test_only_a_schema_with_a_long_grammar_is_padded():
    assert "$comment" in reduce(AWKWARD["large"][0])
    assert "$comment" not in reduce(SECTION)


def test_a_lone_bound_far_from_zero_gets_its_partner():
    assert reduce(WHOLE | {"minimum": 100}) == integer(100, 10**16 - 1)
    assert reduce(WHOLE | {"maximum": -1}) == integer(1 - 10**16, -1)
    assert reduce(WHOLE | {"minimum": 1}) == WHOLE | {"minimum": 1}


def test_a_key_cannot_take_the_name_of_a_built_in_rule():
    assert reduce(record(date_time=FLAG)) == {"anyOf": [record(date_time=FLAG)]}


def test_listed_values_and_branches_of_another_type_are_left_out():
    assert reduce({"type": "string", "enum": ["a", 1, None]}) == {"enum": ["a"]}
    assert reduce({"type": "number", "anyOf": [WHOLE, FLAG]}) == WHOLE
