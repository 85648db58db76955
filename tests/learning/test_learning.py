from datetime import datetime

import pytest
from msgspec import structs

from learning.made_up import jinja, learnt_from, renderer
from rawgate.checking.reading import ExpectedCall, Reading, Sample, read
from rawgate.checking.turns import LIMA, OSLO, TOOLS, as_history
from rawgate.core.errors import BackendUnavailable
from rawgate.core.request import Message, Request
from rawgate.families.library import Library
from rawgate.learning import Unlearnable, learn
from rawgate.prompt.template import Template

SYSTEM = Message("system", ("Costs are in $tools and $$.",))
USER = Message("user", ("Where is it warm?",))
ANSWER = Message("assistant", ("In Lima.",))
LOOP = (SYSTEM, USER, *as_history(Reading(calls=(OSLO, LIMA))))
NESTED = (
    ExpectedCall("save_note", {"body": "a b", "place": {"size": [1, 2]}}),
    ExpectedCall("get_weather", {"city": "Oslo"}),
)
THOUGHT = "{% if m.reasoning_content %}<mull>{{ m.reasoning_content }}</mull>{% endif %}"
EACH = "{% for call in m.tool_calls %}{% set f = call.function %}"
PAIRS = "{% for k, v in f.arguments.items() %}"
COMMA = "{{ ', ' if not loop.last }}"


def prompt(learnt, *messages, **fields):
    return Template.load(learnt.family).render(Request(model="", messages=messages, **fields))


def reading(family, output, prompt=""):
    return read(family, Sample("", output, TOOLS, Reading(), prompt))


FORMATS = {
    "an object for each call": (
        EACH + '<do>{"fn": "{{ f.name }}", "with": {{ f.arguments | tojson }}}</do>{% endfor %}',
        '<do>{"fn": "save_note", "with": {"body": "a b", "place": {"size": [1, 2]}}}</do>'
        '<do>{"fn": "get_weather", "with": {"city": "Oslo"}}</do>',
    ),
    "a list of objects": (
        "[RUN][" + EACH + "{{ f | tojson }}" + COMMA + "{% endfor %}]",
        '[RUN][{"name": "save_note", "arguments": {"body": "a b", "place": {"size": [1, 2]}}}, '
        '{"name": "get_weather", "arguments": {"city": "Oslo"}}]',
    ),
    "numbered calls in a section": (
        "<all>" + EACH + "<do>{{ loop.index }}<fn>{{ f.name }}<in>{{ f.arguments | tojson }}</do>{% endfor %}</all>",
        '<all><do>1<fn>save_note<in>{"body": "a b", "place": {"size": [1, 2]}}</do>'
        '<do>2<fn>get_weather<in>{"city": "Oslo"}</do></all>',
    ),
    "the name as a key": (
        "<all>[" + EACH + "{{ {f.name: f.arguments} | tojson }}" + COMMA + "{% endfor %}]</all>",
        '<all>[{"save_note": {"body": "a b", "place": {"size": [1, 2]}}}, {"get_weather": {"city": "Oslo"}}]</all>',
    ),
    "tags": (
        EACH + "<do {{ f.name }}>" + PAIRS + "<a {{ k }}>{{ v if v is string else v | tojson }}</a>{% endfor %}</do>"
        "{% endfor %}",
        '<do save_note><a body>a b</a><a place>{"size": [1, 2]}</a></do><do get_weather><a city>Oslo</a></do>',
    ),
    "tags with spaces": (
        "<x all>" + EACH + "<x do={{ f.name }}>" + PAIRS + "<x a={{ k }}>{{ v if v is string else v | tojson }}</x a>"
        "{% endfor %}</x do>{% endfor %}</x all>",
        '<x all><x do=save_note><x a=body>a b</x a><x a=place>{"size": [1, 2]}</x a></x do>'
        "<x do=get_weather><x a=city>Oslo</x a></x do></x all>",
    ),
    "lines of Python": (
        "<py>" + EACH + "{{ f.name }}(" + PAIRS + "{{ k }}={{ v | tojson }}" + COMMA + "{% endfor %})"
        "{{ '\\n' if not loop.last }}{% endfor %}</py>",
        '<py>save_note(body="a b", place={"size": [1, 2]})\nget_weather(city="Oslo")</py>',
    ),
}


@pytest.mark.parametrize(("calls", "output"), FORMATS.values(), ids=FORMATS)
def test_a_call_format_is_read_and_written_as_the_source_has_it(calls, output):
    learnt = learnt_from(jinja(calls=calls))
    assert learnt.notes == ()
    assert reading(learnt.family, output) == Reading(calls=NESTED)
    messages = (SYSTEM, USER, *as_history(Reading(text="Wait.", calls=NESTED)), ANSWER, SYSTEM, USER, USER)
    request = Request(model="", messages=messages, tools=TOOLS)
    assert Template.load(learnt.family).render(request) == renderer(jinja(calls=calls))(request)


