"""Arguments that have one reading are put right with no further generation."""

import pytest

from attempts.plans import play
from support.chat import hermes, tool

WORDS = {"type": "array", "items": {"type": "string"}}
ROW = {"type": "object", "properties": {"dueDate": {"type": "string"}}}
SCHEMA = {
    "type": "object",
    "$defs": {"row": ROW},
    "properties": {
        "dryRun": {"type": "boolean"},
        "format": {"enum": ["csv", "plain_text", "1.5", "-v"]},
        "case": {"enum": ["mB", "MB"]},
        "unit": {"enum": ["1M", "MW", "MPa", "KB", "MBps"]},
        "filter": {"type": "string", "minLength": 1},
        "ratio": {"type": "number"},
        "-c": {"type": "boolean"},
        "level": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "note": {"type": "string"},
        "tags": WORDS,
        "sizes": {"type": "array", "items": {"type": "integer"}},
        "some": WORDS | {"minItems": 1},
        "range": {"type": "object", "required": ["start"]},
        "either": {"anyOf": [{"type": "integer"}, WORDS]},
        "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}},
        "labels": {"properties": {"appName": {}}, "additionalProperties": {"type": "string"}},
    },
}


def played(arguments, schema=SCHEMA):
    return play(hermes("export", arguments), tools=[tool("export", schema)], constraints="none")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"dry_run": True}, {"dryRun": True}),
        ({"DRY-RUN": "TRUE"}, {"dryRun": True}),
        ({"rows": [{"due_date": "May"}]}, {"rows": [{"dueDate": "May"}]}),
        ({"rows": '[{"due_date": "May"}]'}, {"rows": [{"dueDate": "May"}]}),
        ({"arguments": {"note": "a"}}, {"note": "a"}),
        ({"name": "export", "parameters": '{"note": "a"}'}, {"note": "a"}),
        ({"export": {"args": {"dry_run": False}}}, {"dryRun": False}),
        ({"arguments": {}}, {}),
        ({"format": "CSV"}, {"format": "csv"}),
        ({"format": "Plain Text"}, {"format": "plain_text"}),
        ({"format": "", "level": " ", "tags": "", "note": ""}, {"note": ""}),
        ({"tags": [], "format": "CSV"}, {"tags": [], "format": "csv"}),
        ({"level": "None", "format": "null"}, {}),
        ({"tags": "red"}, {"tags": ["red"]}),
        ({"sizes": "7"}, {"sizes": [7]}),
        ({"rows": {"dueDate": "May"}}, {"rows": [{"dueDate": "May"}]}),
        ({"tags": "['red', 'sky blue']"}, {"tags": ["red", "sky blue"]}),
        ({"either": "5"}, {"either": 5}),
    ],
)
def test_a_slip_is_put_right_and_counted(written, meant):
    result = played(written)
    assert (result.calls, result.purposes) == ([("export", meant)], ["first"])
    assert result.ending.outcomes == ("coerced",)


@pytest.mark.parametrize(
    "written",
    [
        {"case": "mb"},
        {"some": []},
        {"some": "[]"},
        {"range": {}},
        {"filter": ""},
        *({"unit": unit} for unit in ("1m", "mW", "mPa", "Kb", "Mbps")),
        {"format": "15"},
        {"format": "v"},
        {"tags": "red, blue"},
        {"tags": "['red' 'blue']"},
        {"tags": '["red"'},
        {"rows": {"rows": [{"dueDate": "May"}]}},
    ],
)
def test_what_has_two_readings_goes_back_to_the_model(written):
    assert played(written).purposes[:2] == ["first", "retry"]


@pytest.mark.parametrize(
    "written",
    [
        {"dry_run": True, "dryRun": False},
        {"exclude": {"note": "a"}},
        {"arguments": {"colour": "red"}},
        {"dryrn": True},
        {"-C": True},
    ],
)
def test_a_key_with_no_sure_meaning_is_kept_and_reported(written):
    result = played(written)
    assert result.calls == [("export", written)]
    assert result.record.notices == {"undeclared_arguments": "1 in a call to export"}


def test_keys_of_an_open_object_are_data():
    written = {"labels": {"app_name": "shop"}}
    assert played(written).calls == [("export", written)]


def test_a_declared_wrapper_stays():
    written = {"input": {"note": "a"}}
    assert played(written, {"properties": {"input": {}, "note": {}}}).calls == [("export", written)]


def test_a_blank_for_a_required_value_is_not_dropped():
    assert played({"tags": ""}, SCHEMA | {"required": ["tags"]}).error.code == "invalid_tool_call"


def test_a_schema_of_type_null_takes_no_arguments():
    assert played({}, {"type": "null"}).calls == [("export", {})]


def test_an_integer_written_with_a_fraction_arrives_as_an_integer():
    result = played({"level": 75.0, "sizes": [1.0, "2.0"], "ratio": 2.0})
    assert result.ending.calls[0].arguments == '{"level": 75, "sizes": [1, 2], "ratio": 2.0}'
