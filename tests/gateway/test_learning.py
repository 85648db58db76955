import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rawgate.core.errors import ConfigError
from rawgate.models import learnt, upstream
from support.chat import ASK, TRACK, hermes, step, tool
from support.rendering import CALL, CHAT_ONLY, GO, JINJA, Rendering

LOOP = [*ASK, *step("It is in Oslo.")]
STAND_IN = (
    "{%- for message in messages -%}\n"
    "  {{- '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' -}}\n"
    "{%- endfor -%}<|im_start|>assistant\n"
)


@pytest.fixture
def serve(start):
    def serve(backend, name="stranger", **entry):
        backend.play(CALL)
        return start(backend, family=None, model=name, **entry)

    return serve


def assert_a_tool_step(gateway):
    assert gateway.chat(tools=[tool()]).calls == [TRACK]
    gateway.chat(LOOP, tools=[tool()])
    assert "It is in Oslo." in gateway.backend.prompts[-1]
    assert gateway.backend.prompts[-1].endswith("<|over|><|assistant|>")


def test_jinja_that_the_backend_shows_is_learnt_without_asking_for_prompts(serve, kind):
    gateway = serve(Rendering(kind, JINJA))
    assert_a_tool_step(gateway)
    assert gateway.backend.rendered == []


@pytest.mark.parametrize(
    ("kind", "template", "more"),
    [
        ("ollama", GO, {}),
        ("ollama", "{{ .Prompt }}", {"modelfile": "RENDERER unheard\n"}),
        ("ollama", CHAT_ONLY, {"modelfile": "RENDERER unheard\n"}),
        ("llama-server", "compiled-in", {}),
        ("llama-server", "{% unheard_tag %}", {}),
    ],
)
def test_any_other_template_is_learnt_from_the_backends_prompts(serve, kind, template, more):
    assert_a_tool_step(serve(Rendering(kind, template, **more)))


def test_the_entrys_template_is_learnt_where_the_backend_has_none(serve, tmp_path):
    (tmp_path / "own.jinja").write_text(JINJA)
    assert_a_tool_step(serve(Rendering(template="{{ .Prompt }}"), template=str(tmp_path / "own.jinja")))


def test_results_arrive_although_the_entrys_template_drops_them(serve, tmp_path):
    (tmp_path / "own.jinja").write_text(CHAT_ONLY)
    gateway = serve(Rendering(), template=str(tmp_path / "own.jinja"))
    gateway.backend.play(hermes())
    assert_a_tool_step(gateway)


def test_a_backend_that_refuses_tools_gets_generic_instructions(serve):
    gateway = serve(Rendering())
    gateway.backend.refuse = lambda body: 400 if "tools" in body else None
    gateway.backend.play(hermes())
    gateway.chat(tools=[tool()])
    assert "Finds it." in gateway.backend.prompts[0]


def test_rendering_asks_ollama_for_the_same_runner_as_generating(serve):
    gateway = serve(Rendering(), context=3072)
    gateway.chat()
    bodies = [*gateway.backend.rendered, *gateway.backend.requests]
    assert {(body["options"]["num_ctx"], body["shift"]) for body in bodies} == {(3072, False)}
    assert not any("think" in body for body in gateway.backend.rendered)


def test_a_revision_is_learnt_once_and_reported(serve, caplog, monkeypatch):
    monkeypatch.setattr(upstream, "_FRESH_SECONDS", 0)
    gateway = serve(Rendering())
    with caplog.at_level("INFO", "rawgate"), ThreadPoolExecutor(3) as pool:
        assert {answer.status for answer in pool.map(lambda _: gateway.chat(tools=[tool()]), range(3))} == {200}
        assert caplog.text.count("`m`: its family was learnt") == 1
        assert "<td>learnt" in gateway.get("/").text
        gateway.backend.models["stranger:latest"].digest = "2"
        gateway.chat()
        assert caplog.text.count("`m`: its family was learnt") == 2


def test_listing_neither_learns_nor_loads_yet_promises_tools(serve):
    gateway = serve(Rendering())
    for path in ("/v1/models", "/api/tags", "/", "/metrics", "/ready"):
        assert gateway.get(path).status_code == 200
    assert "tools" in gateway.post("/api/show", json={"model": "m"}).json()["capabilities"]
    assert gateway.backend.rendered == gateway.backend.probes == []


@pytest.mark.parametrize(
    ("backend", "cause"),
    [
        (lambda: Rendering(template="{{ .Prompt }}"), "no chat template"),
        (lambda: Rendering("llama-server", STAND_IN, eos_token="</s>"), "only a stand-in"),
        (lambda: Rendering(name="stranger:7b-base"), "a base, embedding"),
        (lambda: Rendering("llama-server", JINJA, name="Stranger-7B-Base"), "a base, embedding"),
        (lambda: Rendering(capabilities=["embedding"]), "a base, embedding"),
    ],
)
def test_what_is_no_chat_model_is_refused_with_a_remedy_and_never_loaded(serve, backend, cause):
    backend = backend()
    answer = serve(backend, next(iter(backend.models))).chat()
    assert answer.status == 400
    assert cause in answer.error["message"] and "template: PATH" in answer.error["message"]
    assert backend.rendered == backend.probes == []


def test_a_refusal_is_remembered(serve):
    gateway = serve(Rendering())
    gateway.backend.refuse = lambda _: 404
    assert [gateway.chat().status for _ in range(2)] == [400, 400]
    assert len(gateway.backend.rendered) == 1


@pytest.mark.parametrize(("failing", "status", "ours"), [(1, 500, 502), (5, 503, 503)], ids=["load", "midway"])
def test_a_backends_fault_teaches_nothing_and_a_retry_learns(serve, failing, status, ours):
    gateway = serve(Rendering())
    gateway.backend.refuse = lambda _: status if len(gateway.backend.rendered) == failing else None
    assert gateway.chat().status == ours
    assert_a_tool_step(gateway)


def test_learning_from_a_slow_backend_ends(serve, monkeypatch):
    monkeypatch.setattr(learnt, "_SECONDS", 0.1)
    gateway = serve(Rendering())
    gateway.backend.pace = 0.05
    assert gateway.chat().status == 503
    asked = len(gateway.backend.rendered)
    time.sleep(0.2)
    assert len(gateway.backend.rendered) <= asked + 1


def test_a_spec_that_cannot_read_its_own_output_stops_the_start(start, tmp_path):
    (tmp_path / "mine.yaml").write_text('extends: qwen2.5\ncall: "<call>$id$name $args</call>"\n')
    with pytest.raises(ConfigError, match=r"(?s)mine.yaml: the spec cannot read its own output.*family check mine"):
        start(config={"family_dirs": [str(tmp_path)]})


def test_a_modelfiles_messages_reach_the_model_once(serve):
    examples = [{"role": "user", "content": "Good morning"}, {"role": "assistant", "content": "And to you"}]
    gateway = serve(Rendering(messages=examples))
    gateway.chat()
    assert [gateway.backend.prompts[0].count(example["content"]) for example in examples] == [1, 1]
