"""Metadata in the shape that each backend gives. It is composed and model-labelled, not captured from servers."""

import pytest

from rawgate.core.documents import convert
from rawgate.core.errors import ConfigError
from rawgate.core.metadata import Metadata
from rawgate.families.detect import detect
from rawgate.families.library import Library
from rawgate.families.spec import Rule

FAMILIES = Library()
NONE = "{{ .Prompt }}"
CHATML = "<|im_start|>user\n{{ .Prompt }}<|im_end|>\n<|im_start|>assistant\n"
HERMES = '<tool_call>{"name": <function-name>, "arguments": <args-json-object>}</tool_call>' + CHATML
HYBRID = HERMES + "{{ if not $.Think }} /no_think{{ end }}"
LLAMA = "<|start_header_id|>user<|end_header_id|>{{ .Prompt }}<|eot_id|>"
LLAMA_TOOLS = 'Respond in the format {"name": function name, "parameters": ...}' + LLAMA
DEEPSEEK = "<｜User｜>{{ .Prompt }}<｜Assistant｜><think>{{ .Thinking }}</think><｜end▁of▁sentence｜>"
GEMMA = "<start_of_turn>user\n{{ .Prompt }}<end_of_turn>"
PHI = "<|user|>{{ .Prompt }}<|end|><|assistant|>"
GRANITE = "<|start_of_role|>user<|end_of_role|>{{ .Prompt }}<|end_of_text|>"
MISTRAL = "[INST]{{ .Prompt }}[/INST]</s>"
MISTRAL_V7 = MISTRAL + "[SYSTEM_PROMPT][TOOL_CALLS]["
TEKKEN = {"vocabulary_size": 131072}
OPENS_THOUGHT = HERMES + "<think>\n"
SMOLVLM_TOKENS = frozenset({"<|im_start|>", "<jupyter_start>", "<end_of_utterance>"})
PLAIN_JINJA = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"


def model(names, architecture="", billions=8, template=NONE, **more):
    return Metadata(
        names=tuple(names.split(", ")),
        architecture=architecture,
        parameters=int(billions * 1e9) or None,
        template=template,
        **more,
    )


def found(metadata, families=FAMILIES):
    return " ".join(family.name for family in detect(metadata, families.values()))


def table(*rows):
    return pytest.mark.parametrize(("metadata", "expected"), rows, ids=[metadata.names[0] for metadata, _ in rows])


