"""The conversion, on a question of our own in BFCL's format."""

import json
import runpy
from pathlib import Path

import pytest

from evaluation.endpoint import calls

convert = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/bfcl_suite.py"))["task"]
PROPERTIES = {
    "bread": {"type": "string"},
    "hours": {"type": "float", "description": "How long."},
    "loaves": {"type": "integer"},
    "oven": {"type": "dict", "properties": {"mode": {"type": "any"}}},
}
FUNCTION = {
    "name": "kitchen.bake",
    "description": "Bake.",
    "parameters": {"type": "dict", "properties": PROPERTIES, "required": ["bread"]},
}
TRUTH = [
    {"kitchen.bake": {"bread": ["Dark rye"], "hours": [2.0], "loaves": [1, ""]}},
    {"kitchen.bake": {"bread": ["Spelt"], "oven": [{"mode": ["fan"]}]}},
]
TASK = convert({"id": "q", "question": [[{"role": "user", "content": "Bake."}]], "function": [FUNCTION]}, TRUTH, "x")


@pytest.mark.parametrize(
    ("rye", "passes"),
    [
        ({"bread": "dark-rye", "hours": 2}, 1),
        ({"bread": "Dark rye", "hours": 2.0, "loaves": 1}, 1),
        ({"bread": "Dark rye", "hours": 2.0, "loaves": 1.0}, 0),
        ({"bread": "Dark rye"}, 0),
        ({"bread": "Rye", "hours": 2}, 0),
        ({"bread": "Dark rye", "hours": 2, "oven": {}}, 0),
    ],
)
def test_answers_are_matched_by_bfcl_rules_in_any_order(evaluate, server, rye, passes):
    server.play(calls(("kitchen_bake", {"bread": "spelt", "oven": {"mode": "FAN"}}), ("kitchen_bake", rye)))
    assert evaluate([TASK]).model["passes"] == {"q": passes}


def test_type_names_become_json_schema():
    parameters = TASK["tools"][0]["function"]["parameters"]
    assert [part["type"] for part in parameters["properties"].values()] == ["string", "number", "integer", "object"]
    assert '"dict"' not in json.dumps(parameters) and '"any"' not in json.dumps(parameters)
