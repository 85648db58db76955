import pytest

from support.backend import Backend, FakeModel, Output
from support.chat import ASK, TRACK, tool

GEMMA_CALL = '<|tool_call>call:track{code:<|"|>P-7<|"|>}<tool_call|>'


def serving(version="0.24.0", kind="ollama", **model):
    return Backend(kind, version, {"m:latest": FakeModel(**model)})


@pytest.mark.parametrize(
    "output",
    [Output(end=None), Output(die=True), Output(raw=b'data: {"error": "out of memory"}\n'), Output(raw=b"data: <p>\n")],
    ids=["no end", "dies", "error event", "garbage"],
)
def test_a_stream_that_does_not_end_properly_is_an_error(start, kind, stream, output):
    gateway = start(Backend(kind))
    gateway.backend.play(output)
    answer = gateway.chat(stream=stream)
    assert (answer.code, answer.finish) == ("backend_error", None)


@pytest.mark.parametrize(
    ("status", "text", "expected"),
    [
        (400, "the input length exceeds the context length", (400, "context_length_exceeded")),
        (400, "request (9371 tokens) exceeds the available context size", (400, "context_length_exceeded")),
        (503, "Loading model", (503, "backend_unavailable")),
        (400, "top_p must be in (0, 1]", (424, "backend_error")),
        (403, "host not allowed", (424, "backend_error")),
        (500, "runner crashed", (502, "backend_error")),
    ],
)
def test_an_early_failure_gets_a_real_status(start, kind, stream, status, text, expected):
    gateway = start(Backend(kind))
    gateway.backend.play(Output(text, status=status))
    answer = gateway.chat(stream=stream)
    assert (answer.status, answer.code) == expected


@pytest.mark.parametrize("adds_bos", [False, True])
def test_the_model_gets_exactly_one_bos(start, kind, adds_bos):
    gateway = start(serving(kind=kind, adds_bos=adds_bos), family="gemma4")
    gateway.chat()
    assert gateway.backend.prompts[0].count("<bos>") + adds_bos == 1


def test_stop_words_hold_on_a_runner_that_ignores_them(start, stream):
    gateway = start(serving("0.32.5", format="safetensors"))
    gateway.backend.play(Output("Mine.<|im_end|>\n<|im_start|>user", forever=" more", pace=0.001))
    answer = gateway.chat(stream=stream)
    assert (answer.text, answer.finish) == ("Mine.", "stop")
    assert gateway.backend.hung_up.wait(10)


@pytest.mark.parametrize(
    ("backend", "raw"),
    [
        ({"version": "0.24.0"}, True),
        ({"version": "0.32.5", "modelfile": "PARSER gemma4\n"}, None),
        ({"version": "0.32.5", "format": "safetensors"}, True),
        ({"kind": "llama-server"}, None),
    ],
)
def test_control_markers_survive_by_whichever_way_works(start, stream, backend, raw):
    gateway = start(serving(**backend), family="gemma4")
    gateway.backend.play(GEMMA_CALL)
    assert gateway.chat(stream=stream, tools=[tool()]).calls == [TRACK]
    assert gateway.backend.requests[0].get("raw") is raw


def test_tools_are_refused_with_a_remedy_where_markers_cannot_survive(start):
    gateway = start(serving("0.32.5"), family="gemma4")
    refused = gateway.chat(tools=[tool()])
    assert (refused.status, refused.error["param"]) == (400, "tools")
    assert "PARSER gemma4" in refused.error["message"]
    assert gateway.chat().text == "Done."


def test_text_that_bypasses_the_logprobs_is_an_error_not_a_gap(start):
    gateway = start(serving("0.32.5", modelfile="PARSER gemma4\n"), family="gemma4")
    gateway.backend.play(Output(raw=b'{"response": "drafted"}\n{"done": true, "done_reason": "stop"}\n'))
    assert gateway.chat().code == "backend_error"


def test_a_modelfile_applies_where_the_request_is_silent(start):
    parameters = 'temperature                    0.25\nnum_ctx  4096\nstop  "END"'
    shown = {"system": "Speak Polish.", "parameters": parameters, "messages": [{"role": "user", "content": "Example"}]}
    gateway = start(serving(shown=shown))
    gateway.backend.play("Tak END nie")
    assert gateway.chat([{"role": "system", "content": ""}, *ASK]).text == "Tak "
    gateway.chat([{"role": "system", "content": "Speak Irish."}, *ASK], temperature=1)
    assert [("Polish" in p, "Irish" in p, "Example" in p) for p in gateway.backend.prompts] == [
        (True, False, True),
        (False, True, True),
    ]
    options = [request["options"] for request in gateway.backend.requests]
    assert [(sent["temperature"], sent["num_ctx"]) for sent in options] == [(0.25, 4096), (1, 4096)]
