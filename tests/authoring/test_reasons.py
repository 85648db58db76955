import pytest
from msgspec import structs

from rawgate.checking.checks import check_spec
from rawgate.checking.reading import ExpectedCall, Reading, Sample
from rawgate.checking.turns import OSLO, TOOLS
from rawgate.families.spec import Family

FAMILY = Family(name="any", stop=("<end>",), reasoning="<mull>$text</mull>", call="<do>$name<in>$args</do>")
CALL = '<do>get_weather<in>{"city": "Oslo"}</do>'
CALLED = Reading(calls=(OSLO,))


def reason(output, expected, family=FAMILY, tools=TOOLS):
    (finding,) = check_spec(family, [Sample("case", output, tools, expected)])["cases"]
    return finding.detail.splitlines()[0]


@pytest.mark.parametrize(
    ("output", "expected", "why"),
    [
        ("<run>get_weather Oslo</run>", CALLED, "does not begin a call as `call`, `section` and `separator` say. The"),
        ("<do>get_weather<in>{city Oslo</do>", CALLED, "a call begins but cannot be read: "),
        (CALL + "<bye>", CALLED, 'no key accounts for "<bye>"'),
        (CALL, Reading(), "where none was expected"),
        (CALL, Reading(calls=(ExpectedCall("get_time", {"city": "Oslo"}),)), 'the name is read as "get_weather"'),
        (CALL, Reading(calls=(ExpectedCall("get_weather", {"town": "Oslo"}),)), "other argument names"),
        (CALL, Reading(calls=(ExpectedCall("get_weather", {"city": "Lima"}),)), "`city` has another value"),
        (CALL, Reading(calls=(ExpectedCall("get_weather", {"city": 7}),)), "`city` is read as another type"),
        ("Hm.</mull>Yes.", Reading(reasoning="Hm.", text="Yes."), "nothing opens the reasoning"),
        ("<mull>Hm.<so>Yes.", Reading(reasoning="Hm.", text="Yes."), "the reasoning does not close"),
        ("Yes.", Reading(text="Yes.\n"), "only in the whitespace"),
    ],
)
def test_a_failing_case_says_why(output, expected, why):
    line = reason(output, expected)
    assert line.startswith("why: ") and why in line


def test_a_failing_case_names_what_the_files_lack():
    assert "no tool is offered" in reason(CALL, CALLED, tools=())
    assert "no `call` pattern" in reason(CALL, CALLED, structs.replace(FAMILY, call=None))
