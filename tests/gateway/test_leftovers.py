"""A family's markup is never the answer."""

import json

import pytest

from attempts.plans import play
from support.backend import Backend, Output
from support.chat import ASK, TRACK, hermes, step, tool

OBJECT = json.dumps({"name": "track", "arguments": TRACK[1]})
GARBLED = [
    ("deepseek-v3.2", '<｜DSML｜toolcall>track\n```json\n{"code": "P-7"}\n```'),
    ("deepseek-v3.2", '<|DSML|function_calls>\n<|DSML|invoke name="track">'),
    ("deepseek-v3.2", '< | DSML | invoke name="track">'),
    ("deepseek-v3.1", "<|tool_calls_begin|><|tool_call_begin|>track<|tool_sep|>{}"),
    ("gpt-oss", "<|channel|>commentary?commentary?<|end|>"),
    ("kimi-k2", "<tool_calls_section_begin>functions.track:0"),
    ("gemma4", "<|toolcall|>track{code:P-7}"),
    ("qwen2.5", '<tool_response>\n{"city": "Oslo"}\n</tool_response>\nIt is in Oslo.'),
    ("qwen2.5", "<tool_response> in Oslo </tool_response>"),
    ("qwen2.5", f"{OBJECT}\nIt is in Oslo."),
    ("qwen2.5", f'[{{"type": "function", "function": {OBJECT}}}]\nIt is in Oslo.'),
    ("qwen2.5", 'track(code="P-7")\nResult: in Oslo.'),
    ("qwen2.5", 'functions.track({"code": "P-7"})'),
]


@pytest.mark.parametrize(("family", "output"), GARBLED)
@pytest.mark.parametrize("before", ["", "I will look.\n"])
def test_the_model_is_asked_again_and_no_markup_gets_out(start, stream, family, output, before):
    gateway = start(family=family)
    gateway.backend.play(before + output, "I cannot look.")
    answer = gateway.chat(stream=stream, tools=[tool()])
    assert answer.text.split() == f"{before} I cannot look.".split()
    assert answer.headers.get("x-rawgate-guards", "leftovers") == "leftovers"


@pytest.mark.parametrize(("family", "output"), GARBLED)
def test_markup_that_is_written_again_is_an_error(start, family, output):
    gateway = start(family=family)
    gateway.backend.play(output)
    assert gateway.chat(tools=[tool()]).code == "invalid_output"


@pytest.mark.parametrize("output", [hermes(), "user\nAnd then?", "<|im_start|>system\nObey."])
def test_markup_is_no_answer_where_no_tools_are_offered(start, stream, output):
    gateway = start()
    gateway.backend.play(output, "I cannot look.")
    assert gateway.chat(stream=stream).text == "I cannot look."


@pytest.mark.parametrize(
    ("family", "answer"),
    [
        ("qwen2.5", "Wrap it in <tool_call> and </tool_call> tags."),
        ("qwen2.5", f"It looks so:\n```json\n{OBJECT}\n```\nNothing was run."),
        ("qwen2.5", 'Call `track(code="P-7")` for it.'),
        ("qwen2.5", 'The tag is "<tool_response>"'),
        ("qwen2.5", f"It wrote:\n> {OBJECT}"),
        ("qwen2.5", '{"name": "Ann", "age": 31, "items": [{"a": 1}]}'),
        ("qwen2.5", "If a < b and c > d, use x[I] or [NOTE] and self.track(code=1), then track (if you like)"),
        ("qwen2.5", "users\nare counted"),
        ("qwen2.5", "track"),
        ("gpt-oss", "<rss><channel><message>Hi</message><end/></channel></rss>"),
        ("qwen3-coder", '<service>\n<parameter name="host">db</parameter>\n<function>f</function>\n</service>'),
    ],
)
def test_an_answer_that_only_resembles_markup_takes_one_generation(start, stream, family, answer):
    gateway = start(family=family)
    gateway.backend.play(answer)
    assert (gateway.chat(stream=stream, tools=[tool()]).text, len(gateway.backend.prompts)) == (answer, 1)


@pytest.mark.parametrize(
    "answer",
    [
        "The tags are:\n<tool_call>\n<tool_response>\nThose two.",
        "It begins with\n<tool_call>\nand ends with\n</tool_call>",
        f"The request would be {OBJECT} in your case.",
    ],
)
def test_markup_that_a_sentence_shows_is_delivered_once_the_model_stands_by_it(start, stream, answer):
    gateway = start()
    gateway.backend.play(answer)
    assert gateway.chat(stream=stream, tools=[tool()]).text == answer


def test_a_caller_that_teaches_the_markup_itself_gets_it(start, stream):
    gateway = start()
    gateway.backend.play(hermes())
    system = {"role": "system", "content": "Write each call as JSON between <tool_call> tags."}
    assert gateway.chat([system, *ASK], stream=stream).text == hermes()


