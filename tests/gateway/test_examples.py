import json
import subprocess
import sys

import pytest

from rawgate.core.errors import ConfigError
from support.chat import hermes, step, tool

TOOLS = [tool(), tool("ship"), tool("weigh")]
HEADING = "Similar requests were solved with these tools, in order:"


def task(number, prompt, *names):
    calls = [{"name": name, "arguments": {"code": "SECRET-4711"}} for name in names]
    return {"id": number, "prompt": prompt, "tools": [*TOOLS, tool("burn")], "expect": {"calls": calls}}


@pytest.fixture
def examples(tmp_path):
    tasks = [
        task(1, "Where is Ann's parcel?", "track"),
        task(2, "Send Ann's heavy box abroad.", "weigh", "ship"),
        task(3, "Send the heavy box to the furnace.", "burn"),
        task(4, "Thanks a lot!"),
    ]
    path = tmp_path / "good.jsonl"
    path.write_text("\n".join(map(json.dumps, tasks)))
    return str(path)


def user(text):
    return {"role": "user", "content": text}


def prompt_for(gateway, *messages, **fields):
    gateway.backend.play("Done.")
    assert gateway.chat(list(messages), **{"tools": TOOLS} | fields).status == 200
    return gateway.backend.prompts[0]


def test_only_the_names_of_offered_tools_are_shown(start, examples):
    prompt = prompt_for(start(examples=examples), user("Send my heavy box."))
    assert f"Send my heavy box.\n\n{HEADING}\n- weigh, ship<|im_end|>" in prompt
    assert not any(word in prompt for word in ("Ann", "SECRET", "burn"))


def test_later_steps_and_turns_extend_the_prompt(start, examples):
    gateway = start(examples=examples)
    history = [user("Where is my parcel?")]
    prompts = [prompt_for(gateway, *history)]
    for more in (step("In Faro."), [{"role": "assistant", "content": "In Faro."}, user("Send a heavy box.")]):
        history += more
        prompts.append(prompt_for(gateway, *history))
    assert prompts[2].startswith(prompts[1]) and prompts[1].startswith(prompts[0])
    assert [prompt.count(HEADING) for prompt in prompts] == [1, 1, 2]


def test_examples_take_a_bounded_share_of_the_window_and_the_last_turn_has_its_own(start, examples):
    turn = [user("Where is it?"), {"role": "assistant", "content": "Here."}]
    prompt = prompt_for(start(examples=examples, context=4096), *turn * 30, user("Send a heavy box."))
    assert 1 < prompt.count(HEADING) <= 10
    assert "- weigh, ship" in prompt


@pytest.mark.parametrize(
    ("question", "fields"),
    [
        ("Thanks!", {}),
        ("Zebra.", {}),
        ("Where is it?", {"tools": None}),
        ("Where is it?", {"rawgate": {"examples": []}}),
    ],
)
def test_nothing_is_shown(start, examples, question, fields):
    assert HEADING not in prompt_for(start(examples=examples), user(question), **fields)


@pytest.mark.parametrize("value", ["SECRET-4711", "weigh"])
def test_an_example_is_no_source(start, examples, value):
    gateway = start(examples=examples, deny=[{"tool": "ship", "arguments": {"code": {"$source": "none"}}}])
    gateway.backend.play(hermes("ship", {"code": value}))
    assert gateway.chat([user("Send my heavy box.")], tools=TOOLS).code == "call_denied"


@pytest.mark.parametrize(("text", "message"), [("id: 1", "prompt"), (json.dumps(task(1, "Hi.")), "expects a call")])
def test_a_file_without_examples_stops_the_start(start, tmp_path, text, message):
    (tmp_path / "suite").write_text(text)
    with pytest.raises(ConfigError, match=message):
        start(examples=str(tmp_path / "suite"))


def test_render_shows_them_too(examples, tmp_path):
    (tmp_path / "config").write_text(json.dumps({"defaults": {"family": "qwen2.5", "examples": examples}}))
    request = json.dumps({"model": "m", "messages": [user("Where is it?")], "tools": TOOLS})
    command = [sys.executable, "-m", "rawgate", "render", "-", "--config", tmp_path / "config"]
    assert "in order:\n- track" in subprocess.run(command, input=request, capture_output=True, text=True).stdout
