import pytest

from rawgate.schemas.changes import changed_paths, says_the_same
from rawgate.schemas.checker import checker_for
from rawgate.schemas.coerce import coerce
from rawgate.schemas.limits import SchemaError
from rawgate.schemas.walk import pointer

DRAFT7 = "http://json-schema.org/draft-07/schema#"


def checker(schema, formats=False):
    return checker_for(schema, formats=formats)


def of(part, **more):
    return {"type": "object", "properties": {"a": part}, **more}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (of({"type": "string", "nullable": True}), None, 1),
        (of({"enum": ["x"], "nullable": True}), None, "y"),
        (of({"$ref": "#/$defs/N", "nullable": True}, **{"$defs": {"N": {"type": "integer"}}}), None, "y"),
        (of({"items": [{"type": "integer"}], "additionalItems": False}, **{"$schema": DRAFT7}), [1], [1, 2]),
        (
            of(
                {"$ref": "#/definitions/N", "maximum": 1}, definitions={"N": {"type": "integer"}}, **{"$schema": DRAFT7}
            ),
            5,
            "y",
        ),
        (of({"dependencies": {"x": ["y"]}}), {"x": 1, "y": 1}, {"x": 1}),
        (of({"minimum": 1, "exclusiveMinimum": True}), 2, 1),
        (of({"$ref": "#"}), {"a": {"a": {}}}, {"a": {"a": 1}}),
        (of({"$ref": "#n"}, **{"$defs": {"N": {"$anchor": "n", "type": "integer"}}}), 2**70, "y"),
        (
            of({"properties": {"nullable": {"const": {"$ref": "data"}}}}),
            {"nullable": {"$ref": "data"}},
            {"nullable": 1},
        ),
        (of({"pattern": r"^(?=.*\d)\w+$"}), "a1", "aa"),
        (of({"pattern": r"^[\w-.]+$"}), "a-b.c", "a,b"),
        (of({"pattern": r"^[.-\d\-]+$"}), "1-2.3", "1/2"),
        (of({"pattern": r"^{{\w{2,3}}}$"}), "{{ab}}", "{{a}}"),
        (of({"pattern": r"^\<a\>$"}), "<a>", "a"),
        (of({"pattern": r"^\p{Lu}\\<[a-c]$"}), "É\\<b", "É<b"),
    ],
)
def test_each_dialect_keeps_its_meaning(schema, good, bad):
    assert checker(schema).flaws == []
    assert checker(schema).finding({"a": good}) is None
    assert "/a" in checker(schema).finding({"a": bad})


@pytest.mark.parametrize(
    "sloppy",
    [{"type": "dict"}, {"required": True}, {"pattern": "(("}, {"$ref": "#/nowhere"}, {"enum": "x"}, "string"],
)
def test_a_sloppy_keyword_is_left_out_and_the_rest_still_holds(sloppy):
    schema = {"properties": {"a": sloppy, "n": {"type": "integer"}}, "additionalProperties": False}
    assert [flaw.startswith("/properties/a") for flaw in checker(schema).flaws] == [True]
    assert checker(schema).finding({"a": "anything", "n": 1}) is None
    assert "/n" in checker(schema).finding({"n": "one"})


def doubling(levels):
    return {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(levels)} | {str(levels): False}


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (of({"$ref": "http://127.0.0.1:9/schema"}), "/properties/a/$ref points outside"),
        (of({"$ref": "file:///schema.json"}), "points outside"),
        (of({"$ref": "other.json"}, **{"$id": "http://127.0.0.1:9/own.json"}), "points outside"),
        (of({"$ref": "#/$defs/0"}, **{"$defs": doubling(60)}), "branches"),
        ({"$defs": {str(n): of({"$ref": f"#/$defs/{n + 1}"}) for n in range(3000)} | {"3000": {}}}, "references"),
    ],
)
def test_a_schema_cannot_make_us_fetch_or_work_without_bound(schema, words):
    with pytest.raises(SchemaError, match=words.replace("$", r"\$")):
        checker(schema)


def test_a_pattern_that_backtracks_for_ever_is_given_up():
    assert "backtracking" in checker({"pattern": r"^(?=(a+)+$)(a*)*\1b"}).finding("a" * 5000 + "!")


def test_format_is_a_rule_only_when_asked():
    assert checker({"format": "date"}).finding("Monday") is None
    assert "date" in checker({"format": "date"}, formats=True).finding("Monday")


@pytest.mark.parametrize(
    ("part", "written", "expected"),
    [
        ({"type": "integer"}, "5", {"a": 5}),
        ({"type": "boolean"}, "False", {"a": False}),
        ({"type": "string"}, 417, {"a": "417"}),
        ({"enum": [1, 2]}, "2", {"a": 2}),
        ({"type": "string"}, None, {}),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "7", {"a": 7}),
        ({"type": "array", "items": {"type": "integer"}}, '["1", 2]', {"a": [1, 2]}),
        ({"type": "integer"}, "05", None),
        ({"type": "integer"}, "five", None),
        ({"type": "string"}, 1.10, None),
        ({"type": "array"}, "x, y", None),
        ({"enum": ["celsius"]}, "kelvin", None),
        ({"type": "integer", "maximum": 3}, "5", None),
    ],
)
def test_only_a_value_with_one_reading_is_coerced(part, written, expected):
    assert coerce({"a": written}, checker(of(part))) == expected


def test_a_value_that_was_right_is_not_coerced_along():
    loose = {"properties": {"id": {"type": ["string", "integer"]}, "n": {"type": "integer"}}}
    other = {"properties": {"id": {"type": "integer"}, "n": {"type": "array"}}}
    assert coerce({"id": "7", "n": "1"}, checker({"anyOf": [other, loose]})) == {"id": "7", "n": 1}


@pytest.mark.parametrize(
    ("written", "forced", "where"),
    [
        ({"a": "Paris"}, {"a": "KRK"}, "/a"),
        ({"a": "Paris"}, {}, "/a"),
        ({"a": [1, 2, 3]}, {"a": [1, 2]}, "/a"),
        ({"a": {"x": 1}}, {"a": {"x": 2}}, "/a/x"),
        ({"a": "x"}, {"a": ["x"]}, None),
        ({"unknown": "x"}, {"a": "x"}, None),
    ],
)
def test_a_value_that_forcing_changed_is_found(written, forced, where):
    harmed, _ = changed_paths(written, forced, checker(of({})))
    assert next(map(pointer, harmed), None) == where


@pytest.mark.parametrize(
    ("raw", "forced", "is_same"),
    [
        ('{"name": "run", "arguments": {"cmd": "rm -r "a""}}', {"cmd": 'rm -r "a"'}, True),
        ("<function=run>\n<parameter=cmd>\nls\n</function>", {"cmd": "ls"}, True),
        ('{"cmd": "rm -r a', {"cmd": "rm -r b"}, False),
        ('{"cmd": "rm -r a/tmp', {"cmd": "rm -r a"}, False),
        ('{"cmd": "rm", "dry_run": tru', {"cmd": "rm"}, False),
        ('{"cmd": "rm" ', {"cmd": "rm", "force": True}, False),
        ('{"from": "ann" "to" "bob"', {"from": "bob", "to": "ann"}, False),
        ('{"n" -5', {"n": 5}, False),
    ],
)
def test_a_constraint_may_only_rewrite_the_values_of_an_unreadable_call(raw, forced, is_same):
    assert says_the_same(raw, "run", forced, may_add=False) == is_same
