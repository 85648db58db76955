"""Chat templates in made-up formats, each of which differs from a sound one in a single way."""

from rawgate.core.errors import InvalidRequest
from rawgate.families.spec import Family
from rawgate.learning import learn
from rawgate.prompt.environment import third_party_environment
from rawgate.prompt.programs import cause_of
from rawgate.prompt.variables import template_variables

PARTS = {
    "tools": "{% if tools %}<|kit|>Use these, at $5 each:\n"
    "{% for tool in tools %}- {{ tool | tojson }}\n{% endfor %}<|done|>{% endif %}",
    "system": "<|rules|>{{ m.content }}<|done|>",
    "thought": "",
    "calls": "{% for call in m.tool_calls %}<do>{{ call.function | tojson }}</do>{% endfor %}",
    "result": "<|back|>{{ m.name }}={{ m.content }}<|done|>",
    "cue": "",
}
LAYOUT = """{{ bos_token }}@tools{% for m in messages %}
{%- if m.role == 'system' %}@system
{%- elif m.role == 'user' %}<|ask|>{{ m.content }}<|done|>
{%- elif m.role == 'tool' %}@result
{%- else %}<|say|>@thought{{ m.content }}{% if m.tool_calls %}@calls{% endif %}<|done|>
{%- endif %}{% endfor %}<|say|>@cue"""


def jinja(**parts):
    text = LAYOUT
    for key, part in (PARTS | parts).items():
        text = text.replace(f"@{key}", part)
    return text


def renderer(text):
    compiled = third_party_environment().from_string(text)

    def render(request):
        variables = template_variables(Family(name=""), request, with_turns=False)
        try:
            return compiled.render(variables | {"bos_token": "<|go|>", "eos_token": "<|over|>"})
        except Exception as error:
            raise InvalidRequest(cause_of(error)) from error

    return render


def learnt_from(text, **options):
    return learn("made-up", renderer(text), bos="<|go|>", eos="<|over|>", **options)
