from pathlib import Path

import pytest

from rawgate.checking import reading
from rawgate.core.events import Text
from rawgate.families.library import Library

SPEC, TEMPLATE, CASES = (Path(f"families/mine{suffix}") for suffix in (".yaml", ".jinja", ".cases.yaml"))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.fixture
def check(rawgate):
    assert rawgate("family", "new", "mine").code == 0
    return lambda *more: rawgate("family", "check", "mine", *more)


@pytest.mark.full
def test_every_built_in_family_passes(rawgate):
    run = rawgate("family", "check", "--all")
    assert (run.code, run.out.splitlines()[-1]) == (0, f"Passed: all {len(Library())} families"), run.out


def test_a_new_family_passes_every_check_as_it_is(check):
    run = check()
    assert run.code == 0
    assert [line.split()[0] for line in run.out.splitlines()[1:-1]] == ["ok"] * 7


@pytest.mark.parametrize("parent", ["qwen3.5", "gpt-oss", "mistral-nemo", "command-a"])
def test_a_new_variant_passes_as_it_is(rawgate, parent):
    assert rawgate("family", "new", "mine", "--extends", parent, "--dir", "a/b").code == 0
    run = rawgate("family", "check", "mine", "--dir", "a/b")
    assert run.code == 0 and "ok    cases" in run.out, run.out


def test_a_built_in_family_is_amended_only_on_purpose(rawgate):
    assert "--extends qwen3" in rawgate("family", "new", "qwen3").err
    assert rawgate("family", "new", "qwen3", "--extends", "qwen3").code == 0
    assert rawgate("family", "check", "qwen3").code == 0


def test_new_writes_nothing_if_any_of_its_files_exists(rawgate):
    CASES.parent.mkdir()
    CASES.write_text("mine")
    run = rawgate("family", "new", "mine")
    assert run.code == 2 and "mine.cases.yaml exists already" in run.err
    assert (list(CASES.parent.iterdir()), CASES.read_text()) == ([CASES], "mine")


@pytest.mark.parametrize("name", ["../up", "a b", "x.cases", "x.yaml"])
def test_new_refuses_a_name_that_cannot_be_a_specs(rawgate, name):
    assert "cannot name a family" in rawgate("family", "new", name).err
    assert not list(Path().iterdir())


def test_list_shows_a_configs_families_beside_the_built_in_ones(rawgate):
    Path("c.yaml").write_text("family_dirs: [ours]")
    rawgate("family", "new", "mine", "--config", "c.yaml")
    rows = {line.split()[0]: line for line in rawgate("family", "list", "--config", "c.yaml").out.splitlines()[1:]}
    assert rows.keys() == {*Library(), "mine"}
    assert rows["mine"].endswith("ours/mine.yaml") and rows["qwen3"].endswith("built in")


def test_an_unknown_family_gets_a_suggestion(rawgate):
    assert "Did you mean `gemma4`?" in rawgate("family", "check", "gemma-4").err


def test_a_wrong_case_is_shown_as_a_diff(check):
    edit(CASES, '{"city": "Lima"}', '{"city": "Quito"}')
    run = check()
    assert run.code == 1 and "FAIL  cases: two calls" in run.out
    assert '-call: get_weather {"city": "Quito"}\n        +call: get_weather {"city": "Lima"}' in run.out


@pytest.mark.parametrize(
    ("path", "old", "new", "failure"),
    [
        (CASES, "    text:", "    txt:", "unknown key `txt`"),
        (TEMPLATE, "{%- endif %}", "", "not a valid Jinja template"),
        (TEMPLATE, '"<tool_call>\\n" ~', '"<call>\\n" ~', "template round trip: one call"),
        (TEMPLATE, "call.arguments}", "{}}", "template round trip: values of every type"),
        (SPEC, 'stop: ["<|im_end|>"]', 'stop: ["<|eot|>"]', "does not end the turn with any word under `stop`"),
        (TEMPLATE, "in turn.results", "in turn.results[:1]", "nothing dropped: the template drops parallel calls"),
        (TEMPLATE, "~ turn.text }}", "~ (turn.text if not turn.calls) }}", "drops text beside calls"),
        (TEMPLATE, "result.text", "raise_exception('no')", "raises on tool results (no)"),
        (TEMPLATE, "(system, ", "(system, turns | length | string, ", "prefix stability: a tool step changes"),
        (TEMPLATE, "result.text", "(result.text if turn.current)", "prefix stability: a new user message changes"),
    ],
)
def test_a_fault_fails_the_check_that_looks_for_it(check, path, old, new, failure):
    edit(path, old, new)
    run = check()
    assert run.code == 1
    assert any(line.startswith("  FAIL") and failure in line for line in run.out.splitlines()), run.out


def test_a_format_whose_calls_have_no_end_fails_at_a_cut_point(check):
    SPEC.write_text('call: "<call=$name>$args"\narguments: {codec: tagged, pair: "<arg=$key>$value</arg>"}')
    assert "FAIL  cut points: one call" in check().out


def test_a_spec_that_cannot_read_its_own_calls_fails(check):
    SPEC.write_text('call: "<call>$name$args</call>"\nno_call: x\nreasoning: "<call>$text</call>"')
    assert "FAIL  spec round trip: one call" in check().out


def test_a_parser_that_depends_on_chunking_fails(check, monkeypatch):
    class Fickle(reading.Parser):
        def feed(self, text):
            return [Text(text)] if text == "<" else super().feed(text)

    monkeypatch.setattr(reading, "Parser", Fickle)
    run = check()
    assert "FAIL  chunking: one call" in run.out and "ok    cases" in run.out


@pytest.mark.parametrize(
    ("parent", "note"),
    [("qwen3", "removes earlier reasoning"), ("mistral-nemo", "move to the latest"), ("gemma4", "generation prompt")],
)
def test_instability_that_is_part_of_a_format_is_a_note_under_any_name(rawgate, parent, note):
    rawgate("family", "new", "mine", "--extends", parent)
    run = rawgate("family", "check", "mine")
    assert run.code == 0 and any(line.startswith("  note") and note in line for line in run.out.splitlines())


def test_a_spec_alone_is_checked_with_the_models_template(check):
    edit(SPEC, "template: mine.jinja\n", "")
    assert "skip  nothing dropped" in check().out
    Path("own.jinja").write_text("{% for m in messages %}{{ m.content }}<|im_end|>{% endfor %}")
    assert "FAIL  nothing dropped: the template drops tool definitions" in check("--template", "own.jinja").out
