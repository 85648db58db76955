"""Real servers give logprobs and several choices through rawgate."""

import pytest

from live.rig import ask

pytestmark = pytest.mark.full


def test_the_tokens_spell_each_choice(gateway):
    reply = ask(gateway, "Name a fruit.", logprobs=True, top_logprobs=2, n=2, max_tokens=8)
    assert [choice.index for choice in reply.choices] == [0, 1]
    for choice in reply.choices:
        tokens = choice.logprobs.content
        assert "".join(item.token for item in tokens).strip() == choice.message.content.strip() != ""
        assert all(item.logprob <= 0 and len(item.top_logprobs) == 2 for item in tokens)
