"""Calls from a backend that erases their markers, and calls in another family's format."""

import pytest

from parsing.replay import FAMILIES, parse, replay
from parsing.test_behaviour import HERMES, LS, OBJECT, TAGGED, TOOLS
from rawgate.core.request import ToolCall
from rawgate.parsing.markup.markers import markers
from rawgate.parsing.writing import write_calls

CALL = ToolCall("a1B2c3D4e", "run", {"cmd": "ls"})
ERASED = {
    "lfm2.5": '[run(cmd="ls")]',
    "llama3": OBJECT,
    "llama4": '[run(cmd="ls")]',
    "mistral-nemo": f"[{OBJECT}]",
    "phi4-mini": f"[{OBJECT}]",
    "command-r7b": '[{"tool_call_id": "0", "tool_name": "run", "parameters": {"cmd": "ls"}}]',
    "mistral-v11": 'runa1B2c3D4e{"cmd": "ls"}',
    "mistral-v13": 'run{"cmd": "ls"}',
}
every_erased = pytest.mark.parametrize("family", ERASED)


def erased(family, output, **options):
    return replay(family, output, TOOLS, stripped=frozenset(markers(FAMILIES[family])), **options)


@every_erased
@pytest.mark.parametrize(
    ("before", "after"),
    [("Let me see.", ""), ("I look it up now", ""), ("我来查一下", ""), ("", "Checking it."), ("A.\n", "\nB.")],
)
def test_a_call_beside_words_is_read(family, before, after):
    got = erased(family, before + ERASED[family] + after)
    assert (got.calls, got.text.split()) == (LS, (before + after).split())


@every_erased
def test_parallel_calls_after_words_are_read(family):
    assert erased(family, "I do both now" + ERASED[family] * 2).calls == LS * 2


@every_erased
@pytest.mark.parametrize(
    "frame",
    [
        "Send `@` for it.",
        "So:\n```\n@\n```\nSee?",
        "It wrote “@”",
        "Write @ to run it.",
        "So:\n> @",
    ],
)
def test_a_call_that_is_shown_stays_text(family, frame):
    answer = frame.replace("@", ERASED[family])
    got = erased(family, answer)
    assert (got.text, got.others) == (answer, [])


@pytest.mark.parametrize("family", ["llama3", "mistral-nemo"])
def test_a_call_inside_larger_json_stays_text(family):
    answer = f'{{"steps": [{OBJECT}, {OBJECT}]\n}}'
    assert erased(family, answer).text == answer


@every_erased
def test_a_call_after_words_that_is_cut_off_is_reported(family):
    got = erased(family, "Let me see." + ERASED[family].partition('ls"')[0], cut=True)
    assert (got.text, got.calls, [broken.cut for broken in got.broken]) == ("Let me see.", [], [True])


@every_erased
@pytest.mark.parametrize("name", ["fly", "rerun", "dry_run"])
def test_a_call_to_an_unknown_tool_stays_text(family, name):
    answer = "Let me see." + ERASED[family].replace("run", name)
    assert erased(family, answer).text == answer


@pytest.mark.parametrize("family", ["gemma4", "qwen3", "qwen3-coder", "glm-4.7", "mistral-v13", "llama3"])
@pytest.mark.parametrize("other", [name for name, spec in FAMILIES.items() if spec.call_patterns])
def test_calls_in_any_other_familys_format_are_read(family, other):
    output = write_calls(FAMILIES[other], [CALL, CALL])
    if output.startswith("Action"):  # an ordinary word proves nothing in another family
        assert not parse(family, [output], TOOLS, foreign=True).calls
        return
    got = parse(family, output, TOOLS, foreign=True)
    assert (got.calls, got.text.strip(), got.broken) == (LS * 2, "", [])


def test_a_call_names_the_family_whose_format_it_has():
    (call,) = replay("qwen3", "Let me see.\n" + TAGGED, TOOLS, foreign=True).others
    assert FAMILIES[call.family].arguments == FAMILIES["qwen3-coder"].arguments
    assert call.recoveries == ("other_format",)
    assert replay("qwen3", HERMES, TOOLS, foreign=True).others[0].family is None


@pytest.mark.parametrize(
    "answer",
    [
        f"Others write {HERMES}",
        f"{HERMES} is what others write.",
        f"```\n{HERMES}\n```",
        f"```json\n{OBJECT}\n```",
        HERMES.replace("run", "fly"),
        HERMES.replace('"ls"}', '"ls"'),
        HERMES[:-5],
    ],
)
def test_another_format_counts_only_as_a_sound_call_that_stands_apart(answer):
    got = replay("gemma4", answer, TOOLS, foreign=True)
    assert (got.text, got.others) == (answer, [])
