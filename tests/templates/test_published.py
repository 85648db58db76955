"""Real templates, from the trl wheel. It is installed without its dependencies, which include torch."""

import subprocess
import sys

import pytest

from rawgate.commands.demo.cache import cached
from rawgate.core.request import Message, Request
from rawgate.families.spec import Family
from rawgate.prompt.probe import probe
from rawgate.prompt.sources import read_source

TRL = "1.20.0"
FAMILY = Family(name="any", bos="<s>", eos="</s>", call_ids="alnum9")


@pytest.fixture(scope="module")
def published():
    def install(folder):
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--only-binary=:all:"]
        subprocess.run([*pip, "--target", folder, f"trl=={TRL}"], check=True)

    return cached(f"trl-{TRL}", install) / "trl" / "chat_templates"


@pytest.mark.full
def test_every_published_template_loads_and_can_be_probed(published):
    losses = {path.stem: probe(read_source(path).bind(FAMILY)) for path in published.glob("*.jinja")}
    assert len(losses) == 202
    # Templates for vision models that read content only as a list of parts.
    unusable = {name.split("_")[0] for name, lost in losses.items() if any(x.what == "user messages" for x in lost)}
    assert unusable <= {"idefics2", "idefics3", "llava", "smolvlm"}


@pytest.mark.parametrize(
    ("name", "dropped", "raised"),
    [
        ("qwen2_5", set(), set()),
        ("llama3_1", {"text beside calls"}, {"parallel calls"}),
        ("gptoss", {"late system messages", "parallel calls"}, set()),
        ("qwen3_6", set(), {"late system messages"}),
        ("smollm2", {"tool definitions", "past tool calls", "the arguments of past calls", "parallel calls"}, set()),
    ],
)
def test_the_probe_finds_the_known_losses_and_no_others(published, name, dropped, raised):
    losses = probe(read_source(published / f"{name}.jinja").bind(FAMILY))
    assert {loss.what for loss in losses if loss.error is None} == dropped
    assert {loss.what for loss in losses if loss.error} == raised


def test_a_training_template_renders_like_its_original(published):
    request = Request(
        model="m", messages=(Message("user", ("Hi",)), Message("assistant", ("Yes?",)), Message("user", ("é",)))
    )
    expected = "<s><start_of_turn>user\nHi<end_of_turn>\n<start_of_turn>model\nYes?<end_of_turn>\n"
    expected += "<start_of_turn>user\né<end_of_turn>\n<start_of_turn>model\n"
    for name in ("gemma3", "gemma3_training"):
        assert read_source(published / f"{name}.jinja").bind(FAMILY).render(request) == expected
