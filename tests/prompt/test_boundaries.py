import pytest

from rawgate.core.request import Message, Request, Tool, ToolCall
from rawgate.families.library import Library
from rawgate.prompt.boundaries import user_opening
from rawgate.prompt.template import Template

LIBRARY = Library()
RUN = (
    Message("system", ("You track parcels.",)),
    Message("user", ("Where is P-1?",)),
    Message("assistant", calls=(ToolCall("call00001", "track", {"code": "P-1"}),)),
    Message("tool", ("In Faro.",), call_id="call00001", name="track"),
    Message("assistant", ("It is in Faro.",)),
    Message("user", ("And P-2?",)),
)


@pytest.mark.parametrize("name", [name for name, family in LIBRARY.items() if family.template])
def test_the_last_opening_is_that_of_the_new_user_turn(name):
    template = Template.load(LIBRARY[name])
    prompt = template.render(Request(model="", messages=RUN, tools=(Tool("track"),)))
    assert prompt.index("It is in Faro.") < prompt.rindex(user_opening(template)) < prompt.index("And P-2?")


@pytest.mark.parametrize(
    ("source", "opening"),
    [
        ("{% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}</s>{% endfor %}", "<|user|>"),
        ("{% for m in messages %}### {{ m.role }}: {{ m.content }}\n{% endfor %}", "### user:"),
        ("{% for m in messages %}{{ m.content }}\n{% endfor %}", ""),
        ("{{ messages[-1].content }}", ""),
        ("{{ raise_exception('No.') }}", ""),
    ],
)
def test_a_third_partys_template_gives_what_it_shows(source, opening):
    assert user_opening(Template.from_source(LIBRARY["chatml"], source, "theirs")) == opening
