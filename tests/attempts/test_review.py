"""Every draft meets the whole table, whichever guard asked for it."""

from dataclasses import replace
from itertools import product

import pytest

from attempts.plans import play
from rawgate.attempts import review
from support.chat import ASK, hermes, step, tool

ANY = {"type": "object"}
TOOLS = [tool(), tool("hidden"), *(tool(name, ANY) for name in ("peek", "render", "publish", "wipe"))]
LOOPED = [*ASK, *step("Same.", "a", "peek", {}), *step("Same.", "b", "peek", {})]
SOUND = hermes("render", {})
UNREADABLE = '<tool_call>\n{"name": "track", "arguments": {"code" "P-7"}}\n</tool_call>'

# For each objection, the outputs that raise it, and the purpose of the attempt that it asks for.
RAISED_BY = {
    "empty": ([""], "empty"),
    "leftovers": (["<tool_response>\n{}\n</tool_response>"], "leftovers"),
    "unseen": ([hermes("hidden")], "load"),
    "doubtful": ([hermes("parcels.track")], "confirm"),
    "invalid": ([hermes(arguments={})], "retry"),
    "still_invalid": ([UNREADABLE, UNREADABLE], "constrain"),
    "missing_call": (["I cannot say."], "must_call"),
    "wrong_answer": (["I cannot say."], "constrain"),
    "needless_call": (["<tool_call>[]</tool_call>"], "in_words"),
    "denied": ([hermes("wipe", {})], "deny"),
    "out_of_order": ([hermes("publish", {})], "requires"),
    "looping": ([hermes("peek", {})], "tool_loop"),
    "unsupported_answer": (["I saved /out/report.html."], "unsupported"),
}
# What is written under a constraint, or with no tools on offer, can raise only some objections.
MAY_FOLLOW = {"still_invalid": (), "wrong_answer": (), "needless_call": ("empty", "leftovers", "unsupported_answer")}
# Under these settings an earlier row takes the draft first, or a constraint makes asking needless.
TAKEN_FIRST = {
    ("missing_call", "needless_call"),
    ("needless_call", "missing_call"),
    ("missing_call", "wrong_answer"),
    ("empty", "wrong_answer"),
    ("missing_call", "unsupported_answer"),
    ("unsupported_answer", "missing_call"),
    ("unsupported_answer", "wrong_answer"),
    ("unseen", "unsupported_answer"),
}
PAIRS = [
    (first, second)
    for first, second in product(RAISED_BY, repeat=2)
    if first != second and second in MAY_FOLLOW.get(first, RAISED_BY) and (first, second) not in TAKEN_FIRST
]


def with_hidden_tool(prepared):
    return replace(prepared, unseen=frozenset({"hidden"}))


def reviewing(*outputs, raising=()):
    entry = {"requires": {"publish": ("render",)}, "deny": ("wipe",), "on_unsupported_answer": "error"}
    fields = {}
    if "missing_call" in raising:
        entry["must_call"] = ("render",)
    if "wrong_answer" in raising:
        fields["response_format"] = {"type": "json_object"}
    return play(*outputs, messages=LOOPED, tools=TOOLS, entry=entry, change=with_hidden_tool, **fields)


def test_every_row_of_the_table_has_its_case():
    """But `unsure`, which judges only a first draft, and has its cases in tests/gateway/test_confidence.py."""
    assert [check.__name__ for check in review.REVIEW if check is not review.unsure] == list(RAISED_BY)


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_the_draft_that_one_objection_asks_for_meets_every_other(first, second):
    outputs, purpose = RAISED_BY[first]
    later_outputs, later_purpose = RAISED_BY[second]
    played = reviewing(*outputs, *later_outputs, SOUND, raising=(first, second))
    assert played.purposes[len(outputs)] == purpose
    assert played.purposes[len(outputs) + len(later_outputs)] == later_purpose


@pytest.mark.parametrize("first", ["looping", "invalid", "out_of_order", "missing_call"])
def test_a_tool_known_by_name_is_shown_whoever_asked_for_the_call(first):
    guess = hermes("hidden", {"code": "a guess"})
    played = reviewing(*RAISED_BY[first][0], guess, hermes("hidden"), raising=(first,))
    assert played.calls == [("hidden", {"code": "P-7"})]


def test_a_call_that_comes_too_early_after_a_loop_is_told_of_the_order():
    played = reviewing(hermes("peek", {}), hermes("publish", {}), SOUND)
    assert (played.calls, played.purposes) == ([("render", {})], ["first", "tool_loop", "requires"])


def test_both_calls_to_a_loaded_tool_survive_a_claim_that_they_ran():
    both = [("hidden", {"code": code}) for code in ("P-7", "P-8")]
    played = reviewing("".join(hermes(*call) for call in both), "Both were sent.")
    assert (played.calls, played.text) == (both, "")


def test_a_model_that_has_seen_the_definition_may_ask_instead():
    played = reviewing(hermes("hidden"), "Which parcel?")
    assert (played.calls, played.text) == ([], "Which parcel?")


def test_a_call_that_is_not_written_again_after_loading_is_named_in_the_reply():
    played = reviewing(hermes("hidden") + SOUND, hermes("hidden"))
    assert (played.calls, played.text) == ([("hidden", {"code": "P-7"})], "(The call to `render` was not made.)")


@pytest.mark.parametrize("first", ["doubtful", "invalid", "looping", "out_of_order", "leftovers"])
def test_silence_after_a_note_is_never_an_empty_success(first):
    assert reviewing(*RAISED_BY[first][0], "").error
