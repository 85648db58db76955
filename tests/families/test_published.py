"""Detection from the real Jinja templates in the trl wheel, as llama-server would show them."""

from collections import defaultdict

from rawgate.core.clues import Clues
from rawgate.families.detect import detect
from rawgate.families.library import Library
from templates.test_published import published  # noqa: F401

# Every template that is not listed must be unknown.
KNOWN = {
    "chatml": "qwen2 qwen2_base",
    "command-r": "cohere",
    "deepseek-v3": "deepseekv3_v3 deepseekv3_v4",
    "deepseek-v3.1": "deepseekv3_v5 deepseekv3_v6",
    "deepseek-v4.1": "deepseekv4_1_flash deepseekv4_1_flash_1017",
    "gemma3": "gemma3",
    "gemma4": "diffusion_gemma gemma4 " + " ".join(f"gemma4_v{number}" for number in range(2, 11)),
    "glm-4.6": "glm4moe",
    "glm-4.7": "glm4_7 glm5 glm5_1",
    "gpt-oss": "gptoss",
    "lfm2.5": "lfm2_2_5 lfm2_2_5_v2 lfm2_2_5_v3 lfm2_2_5_v4 lfm2_2_5_vl lfm2_2_5_vl_v2 lfm2_v3",
    "llama3": "llama3_1 llama3_2",
    "nemotron3": "nemotron_3_5_lightning nemotron_3_nano nemotron_3_super nemotron_3_ultra",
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
}


def test_a_template_alone_gives_its_family_or_none(published):  # noqa: F811
    families, found = Library().values(), defaultdict(set)
    for path in published.glob("*.jinja"):
        if "training" not in path.stem:  # trl's own edits, which no server shows
            clues = Clues(names=("model.gguf",), template=path.read_text(encoding="utf-8"), parameters=20 * 10**9)
            for family in detect(clues, families):
                found[family.name].add(path.stem)
    assert found == {family: set(names.split()) for family, names in KNOWN.items()}
