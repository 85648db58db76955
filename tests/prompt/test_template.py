import pytest

from prompt.histories import assistant, call, request, result, user
from rawgate.core.errors import ConfigError, InvalidRequest
from rawgate.core.request import Tool
from rawgate.families.library import Library
from rawgate.families.spec import Family
from rawgate.prompt.template import Template
from rawgate.prompt.thinking import is_thinking

HELLO = request(user("Hi"))


def third_party(source, **spec):
    return Template.from_source(Family(name="x", **spec), source, "theirs.jinja", "<s>", "</s>")


def from_folder(folder, files):
    for name, source in files.items():
        (folder / name).write_text(source)
    return Template.load(Family(name="x", template=str(folder / next(iter(files)))))


def test_a_third_party_template_gets_what_transformers_gives():
    source = (
        "{{ bos_token }}{{ tools }}\n  {% for m in messages[1:] %}\n"
        "{% generation %}{{ m | tojson }}{% endgeneration %}{% break %}{% endfor %}{{ eos_token }}"
    )
    history = request(user("Hi"), assistant("", call("f", "1", z="<é>", a=1), reasoning="r"), result("ok"))
    assert third_party(source).render(history) == (
        '<s>None\n{"role": "assistant", "content": "", "reasoning_content": "r", "thinking": "r", "tool_calls": '
        '[{"id": "1", "type": "function", "function": {"name": "f", "arguments": {"z": "<é>", "a": 1}}}]}</s>'
    )


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{{ 1 + messages[0].content }}", "TypeError"),
        ("{{ messages.append(1) }}", "unsafe"),
    ],
)
def test_a_failing_template_is_named_with_the_cause(source, cause):
    with pytest.raises(InvalidRequest, match=f"theirs.jinja.*{cause}"):
        third_party(source).render(HELLO)


def test_template_kwargs_cannot_replace_the_conversation_or_our_functions():
    kwargs = dict.fromkeys(("messages", "tools", "strftime_now", "range", "bos_token", "mood"), "mine")
    source = "{{ messages[0].content }} {{ tools[0].function.name }} {{ strftime_now('%%') }} {{ range(2)[1] }} "
    history = request(user("Hi"), tools=(Tool("f"),), template_kwargs=kwargs)
    assert third_party(source + "{{ bos_token }} {{ mood }}").render(history) == "Hi f % 1 <s> mine"


@pytest.mark.parametrize(
    ("fields", "seen"),
    [
        ({}, "|"),
        ({"thinking": True}, "True|"),
        ({"reasoning_effort": "high"}, "True|xhigh"),
        ({"reasoning_effort": "xhigh"}, "True|xhigh"),
        ({"reasoning_effort": "heroic"}, "True|"),
        ({"reasoning_effort": "none"}, "False|"),
        ({"template_kwargs": {"reasoning_effort": "high"}}, "True|xhigh"),
        ({"reasoning_effort": "high", "template_kwargs": {"enable_thinking": "false"}}, "False|"),
    ],
)
def test_thinking_controls_reach_the_template_in_the_familys_words(fields, seen):
    source = "{{ think }}|{{ reasoning_effort }}"
    template = third_party(source, thinks="on_request", thinking_switch="think", efforts={"high": "xhigh"})
    assert template.render(request(user("Hi"), **fields)) == seen


@pytest.mark.parametrize(
    ("thinks", "expected"),
    [
        ("never", [False, False, False]),
        ("on_request", [False, True, False]),
        ("by_default", [True, True, False]),
        ("always", [True, True, True]),
    ],
)
def test_the_family_decides_how_far_the_caller_controls_thinking(thinks, expected):
    family = Family(name="x", thinks=thinks)
    assert [is_thinking(family, request(thinking=wish)) for wish in (None, True, False)] == expected


@pytest.mark.parametrize(
    ("name", "fields", "seen"),
    [
        ("minimax-m3", {}, ""),
        ("minimax-m3", {"thinking": True}, "enabled"),
        ("minimax-m3", {"reasoning_effort": "none"}, "disabled"),
        ("minimax-m3", {"template_kwargs": {"enable_thinking": False}}, "disabled"),
        ("minimax-m3", {"template_kwargs": {"thinking_mode": False}}, "disabled"),
        ("minimax-m3", {"thinking": False, "template_kwargs": {"thinking_mode": "adaptive"}}, "adaptive"),
        ("kimi-k3", {"reasoning_effort": "none"}, "False"),
        ("kimi-k3", {"reasoning_effort": "medium"}, "True high"),
        ("kimi-k3", {"reasoning_effort": "max"}, "True max"),
        ("kimi-k3", {"reasoning_effort": "high", "template_kwargs": {"thinking_effort": "low"}}, "True low"),
    ],
)
def test_a_switch_may_take_words_and_an_effort_may_have_another_name(name, fields, seen):
    source = "{{ thinking_mode }}{{ thinking }} {{ thinking_effort }}"
    template = Template.from_source(Library()[name], source, "theirs.jinja")
    assert template.render(request(user("Hi"), **fields)).strip() == seen


def test_a_switch_that_is_not_a_boolean_is_refused():
    with pytest.raises(InvalidRequest, match="enable_thinking` must be true or false"):
        third_party("").render(request(template_kwargs={"enable_thinking": "maybe"}))


def test_a_users_template_can_import_our_macros_and_its_neighbours(tmp_path):
    main = '{% import "macros.jinja" as m %}{{ m.paragraphs("a", turns[0].text) }}{% include "end.jinja" %}'
    assert from_folder(tmp_path, {"mine.jinja": main, "end.jinja": "!"}).render(HELLO) == "a\n\nHi!"


def test_a_users_template_can_extend_the_built_in_one_of_its_name(tmp_path):
    source = '{% extends "chatml.jinja" %}{% block reply_start %}Sure{% endblock %}'
    prompt = from_folder(tmp_path, {"chatml.jinja": source}).render(HELLO)
    assert prompt == "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nSure"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.jinja": "\n{% if %}"}, "a.jinja, line 2"),
        ({"a.jinja": "{{ 1 | nope }}"}, "nope"),
        ({"a.jinja": '{% include "b.jinja" %}'}, "no template `b.jinja`"),
        ({"a.jinja": '{% include "b.jinja" %}', "b.jinja": "{% if %}"}, "b.jinja, line 1"),
        ({"a.jinja": '{% include "b.jinja" %}', "b.jinja": '{% include "a.jinja" %}'}, "in turn"),
    ],
)
def test_a_bad_template_file_fails_at_load(tmp_path, files, message):
    with pytest.raises(ConfigError, match=message):
        from_folder(tmp_path, files)


def test_a_missing_template_fails_at_load(tmp_path):
    with pytest.raises(ConfigError, match="does not exist"):
        Template.load(Family(name="x", template=str(tmp_path / "gone.jinja")))
    with pytest.raises(ConfigError, match="no template of its own"):
        Template.load(Family(name="x"))
