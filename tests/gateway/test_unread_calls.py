"""A call that the parser leaves as text does not end a run unnoticed."""

import json

import pytest

from attempts.plans import play
from support.backend import Output
from support.chat import ASK, TRACK, hermes, step, tool

NAME_LAST = json.dumps({"arguments": TRACK[1], "name": "track"})
LONG_NAME_LAST = json.dumps({"arguments": {"code": "P-7 " * 100, "to": {"name": "Ann"}}, "name": "track"})
ANNOUNCED = [
    f"I will look it up.\n```\n{hermes()}\n```",
    f"It has left. Now let me check where it is:\n\n```xml\n{hermes()}\n```\nOne moment.",
    f"I'll call `track`.\n```json\n{NAME_LAST}\n```",
    'First, I need to find it.\n```python\ntrack(code="P-7")\n```',
]


@pytest.mark.parametrize(
    "output", [*ANNOUNCED, f"Here goes.\n{NAME_LAST}\nIt is in Oslo.", f"<!--\n[{LONG_NAME_LAST}]\n-->"]
)
def test_the_model_is_asked_and_its_call_is_delivered(start, stream, output):
    gateway = start()
    gateway.backend.play(Output(output, pace=0.0001), hermes())
    answer = gateway.chat(stream=stream, tools=[tool()])
    assert (answer.calls, len(gateway.backend.prompts)) == ([TRACK], 2)
    assert "P-7" not in answer.text


@pytest.mark.parametrize("output", ANNOUNCED)
def test_a_code_block_that_the_model_stands_by_is_text(start, stream, output):
    gateway = start()
    gateway.backend.play(output)
    answer = gateway.chat(stream=stream, tools=[tool()])
    assert (answer.text, answer.calls) == (output, [])
    assert "stands in a code block" in gateway.backend.prompts[1]


@pytest.mark.parametrize(
    "output",
    [
        f"The log has this:\n```\n{hermes()}\n```",
        f"Let me show you the form:\n```\n{hermes()}\n```",
        f"I will not send this:\n```\n{hermes()}\n```",
        f"I can look it up.\n```\n{hermes()}\n```\nShall I?",
        f"I will write one.\n```\n{hermes('other')}\n```",
        'I will write the script.\n```python\nimport parcels\ntrack(code="P-7")\n```',
        'The settings are {"parameters": {"size": 3}, "name": "small"} for now.',
    ],
)
def test_what_is_only_shown_takes_one_generation(output):
    played = play(output, tools=[tool()])
    assert (played.text, played.purposes) == (output, ["first"])


def test_a_code_block_that_quotes_a_result_is_not_asked_for():
    history = [*ASK, *step(f"{hermes()}\nThe end.")]
    played = play(f"I will copy the page.\n```\n{hermes()}\nThe end.\n```", messages=history, tools=[tool()])
    assert (played.calls, played.purposes) == ([], ["first"])
