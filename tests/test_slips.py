"""A slip in a config, a spec or a suite gets the clean file's meaning, or a refusal that names its line."""

import re
from operator import attrgetter

import pytest

from rawgate.checking.cases import load_cases
from rawgate.config import load
from rawgate.core.errors import ConfigError
from rawgate.families.library import Library
from rawgate.suites import loading as suite

FIRST_LINE = "# blåbær 🫐\n"  # so that bytes and characters differ


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="c.yaml"):
        (tmp_path / name).write_text(FIRST_LINE + text, "utf-8")
        return tmp_path / name

    return saved


def refusal(read, *arguments):
    with pytest.raises(ConfigError) as caught:
        read(*arguments)
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("max_tokens: 0600", "max_tokens", 600),
        ("max_tokens: 0800", "max_tokens", 800),
        ("max_tokens: 1e3", "max_tokens", 1000),
        ("max_tokens: 1_000", "max_tokens", 1000),
        ("sampling: {temperature: .70}", "sampling.temperature", 0.7),
        ("sampling: {repeat_penalty: 1.100}", "sampling.repeat_penalty", 1.1),
        ("sampling: {seed: 0x2A}", "sampling.seed", 42),
        ("keep_alive: -1", "keep_alive", -1),
        ("thinking: off", "thinking", False),
        ("tool_search: Yes", "tool_search", True),
        ("model: 3.10", "model", "3.10"),
        ("model: 1:30", "model", "1:30"),
        ("model: !!str true", "model", "true"),
        ("aliases: [no, on, 1e3, 007, 2025-01-31]", "aliases", ("no", "on", "1e3", "007", "2025-01-31")),
        ("requires: {on: [off]}", "requires", {"on": ("off",)}),
        ("approve: ['Send Mail', 'mcp__git.*', 'v[0-9]']", "approve", ("Send Mail", "mcp__git.*", "v[0-9]")),
        ("<<: {model: 3.10}", "model", "3.10"),
        ("sampling: {top_k: , top_p:  }", "sampling.top_k", None),
        ("context:", "context", None),
    ],
)
def test_a_value_is_read_by_the_type_of_its_key(saved, text, key, value):
    assert attrgetter(key)(load(saved(f"defaults:\n  {text}")).defaults) == value


def test_names_and_secrets_keep_their_spelling(saved):
    config = load(saved("models: {3.10: {}, 3.1: {}, no, qwen3:8b, 010: }\napi_keys: [0123, 1e5, pa$word, 5%off%x]"))
    assert list(config.models) == ["3.10", "3.1", "no", "qwen3:8b", "010"]
    assert config.api_keys == ("0123", "1e5", "pa$word", "5%off%x")


@pytest.mark.parametrize(
    "text",
    [
        "m: {model: a, context:32768}",
        "m: {model: a, context: 32,768}",
        "m: {sampling: {temperature: 0,7}}",
        "m: {keep_reasoning}",
        "m: {model: a, context: 32.000}",
        "m: {timeout_seconds: 1:30}",
        "m: {keep_alive: 1:30}",
        "m: {context: 1, context: 2}",
        "m: {contxt: 1}",
        "m: {model: !secret name}",
        "m: {model: &name }",
        "m: {requires: {'a, b': [c]}}",
        "m: {requires: {a: ['b, c']}}",
        "m: {keys: ['a, b']}",
        "m: {backend: 'local, spare'}",
        "m: {sampling:{top_k: 5}}",
        "m: {deny: [{tool: 'a;b'}]}",
        "m: {deny: [{tool: a, arguments: {country: NO}}]}",
        "m: {deny: [{tool: a, arguments: {amount: {$above: 1,000}}}]}",
        "m: {deny: [{tool: a, arguments: {amount: {$above: }}}]}",
        "3.10: {context: lots}",
    ],
)
def test_a_slip_in_an_entry_names_its_line(saved, text):
    assert "c.yaml, line 4: " in refusal(load, saved(f"models:\n  other: {{}}\n  {text}\ncapture: true"))


@pytest.mark.parametrize("key", ["approve", "deny", "tools", "must_call", "polling_tools", "aliases"])
@pytest.mark.parametrize(
    "item", ["a_*, b_*", "'a_*, b_*'", "a,b", "a; b", "a|b", "a b", "'a_* b_*'", "a\n      - b", "“a_*”", "|\n      a"]
)
def test_several_patterns_in_one_item_are_refused(saved, key, item):
    message = refusal(load, saved(f"defaults:\n  {key}:\n    - first\n    - {item}\n"))
    assert f"line 5: `defaults.{key}[1]`: expected one name or pattern" in message


