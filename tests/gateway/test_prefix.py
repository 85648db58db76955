"""Which message was cut or changed."""

import json
import logging
import re
import time

import pytest

from rawgate.core.record import Origin, Record
from rawgate.core.request import Message, Request
from rawgate.guards import conversations
from rawgate.guards.prefix import history_of
from rawgate.guards.prompt_hashes import HashedPrompt
from support.backend import Backend, Output, count_tokens
from support.chat import ASK, hermes, step, tool

SYSTEM = {"role": "system", "content": "You track parcels."}
SECRET = "Stop 7 is at the old mill. "


def user(text):
    return {"role": "user", "content": text}


def steps(count):
    return [
        message for n in range(count) for message in step(f"{n} {SECRET * 30}", f"c{n}", arguments={"code": f"{n}"})
    ]


def with_content(history, index, content):
    return [*history[:index], history[index] | {"content": content}, *history[index + 1 :]]


@pytest.fixture
def logged(caplog):
    """Sends a request, and gives its log line."""
    caplog.set_level(logging.INFO, "rawgate.requests")

    def logged(gateway, messages, **fields):
        logged.answer = gateway.chat(messages, **{"tools": [tool()]} | fields)
        for _ in range(1000):
            for record in caplog.records:
                if logged.answer.headers["x-request-id"] in record.message[:200]:
                    assert SECRET not in record.message
                    return json.loads(record.message)
            time.sleep(0.005)
        raise AssertionError("no log line")

    return logged


def place(line):
    return line["prefix_break"] and tuple(line["prefix_break"]["place"].values())


HISTORY = [SYSTEM, *ASK, *steps(4)]


@pytest.mark.parametrize(
    ("edited", "found"),
    [
        (HISTORY, None),
        (with_content(HISTORY, 5, "[cleared]"), ("shortened", 5, "tool", "c1")),
        (with_content(HISTORY, 9, HISTORY[9]["content"][:-9]), ("shortened", 9, "tool", "c3")),
        (with_content(HISTORY, 0, "You track parcels. It is noon."), ("changed", 0, "system", "")),
        (HISTORY[:4] + HISTORY[6:], ("removed", 4, "assistant", "c1")),
        ([*HISTORY[:4], SYSTEM | {"content": "Hurry."}, *HISTORY[4:]], ("inserted", 4, "system", "")),
    ],
    ids=["grown", "cleared", "last", "clock", "dropped", "reminder"],
)
def test_the_first_message_that_changed_is_named(start, logged, edited, found):
    gateway = start()
    first = logged(gateway, HISTORY)
    second = logged(gateway, [*edited, *step("Found.", "c9")])
    assert (place(second), second["level"]) == (found, "info")
    assert not found or second["prefix_break"]["since"] == first["request_id"]


def test_the_tokens_that_are_read_again_are_counted_once(start, logged):
    gateway = start()
    logged(gateway, HISTORY)
    edited = [*with_content(HISTORY, 5, "[cleared]"), *step("Found. " * 99, "c9")]
    reread = logged(gateway, edited)["prefix_break"]["reread_tokens"]
    prompt = gateway.backend.prompts[1]
    truly = count_tokens(prompt[prompt.index("[cleared]") : prompt.rindex("<|im_start|>assistant\n<tool_call>")])
    assert abs(reread - truly) < 400 < truly / 4
    assert place(logged(gateway, edited)) is None
    metrics = gateway.get("/metrics").text
    assert 'rawgate_prefix_breaks_total{model="m"} 1.0' in metrics
    assert f'rawgate_prompt_tokens_reread_total{{model="m"}} {reread}.0' in metrics


def test_changed_tools_are_named(start, logged):
    gateway = start()
    logged(gateway, HISTORY)
    line = logged(gateway, [*HISTORY, *step("Found.", "c9")], tools=[tool("weigh"), tool()])
    assert place(line) == ("changed", None, "tools", "")


def test_a_history_that_lost_its_opening_is_known_by_the_call_that_it_answers(start, logged):
    gateway = start()
    gateway.backend.play(hermes(), "Done.")
    logged(gateway, HISTORY)
    [call] = logged.answer.raw_calls
    line = logged(gateway, [SYSTEM, user("In short: it is far."), *step("Found.", call["id"])])
    assert place(line) == ("changed", 1, "user", "")


def test_a_chat_whose_last_question_was_rewritten_is_known_by_the_answer(start, logged):
    gateway = start()
    gateway.backend.play("It is at the depot in Porto.")
    opening = [*ASK, {"role": "assistant", "content": "Far."}]
    logged(gateway, [*opening, user(f"{SECRET * 20} And now?")])
    answer = {"role": "assistant", "content": logged.answer.text}
    assert place(logged(gateway, [*opening, user("And now?"), answer, user("Why?")])) == ("shortened", 2, "user", "")


def test_our_own_trimming_is_named_as_such(start, logged):
    gateway = start(context=4500, on_overflow="trim")
    places = [place(logged(gateway, [SYSTEM, *ASK, *steps(count)])) for count in range(1, 6)]
    assert next(filter(None, places)) == ("trimmed", 3, "tool", "c0")


def test_reasoning_that_the_template_drops_is_named(start, logged):
    gateway = start(family="qwen3")
    history = [*ASK, *steps(2)]
    history[1]["reasoning"] = "I should look it up."
    logged(gateway, history)
    line = logged(gateway, [*history, {"role": "assistant", "content": "Far."}, user("Why?")])
    assert place(line) == ("reasoning_dropped", 1, "assistant", "c0")


