"""What a call grammar admits, and that all of it reads back."""

from random import Random

import pytest

from grammars.cases import BOUNDED, FLAG, FORMATS, OPEN, integer, problem, record, reduced, string
from grammars.gbnf import Grammar
from rawgate.core.request import ToolCall
from rawgate.families.library import Library
from rawgate.grammars.calls import call_grammar
from rawgate.parsing.writing import write_calls

FAMILIES = Library()
every_format = pytest.mark.parametrize("family", FORMATS, ids=lambda family: family.name)


def admission(family, schema):
    grammar = Grammar(call_grammar(family, reduced({"f": schema})))
    call_id = "abcDEF123" if family.call_ids == "alnum9" else "0"
    return lambda **given: grammar.admits(write_calls(family, [ToolCall(id=call_id, name="f", arguments=given)]))


@every_format
def test_whatever_is_drawn_from_the_grammar_is_one_valid_call(family):
    tools, random = BOUNDED | OPEN, Random(1)
    grammar = Grammar(call_grammar(family, reduced(tools)))
    texts = [grammar.draw(random) for _ in range(150)]
    problems = {text: found for text in texts if (found := problem(family, tools, text))}
    assert {text: found for text, found in problems.items() if "is given twice" not in found} == {}


@every_format
def test_the_written_spelling_is_admitted_whatever_a_string_holds(family):
    admits = admission(family, record(a={"type": "string"}, b={"type": "array"}, c=string(0, 200)))
    for words in ("", "a < b <<", "<b x=\"1\">\n'é'\\</b> 日😀", " \n"):
        assert admits(a=words, b=[words, 1.5, {"k": [None, True]}], c=words[:5])
    assert not admits(a="", b=[])


@pytest.mark.parametrize(
    ("name", "closer"), [("qwen3-coder", "</parameter>"), ("glm-4.7", "</arg_value>"), ("gemma4", '<|"|>')]
)
@pytest.mark.parametrize("schema", [{"type": "string"}, string(1, 40), string(1, 200)])
def test_a_raw_string_cannot_hold_its_closer(name, closer, schema):
    family = FAMILIES[name]
    grammar = Grammar(call_grammar(family, {"f": record(a=schema)}))
    written = write_calls(family, [ToolCall(id="0", name="f", arguments={"a": "@"})])
    assert grammar.admits(written.replace("@", "<<x"))
    for before in ("", "<", closer[:3]):
        assert not grammar.admits(written.replace("@", before + closer + "x"))


@pytest.mark.parametrize("name", ["qwen3", "qwen3-coder", "gemma4", "lfm2.5"])
def test_lengths_and_counts_are_exact(name):
    admits = admission(FAMILIES[name], record(a=string(2, 4), b={"type": "array", "minItems": 1, "maxItems": 3}))
    assert [count for count in range(7) if admits(a="<\n日<a<"[:count], b=[1])] == [2, 3, 4]
    assert [count for count in range(7) if admits(a="ab", b=[1] * count)] == [1, 2, 3]


@pytest.mark.parametrize(("low", "high"), [(0, 0), (-1, 1), (7, 1234), (-1100, -99), (100, 999), (-19, 200)])
def test_integer_bounds_are_exact(low, high):
    admits = admission(FAMILIES["qwen3"], record(n=integer(low, high)))
    assert [n for n in range(low - 120, high + 120) if admits(n=n)] == list(range(low, high + 1))


def test_only_days_of_the_calendar_are_dates():
    admits = admission(FAMILIES["qwen3"], record(on={"type": "string", "format": "date"}))
    days = ["2024-02-29", "2000-02-29", "2023-12-31", "2023-02-29", "1900-02-29", "2023-04-31", "2023-13-01"]
    assert [day for day in days if admits(on=day)] == days[:3]


def test_bare_keys_are_sorted_without_regard_to_case():
    admits = admission(FAMILIES["gemma4"], record(c=FLAG, B=FLAG, a=FLAG))
    assert admits(a=True, B=True, c=True)
    assert not admits(c=True, B=True, a=True)


def test_optional_keys_make_a_grammar_of_linear_size():
    def size(count):
        schema = record(**{f"k{index}": FLAG for index in range(count)}) | {"required": []}
        return len(call_grammar(FAMILIES["qwen3"], {"f": schema}))

    assert size(100) < 2.3 * size(50)


def test_no_tools_is_an_error():
    with pytest.raises(ValueError, match="at least one tool"):
        call_grammar(FAMILIES["qwen3"], {})
