"""No request, however odd, makes the gateway fail."""

import json
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robustness.damage import KEYWORDS, TEXTS, VARIABLES, any_json, damages, odd, seeded
from robustness.rig import ask, scripted
from robustness.samples import SAMPLES, SCHEMA, WITH_SCHEMA
from support.backend import listening
from support.chat import TRACK, Client, hermes, step, tool
from support.gateway import serving

FAMILIES = ["qwen2.5", "qwen3.5", "gemma4", "gpt-oss", "mistral-v13", "llama3", "glm-4.7", "lfm2.5", "deepseek-v3.2"]
MODELS = {
    f"{family}/{kind}/{overflow}": {"backend": kind, "model": "m:latest", "family": family, "on_overflow": overflow}
    for family in FAMILIES
    for kind, overflow in [("ollama", "trim"), ("llama-server", "error")]
}
OUTPUTS = [
    "Done.",
    json.dumps(TRACK[1]),
    hermes(),
    hermes(arguments={"code": 7, "days": "2", "tags": '["new"]'}),
    "<tool_call>\n<function=track>\n<parameter=code>\n7\n</parameter>\n</function>\n</tool_call>",
    '<|tool_call>call:track{code:<|"|>P-7<|"|>,days:1e999}<tool_call|>',
    '[TOOL_CALLS]track[ARGS]{"code": "\\ud800"}',
]

settings_of_a_run = st.tuples(st.sampled_from(list(MODELS)), st.booleans(), st.sampled_from(OUTPUTS))
types = st.sampled_from(["object", "array", "string", "integer", "number", "boolean", "null"])
leaves = st.fixed_dictionaries({}, optional={"type": types | st.lists(types, max_size=3)}) | st.booleans()
references = st.sampled_from(["#", "#/properties/code", "#/$defs/tag", "#/$defs", "#/required", "#none"])


def _grown(inner):
    named = st.dictionaries(st.sampled_from(["code", "days", "tag"]) | st.sampled_from(TEXTS), inner, max_size=2)
    keyword = st.one_of(
        st.tuples(st.sampled_from(["properties", "$defs", "patternProperties"]), named),
        st.tuples(st.sampled_from(["anyOf", "oneOf", "allOf", "prefixItems", "items"]), st.lists(inner, max_size=2)),
        st.tuples(st.sampled_from(["items", "not", "if", "then", "additionalProperties"]), inner),
        st.tuples(st.just("$ref"), references),
        st.tuples(st.just("type"), types),
        st.tuples(st.sampled_from(["enum", "required"]), st.lists(odd, max_size=2)),
        st.tuples(st.sampled_from(KEYWORDS), odd),
    )
    return st.lists(keyword, max_size=3).map(dict)


parts = st.recursive(leaves, _grown, max_leaves=4)
schemas = parts | parts.map(lambda part: SCHEMA | {"properties": {"code": part, "days": part}})
texts = st.sampled_from(TEXTS)
turns = st.one_of(
    st.builds(
        lambda role, text: [{"role": role, "content": text}],
        st.sampled_from(["system", "user", "assistant", "tool"]),
        texts | st.sampled_from([None, [], "word " * 1200]),
    ),
    st.builds(step, texts, texts, texts.filter(bool), any_json),
    st.builds(lambda half: [step("In Oslo.")[half]], st.integers(0, 1)),
)


@pytest.fixture(scope="module")
def gateway():
    with ExitStack() as stack:
        backends = [stack.enter_context(listening(scripted(kind))) for kind in ("ollama", "llama-server")]
        named = {backend.kind: {"kind": backend.kind, "url": backend.url} for backend in backends}
        config = {"backends": named, "defaults": {"context": 8192}, "models": MODELS, "capture": True}
        yield stack.enter_context(Client(stack.enter_context(serving(config)), backends))


def send(gateway, path, body, run, damage=()):
    model, stream, output = run
    for backend in gateway.backend:
        backend.play(output)
        backend.headers.clear()
    body = {"model": model, "stream": stream, **body}
    for each in damage:
        body = each.to(body)
    return ask(gateway, path, body)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_is_served_before_it_is_damaged(gateway, name):
    output = {"forced": hermes(), "structured": json.dumps(TRACK[1])}.get(name, "Done.")
    reply = send(gateway, *SAMPLES[name], (next(iter(MODELS)), False, output))
    assert reply.status_code == 200, reply.text


@seeded(400)
@given(st.sampled_from(list(SAMPLES)), settings_of_a_run, st.lists(damages, min_size=1, max_size=3))
def test_a_damaged_request_is_served_or_refused(gateway, name, run, damage):
    send(gateway, *SAMPLES[name], run, damage)


@seeded(200)
@given(st.sampled_from(list(WITH_SCHEMA)), settings_of_a_run, schemas)
def test_an_odd_schema_is_served_or_refused(gateway, name, run, schema):
    path, make = WITH_SCHEMA[name]
    send(gateway, path, make(schema), run)


@seeded(120)
@given(settings_of_a_run, st.lists(turns, min_size=1, max_size=6), st.sampled_from(["auto", "none", "required"]))
def test_turns_in_any_order_are_served_or_refused(gateway, run, history, choice):
    body = {"messages": [message for turn in history for message in turn], "tools": [tool()], "tool_choice": choice}
    send(gateway, "/v1/chat/completions", body, run)


@seeded(80)
@given(settings_of_a_run, st.dictionaries(st.sampled_from(VARIABLES) | texts, any_json, min_size=1, max_size=2))
def test_odd_template_variables_are_served_or_refused(gateway, run, variables):
    path, body = SAMPLES["chat"]
    send(gateway, path, body | {"chat_template_kwargs": variables}, run)


@seeded(80)
@given(st.sampled_from(list(SAMPLES)), any_json, st.data())
def test_arbitrary_json_is_served_or_refused_as_a_body_and_as_a_field(gateway, name, value, data):
    path, body = SAMPLES[name]
    ask(gateway, path, [value] if value is None else value)
    send(gateway, path, body | {data.draw(st.sampled_from(list(body))): value}, data.draw(settings_of_a_run))