def test_json_that_the_source_writes_badly_is_read_and_written_soundly():
    calls = "[RUN][" + EACH + '{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}{% endfor %}]'
    learnt = learnt_from(jinja(calls=calls), own_template=True)
    output = FORMATS["a list of objects"][1]
    assert reading(learnt.family, output) == Reading(calls=NESTED)
    assert output in prompt(learnt, USER, *as_history(Reading(calls=NESTED)), tools=TOOLS)


def test_the_yaml_loads_as_the_same_family(tmp_path):
    learnt = learnt_from(
        jinja(thought=THOUGHT, tools="{% if tools %} a: b\t\n" + "#\r\n" * 60 + "{{ tools | tojson }}{% endif %}")
    )
    (tmp_path / "made-up.yaml").write_text(learnt.yaml, encoding="utf-8")
    assert Library([tmp_path])["made-up"] == learnt.family


def test_a_source_that_loses_nothing_serves_as_the_template():
    learnt = learnt_from(jinja(), own_template=True)
    assert learnt.yaml.splitlines()[1:] == [
        'bos: "<|go|>"',
        'eos: "<|over|>"',
        'stop: ["<|done|>", "<|over|>"]',
        'call: "<do>$call</do>"',
    ]
    assert learnt.family.template is None


@pytest.mark.parametrize(
    ("parts", "note"),
    [
        ({"result": ""}, "does not show tool results"),
        ({"result": "{{ raise_exception('no such role') }}"}, "refuses a history with a tool call"),
        ({"calls": ""}, "shows no tool call"),
        ({"tools": ""}, "does not show the tools"),
        ({"system": ""}, "shows no system message"),
        ({"system": "{{ raise_exception('no such role') }}"}, "shows no system message"),
        ({"calls": "<do>{{ m.tool_calls[0].function | tojson }}</do>"}, "one call a turn"),
        ({"calls": EACH + "{{ f.name }} of {{ f.arguments.values() | join }}{% endfor %}"}, "could not be learnt"),
        (
            {
                "tools": "{% for t in tools or [] %}{{ t.function.name }}: {{ t.function.description }};{% endfor %}",
                "system": "",
            },
            "notation of its own",
        ),
        ({"tools": "{{ 'Kit: ' + kit }}"}, "left empty: kit"),
        ({"tools": "{% for tool in tools %}<|kit|>{{ tool | tojson }}{% endfor %}"}, "own template is not used"),
    ],
)
def test_what_the_source_drops_still_reaches_the_model(parts, note):
    learnt = learnt_from(jinja(**parts), own_template=True)
    assert note in " ".join(learnt.notes)
    text = prompt(learnt, *LOOP, tools=TOOLS)
    for words in (SYSTEM.text, USER.text, TOOLS[1].description, '"Oslo"', '"Lima"', LOOP[-2].text, LOOP[-1].text):
        assert words in text
    assert text.startswith("<|go|>") and text.endswith("<|done|><|say|>")
    assert prompt(learnt, USER, ANSWER, USER).endswith("<|say|>In Lima.<|done|><|ask|>Where is it warm?<|done|><|say|>")


def test_a_source_that_describes_the_generic_format_keeps_its_own_words():
    tools = '{% if tools %}{{ tools | tojson }} Say <tool_call>{"name": NAME, "arguments": ARGS}</tool_call>{% endif %}'
    source = jinja(tools=tools, calls="")
    request = Request(model="", messages=(SYSTEM, USER), tools=TOOLS)
    assert Template.load(learnt_from(source).family).render(request) == renderer(source)(request)


def test_generic_instructions_show_the_models_own_call_format():
    text = prompt(learnt_from(jinja(tools="")), USER, tools=TOOLS)
    assert '<do>{"name": "tool_name", "arguments": {"argument_name": "its value"}}</do>' in text


@pytest.mark.parametrize(
    ("cue", "thinks", "switch"),
    [
        ("<mull>", "always", "enable_thinking"),
        ("{{ '<mull></mull>' if enable_thinking is false }}", "by_default", "enable_thinking"),
        ("{{ '<mull>' if thinking else '</mull>' }}", "on_request", "thinking"),
    ],
)
def test_reasoning_and_its_switch_are_learnt(cue, thinks, switch):
    source = jinja(thought=THOUGHT, cue=cue)
    learnt = learnt_from(source)
    family = learnt.family
    assert (family.reasoning, family.thinks, family.thinking_switch) == ("<mull>$text</mull>", thinks, switch)
    for wish in (None, True, False):
        kwargs = {} if wish is None else {switch: wish}
        messages = (USER, *as_history(Reading(reasoning="Hm.", calls=(OSLO,))))
        request = Request(model="", messages=messages, tools=TOOLS, thinking=wish, template_kwargs=kwargs)
        assert Template.load(family).render(request) == renderer(source)(request)


@pytest.mark.parametrize(
    ("parts", "tokens"),
    [({"cue": "<think>\n"}, ()), ({}, ("<think>", "</think>")), ({"thought": "<think></think>"}, ())],
)
def test_reasoning_that_is_never_replayed_is_known_by_its_markers(parts, tokens):
    family = learnt_from(jinja(**parts), control_tokens=tokens).family
    assert reading(family, "<think>Hm.</think>Yes.") == Reading(reasoning="Hm.", text="Yes.")


