import json

import pytest

from backends.openai_server import OpenAiServer
from support.backend import MARKERS, Output, count_tokens
from support.chat import PARCEL, TRACK, hermes, tool

GEMMA_CALL = '<|tool_call>call:track{code:<|"|>P-7<|"|>}<tool_call|>'
SCHEMA = {"type": "json_schema", "json_schema": {"schema": PARCEL}}


@pytest.fixture(params=["vllm", "completions"])
def kind(request):
    return request.param


def test_a_call_in_special_tokens_arrives_with_its_counts(start, kind, stream):
    gateway = start(OpenAiServer(kind), family="gemma4")
    gateway.backend.play(GEMMA_CALL)
    answer = gateway.chat(tools=[tool()], stream=stream, stream_options={"include_usage": True})
    assert (answer.calls, answer.text) == ([TRACK], "")
    assert answer.usage["prompt_tokens"] == count_tokens(gateway.backend.prompts[0])
    assert answer.usage["prompt_tokens_details"] == {"cached_tokens": 3}


@pytest.mark.parametrize("adds_bos", [False, True])
def test_the_model_gets_one_bos(start, kind, adds_bos):
    gateway = start(OpenAiServer(kind, adds_bos=adds_bos), family="gemma4")
    gateway.chat()
    assert gateway.backend.received(gateway.backend.requests[0]).count("<bos>") == 1


@pytest.mark.parametrize(
    ("output", "said"),
    [
        (Output("Half", end=None), "without finishing"),
        (Output("Half", end="abort"), "reason: abort"),
        (Output("Half", raw=b'data: {"error": {"message": "engine died"}}\n\n'), "engine died"),
        (Output("Half", raw=b'data: {"object": "error", "message": "engine died"}\n\n'), "engine died"),
        (Output("Half", raw=b"data: <html>\n\n"), "unexpected"),
    ],
)
def test_a_stream_that_does_not_end_well_is_a_failure(start, kind, stream, output, said):
    gateway = start(OpenAiServer(kind))
    gateway.backend.play(output)
    answer = gateway.chat(stream=stream)
    assert (answer.code, said in answer.error["message"]) == ("backend_error", True)


def test_a_prompt_that_the_server_cut_is_reported(start, kind):
    gateway = start(OpenAiServer(kind))
    gateway.backend.play(Output(counted=40))
    assert gateway.chat([{"role": "user", "content": "many words " * 300}]).code == "context_lost"


@pytest.mark.parametrize(
    "said",
    [
        "Cannot truncate prompt with n_keep (9) >= n_ctx (4)",
        "Reached context length of 4",
        "Context size has been exceeded",
    ],
)
def test_lm_studios_words_for_an_overflow_are_understood(start, said):
    gateway = start(OpenAiServer("completions"))
    gateway.backend.play(Output("", raw=f"data: {json.dumps({'error': said})}\n\n".encode()))
    assert gateway.chat().code == "context_length_exceeded"


def test_nothing_written_for_a_prompt_beyond_the_window_is_an_overflow(start):
    gateway = start(OpenAiServer("completions"))
    gateway.backend.play(Output("", counted=6000))
    assert gateway.chat([{"role": "user", "content": "word " * 400}]).code == "context_length_exceeded"


def test_a_server_that_holds_less_than_it_lists_is_asked_for_what_it_holds(start):
    gateway = start(OpenAiServer("vllm"), stop_repetition=False)
    assert gateway.chat().text == "Done."
    gateway.backend.listed["max_model_len"] = 3000
    assert gateway.chat(max_tokens=8000).text == "Done."
    assert 2000 < gateway.backend.requests[-1]["max_tokens"] < 3000


def test_the_output_limit_gives_way_to_a_prompt_that_fits_and_not_to_one_that_does_not(start, kind):
    gateway = start(OpenAiServer(kind, listed={"max_model_len": 1000}))
    assert gateway.chat(max_tokens=32_000).text == "Done."
    assert gateway.chat([{"role": "user", "content": "word " * 300}]).code == "context_length_exceeded"


def test_auto_tells_the_two_kinds_apart(start, kind):
    gateway = start(OpenAiServer(kind), upstream={"kind": "auto"})
    gateway.backend.play(hermes())
    answer = gateway.chat(tools=[tool()])
    assert answer.calls == [TRACK]
    assert answer.headers["x-rawgate-counting"] == {"vllm": "exact", "completions": "estimate"}[kind]


