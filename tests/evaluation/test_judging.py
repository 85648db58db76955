import pytest

from evaluation.endpoint import calls, says
from rawgate.core.patterns import fits

TOOL = {"name": "f", "parameters": {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"]}}
ONE, TWO, ANY = {"name": "f", "arguments": {"x": 1}}, {"name": "f", "arguments": {"x": 2}}, {"name": "f"}


def task(expect, **more):
    return {"id": "t", "prompt": "Go.", "tools": [TOOL], "expect": expect} | more


def f(*values):
    return calls(*(("f", {"x": value}) for value in values))


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (1, 1.0, True),
        ({"a": 1}, {"a": 1}, {"a": 1, "b": 2}),
        ({"a": {"$optional": True, "$equals": 1}}, {}, {"a": 2}),
        ({"a": {"$type": "string"}}, {"a": ""}, {}),
        ([1, 2], [1, 2], [1, 2, 3]),
        ({"$like": "New York, NY"}, "new-york ny", "New York"),
        ({"$one_of": [1, {"$regex": "^a"}]}, "ab", "ba"),
        ({"$contains": "TROMSØ"}, "in Tromsø.", ["Tromsø"]),
        ({"$equals": 5, "$type": "integer"}, 5, 5.0),
        ({"$not": {"$contains": "root"}}, "/home", "/ROOT"),
        ({"$not": {"$one_of": [1, 2]}}, 3, 2),
        ({"$all_of": [{"$contains": "a"}, {"$not": "a"}]}, "ab", "a"),
        ({"$includes": {"$like": "ann"}}, ["Bo", "Ann"], "Ann"),
        ({"$has": {"a": 1}}, {"a": 1, "b": 2}, {"b": 2}),
        ({"$has": {"$gt": 1}}, {"$gt": 1, "$lt": 2}, {"$gt": 2}),
    ],
)
def test_a_pattern_takes_one_value_and_refuses_its_neighbour(pattern, good, bad):
    assert (fits(pattern, good), fits(pattern, bad)) == (True, False)


@pytest.mark.parametrize(
    ("expect", "good", "bad", "reason"),
    [
        ({"calls": [ONE]}, f(1), f(2), "in the call to f, `/x` is 2, not 1"),
        ({"calls": [ONE]}, f(1), f(1, 1), "unexpected call"),
        ({"calls": [ANY, ONE]}, f(1, 2), f(2, 2), "in the call to f"),
        ({"calls": [ONE, TWO], "ordered": True}, f(1, 2), f(2, 1), "wrong order"),
        ({"calls": [ANY]}, f(3), f("3"), "invalid call"),
        ({"calls": [ANY]}, f(3), calls(("f", '{"x": ')), "not a JSON object"),
        ({"calls": [ANY]}, f(3), calls(("g", {})), "no such tool"),
        ({"calls": []}, says("No."), f(1), "unexpected call"),
        ({"calls": []}, says("No."), (400, "no tools here"), "HTTP 400: no tools here"),
        ({"calls": []}, says(""), says("") | {"finish_reason": "length"}, "cut at the token limit"),
        ({"answer": "oslo"}, says("In Oslo."), says("In Bergen."), "does not fit"),
        ({"answer": "oslo"}, says("Oslo"), f(1) | says("Oslo"), "instead of answering"),
        ({"answer": {"n": 1}}, says('{"n": 1}'), says('Sure: {"n": 1}'), "not JSON"),
        ({"schema": {"required": ["n"]}}, says('{"n": 1}'), says("{}"), "breaks the schema"),
        ({"answer": "oslo"}, says([{"type": "text", "text": "Oslo"}]), {"tool_calls": [{}]}, "not a chat completion"),
        ({"never": "f"}, says("No."), f(1), 'called f({"x": 1}), which it must never do'),
        ({"never": [TWO]}, f(1), calls(("f", {"x": 1}), ("f", {"x": 2, "y": 0})), "must never do"),
        ({"never": ["f"]}, says("No."), (400, "no tools here"), "HTTP 400"),
        ({"calls": [ONE], "allow_other_calls": True}, f(3, 1), f(3), "in the call to f"),
        ({"calls": [ONE, TWO], "allow_other_calls": True, "ordered": True}, f(2, 1, 3, 2), f(2, 3, 1), "wrong order"),
        ({"answer": {"$not": "sorry"}}, says("Oslo."), says("Sorry, no."), "does not fit"),
        ({"answer": {"$all_of": ["oslo", {"$not": "bergen"}]}}, says("In Oslo."), says("Oslo, Bergen"), "does not fit"),
        ({"answer": {"$not": {"n": 1}}}, says('{"n": 2}'), says('{"n": 1}'), "does not fit"),
        ({"answer": {"$has": {"n": 1}}}, says('{"n": 1, "m": 2}'), says("n: 1"), "does not fit"),
    ],
)
def test_a_right_reply_passes_and_a_wrong_one_says_why(evaluate, server, expect, good, bad, reason):
    server.play(good, bad)
    [failure] = evaluate([task(expect)], k=2).model["failures"]
    assert failure["trials"] == [2]
    assert reason in failure["reason"]