@table(
    (model("gemma4:e4b", "gemma4", 8, renderer="gemma4", parser="gemma4"), "gemma4-small"),
    (model("gemma4:12b", "gemma4", 11.9, renderer="gemma4", parser="gemma4"), "gemma4"),
    (model("gemma4:26b-a4b, sha256-0e4b17", "gemma4", 25.8, renderer="gemma4"), "gemma4"),
    (model("gemma4:e4b-mlx", "gemma4", 0, renderer="gemma4"), "gemma4-small"),
    (model("gemma4:31b-mlx", "gemma4", 31, renderer="gemma4-large"), "gemma4"),
    (model("gemma3:4b", "gemma3", 4.3, GEMMA), "gemma3"),
    (model("qwen3.5:9b", "qwen35", 9.7, renderer="qwen3.5"), "qwen3.5"),
    (model("qwen3.5:9b-mlx", "qwen3_5", 9.4, renderer="qwen3.5"), "qwen3.5"),
    (model("qwen3.5:2b", "qwen35", 2.3, renderer="qwen3.5"), "qwen3.5-small"),
    (model("qwen3.6:35b", "qwen35moe", 36, renderer="qwen3.5"), "qwen3.6"),
    (model("qwen3.8:27b", "qwen35", 27, renderer="qwen3.8", parser="qwen3.5"), "qwen3.8"),
    (model("qwen3:8b, Qwen3", "qwen3", 8.2, HYBRID), "qwen3"),
    (model("qwen3:4b, Qwen3 Thinking", "qwen3", 4, HERMES + "<think>\n"), "qwen3-thinking"),
    (model("qwen3:30b", "qwen3moe", 30, HERMES + "<think>\n"), "qwen3-thinking"),
    (model("qwen3:4b-instruct", "qwen3", 4, HERMES), "qwen3-instruct"),
    (model("qwen3-coder:30b", "qwen3moe", 30, renderer="qwen3-coder"), "qwen3-coder"),
    (model("qwen3-vl:8b", "qwen3vl", renderer="qwen3-vl-thinking"), "qwen3-thinking"),
    (model("qwen3-vl:8b-instruct", "qwen3vl", renderer="qwen3-vl-instruct"), "qwen3-instruct"),
    (model("qwen2.5-coder:7b", "qwen2", 7.6, HERMES), "qwen2.5"),
    (model("llama3.2:3b", "llama", 3.2, LLAMA_TOOLS), "llama3"),
    (model("llama4:scout", "llama4", 109, "<|header_start|>{{ .Prompt }}<|eot|>"), "llama4"),
    (model("smollm2:1.7b", "llama", 1.7, HERMES), "smollm2"),
    (model("gpt-oss:20b", "gptoss", 20.9, "<|start|>{{ .Role }}<|channel|>"), "gpt-oss"),
    (model("glm-4.7-flash", "glm4moelite", 30, renderer="glm-4.7"), "glm-4.7"),
    (model("mistral-nemo", "llama", 12, MISTRAL + "[TOOL_CALLS][", vocabulary_size=131072), "mistral-nemo"),
    (model("mistral-small3.2", "mistral3", 24, MISTRAL + "[TOOL_CALLS][CALL_ID][ARGS]"), "mistral-v11"),
    (model("ministral-3:8b", "mistral3", 8.9, MISTRAL, parser="ministral"), "mistral-v13"),
    (model("magistral:24b", "llama", 24, MISTRAL), "mistral-v13-think"),
    (model("deepseek-v3.1:671b", "deepseek2", 671, DEEPSEEK), "deepseek-v3.1"),
    (model("granite4:micro", "granite", 3.4, GRANITE), "granite4"),
    (model("nemotron-3-nano:30b", "nemotron_h_moe", 31, renderer="nemotron-3-nano"), "nemotron3"),
    (model("lfm2.5-thinking", "lfm2", 1.2, renderer="lfm2-thinking"), "lfm2.5"),
    (model("phi4-mini", "phi3", 3.8, PHI), "phi4-mini"),
    (model("command-r:35b", "command-r", 32, "{{ .Prompt }}<|END_OF_TURN_TOKEN|>"), "command-r"),
    (model("hf.co/unsloth/Qwen3-14B-GGUF:Q4_K_M, Qwen3 14B Base", "qwen3", 14, CHATML), "qwen3"),
    (model("hf.co/unsloth/Qwen3-4B-Instruct-2507-GGUF", "qwen3", 4, HERMES), "qwen3-instruct"),
    (model("hf.co/unsloth/GLM-4.5-Air-GGUF", "glm4moe", 110), "glm-4.6"),
    (model("hf.co/unsloth/MiniMax-M2-GGUF", "minimax-m2", 229), "minimax-m2"),
    (model("hf.co/unsloth/Kimi-K2-Instruct-GGUF", "deepseek2", 1026), "kimi-k2"),
    (model("work, Meta-Llama-3.1 Instruct", "llama", 8, LLAMA), "llama3"),
    (model("work, Qwen3.6-27B", "qwen35", 27), "qwen3.6"),
    (model("work", "gemma4", 5.1), "gemma4-small"),
    (model("local, tuned.gguf", template=PLAIN_JINJA), "chatml"),
    (model("local, SmolLM2-tuned.gguf", template=PLAIN_JINJA), "smollm2"),
    (model("deepseek-r1:8b, DeepSeek-R1-0528-Qwen3", "qwen3", 8, DEEPSEEK), "deepseek-r1"),
    (model("renamed-distil", "qwen3", 8, DEEPSEEK), "deepseek-r1"),
    (model("deepseek-r1:7b, Qwen2.5 Math", "qwen2", 7, DEEPSEEK), "deepseek-r1"),
    (model("deepseek-r1:70b, Llama 3.3 70B Instruct", "llama", 70, DEEPSEEK), "deepseek-r1"),
    (model("deepseek-r1:671b", "deepseek2", 671, DEEPSEEK), "deepseek-r1"),
    (model("mistral:7b", "llama", 7, "[INST] {{ .Prompt }}[TOOL_CALLS] [</s>", vocabulary_size=32768), "mistral-v3"),
    (model("mistral-small:24b", "llama", 24, MISTRAL_V7, **TEKKEN), "mistral-v7"),
    (model("granite3.3:8b", "granite", 8, GRANITE + "<|tool_call|>"), "granite3.3"),
    (model("functiongemma", "gemma3", 0.27, renderer="functiongemma"), "functiongemma"),
    (model("imported", "gemma3", 0.27, tokens=frozenset({"<start_function_call>"})), "functiongemma"),
    (model("olmo-3:7b", "olmo3", 7, renderer="olmo3"), "olmo3"),
    (model("lfm2:24b", "lfm2moe", 24, renderer="lfm2"), "lfm2"),
    (model("smollm3:3b", "smollm3", 3, CHATML), "smollm3"),
    (
        model("hf.co/bartowski/Mistral-Small-3.2-24B-Instruct-2506-GGUF", "llama", 24, MISTRAL_V7, **TEKKEN),
        "mistral-v11",
    ),
    (model("hf.co/Qwen/Qwen3-8B-GGUF:Q4_K_M, Qwen3", "qwen3", 8.2, OPENS_THOUGHT), "qwen3"),
    (model("hf.co/Qwen/Qwen3-30B-A3B-GGUF:Q8_0", "qwen3moe", 30, OPENS_THOUGHT), "qwen3"),
    (model("hf.co/unsloth/Qwen3-4B-Thinking-2507-GGUF", "qwen3", 4, OPENS_THOUGHT), "qwen3-thinking"),
    (model("qwen3-4b-copy, Qwen3 Thinking", "qwen3", 4, OPENS_THOUGHT), "qwen3-thinking"),
    (model("smolvlm, SmolLM2 135M Instruct", "llama", 0.16), "smolvlm"),
    (model("eyes, SmolLM2 135M Instruct", "llama", 0.16, tokens=SMOLVLM_TOKENS), "smolvlm"),
    (model("olmo-3.1:32b-instruct", "olmo3", 32, renderer="olmo3.1"), "olmo3.1"),
    (model("olmo-3:32b", "olmo3", 32, renderer="olmo3-32b-think"), "olmo3-think"),
    (model("granite3.1-moe:3b", "granitemoe", 3, GRANITE), "granite3"),
    (model("command-r7b:7b", "cohere2", 8, "{{ .Prompt }}<|END_OF_TURN_TOKEN|>"), "command-r7b"),
    (model("local", template="{% set x = safety_mode %}<|START_ACTION|><|START_RESPONSE|>"), "command-a"),
)
def test_a_model_is_known_by_what_its_backend_shows(metadata, expected):
    assert found(metadata) == expected