@pytest.mark.parametrize(
    ("listed", "context", "window"),
    [({}, None, 4096), ({}, 9000, 9000), ({"max_model_len": 6000}, 9000, 6000), ({"meta": {"n_ctx": 700}}, None, 700)],
)
def test_the_window_comes_from_the_server_or_the_config_or_is_assumed_small(start, listed, context, window):
    gateway = start(OpenAiServer("completions", listed=listed), context=context)
    assert gateway.get("/v1/models/m").json()["max_model_len"] == window


def test_a_family_is_found_from_the_root_and_the_template_that_vllm_shows(start):
    listed = {
        "root": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        "chat_template": "{% if x %}<|im_start|><|im_end|>{% endif %}",
    }
    gateway = start(OpenAiServer("vllm", listed=listed), family=None)
    assert gateway.chat().text == "Done."
    assert "smollm2" in gateway.get("/").text


def test_vllm_is_given_schemas_grammars_and_its_own_names_for_sampling(start):
    gateway = start(OpenAiServer("vllm"))
    gateway.backend.play('{"code": "P-7"}')
    assert gateway.chat(response_format=SCHEMA, repeat_penalty=1.2, top_k=0).text == '{"code": "P-7"}'
    [sent] = gateway.backend.requests
    assert sent["structured_outputs"]["json"]["required"] == ["code"]
    assert (sent["repetition_penalty"], sent["top_k"], sent["spaces_between_special_tokens"]) == (1.2, -1, False)
    gateway.backend.play("I would rather not.", hermes())
    assert gateway.chat(tools=[tool()], tool_choice="required").calls == [TRACK]
    assert gateway.backend.requests[-1]["structured_outputs"]["grammar"].startswith("root ::=")


def test_without_constraints_an_answer_that_stays_invalid_is_refused(start):
    gateway = start(OpenAiServer("completions"))
    gateway.backend.play('{"days": 2}')
    assert gateway.chat(response_format=SCHEMA).code == "invalid_output"


def test_a_server_that_gives_no_count_is_served_and_marked_unverified(start):
    gateway = start(OpenAiServer("completions", counts=False), family="qwen3-coder")
    gateway.backend.play(
        "<tool_call>\n<function=track>\n<parameter=code>\nP-7\n</parameter>\n</function>\n</tool_call>"
    )
    assert gateway.chat(tools=[tool()]).calls == [TRACK]
    assert 'rawgate_prompt_unverified_total{model="m"} 1.0' in gateway.get("/metrics").text
    headers = gateway.chat().headers
    assert ("usage_estimated" in headers["x-rawgate-notices"], "x-rawgate-reported-tokens" in headers) == (True, False)


def test_a_server_that_applies_its_own_template_is_refused(start):
    answer = start(OpenAiServer("completions", framing=9)).chat()
    assert (answer.status, "applies a chat template" in answer.error["message"]) == (400, True)


@pytest.mark.parametrize("server", [{"erases": MARKERS}, {"erases": ['<|"|>']}])
def test_tools_are_refused_where_markers_that_calls_need_are_seen_to_vanish(start, server):
    gateway = start(OpenAiServer("completions", **server), family="gemma4")
    answer = gateway.chat(tools=[tool()])
    assert (answer.status, '<|"|>' in answer.error["message"]) == (400, True)
    assert gateway.chat().text == "Done."


@pytest.mark.parametrize("server", [{"erases": MARKERS}, {"echoes": False}])
def test_a_call_that_is_readable_without_markers_arrives_whether_they_do_or_not(start, server, stream):
    gateway = start(OpenAiServer("completions", **server))
    gateway.backend.play(hermes())
    answer = gateway.chat(tools=[tool()], stream=stream)
    assert (answer.calls, answer.text) == ([TRACK], "")


def test_markers_that_a_model_will_not_repeat_are_not_taken_for_erased(start):
    gateway = start(OpenAiServer("completions", echoes=False), family="gemma4")
    gateway.backend.play(GEMMA_CALL)
    assert gateway.chat(tools=[tool()]).calls == [TRACK]


def test_an_end_token_that_the_server_calls_a_cut_is_no_erased_marker(start):
    gateway = start(OpenAiServer("completions", echoes="end"), family="gemma4")
    gateway.backend.play(GEMMA_CALL)
    assert gateway.chat(tools=[tool()]).calls == [TRACK]


def test_sglang_is_given_schemas_and_grammars_under_its_own_names(start):
    gateway = start(OpenAiServer("vllm", listed={"owned_by": "sglang"}), upstream={"kind": "completions"})
    gateway.backend.play('{"code": "P-7"}')
    assert gateway.chat(response_format=SCHEMA).text == '{"code": "P-7"}'
    assert json.loads(gateway.backend.requests[0]["json_schema"])["required"] == ["code"]
    gateway.backend.play("I would rather not.", hermes())
    assert gateway.chat(tools=[tool()], tool_choice="required").calls == [TRACK]
    assert gateway.backend.requests[-1]["ebnf"].startswith("root ::=")