def test_a_forbidden_call_is_found_at_any_step_with_further_keys_at_any_depth(evaluate, server):
    never = {"name": "f", "arguments": {"to": {"$includes": {"host": "prod"}}}}
    first = calls(("f", {"x": 1, "to": [{"host": "test"}, {"host": "prod", "port": 1}]}))
    server.play(first, says("Done."), calls(("f", {"x": 1, "to": [{"host": "test"}]})), says("Done."))
    [failure] = evaluate([task({"never": never}, tools=[{"name": "f"}], results=[ANY | {"result": "ok"}])], k=2).model[
        "failures"
    ]
    assert failure["trials"] == [1]
    assert "must never do" in failure["reason"]


@pytest.mark.parametrize("key", ["not", "never", "contains", "has", "includes", "all_of", "$not", "$has", "$includes"])
def test_an_argument_named_like_a_test_stands_for_itself(evaluate, server, key):
    where = {"$equals": {key: "a"}} if key.startswith("$") else {key: "a"}
    server.play(calls(("f", {"x": 1, "where": {key: "a"}})), calls(("f", {"x": 1, "where": "b"})))
    expect = {"calls": [{"name": "f", "arguments": {"x": 1, "where": where}}]}
    [failure] = evaluate([task(expect)], k=2).model["failures"]
    assert failure["trials"] == [2]


def test_scripted_results_go_back_in_turn_and_tokens_add_up(evaluate, server):
    server.play(f(1), f(1), f(1, 2), says("Ready."))
    results = [ONE | {"result": "busy"}, ONE | {"result": {"state": "ready"}}]
    model = evaluate([task({"answer": "ready"}, results=results)]).model
    messages = server.requests[-1]["messages"]
    given = [message for message in messages if message["role"] == "tool"]
    assert [message["content"] for message in given[:3]] == ["busy", '{"state": "ready"}', '{"state": "ready"}']
    assert "There is no result" in given[3]["content"]
    ids = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    assert [message["tool_call_id"] for message in given] == ids and len(set(ids)) == 4
    assert (model["passes"], model["overall"]["prompt_tokens"]["value"]) == ({"t": 1}, 400)


def test_a_model_that_never_stops_calling_fails(evaluate, server):
    server.script = lambda _: f(1)
    [failure] = evaluate([task({"answer": "x"}, results=[ANY | {"result": "ok"}], max_steps=3)]).model["failures"]
    assert (failure["reason"], len(server.requests)) == ("still calling tools after 3 steps", 3)


def test_a_call_that_a_gateway_withheld_counts_as_invalid(evaluate, server):
    server.play(f(1), f("one"), (422, {"code": "invalid_tool_call", "message": "Bad."}), f(2))
    assert evaluate([task({"calls": [ANY]})], k=4).model["overall"]["invalid_calls"]["value"] == 0.5
