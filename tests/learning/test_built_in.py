"""What is learnt from a built-in family's prompts must read that family's output, and write its chats."""

import pytest

from rawgate.checking.reading import Reading, Sample, read
from rawgate.checking.turns import QUESTION, TOOLS, standard_turns, written_by_template
from rawgate.core.request import Message, Request
from rawgate.families.library import Library
from rawgate.learning import learn
from rawgate.prompt.template import Template

pytestmark = pytest.mark.full

FAMILIES = {family.template: family for family in Library().values() if family.template}.values()


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_a_built_in_family_is_learnt_from_its_prompts(family):
    template = Template.load(family)
    tokens = (*family.delimiters, *family.stop)
    learnt = learn("learnt", template.render, bos=family.bos, eos=family.eos, control_tokens=tokens).family
    for name, turn in standard_turns(family):
        if turn.reasoning and not learnt.reasoning:
            assert "zqthought" not in template.render(Request(model="", messages=thoughtful(), thinking=True))
            continue
        prompt, outputs = written_by_template(template, turn)
        for output in outputs:
            sample = Sample(name, output, TOOLS, Reading(), prompt)
            assert read(learnt, sample) == read(family, sample), output
    chat = Request(model="", messages=(QUESTION, Message("assistant", ("Cold.",)), QUESTION))
    assert Template.load(learnt).render(chat) == template.render(chat)


def thoughtful():
    return QUESTION, Message("assistant", ("Cold.",), "zqthought")
