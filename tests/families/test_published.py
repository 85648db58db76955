"""The real Jinja templates in the trl wheel: the family that each gives, and its prompts beside ours."""

from collections import defaultdict

import pytest

from prompt.histories import assistant, call, request, result, system, user
from rawgate.core.metadata import Metadata
from rawgate.core.request import Tool
from rawgate.families.detect import detect
from rawgate.families.library import Library
from rawgate.prompt.template import Template
from templates.test_published import published  # noqa: F401

# Every template that is not listed must be unknown.
KNOWN = {
    "chatml": "qwen2 qwen2_base",
    "command-r": "cohere",
    "deepseek-r1": "deepseek_r1_distill deepseek_r1_distill_v2 deepseekv3 deepseekv3_v2",
    "deepseek-v3": "deepseekv3_v3 deepseekv3_v4",
    "deepseek-v3.1": "deepseekv3_v5 deepseekv3_v6",
    "deepseek-v4.1": "deepseekv4_1_flash deepseekv4_1_flash_1017",
    "gemma3": "gemma3",
    "gemma4": "diffusion_gemma gemma4 " + " ".join(f"gemma4_v{number}" for number in range(2, 11)),
    "glm-4.6": "glm4moe",
    "glm-4.7": "glm4_7 glm5 glm5_1",
    "gpt-oss": "gptoss",
    "lfm2": "lfm2 lfm2_v2",
    "lfm2.5": "lfm2_2_5 lfm2_2_5_v2 lfm2_2_5_v3 lfm2_2_5_v4 lfm2_2_5_vl lfm2_2_5_vl_v2 lfm2_v3",
    "llama3": "llama3_1 llama3_2",
    "nemotron3": "nemotron_3_5_lightning nemotron_3_nano nemotron_3_super nemotron_3_ultra",
    "olmo3": "olmo3_instruct olmo3_instruct_v2",
    "olmo3-think": "olmo3_think olmo3_think_v2 olmo3_think_v3",
    "olmo3.1": "olmo3_instruct_v3",
    "phi4-mini": "phi4_mini",
    "qwen2.5": "qwen2_5 qwen2_5_v2",
    "qwen3": "qwen3 qwen3_v2",
    "qwen3-coder": "qwen3_coder qwen3_coder_next qwen3_coder_v2",
    "qwen3-instruct": "qwen2_5_base qwen3_instruct_2507 qwen3_instruct_2507_v2 qwen3_vl",
    "qwen3-thinking": "qwen3_thinking_2507",
    "qwen3.5": "qwen3_5_nothink qwen3_5_think",
    "qwen3.6": "qwen3_6 qwen3_6_v2",
    "qwen3.8": "qwen3_8 qwen3_8_v2",
    "smollm2": "smollm2",
    "smolvlm": "smolvlm smolvlm_v2",
}


def test_a_template_alone_gives_its_family_or_none(published):  # noqa: F811
    families, found = Library().values(), defaultdict(set)
    for path in published.glob("*.jinja"):
        if "training" not in path.stem:  # trl's own edits, which no server shows
            metadata = Metadata(names=("model.gguf",), template=path.read_text(encoding="utf-8"), parameters=20 * 10**9)
            for family in detect(metadata, families):
                found[family.name].add(path.stem)
    assert found == {family: set(names.split()) for family, names in KNOWN.items()}


CHATS = [request(user("Hi.")), request(system("Be brief."), user("Hi."), assistant("Yes?"), user("Bye."))]
TOOLS = (Tool("weather", "The weather.", {"type": "object", "properties": {"city": {"type": "string"}}}),)
STEP = assistant("", call("weather", "a", city="Oslo", days=2), call("weather", "b", city="Lima"))
LOOPS = [
    request(user("Go."), tools=TOOLS),
    request(system("Be brief."), user("Go."), STEP, result("Rain.", "a"), result("Sun.", "b"), tools=TOOLS),
]


@pytest.mark.parametrize(
    ("name", "file", "histories"),
    [
        ("deepseek-r1", "deepseek_r1_distill", CHATS),
        ("lfm2", "lfm2_v2", CHATS + LOOPS),
        ("olmo3", "olmo3_instruct_v2", CHATS + LOOPS),
        ("olmo3.1", "olmo3_instruct_v3", CHATS + LOOPS),
        ("olmo3-think", "olmo3_think_v2", CHATS),
        ("smolvlm", "smolvlm_v2", CHATS),
    ],
)
def test_our_prompt_is_the_publishers_where_theirs_loses_nothing(published, name, file, histories):  # noqa: F811
    family = Library()[name]
    ours = Template.load(family)
    theirs = Template.from_source(family, (published / f"{file}.jinja").read_text(encoding="utf-8"), file)
    for history in histories:
        assert ours.render(history) == theirs.render(history)