@pytest.mark.parametrize("reference", ["$KEY", "$key", "%KEY%", "$env:KEY", "$(KEY)", "${KEY:-x}", "{{KEY}}", "a-$KEY"])
@pytest.mark.parametrize(
    "place",
    [
        "api_keys: ['@']",
        "api_keys: [{name: a, key: '@'}]",
        "backends: {a: {url: box, api_key: '@'}}",
        "traces: {endpoint: box, headers: {authorization: 'Bearer @'}}",
        "approval_webhook: 'https://box/hook/@'",
    ],
)
def test_a_variable_in_another_notation_is_not_taken_for_the_secret(saved, place, reference):
    message = refusal(load, saved(place.replace("@", reference)))
    assert re.search(r'line 2: .* as "\$\{NAME\}"', message)
    assert reference not in message


def test_a_secret_from_the_environment_may_look_like_anything(saved, monkeypatch):
    monkeypatch.setenv("KEY", "$ecret")
    config = load(saved("api_keys: ['${KEY}']\napproval_webhook: https://box/%C3%A9/%D0%B0"))
    assert config.api_keys == ("$ecret",)


def test_a_secret_that_lacks_its_space_is_not_repeated(saved):
    assert "hunter2" not in refusal(load, saved("backends: {a: {url: box, api_key:hunter2}}"))


def test_a_setting_that_slipped_out_of_its_entry_is_no_model(saved):
    assert "line 2: `models`: a key" in refusal(load, saved("models: {m: {model: a}, context:32768}"))


def test_the_arguments_of_a_rule_are_read_as_they_stand(saved):
    arguments = "{line: {$contains: $HOME}, cc: {$equals: null}, zip: 0150, amount: {$above: 1_000}}"
    [rule] = load(saved(f"defaults: {{deny: [{{tool: a, arguments: {arguments}}}]}}")).defaults.deny
    assert list(rule.arguments.values()) == [{"$contains": "$HOME"}, {"$equals": None}, "0150", {"$above": 1000}]


def test_a_second_document_is_refused(saved):
    assert "line 4: a second document" in refusal(load, saved("capture: true\n---\napi_keys: [a]"))


@pytest.mark.parametrize(("spec", "cases"), [("YAML", "cases.YAML"), ("yml", "cases.yaml"), ("yaml", "Cases.Yml")])
def test_a_spec_and_its_cases_are_found_under_any_suffix(saved, tmp_path, spec, cases):
    path = saved("extends: qwen2.5", f"acme.{spec}")
    saved("cases: [{name: 1.10, output: 007, text: 007}]", f"acme.{cases}")
    (tmp_path / "._acme.yaml").write_bytes(b"\0\5\x16\7")
    [sample] = load_cases(Library([tmp_path])["acme"], path)
    assert sample.output == "007"


def test_two_specs_of_one_name_in_a_folder_are_refused(saved, tmp_path):
    saved("extends: qwen2.5", "acme.yaml")
    saved("extends: qwen3", "acme.yml")
    assert "acme.yaml in the same folder" in refusal(Library, [tmp_path])


def test_a_spec_keeps_its_names_and_its_truths(saved, tmp_path):
    saved("extends: qwen2.5", "3.10.yaml")
    saved("extends: 3.10\nefforts: {none: off}\nvariables: {terse: no, year: 2025-01-31}", "acme.yaml")
    family = Library([tmp_path])["acme"]
    assert family.efforts == {"none": "off"}
    assert (family.variables["terse"], family.variables["year"]) == (False, "2025-01-31")


@pytest.mark.parametrize("text", ["sampling: {temperature: 0,7}", "stop:\n- <|end|>, <|eot|>", "thinks: sometimes"])
def test_a_slip_in_a_spec_names_its_line(saved, tmp_path, text):
    saved(f"extends: qwen2.5\n{text}", "acme.yaml")
    assert f"acme.yaml, line {3 + text.count(chr(10))}: " in refusal(Library, [tmp_path])


def test_a_suite_is_read_by_its_types_too(saved):
    [task] = suite.load(saved("id: 3.10\nprompt: a\nmax_steps: 010\nexpect: {answer: NO, ordered: yes}"))
    assert (task.id, task.max_steps, task.expect.answer, task.expect.ordered) == ("3.10", 10, "NO", True)


@pytest.mark.parametrize(
    "text",
    ["request: {temperature: 0,7}", "request: {max_tokens:200}", "tools: [{name: a, parameters: {title: To, or cc}}]"],
)
def test_a_slip_in_a_suite_names_its_line(saved, text):
    assert "line 3: " in refusal(suite.load, saved(f"id: a\n{text}\nprompt: a\nexpect: {{answer: b}}"))
