"""Chooses the chat template of each served model."""

import logging
from pathlib import Path

from msgspec import structs

from rawgate.backends.base import Card
from rawgate.config import BACKEND_TEMPLATE, ModelConfig
from rawgate.core.errors import ConfigError, InvalidRequest
from rawgate.core.metadata import Metadata
from rawgate.core.request import Message, Request
from rawgate.families.detect import detect
from rawgate.families.library import Library
from rawgate.families.spec import Family
from rawgate.prompt.isolation import Overrun
from rawgate.prompt.probe import describe, probe
from rawgate.prompt.sources import Source, Text, read_source
from rawgate.prompt.template import Template

log = logging.getLogger("rawgate")


def check_template(name: str, entry: ModelConfig, library: Library) -> None:
    """Loads an entry's template at start-up, so that a bad file stops the start and not a request."""
    if entry.template is None:
        possible = [library[entry.family]] if entry.family else [each for each in library.values() if each.detect]
        for family in possible:
            if family.template:
                Template.load(family)
    elif entry.template != BACKEND_TEMPLATE:
        template = read_source(Path(entry.template)).bind(library[entry.family] if entry.family else Family(name=""))
        if entry.family:  # otherwise the probe waits for detection, since the family shapes what a template is given
            try:
                _warn_of_losses(name, template)
            except Overrun as error:
                raise ConfigError(f"`{name}.template`: {error.message}") from None


def family_of_file(path: Path, library: Library) -> Family | None:
    """The family whose template this is, of those that have no template but the model's."""
    try:
        source = read_source(path)
    except ConfigError:  # `choose_template` reports it
        return None
    found = detect(Metadata(template=(source.tool_use or source.default).jinja), library.values())
    return found[0] if len(found) == 1 and not found[0].template else None


def needs_backend(entry: ModelConfig, family: Family) -> bool:
    """Whether the template is the one that the server shows."""
    return entry.template == BACKEND_TEMPLATE or not (entry.template or family.template)


def choose_template(name: str, entry: ModelConfig, family: Family, card: Card) -> Template:
    """Picks and loads a model's template. It runs in a worker thread when the model is first used."""
    try:
        if needs_backend(entry, family):
            source = _from_backend(name, entry, family, card)
        elif entry.template:
            source = read_source(Path(entry.template))
        else:
            return Template.load(family)
        template = source.bind(family, card.bos, card.eos)
    except ConfigError as error:  # a retry cannot fix it, so it must not be a 5xx
        raise InvalidRequest(f"`{name}` has no usable chat template. {error}", "model") from None
    if needs_backend(entry, family) or not entry.family:
        _warn_of_losses(name, template)
    return template


def models_own_template(name: str, entry: ModelConfig, family: Family, card: Card) -> Template | None:
    """The publisher's template, where the entry names it or the backend shows it."""
    is_shown = card.chat_template.strip() and not card.untemplated
    if entry.template in (None, BACKEND_TEMPLATE) and not is_shown:
        return None
    try:
        return choose_template(name, structs.replace(entry, template=entry.template or BACKEND_TEMPLATE), family, card)
    except InvalidRequest as error:
        log.warning("%s", error.message)
        return None


def without_written_examples(card: Card, template: Template) -> Card:
    """Drops a Modelfile's messages where the template has them already, as one learnt from Ollama's prompts does."""
    if not card.examples or not template.family.variables.get("opening"):
        return card
    prompt = template.render(Request(model="", messages=(Message("user", ("?",)),)))
    if all(example.text in prompt for example in card.examples):
        return structs.replace(card, examples=())
    return card


def shown_source(card: Card) -> Source:
    tool_use = Text(card.tool_template, "from the backend (tool_use)") if card.tool_template else None
    return Source(Text(card.chat_template, "from the backend"), tool_use)


def _from_backend(name: str, entry: ModelConfig, family: Family, card: Card) -> Source:
    if card.chat_template.strip():
        return shown_source(card)
    why = "Its entry asks for the backend's" if entry.template else f"The family `{family.name}` uses the model's own"
    raise ConfigError(
        f"{why}, and the backend shows none. Add these lines to the config:\n"
        f'models:\n  "{name}":\n    family: {family.name}\n'
        "    template: PATH  # a Jinja file, a tokenizer_config.json, a model folder or a GGUF file"
    )


def _warn_of_losses(name: str, template: Template) -> None:
    if clauses := describe(probe(template)):
        own = template.family.template and f" Without `template:`, the template of `{template.family.name}` is used."
        log.warning("`%s`: the chat template %s %s.%s", name, template.origin, "; it ".join(clauses), own or "")