def test_a_header_that_never_reaches_the_prompt_is_not_blamed(start, logged):
    gateway = start()
    found = []
    for number, history in enumerate([HISTORY, [*with_content(HISTORY, 5, "[cleared]"), *step("Found.", "c9")]]):
        system = f"x-anthropic-billing-header: cch={number};\nBe brief."
        found.append(place(logged(gateway, with_content(history, 0, system))))
    assert found == [None, ("shortened", 5, "tool", "c1")]


@pytest.mark.parametrize("first_step", [0, 2], ids=["from their start", "joined late"])
def test_subagents_that_share_a_conversation_raise_no_report(start, logged, first_step):
    gateway = start()
    gateway.backend.play("The same long answer for every one of them.")
    agents = [([SYSTEM, user(f"Task {name}.")], [tool()]) for name in "ab"]
    agents.append(([SYSTEM, user("Task a."), {"role": "assistant", "content": "Hm."}, user("Fork.")], [tool()]))
    if first_step == 0:
        agents.append(([SYSTEM | {"content": "You check."}, user("Task a.")], [tool()]))
        agents.append(([SYSTEM, user("Task a.")], [tool(), tool("weigh")]))
    for count in range(first_step, 4):
        for opening, tools in agents:
            line = logged(gateway, [*opening, *steps(count)], tools=tools, prompt_cache_key="shared")
            assert (line["conversation"], place(line)) == ("shared", None)


def test_a_cut_by_the_backend_names_how_far_it_reaches_and_what_changed(start, logged):
    gateway = start(Backend("llama-server"))
    logged(gateway, HISTORY)
    gateway.backend.play(Output(counted=1300))
    line = logged(gateway, [*with_content(HISTORY, 3, "[cleared]"), *step("Found.", "c9")])
    assert line["lost_message"] == {"change": "cut", "index": 7, "role": "tool", "call_id": "c2"}
    for text in (line["losses"]["backend"], line["error"], logged.answer.error["message"]):
        assert "to about message 7 (tool, call c2). Message 3 (tool, call c0) was shortened since req_" in text


def test_a_missing_result_is_placed_among_the_callers_own_messages(start, logged):
    line = logged(start(), [SYSTEM, *HISTORY[:5], *HISTORY[6:]])
    assert line["lost_message"] == {"change": "unanswered", "index": 5, "role": "assistant", "call_id": "c1"}
    assert "message 5 (assistant, call c1)" in logged.answer.error["message"]


def test_what_a_template_leaves_out_is_placed_too(start, logged, tmp_path):
    path = tmp_path / "own.jinja"
    path.write_text(
        "{{ tools }}{% for m in messages if m.role != 'tool' %}{{ m.content }}{{ m.tool_calls }}{% endfor %}"
    )
    line = logged(start(template=str(path)), [SYSTEM, *HISTORY])
    assert line["lost_message"] == {"change": "not_rendered", "index": 4, "role": "tool", "call_id": "c0"}


def test_the_oldest_histories_are_forgotten(monkeypatch):
    monkeypatch.setattr(conversations, "_MOST_BYTES", 20_000)
    tracker = conversations.Conversations()

    def observe(conversation, system, turns):
        turn = (Message("assistant", ("Yes.",)), Message("user", ("More.",)))
        sent = (Message("system", (system,)), Message("user", ("Go.",)), *turn * turns)
        prompt = HashedPrompt(system)
        record = Record("chat", origin=Origin(conversation=conversation))
        history = history_of(sent, Request(model="m", messages=sent), prompt, 9, record, 0)
        return tracker.compare_prefixes(history, sent, prompt)

    for number in range(100):
        observe(str(number), "Old.", 1)
    assert observe("0", "New.", 2) is None
    assert observe("99", "New.", 2).place.index == 0


def come_back(gateway, logged, first, last, interleaved=True):
    """The log line of a conversation's second step. `first` and `last` hold the backend's figures for the two."""
    gateway.backend.play(Output(last=first))
    logged(gateway, HISTORY)
    if interleaved:
        gateway.backend.play("Parcels")
        logged(gateway, [{"role": "user", "content": "Give this a title."}])
    gateway.backend.play(Output(last=last))
    return logged(gateway, [*HISTORY, *step("Found.", "c9")])


@pytest.mark.parametrize(
    ("kind", "first", "last", "setting"),
    [
        ("llama-server", {}, {"timings/cache_n": 10}, "-np"),
        ("ollama", {}, {"prompt_eval_cached_count": 0}, "OLLAMA_NUM_PARALLEL"),
        ("ollama", {"prompt_eval_duration": 130 * 10**9}, {"prompt_eval_duration": 131 * 10**9}, "upgrade Ollama"),
    ],
    ids=["llama-server", "ollama", "older ollama"],
)
def test_an_evicted_prefix_is_reported_with_its_cost_and_remedy(start, logged, kind, first, last, setting):
    gateway = start(Backend(kind, "0.24.0" if "prompt_eval_duration" in last else "0.40.4", window=65_536))
    notice = come_back(gateway, logged, first, last)["notices"]["cache_evicted"]
    tokens = int(re.search(r"about ([\d,]+) tokens", notice)[1].replace(",", ""))
    assert abs(tokens - count_tokens(gateway.backend.prompts[0])) < 400 < tokens / 4
    assert setting in notice


@pytest.mark.parametrize(
    ("first", "last", "interleaved"),
    [
        ({}, {"prompt_eval_cached_count": 10**6}, True),
        ({"prompt_eval_duration": 130 * 10**9}, {"prompt_eval_duration": 2 * 10**9}, True),
        ({}, {}, True),
        ({}, {"prompt_eval_cached_count": 0}, False),
    ],
    ids=["kept", "read quickly", "unknown", "alone"],
)
def test_no_eviction_is_reported_without_evidence(start, logged, first, last, interleaved):
    assert come_back(start(), logged, first, last, interleaved)["notices"] == {}
