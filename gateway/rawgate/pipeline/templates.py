"""Chooses the chat template of each served model."""

from pathlib import Path

from rawgate.backends.base import Card
from rawgate.config import ModelConfig
from rawgate.core.documents import read_text
from rawgate.families.library import Library
from rawgate.families.spec import Family
from rawgate.prompt.template import Template


def check_template(name: str, entry: ModelConfig, library: Library) -> None:
    """At start-up, so that a bad file stops the start and not a request."""
    if entry.template:
        read_text(Path(entry.template))


def choose_template(name: str, entry: ModelConfig, family: Family, card: Card) -> Template:
    """Runs in a worker thread when a model is first used."""
    if entry.template:
        return Template.from_source(family, read_text(Path(entry.template)), entry.template)
    return Template.load(family)