def test_a_token_that_only_turns_thinking_on_is_not_taken_for_an_opener():
    learnt = learnt_from("{{ '<|think|>' if enable_thinking }}" + jinja())
    assert learnt.family.reasoning is None
    assert "shows no reasoning markers" in learnt.notes[0]


def test_a_turn_may_open_with_nothing_but_an_empty_thought():
    turn = "{{ '<|ask|>' + m.content if m.role == 'user' else '<think></think>' + m.content + '<|done|>' }}"
    learnt = learnt_from("{% for m in messages %}" + turn + "{% endfor %}<think></think>")
    assert prompt(learnt, USER) == "<|ask|>Where is it warm?<think></think>"


def test_a_wrapper_that_the_generation_prompt_opens_is_left_to_the_model():
    source = jinja(cue="<text>").replace(
        "<|say|>{{ m.content }}", "<|say|>{{ '<text>' + m.content + '</text>' if m.content }}"
    )
    learnt = learnt_from(source)
    assert learnt.family.answer == "<text>$text</text>"
    assert learnt.family.stop == ("<|done|>", "<|over|>")
    assert prompt(learnt, USER, tools=TOOLS).endswith("<|say|>")


def test_a_format_of_plain_words_stops_at_the_next_speaker():
    source = "{% for m in messages %}{{ m.role | title }}: {{ m.content }}\n\n{% endfor %}Assistant:"
    learnt = learnt_from(source)
    assert learnt.family.stop[0] == "\n\nUser:"
    request = Request(model="", messages=(SYSTEM, USER, ANSWER, USER))
    assert Template.load(learnt.family).render(request) == renderer(source)(request)


def test_control_tokens_of_any_shape_become_stops_and_delimiters():
    source = jinja().replace("<|done|>", "~e~").replace("<|ask|>", "~u~")
    family = learnt_from(source, control_tokens={"~e~", "~u~", "~unused~"}).family
    assert family.stop[0] == "~e~"
    assert family.delimiters == ("~e~", "~u~")


def test_todays_date_is_not_kept_in_the_spec():
    learnt = learnt_from("Today is {{ strftime_now('%d %B %Y') }}." + jinja())
    today = datetime.now().strftime("%d %B %Y")
    assert today not in learnt.yaml
    assert prompt(learnt, USER).startswith(f"Today is {today}.")


def test_ids_get_the_form_that_the_source_demands():
    result = "{{ raise_exception('nine') if m.tool_call_id | length != 9 }}"
    result += "<|back|>{{ m.tool_call_id }} {{ m.content }}<|done|>"
    assert learnt_from(jinja(result=result)).family.call_ids == "alnum9"


def test_a_history_that_opens_with_the_assistant_gets_no_empty_user_turn():
    assert (
        prompt(learnt_from(jinja()), ANSWER, USER)
        == "<|go|><|say|>In Lima.<|done|><|ask|>Where is it warm?<|done|><|say|>"
    )


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ messages[-1].content }}", "leaves out turns"),
        ("{% for m in messages %}{{ m.content }}\n\n{% endfor %}", "does not mark whose turn it is"),
        ("{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}", "does not mark whose turn it is"),
        ("{{ raise_exception('out of order') }}", "cannot render one user message. out of order"),
        ("{{ 'x' * 60000 }}" + jinja(), "the limit is 50,000"),
    ],
)
def test_a_source_with_no_chat_format_is_refused_with_the_cause(source, cause):
    with pytest.raises(Unlearnable, match=f"`made-up`.*{cause}"):
        learnt_from(source)


def test_a_server_that_goes_away_is_not_taken_for_one_that_refuses_tools():
    def render(request):
        if request.tools:
            raise BackendUnavailable("gone")
        return renderer(jinja())(request)

    with pytest.raises(BackendUnavailable):
        learn("made-up", render)


def test_a_server_is_asked_for_few_renderings():
    asked = []
    render = renderer(jinja(thought=THOUGHT, cue="{{ '<mull>' if thinking }}"))
    learn("made-up", lambda request: asked.append(request) or render(request))
    assert len(asked) <= 30
    assert len({repr(structs.astuple(request)) for request in asked}) == len(asked)


def test_words_that_only_end_a_prompt_are_kept():
    def render(request):
        turns = "".join(f"{message.role.title()}: {message.text}\n\n" for message in request.messages)
        return f"{turns}Judge the last turn.<verdict>"

    history = (USER, ANSWER, USER)
    assert prompt(learn("judge", render), *history) == render(Request(model="", messages=history))


def test_a_start_that_the_source_repeats_before_each_turn_is_no_stop_word():
    def render(request):
        text = ""
        for message in request.messages:
            if not text or (message.role == "user" and not text.endswith("zqsystem")):
                text += "<start>"
            text += f"<{message.role}>{message.text}"
        return text + "<assistant>"

    assert learn("repeating", render).family.stop == ("<user>",)
