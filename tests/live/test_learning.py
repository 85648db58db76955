"""Models of no known family, on real servers and with no `family:` in the config."""

import json

import pytest

from live.ggufs import scripted
from live.rig import Served, ask, run_llama_server
from support.chat import ASK, TRACK, hermes, step, tool

pytestmark = pytest.mark.full

GO = """{{- if or .System .Tools }}<|rules|>{{ .System }}{{ range .Tools }}
{{ .Function }}{{ end }}<|over|>{{ end }}
{{- range .Messages }}
{{- if eq .Role "user" }}<|human|>{{ .Content }}<|over|>
{{- else if eq .Role "tool" }}<|found|>{{ .Content }}<|over|>
{{- else if eq .Role "assistant" }}<|robot|>{{ .Content }}
{{- range .ToolCalls }}<use>{{ .Function.Name }} {{ .Function.Arguments }}</use>{{ end }}<|over|>
{{- end }}
{{- end }}<|robot|>"""
GO_WITHOUT_TOOLS = "{{ if .System }}<|rules|>{{ .System }}<|over|>{{ end }}<|human|>{{ .Prompt }}<|over|><|robot|>{{ .Response }}<|over|>"  # noqa: E501
JINJA = """{%- if tools %}<|rules|>{{ tools | tojson }}<|over|>{% endif %}
{%- for message in messages %}<|{{ message.role }}|>{{ message.content }}
{%- for call in message.tool_calls or [] %}<use>{{ call.function.name }} {{ call.function.arguments | tojson }}</use>
{%- endfor %}<|over|>
{%- endfor %}<|assistant|>"""
FRAMES = ["<|rules|>", "<|human|>", "<|found|>", "<|robot|>", "<|over|>"]


@pytest.fixture(scope="module")
def user_of_tags(gguf, tmp_path_factory):
    script = ["<use>", 'track {"code": "P-7"}', "</use>"]
    return scripted(gguf, tmp_path_factory.mktemp("tags") / "tags.gguf", script, FRAMES)


@pytest.fixture(scope="module")
def follower(gguf, tmp_path_factory):
    """It calls as rawgate's own instructions say."""
    return scripted(gguf, tmp_path_factory.mktemp("follower") / "follower.gguf", [hermes()], FRAMES)


def finish_a_tool_step(served, caplog):
    with caplog.at_level("INFO", "rawgate"), served.gateway() as client:
        first = ask(client, ASK, tools=[tool()])
        second = ask(client, [*ASK, *step("It is in Oslo. " * 20)], tools=[tool()])
    [call] = first.choices[0].message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == TRACK
    assert second.usage.prompt_tokens > first.usage.prompt_tokens + 100
    assert caplog.text.count("family was learnt") == 1


def test_a_go_templates_own_call_format_is_learnt(ollama, user_of_tags, caplog):
    name = ollama.create("stranger", user_of_tags, f'TEMPLATE """{GO}"""')
    finish_a_tool_step(Served("ollama", ollama.url, name), caplog)


def test_a_go_template_without_tools_gets_calls_and_results(ollama, follower, caplog):
    name = ollama.create("talker", follower, f'TEMPLATE """{GO_WITHOUT_TOOLS}"""')
    finish_a_tool_step(Served("ollama", ollama.url, name), caplog)


def test_llama_servers_jinja_is_learnt(user_of_tags, tmp_path, caplog):
    (tmp_path / "own.jinja").write_text(JINJA)
    with run_llama_server(user_of_tags, "--jinja", "--chat-template-file", str(tmp_path / "own.jinja")) as served:
        finish_a_tool_step(served, caplog)


def test_a_template_that_is_compiled_into_llama_server_is_learnt_from_its_prompts(follower, caplog):
    with run_llama_server(follower, "--no-jinja", "--chat-template", "command-r") as served:
        finish_a_tool_step(served, caplog)