@pytest.mark.parametrize(
    "metadata",
    [
        model("hermes3:8b, Meta Llama 3.1 8B", "llama", 8, HERMES),
        model("tuned, Meta Llama 3.1 8B", "llama", 8, CHATML),
        model("llama2:7b", "llama", 7, "[INST] {{ .Prompt }} [/INST]"),
        model("codellama:7b", "llama", 7, "[INST] {{ .Prompt }} [/INST]"),
        model("llama3:8b", "llama", 8, LLAMA),
        model("llama3.1:8b-text-q4_0", "llama"),
        model("llama-guard3:8b, Meta Llama 3.1 8B", "llama", 8, LLAMA),
        model("mistral:7b-instruct-v0.2-q4_0", "llama", 7, "[INST] {{ .Prompt }} [/INST]", vocabulary_size=32000),
        model("mistral:7b-text", "llama", 7, vocabulary_size=32768),
        model("later-mistral", "llama", 24, MISTRAL_V7, tokens=frozenset({"[ARGS]"}), **TEKKEN),
        model("granite3-guardian:8b", "granite", 8, GRANITE),
        model("hf.co/ggml-org/SmolLM3-3B-Base-GGUF", "smollm3", 3),
        model("phi3:mini", "phi3", 3.8, PHI),
        model("phi4:14b", "phi3", 14, CHATML),
        model("phi4-mini-reasoning", "phi3", 3.8, PHI),
        model("qwen2:7b", "qwen2", 7, CHATML),
        model("qwq:32b, Qwen2.5 32B", "qwen2", 32, HERMES),
        model("qwen3-embedding:8b", "qwen3"),
        model("embeddinggemma", "gemma3", 0.3),
        model("cogito:8b", "llama", 8, LLAMA_TOOLS),
        model("cogito-2.1, DeepSeek V3.1", "deepseek2", 671, renderer="cogito"),
        model("ornith:9b", "qwen35", 9, renderer="ornith"),
        model("other-template", "gemma3", 4, "{% for m in messages %}### {{ m.content }}<end_of_turn>{% endfor %}"),
    ],
    ids=lambda metadata: metadata.names[0],
)
def test_a_look_alike_is_unknown(metadata):
    assert found(metadata) == ""


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Qwen/Qwen3.5-0.8B", "qwen3.5-small"),
        ("Qwen/Qwen3.5-2B", "qwen3.5-small"),
        ("Qwen/Qwen3.5-27B", "qwen3.5"),
        ("Qwen/Qwen3.5-35B-A3B", "qwen3.5"),
        ("google/gemma-4-26B-A4B-it", "gemma4"),
        ("google/functiongemma-270m-it", "functiongemma"),
        ("ibm-granite/granite-3.2-8b-instruct", "granite3"),
        ("ibm-granite/granite-3.3-8b-instruct", "granite3.3"),
        ("ibm-granite/granite-4.0-h-small", "granite4"),
        ("ibm-granite/granite-4.1-8b", "granite4"),
        ("ibm-granite/granite-4.2-8b", "nemotron3"),
        ("ibm-granite/granite-4.3-8b", ""),
        ("deepseek-ai/DeepSeek-R1-Distill-Llama-70B", "deepseek-r1"),
        ("deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", "deepseek-r1"),
        ("mistralai/Mistral-7B-Instruct-v0.3", "mistral-v3"),
        ("mistralai/Mistral-Nemo-Instruct-2407", "mistral-nemo"),
        ("mistralai/Mistral-Small-3.1-24B-Instruct-2503", "mistral-v7"),
        ("mistralai/Mistral-Small-3.2-24B-Instruct-2506", "mistral-v11"),
        ("mistralai/Devstral-Small-2505", "mistral-v7"),
        ("LiquidAI/LFM2-1.2B", "lfm2"),
        ("LiquidAI/LFM2.5-1.2B-Instruct", "lfm2.5"),
        ("allenai/Olmo-3-7B-Instruct", "olmo3"),
        ("allenai/Olmo-3.1-32B-Think", "olmo3-think"),
        ("HuggingFaceTB/SmolLM3-3B", "smollm3"),
        ("HuggingFaceTB/SmolVLM2-2.2B-Instruct", "smolvlm"),
        ("swiss-ai/Apertus-8B-Instruct-2509", "apertus"),
        # Base models, not all of which say so.
        ("HuggingFaceTB/SmolLM3-3B-Base", ""),
        ("ibm-granite/granite-3.3-8b-base", ""),
        ("mistralai/Mistral-7B-v0.3", ""),
        ("allenai/Olmo-3-1025-7B", ""),
        ("swiss-ai/Apertus-8B-2509", ""),
    ],
)
def test_a_name_alone_gives_its_family_or_none(name, expected):
    assert found(Metadata(names=(name,))) == expected


@table(
    (model("work", "qwen3", 4, CHATML), "qwen3 qwen3-instruct qwen3-thinking"),
    (model("work", "qwen3moe", 30), "qwen3 qwen3-coder qwen3-instruct qwen3-thinking"),
    (model("work", "glm4moe", 355), "glm-4.6 glm-4.7"),
)
def test_variants_that_nothing_tells_apart_are_all_returned(metadata, expected):
    assert found(metadata) == expected


def test_a_users_rule_by_name_wins_over_a_template(tmp_path):
    (tmp_path / "acme.yaml").write_text("extends: chatml\ndetect: [{name: acme}]")
    assert found(model("acme", template=LLAMA_TOOLS), Library([tmp_path])) == "acme"


def test_every_built_in_family_has_a_rule():
    assert [name for name, family in FAMILIES.items() if not family.detect] == []


def test_a_bad_expression_is_refused_when_the_spec_loads():
    with pytest.raises(ConfigError, match="`not_name` is not a regular expression"):
        convert({"not_name": "("}, Rule, "mine.yaml")
