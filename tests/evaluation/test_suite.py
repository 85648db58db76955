import pytest

from rawgate.core.errors import ConfigError
from rawgate.suites.loading import load

YAML = """\
defaults:
  request: {temperature: 0}
  tools:
    - name: weather
tasks:
  - id: one
    prompt: Tromsø?
    expect:
      calls:
        - name: weather
          arguments: {country: NO}
"""
LINE = (
    '{"id": "one", "messages": [{"role": "user", "content": "Tromsø?"}], "request": {"temperature": 0},'
    ' "tools": [{"type": "function", "function": {"name": "weather"}}],'
    ' "expect": {"calls": [{"name": "weather", "arguments": {"country": "NO"}}]}}\n'
)


@pytest.fixture
def read(tmp_path):
    def read(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return load(tmp_path / name)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n \n"])
def test_both_forms_give_the_same_task_however_they_were_saved(read, encoding, ending):
    plain = read("plain.jsonl", LINE)
    assert read("s.yaml", YAML.replace("\n", ending), encoding) == plain
    assert read("s.jsonl", ending + LINE.replace("\n", ending), encoding) == plain


def test_yaml_keeps_dates_times_and_codes_as_text(read):
    [task] = read("s.yaml", YAML.replace("NO", "[2027-01-31, 12:30, 007, on, 1e3, '5', 5, True, null]"))
    assert task.expect.calls[0].arguments["country"] == ["2027-01-31", "12:30", "007", "on", 1000, "5", 5, True, None]


def test_a_task_can_be_merged_from_another_or_appended_as_a_document(read):
    text = "- &a {id: a, prompt: Hi, expect: {calls: []}}\n- {<<: *a, id: 2}\n---\n" + YAML
    assert [(task.id, len(task.tools)) for task in read("s.yaml", text)] == [("a", 0), ("2", 0), ("one", 1)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("prompt", "promt", "line 7: `tasks[0].promt`: unknown key. Did you mean `prompt`?"),
        ("arguments", "argument", "line 11: `tasks[0].expect.calls[0].argument`: unknown key. Did you mean"),
        ("        - name: weather", "        - name: wether", "line 10: `tasks[0].expect.calls[0].name`: the task"),
        ("NO", "{$lik: x}", "line 11: `tasks[0].expect.calls[0].arguments.country.$lik`: unknown test"),
        ("NO", "{$regex: '('}", "line 11: `tasks[0].expect.calls[0].arguments.country.$regex`: not a regular"),
        ("temperature: 0", "stream: true", "line 2: `defaults.request.stream`: cannot be set"),
        ("    - name: weather\nt", "    - nme: weather\nt", "line 4: `defaults.tools[0].name`: a tool needs a name"),
        ("id: one", "tags: x", "line 6: `tasks[0].id`: is missing"),
        ("id: one", "id: one\n    max_steps: 0", "line 7: `tasks[0].max_steps`: Expected `int` >= 1"),
        ("id: one", "id: one\n    id: two", "line 7: `tasks[0].id`: is given twice"),
        ("prompt: Tromsø?", "messages: [{role: usr, content: x}]", "line 7: `tasks[0].messages[0].role`: not a role"),
        ("      calls:", "      answer: x\n      calls:", "line 11: `tasks[0].expect.calls[0]`: `results` has nothing"),
        ("      calls:", "      schema: {type: dict}\n      calls:", "line 9: `tasks[0].expect.schema`: not a valid"),
        ("temperature: 0", "temperature: '0'", "line 2: `defaults.request.temperature`: expected a number"),
        (
            "NO",
            "{$not: {$has: {a: {$lik: x}}}}",
            "line 11: `tasks[0].expect.calls[0].arguments.country.$not.$has.a.$lik`",
        ),
        (
            "      calls:",
            "      never: [wether]\n      calls:",
            "line 9: `tasks[0].expect.never[0].name`: the task has",
        ),
        ("      calls:", "      never: weather\n      calls:", "line 11: `tasks[0].expect.calls[0]`: `never` forbids"),
        ("      calls:", "      answer: {$not: 404}\n      calls:", "line 9: `tasks[0].expect.answer.$not`: put it in"),
        ("      calls:", "      answer: {$not: [a]}\n      calls:", "line 9: `tasks[0].expect.answer.$not`: takes one"),
        ("Tromsø?", "a: b", "line 7: not valid YAML"),
    ],
)
def test_a_mistake_in_yaml_names_the_file_the_line_and_the_key(read, old, new, message):
    with pytest.raises(ConfigError) as raised:
        read("s.yaml", YAML.replace(old, new))
    assert f"s.yaml, {message}" in str(raised.value)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (LINE.replace("{", '{"note": "another", ', 1), "`id`: `one` is already used on line 1"),
        (LINE[:-5] + "\n", "not valid JSON"),
        ('{"id": "b", "id": "c"}', "`id` is given twice"),
        ('{"id": "b", "prompt": "x", "expect": {}}', "`expect`: give `calls`, `never`, `answer` or `schema`"),
        ('{"id": "b", "prompt": "x", "expect": {"calls": null}}', "`expect.calls`: is empty"),
        ('{"id": "b", "prompt": "x", "expect": {"never": []}}', "`expect`: give"),
        ('{"id": "b", "prompt": "x", "expect": {"calls": [], "allow_other_calls": true}}', "`expect`: give"),
        ('"text"', "expected a task"),
    ],
)
def test_a_mistake_in_jsonl_names_its_line_counting_blank_ones(read, line, message):
    with pytest.raises(ConfigError) as raised:
        read("s.jsonl", f"{LINE}\r\n{line}")
    assert f"s.jsonl, line 3: {message}" in str(raised.value)


@pytest.mark.parametrize(
    ("arguments", "message"), [("cout: 5", "Did you mean `count`"), ("count: '5'", "no valid call")]
)
def test_a_ban_that_no_call_could_break_is_refused(read, arguments, message):
    tools = "tools: [{name: f, parameters: {properties: {count: {type: integer}}}}]"
    with pytest.raises(ConfigError, match=message):
        read("s.yaml", f"id: a\nprompt: Go.\n{tools}\nexpect:\n  never: {{name: f, arguments: {{{arguments}}}}}")


def test_a_no_break_space_is_found_far_above_the_line_that_fails(read):
    with pytest.raises(ConfigError, match="no-break space on line 1"):
        read("s.yaml", "id:\xa0a\n\n# A note.\n\nprompt: Go.\n")


def test_an_empty_suite_is_refused(read):
    with pytest.raises(ConfigError, match="holds no tasks"):
        read("s.yaml", "# later\n")


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [("  tools", "\ttools", "not tabs"), ("id: ", "id:\xa0", "no-break"), ("def", "```\ndef", "fence")],
)
def test_damage_from_copying_is_named(read, old, new, hint):
    with pytest.raises(ConfigError, match=hint):
        read("s.yaml", YAML.replace(old, new))


def test_a_flaw_in_a_tools_schema_is_a_warning(evaluate):
    done = evaluate(
        [
            {
                "id": "t",
                "prompt": "Go.",
                "tools": [{"name": "f", "parameters": {"type": "Object."}}],
                "expect": {"calls": []},
            }
        ]
    )
    assert done.status == 0
    assert "not checked against this part of the schema of `f`: /type" in done.err
