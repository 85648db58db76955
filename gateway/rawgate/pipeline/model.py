"""A model that is ready to answer: its family, its template, and the engine that completes its prompts."""

from dataclasses import dataclass, field

from msgspec import structs

from rawgate.backends.base import Backend, Card, Engine, Plan
from rawgate.config import ModelConfig
from rawgate.core.errors import InvalidRequest
from rawgate.families.detect import detect
from rawgate.families.library import Library
from rawgate.families.spec import Family
from rawgate.guards.growth import Conversations
from rawgate.parsing.markers import markers
from rawgate.pipeline.meter import Meter
from rawgate.pipeline.templates import choose_template
from rawgate.prompt.escaping import Escaper
from rawgate.prompt.template import Template


@dataclass(frozen=True)
class Runner:
    """One backend model, opened for one family. Entries that name the same model share it."""

    card: Card
    family: Family
    engine: Engine
    meter: Meter


@dataclass(frozen=True)
class Model:
    name: str
    entry: ModelConfig
    card: Card
    family: Family
    engine: Engine
    meter: Meter
    template: Template
    escaper: Escaper
    narrowed: bool = False  # the memory budget made the window smaller than was asked
    conversations: Conversations = field(default_factory=Conversations)

    def as_sent(self, prompt: str) -> str:
        """With exactly one BOS once the backend has added its own."""
        return prompt.removeprefix(self.card.bos or self.family.bos) if self.engine.adds_bos else prompt


async def open_runner(backend: Backend, card: Card, family: Family, window: int, tokenizer: str | None) -> Runner:
    plan = Plan(window=window, markers=markers(family), ollama_parsers=family.ollama_parsers)
    engine = await backend.open(card, plan)
    meter = await Meter.open(engine, card.vocabulary, tokenizer)
    return Runner(structs.replace(card, vocabulary=None), family, engine, meter)


def assemble(name: str, entry: ModelConfig, runner: Runner, narrowed: bool) -> Model:
    """Compiles a template, so it belongs in a worker thread."""
    card, family = runner.card, runner.family
    template = choose_template(name, entry, family, card)
    escaper = Escaper(template, markers(family), card.control_tokens)
    return Model(name, entry, card, family, runner.engine, runner.meter, template, escaper, narrowed)


def choose_family(name: str, entry: ModelConfig, card: Card, library: Library) -> Family:
    if entry.family:
        return library[entry.family]
    found = detect(card.clues, library.values())
    if len(found) == 1:
        return found[0]
    names = [family.name for family in found] or list(library)
    problem = "could belong to several families" if found else "belongs to no family that rawgate recognises"
    raise InvalidRequest(
        f"`{name}` {problem}, and a wrong guess would garble its prompts. Add these lines to the config:\n"
        f'models:\n  "{name}":\n    family: NAME  # one of: {", ".join(names)}',
        "model",
    )