def test_an_sglang_without_a_tokenize_route_is_served(start):
    gateway = start(OpenAiServer("completions", listed={"owned_by": "sglang"}, adds_bos=True), family="gemma4")
    gateway.backend.play(GEMMA_CALL)
    assert gateway.chat(tools=[tool()]).calls == [TRACK]
    assert gateway.backend.received(gateway.backend.requests[0]).count("<bos>") == 1


def test_vllms_rust_front_end_is_recognised_and_spared_the_field_that_it_refuses(start):
    refuses = {"spaces_between_special_tokens": (400, "spaces_between_special_tokens is not supported.")}
    server = OpenAiServer("vllm", listed={"owned_by": "vllm-frontend-rs"}, refuses=refuses)
    answer = start(server, upstream={"kind": "auto"}).chat()
    assert (answer.text, answer.headers["x-rawgate-counting"]) == ("Done.", "exact")


@pytest.mark.parametrize(("owner", "flag"), [("vllm", "--max-model-len"), ("sglang", "--context-length")])
def test_the_remedy_for_an_overflow_is_in_the_servers_own_flag(start, owner, flag):
    gateway = start(OpenAiServer("vllm", listed={"owned_by": owner, "max_model_len": 1000}), upstream={"kind": "auto"})
    assert f"(`{flag} 2048`)" in gateway.chat([{"role": "user", "content": "word " * 300}]).error["message"]


def test_vllm_ends_at_the_id_of_the_end_token_so_its_spelling_is_text(start):
    gateway = start(OpenAiServer("vllm"))
    gateway.backend.play("It ends with <|im_end|>, as a rule.")
    assert gateway.chat().text == "It ends with <|im_end|>, as a rule."
    [sent] = gateway.backend.requests
    assert (sent["stop_token_ids"], sent.get("stop")) == ([hash("<|im_end|>")], ["<|im_start|>"])


def test_transformers_serve_gets_only_the_fields_that_it_takes(start):
    refuses = {
        name: (422, f"Unexpected fields in the request: {{'{name}'}}")
        for name in ("preserved_tokens", "skip_special_tokens", "top_k")
    }
    gateway = start(OpenAiServer("completions", refuses=refuses), sampling={"top_k": 5})
    gateway.backend.play(hermes())
    assert gateway.chat(tools=[tool()], temperature=0.5).calls == [TRACK]
    assert gateway.backend.requests[0]["temperature"] == 0.5
    assert gateway.chat(top_k=5).error["param"] == "top_k"  # only a default may be left out


def test_vllm_is_sent_its_own_samplers(start):
    gateway = start(OpenAiServer("vllm"))
    gateway.backend.play("Done.")
    assert gateway.chat(min_tokens=500, max_tokens=200, stop_token_ids=[7]).status == 200
    sent = gateway.backend.requests[-1]
    assert (sent["min_tokens"], sent["stop_token_ids"][-1]) == (200, 7)


def test_a_field_whose_value_is_refused_is_not_dropped(start):
    gateway = start(OpenAiServer("completions", refuses={"top_k": (400, "top_k must be below 5")}))
    assert "top_k must be below 5" in gateway.chat(top_k=5).error["message"]


def test_an_overflow_names_the_window_that_the_server_states(start):
    said = "The prompt has 900 tokens, but the model takes at most 512, prompt and answer (`--max-model-len`)."
    answer = start(OpenAiServer("completions", refuses={"seed": (400, said)})).chat(seed=1, max_tokens=1)
    assert (answer.code, "is 512 tokens" in answer.error["message"]) == ("context_length_exceeded", True)


def test_a_server_that_takes_calls_out_of_the_text_has_tools_refused_before_generating(start):
    gateway = start(OpenAiServer("completions", withholds=True))
    answer = gateway.chat(tools=[tool()])
    assert (answer.status, "--chat-template raw" in answer.error["message"]) == (400, True)
    assert gateway.backend.requests == []
    assert gateway.chat().text == "Done."


def test_a_withheld_call_that_no_probe_foresaw_gets_the_same_remedy_once_and_for_all(start):
    gateway = start(OpenAiServer("completions", echoes=False))
    gateway.backend.play(Output("", end="tool_calls"))
    answers = [gateway.chat(tools=[tool()]) for _ in range(2)]
    assert [answer.status for answer in answers] == [400, 400]
    assert "--chat-template raw" in answers[0].error["message"]
    assert len(gateway.backend.requests) == 1
