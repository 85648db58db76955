"""Every YAML example in the manual loads as the kind of file that it shows."""

import re
import textwrap
from pathlib import Path

import pytest

from rawgate import config
from rawgate.families.library import Library
from rawgate.families.spec import Family
from rawgate.models.catalog import Catalog
from rawgate.server.run import check_exposure
from rawgate.suites import loading

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"(?ms)^ *```yaml\b[^\n]*\n(.*?)^ *```")
SUITE = (ROOT / "examples/helpdesk.yaml").read_text(encoding="utf-8")
# The files that examples name.
FILES = {
    "families/smol.yaml": "extends: smollm3",
    "Qwen3-8B/tokenizer_config.json": '{"chat_template": "{{ messages }}"}',
}
# The task around an example that shows only `expect`.
TASK = """\
id: example
prompt: Where is it?
results: [{name: track_parcel, result: Bergen}]
tools:
  - {name: track_parcel}
  - {name: cancel_order}
  - {name: send_mail, parameters: {type: object, properties: {to: {type: string}}}}
"""


def kind_of(text):
    """Whatever is of no other kind counts as a config, so a misspelt key fails."""
    keys = set(re.findall(r"(?m)^(\w+):", text))
    if keys & {"model_list", "cases"}:
        return "elsewhere"  # tests/clients runs LiteLLM's config, and tests/authoring the tutorial's cases
    if keys & {"tasks", "expect"}:
        return "suite"
    if keys & set(Family.__struct_fields__):
        return "spec"
    return "config"


def examples(kind):
    return [
        pytest.param(text, id=f"{page.name}-{number}")
        for page in PAGES
        for number, text in enumerate(map(textwrap.dedent, BLOCK.findall(page.read_text(encoding="utf-8"))), 1)
        if kind_of(text) == kind
    ]


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize("kind", ["config", "suite", "spec"])
def test_examples_of_each_kind_are_found(kind):
    assert examples(kind)


@pytest.mark.parametrize("text", examples("config"))
def test_a_config_can_be_served(text, tmp_path, monkeypatch):
    for name in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(name, f"secret-of-{name}")
    for name, content in FILES.items():
        write(tmp_path / name, content)
    settings = config.load(write(tmp_path / "config.yaml", text))
    check_exposure(settings, settings.listen)
    assert Catalog(settings).config != config.load()


@pytest.mark.parametrize("text", examples("suite"))
def test_a_suite_loads(text, tmp_path):
    whole = TASK + text if text.startswith("expect:") else text
    assert loading.load(write(tmp_path / "suite.yaml", whole))


@pytest.mark.parametrize("text", examples("spec"))
def test_a_spec_loads(text, tmp_path):
    write(tmp_path / "acme.yaml", text)
    write(tmp_path / "acme.jinja", "{{ messages }}")
    assert "acme" in Library([tmp_path])
