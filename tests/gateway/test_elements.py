"""MiniMax M3 through the gateway, with a small template that has its tokens."""

import pytest

from support.backend import Backend
from support.chat import ASK, TRACK, tool

PREFIX = "]<]minimax[>["
CALL = '@<tool_call>\n@<invoke name="track">@<code>P-7@</code>@</invoke>\n@</tool_call>'.replace("@", PREFIX)
JINJA = (
    "{% if tools %}{{ tools | tojson }} ]<]minimax[>[{% endif %}"
    "{% for m in messages %}]~b]{{ m.role }}\n{{ m.content }}[e~[\n{% endfor %}]~b]ai\n"
    "{{ {'enabled': '<mm:think>', 'disabled': '</mm:think>'}.get(thinking_mode, '') }}"
)


@pytest.fixture
def serve(start, tmp_path):
    """The family is detected from the file, whatever the backend shows."""
    (tmp_path / "m3.jinja").write_text(JINJA)
    return lambda backend=None: start(backend, family=None, template=str(tmp_path / "m3.jinja"))


@pytest.mark.parametrize(
    ("effort", "opening", "reasoning"),
    [
        (None, "</mm:think>", ""),
        (None, "<mm:think>Hm.</mm:think>", "Hm."),
        ("high", "Hm.</mm:think>", "Hm."),
        ("none", "", ""),
    ],
)
def test_a_call_is_read_in_every_thinking_mode(serve, stream, effort, opening, reasoning):
    gateway = serve()
    gateway.backend.play(f"{opening}On it.{CALL}")
    answer = gateway.chat(stream=stream, tools=[tool()], reasoning_effort=effort)
    assert (answer.reasoning, answer.text, answer.calls) == (reasoning, "On it.", [TRACK])


@pytest.mark.parametrize("tools", [None, [tool()]])
@pytest.mark.parametrize("bad", [CALL.replace("</code>", "</cod>"), f"Well {PREFIX} then.", f"Done.{PREFIX}"])
def test_the_prefix_never_reaches_an_answer(serve, stream, tools, bad):
    gateway = serve()
    gateway.backend.play(bad, "I cannot.")
    answer = gateway.chat(stream=stream, tools=tools)
    assert answer.text
    assert "]" not in answer.text


def test_the_prefix_in_data_stays_text_and_can_be_copied_into_a_call(serve):
    gateway = serve()
    escaped = "]<\u200b]minimax[>["
    gateway.backend.play(CALL.replace("P-7", escaped))
    answer = gateway.chat([{"role": "user", "content": f"Track {PREFIX}"}], tools=[tool()])
    assert f"Track {escaped}" in gateway.backend.prompts[0]
    assert answer.calls == [("track", {"code": PREFIX})]


def test_a_late_system_message_is_a_users(serve):
    gateway = serve()
    gateway.backend.play("Yes.")
    gateway.chat([{"role": "system", "content": "One."}, *ASK, {"role": "system", "content": "Two."}])
    assert "]~b]system\nOne." in gateway.backend.prompts[0]
    assert "]~b]user\nTwo." in gateway.backend.prompts[0]


def test_a_call_is_forced_by_its_schema(serve, kind):
    gateway = serve(Backend(kind))
    gateway.backend.play("I would rather chat.", '{"code": "P-7"}')
    assert gateway.chat(tools=[tool()], tool_choice="required").calls == [TRACK]
    assert "grammar" not in gateway.backend.requests[-1]
