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
        (Output("Half", end="abort"), "`abort`"),
        (Output("", end="tool_calls"), "`tool_calls`"),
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


def test_a_server_that_applies_its_own_template_is_refused(start):
    answer = start(OpenAiServer("completions", framing=9)).chat()
    assert (answer.status, "applies a chat template" in answer.error["message"]) == (400, True)


@pytest.mark.parametrize("server", [{"erases": MARKERS}, {"erases": ['<|"|>']}, {"echoes": False}])
def test_tools_are_refused_unless_the_markers_that_calls_need_are_seen_to_survive(start, server):
    gateway = start(OpenAiServer("completions", **server), family="gemma4")
    answer = gateway.chat(tools=[tool()])
    assert (answer.status, '<|"|>' in answer.error["message"]) == (400, True)
    assert gateway.chat().text == "Done."


@pytest.mark.parametrize("server", [{"erases": MARKERS}, {"echoes": False}])
def test_a_call_that_is_readable_without_doubtful_markers_arrives_whether_they_do_or_not(start, server, stream):
    gateway = start(OpenAiServer("completions", **server))
    gateway.backend.play(hermes())
    answer = gateway.chat(tools=[tool()], stream=stream)
    assert (answer.calls, answer.text) == ([TRACK], "")


def test_a_server_known_to_keep_markers_needs_no_proof(start):
    gateway = start(OpenAiServer("completions", listed={"owned_by": "sglang"}, echoes=False), family="gemma4")
    gateway.backend.play(GEMMA_CALL)
    assert gateway.chat(tools=[tool()]).calls == [TRACK]
