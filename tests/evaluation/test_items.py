import json

import pytest

from evaluation.endpoint import calls, says
from support.chat import tool

ANN = {"text": "Ann lives in Bergen", "kind": "place"}
CAT = {"text": "She has a cat", "kind": "pet"}
WANTED = ["bergen", {"$has": {"kind": "pet"}}]


@pytest.fixture
def judged(evaluate, server):
    def judged(expect, answer):
        server.play(answer if "tool_calls" in answer else says(json.dumps(answer)))
        done = evaluate([{"id": "t", "prompt": "Go.", "tools": [tool()], "expect": expect}], "--fresh")
        return done, next((failure["reason"] for failure in done.model["failures"]), None)

    return judged


@pytest.mark.parametrize(
    ("found", "scores", "reason"),
    [
        ([CAT, ANN], (1, 1, 0), None),
        ([ANN, ANN, ANN, ANN, CAT], (0.4, 1, 3), "3 items are duplicates"),
        ([ANN, CAT, {"text": "Her home is Bergen"}], (2 / 3, 1, 1), "1 items are duplicates"),
        ([ANN], (1, 0.5, 0), 'no item fits [{"$has": {"kind": "pet"}}]'),
        ([ANN, CAT, "Tea", "Jam"], (0.5, 1, 0), 'these items are not wanted: ["Tea", "Jam"]'),
        ([{"text": "A cat in Bergen", "kind": "pet"}], (1, 1, 0), None),
        ([], (0, 0, 0), "no item fits"),
    ],
)
def test_an_extraction_is_scored_by_its_items(judged, found, scores, reason):
    done, failure = judged({"items": WANTED}, {"facts": found, "count": 1})
    assert [done.model["overall"][name]["value"] for name in ("precision", "recall", "duplicates")] == list(scores)
    assert failure == reason or failure.startswith(reason)
    assert "Recall" in done.out


def test_the_list_is_named_where_there_are_several_and_a_share_may_do(judged):
    answer = {"a": {"facts": [ANN, "Tea"]}, "b": [], "c": []}
    assert judged({"items": WANTED}, answer)[1] == "the answer is not JSON with one list"
    items = {"at": "a.facts", "wanted": WANTED, "min_precision": 0.5, "min_recall": 0.5}
    assert judged({"items": items}, answer)[1] is None


@pytest.mark.parametrize(
    ("expect", "answer", "part"),
    [
        ({"answer": {"$all_of": ["Ann", "Oslo"]}}, ANN, 'it lacks "Oslo"'),
        ({"answer": {"facts": [ANN, CAT]}}, {"facts": [ANN, CAT | {"kind": "x"}]}, '`/facts/1/kind` is "x", not "pet"'),
        ({"answer": {"$has": {"facts": {"$mentions": "dog"}}}}, {"facts": [CAT]}, "`/facts` is"),
        ({"answer": {"text": ANN["text"]}}, ANN, "`/kind` is not expected"),
        (
            {"calls": [{"name": "track", "arguments": {"code": "P", "days": 1}}]},
            calls(("track", {"code": "P"})),
            "`/days` is missing",
        ),
    ],
)
def test_a_failure_names_the_part_of_the_pattern(judged, expect, answer, part):
    assert part in judged(expect, answer)[1]
