"""Outside conformance suites, and bodies of every wrong shape, against a gateway on loopback."""

import json
import subprocess
import sys

import pytest

from rawgate.core.errors import InvalidRequest
from rawgate.protocols.base import read_body
from rawgate.protocols.messages import Messages
from rawgate.protocols.responses import Responses
from support.backend import Backend, FakeModel
from support.chat import ASK, PARCEL, hermes

PEOPLE = [{"name": "Ana", "email": "ana@example.com"}]
# Words of a suite's prompt, and what a sound model would write. The first match counts.
ANSWERS = {
    "<tool_response>": "It is mild and clear.",
    "San Francisco": hermes("get_weather", {"location": "San Francisco"}),
    "Tokyo": "\n".join(hermes("get_weather", {"city": city}) for city in ("Paris", "Tokyo")),
    "weather in Paris": hermes("get_weather", {"city": "Paris"}),
    "Lisbon": hermes("get_weather", {"city": "Lisbon"}),
    "Berlin": hermes("create_event", {"title": "Review", "attendees": PEOPLE, "location": {"city": "Berlin"}}),
    "東京": hermes("save_note", {"title": "Grüße", "body": "東京 🚀"}),
    "What time": hermes("get_server_time", {}),
    "9.11": hermes("record_answer", {"answer": "9.9"}),
    "": "Here you are.",
}


class Answering(Backend):
    """It reasons only when asked to: llm-comply 0.5.0 rejects its own spec's `reasoning_summary_text` events."""

    async def _generate(self, request):
        prompt = (await request.json())["prompt"]
        _, _, asked = prompt.rpartition("<|im_start|>user")
        answer = next(text for words, text in ANSWERS.items() if words in asked)
        thinks = "</think>" not in asked and any(words in asked for words in ("your reasoning", "step by step"))
        self.play(f"<think>\nThat is easy.\n</think>\n\n{answer}" if thinks else answer)
        return await super()._generate(request)


@pytest.fixture
def url(start):
    backend = Answering(models={"m:latest": FakeModel(shown={"capabilities": ["completion", "vision"]})})
    return start(backend, family="qwen3", aliases=["gpt-*", "claude-*"]).url + "/v1"


def report_of(module, *arguments):
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env={"PYTHONUTF8": "1"})
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.mark.full
@pytest.mark.parametrize(
    ("suite", "model", "cases"),
    # The suites run their reasoning cases only for these vendors' model names.
    [("openai-chat", "gpt-5", 9), ("open-responses", "gpt-5", 13), ("anthropic", "claude-opus", 9)],
)
def test_llm_comply_passes(url, suite, model, cases):
    report = report_of("llm_comply.cli", "--format", suite, "-u", url, "-k", "none", "-m", model, "--json")
    assert [case["status"] for case in report["results"]] == ["passed"] * cases
    # There is no compaction endpoint.
    advisory = ("compact-response",)
    assert [case for case in report["results"] if "warnings" in case and case["id"] not in advisory] == []


@pytest.mark.full
def test_canitoolcall_probe_passes(url):
    report = report_of("canitoolcall", "probe", "--base-url", url, "--model", "m", "--concurrency", "1", "--json", "-")
    assert [(case["status"], case["warnings"]) for case in report["outcomes"]] == [("pass", [])] * 27


FUNCTION = {"type": "function", "name": "track", "parameters": {"type": "object"}}
TEXT = {"type": "text", "text": "Hi"}
RESPONSES = {
    "instructions": "Be brief.",
    "input": [
        {"role": "user", "content": [TEXT, {"type": "input_image", "image_url": "data:;base64,aGk="}]},
        {"type": "reasoning", "summary": [TEXT], "encrypted_content": "x"},
        {"type": "function_call", "call_id": "a", "namespace": "post", "name": "track", "arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "b", "name": "patch", "input": "x"},
        {"type": "function_call_output", "call_id": "a", "output": [TEXT]},
        {"type": "custom_tool_call_output", "call_id": "b", "output": "Done."},
        {"type": "additional_tools", "tools": [FUNCTION]},
        *ASK,
    ],
    "tools": [
        {"type": "namespace", "name": "post", "description": "Post.", "tools": [FUNCTION]},
        {"type": "custom", "name": "patch", "format": {"syntax": "regex", "definition": "x"}},
    ],
    "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "custom", "name": "patch"}]},
    "text": {"format": {"type": "json_schema", "description": "Any.", "schema": {"type": "object"}}},
    "reasoning": {"effort": "low"},
    "max_output_tokens": 99,
}
MESSAGES = {
    "system": [TEXT],
    "messages": [
        {"role": "user", "content": [{"type": "document", "source": {"type": "content", "content": [TEXT]}}]},
        {"role": "user", "content": [{"type": "image", "source": {"type": "base64", "data": "aGk="}}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "track", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": [TEXT], "is_error": True}]},
        *ASK,
    ],
    "tools": [{"name": "track", "input_schema": PARCEL, "input_examples": [{"code": "P-7"}]}],
    "tool_choice": {"type": "auto"},
    "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": {"type": "object"}}},
    "thinking": {"type": "enabled", "budget_tokens": 50},
    "stop_sequences": ["END"],
    "max_tokens": 99,
}


def misshapen(value):
    """The value with one piece, at any depth, replaced or left out."""
    yield from (None, True, -1, 2**70, "", "x", [], [[]], {}, {"type": {}})
    if isinstance(value, dict):
        for key, child in value.items():
            yield {name: kept for name, kept in value.items() if name != key}
            yield from (value | {key: wrong} for wrong in misshapen(child))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from ([*value[:index], wrong, *value[index + 1 :]] for wrong in misshapen(child))


@pytest.mark.parametrize(("protocol", "fields"), [(Responses, RESPONSES), (Messages, MESSAGES)])
def test_a_malformed_body_is_decoded_or_refused_with_the_field_at_fault(protocol, fields):
    params = []
    for body in misshapen({"model": "m", **fields}):
        try:
            protocol(read_body(json.dumps(body).encode()))
        except InvalidRequest as error:
            params += [error.param] if isinstance(body, dict) else []
    assert len(params) > 300 and all(params)


@pytest.mark.full
@pytest.mark.parametrize(
    ("path", "fields"), [("responses", RESPONSES), ("messages", MESSAGES), ("messages/count_tokens", MESSAGES)]
)
def test_no_malformed_body_is_a_server_error(start, path, fields):
    gateway, sound = start(), {"model": "m", **fields}
    gateway.backend.play("{}")
    assert gateway.post(f"/v1/{path}", json=sound).status_code == 200
    for body in misshapen(sound):
        response = gateway.post(f"/v1/{path}", content=json.dumps(body), headers={"content-type": "application/json"})
        assert response.status_code < 500, (body, response.text)
