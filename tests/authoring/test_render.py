import json
from pathlib import Path

import pytest

from support.backend import Backend, FakeModel, listening
from support.chat import ASK, step, tool

REQUEST = {"model": "m", "messages": [{"role": "user", "content": "Grüß\r\ndich"}]}
PROMPT = "<|im_start|>user\nGrüß\r\ndich<|im_end|>\n<|im_start|>assistant\n"


@pytest.fixture(autouse=True)
def request_file(rawgate):
    Path("r.json").write_text(json.dumps(REQUEST))


def test_the_prompt_is_printed_with_nothing_added(rawgate):
    assert rawgate("render", "r.json", "--family", "chatml").out == PROMPT


def test_a_request_can_be_piped_in_and_needs_no_model_beside_a_family(rawgate):
    body = json.dumps({"messages": REQUEST["messages"]}).encode()
    assert rawgate("render", "-", "--family", "chatml", stdin=body).out == PROMPT


def test_a_configured_model_is_rendered_without_its_backend(rawgate):
    with listening(Backend()) as backend:
        Path("t.jinja").write_text("[{{ messages[0].role }}]")
        Path("c.yaml").write_text("models: {m: {family: chatml, template: t.jinja}}")
        assert rawgate("render", "r.json", "--config", "c.yaml", "--backend", backend.url).out == "[user]"
    assert not backend.headers


def test_an_unknown_family_is_asked_of_the_backend_and_the_prompt_is_the_served_one(rawgate, start):
    client = start(Backend(models={"m:latest": FakeModel("gemma4")}), family=None)
    messages = [{"role": "developer", "content": "Be brief."}, *ASK, *step("In Oslo.")]
    Path("r.json").write_text(json.dumps({"model": "m", "messages": messages, "tools": [tool()]}))
    printed = rawgate("render", "r.json", "--backend", client.backend.url).out
    assert not client.backend.probes
    client.chat(messages, tools=[tool()])
    assert client.backend.prompts == [printed]


def test_the_backends_template_can_be_rendered(rawgate):
    model = FakeModel(shown={"chat_template": "{{ bos_token }}{{ messages[0].role }}"})
    with listening(Backend("llama-server", models={"m": model})) as backend:
        run = rawgate("render", "r.json", "--family", "chatml", "--template", "backend", "--backend", backend.url)
    assert run.out == "<bos>user"


@pytest.mark.parametrize(("text", "cause"), [("{", "not valid JSON"), ("[]", "JSON object"), ("{}", "messages")])
def test_a_bad_request_file_is_named_with_the_cause(rawgate, text, cause):
    Path("r.json").write_text(text)
    run = rawgate("render", "r.json", "--family", "chatml")
    assert (run.code, run.out) == (2, "") and "r.json: " in run.err and cause in run.err