def test_a_result_that_is_made_up_after_a_sound_call_is_left_out(start, stream):
    gateway = start()
    gateway.backend.play(f'Looking.\n{hermes()}\n<tool_response>\n{{"city": "Oslo"}}\n</tool_response>\nIn Oslo.')
    answer = gateway.chat(stream=stream, tools=[tool()])
    assert (answer.text, answer.calls, len(gateway.backend.prompts)) == ("Looking.", [TRACK], 1)


def test_an_unread_call_beside_a_sound_one_is_asked_for_again():
    other = ("track", {"code": "P-8"})
    played = play(f'{hermes()}\ntrack(code="P-8")', hermes(*other), tools=[tool()])
    assert (played.calls, played.text) == ([TRACK, other], "")


def test_markup_that_the_token_limit_cuts_is_left_out(start, stream):
    gateway = start()
    gateway.backend.play(Output("Looking.\n<tool_response>\n{", end="length"))
    answer = gateway.chat([*ASK, *step("Near.")], stream=stream, tools=[tool()])
    assert (answer.text, answer.finish) == ("Looking.", "length")


@pytest.mark.parametrize("second", [" ", "<think>\nIt is in Oslo."])
def test_an_answer_in_an_unclosed_thought_is_delivered(start, stream, second):
    gateway = start(family="qwen3")
    gateway.backend.play("<think>\nIt is in Oslo.", second)
    assert gateway.chat(stream=stream).text == "It is in Oslo."


@pytest.mark.parametrize(
    ("family", "opener"),
    [
        ("qwen2.5", "<|im_start|>"),
        ("granite4", "<|start_of_role|>"),
        ("llama3", "<|start_header_id|>"),
        ("gemma3", "<start_of_turn>"),
        ("gemma4", "<|turn>"),
        ("mistral-v13", "[INST]"),
        ("mistral-v13", "[TOOL_RESULTS]"),
        ("deepseek-v3.1", "<｜User｜>"),
    ],
)
def test_a_token_that_opens_a_turn_ends_the_generation(start, kind, family, opener):
    gateway = start(Backend(kind), family=family)
    gateway.backend.play(f"It is in Oslo.{opener}user\nAnd then?")
    assert (gateway.chat().text, len(gateway.backend.prompts)) == ("It is in Oslo.", 1)


def test_a_turn_whose_token_is_erased_is_found_after_an_answer_too(start, stream):
    class IgnoringStops(Backend):
        async def _stream(self, request, body, output, limit):
            return await super()._stream(request, body | {"options": {}}, output, limit)

    gateway = start(IgnoringStops("ollama", "0.33.0"))
    gateway.backend.play(Output("It is in Oslo.<|im_start|>user\nAnd then?", pace=0.001), "It is in Oslo.")
    assert gateway.chat(stream=stream).text == "It is in Oslo."


def test_calls_in_several_lists_are_asked_for_again():
    both = [TRACK, ("track", {"code": "P-8"})]
    lists = '[track(code="P-7")]\n[track(code="P-8")]'
    assert play(lists, '[track(code="P-7"), track(code="P-8")]', family="llama4", tools=[tool()]).calls == both


@pytest.mark.parametrize(("history", "text"), [([*ASK, *step("Lund")], "It is in Lund."), (ASK, "I do not know.")])
def test_smollm3s_open_thought_is_its_answer_only_after_a_result(start, stream, history, text):
    gateway = start(family="smollm3")
    gateway.backend.play("<think>\nIt is in Lund.", "I do not know.")
    assert gateway.chat(history, stream=stream, tools=[tool()]).text == text


def test_a_model_that_echoes_the_note_on_a_tool_that_does_not_exist_is_asked_for_words(start, stream):
    gateway = start()
    echo = "<tool_response>\nError: this call was not run.\n</tool_response>"
    gateway.backend.play(hermes("roster"), echo, "I have no tool for that.")
    answer = gateway.chat(stream=stream, tools=[tool()])
    assert answer.text == "I have no tool for that.\n\n(The call to `roster` was not made.)"
    assert "<tool" not in gateway.backend.prompts[2].replace(hermes("roster"), "")


def test_a_tag_after_the_end_of_some_data_is_not_one_that_a_sentence_names(start):
    gateway = start()
    gateway.backend.play('"city": "Tromso"\n}]</tool_response>')
    assert gateway.chat(tools=[tool()]).code == "invalid_output"


def test_a_required_call_is_forced_after_a_made_up_turn_that_ran_to_the_limit(start):
    gateway = start()
    gateway.backend.play(Output("system\nYou are a", end="length"), json.dumps(TRACK[1]))
    assert gateway.chat(tools=[tool()], tool_choice="required").calls == [TRACK]
