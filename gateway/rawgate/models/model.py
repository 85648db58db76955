"""A model that is ready to answer: its family, its template, and the engine that completes its prompts."""

import asyncio
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from msgspec import structs

from rawgate.backends.allotment import Allotment
from rawgate.backends.base import Backend, Card, Engine, EngineSetup
from rawgate.config import ModelConfig
from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Message, Request, Tool, ToolCall
from rawgate.families.spec import Family
from rawgate.guards.conversations import Conversations
from rawgate.models.cache import PromptCache
from rawgate.models.choice import Choice
from rawgate.models.inputs import Compiled, inputs_of, template_for
from rawgate.models.meter import Meter, build_tokenizer, is_slow_to_build
from rawgate.models.templates import choose_template, models_own_template, without_written_examples
from rawgate.parsing.markup.markers import answer_markers, markers
from rawgate.prompt.boundaries import turn_openers, user_opening
from rawgate.prompt.escaping import Escaper
from rawgate.prompt.isolation import waiting
from rawgate.prompt.prompt import Prompt
from rawgate.prompt.template import Template


@dataclass(frozen=True)
class Windows:
    """The windows with which a model is opened. See `EngineSetup`."""

    ceiling: int
    narrowed: bool
    allotment: Allotment | None = None
    widest: int = 0


@dataclass(frozen=True)
class Model:
    name: str
    entry: ModelConfig
    card: Card
    choice: Choice
    engine: Engine
    meter: Meter
    template: Template
    escaper: Escaper
    stop_words: tuple[str, ...]  # that end its turn, or open another's
    user_opening: str  # the text that opens a user's turn; empty if none was found
    cache: PromptCache
    narrowed: bool = False  # the memory or its budget made the window smaller than was asked
    conversations: Conversations = field(default_factory=Conversations)

    @property
    def family(self) -> Family:
        return self.choice.family

    @property
    def markers(self) -> tuple[str, ...]:
        """The markers of its output and of its template, which have no place in an answer."""
        return answer_markers(self.family) + self.escaper.written

    async def for_request(self, request: Request) -> "Model":
        """This model with the template that shows the request's `chat_template_kwargs`."""
        if not inputs_of(request, self.family):
            return self
        choose = partial(template_for, request, (self.template, self.escaper), lambda: self._own_template)
        template, escaper = await waiting(choose)
        return replace(self, template=template, escaper=escaper)

    @cached_property
    def _own_template(self) -> Compiled | None:
        return compile_own_template(self.name, self.entry, self.template, self.card)

    def before_user_turn(self, prompt: str) -> str:
        """The prompt up to its last user turn, or nothing if that cannot be found."""
        return prompt.rpartition(self.user_opening)[0] if self.user_opening else ""

    def as_sent(self, prompt: Prompt) -> Prompt:
        """The prompt without its BOS, if the backend adds one."""
        if not self.engine.adds_bos:
            return prompt
        return prompt.framed(prompt.text.removeprefix(self.card.bos or self.family.bos))


async def open_model(
    name: str, entry: ModelConfig, backend: Backend, card: Card, choice: Choice, windows: Windows
) -> Model:
    """Compiles a model's template and opens its engine, which may load it on the backend. `card` is a full one."""
    template, escaper = await waiting(partial(compile_template, name, entry, choice, card))
    card = await waiting(partial(without_written_examples, card, template))
    family = choice.family
    setup = EngineSetup(
        window=windows.ceiling,
        allotment=windows.allotment,
        widest=windows.widest,
        markers=markers(family),
        ollama_parsers=family.ollama_parsers,
        delimiters=escaper.delimiters,
        tokens=escaper.written,
        eos=family.eos,
        rehearsal=await waiting(partial(_rehearsal, template)),
    )
    # A large vocabulary takes seconds, which pass while the backend loads the model and begins to answer.
    building = asyncio.create_task(build_tokenizer(card, entry.tokenizer))
    try:
        engine = await backend.open(card, setup)
        if is_slow_to_build(card, entry.tokenizer):
            meter = await Meter.open_early(engine, building)
        else:
            meter = await Meter.open(engine, await building)
    except BaseException:
        await asyncio.wait([building])  # a thread cannot be stopped, and retries must not pile them up
        raise
    card = structs.replace(card, vocabulary=None, eos=card.eos or engine.eos)
    stop_words = await waiting(partial(_stop_words, template, card))
    opening = await waiting(partial(user_opening, template))
    cache = PromptCache(engine)
    return Model(
        name, entry, card, choice, engine, meter, template, escaper, stop_words, opening, cache, windows.narrowed
    )


async def share_model(name: str, entry: ModelConfig, other: Model) -> Model:
    """Opens an entry on the engine and the tokenizer of another that names the same model."""
    template, escaper = await waiting(partial(compile_template, name, entry, other.choice, other.card))
    conversations = other.conversations if name == other.name else Conversations()
    stop_words = await waiting(partial(_stop_words, template, other.card))
    opening = await waiting(partial(user_opening, template))
    shared = replace(other, name=name, entry=entry, conversations=conversations, user_opening=opening)
    return replace(shared, template=template, escaper=escaper, stop_words=stop_words)


def compile_template(name: str, entry: ModelConfig, choice: Choice, card: Card) -> Compiled:
    if choice.refusal:
        template = Template(choice.family, "none", lambda _: "", card.bos, card.eos, own=False)
    else:
        template = choose_template(name, choice.applied(entry), choice.family, card)
    return template, Escaper(template, markers(choice.family), card.control_tokens)


def _stop_words(template: Template, card: Card) -> tuple[str, ...]:
    """A backend ends at the real end token by itself. As a stop word, `</s>` would also end a page of HTML."""
    family = template.family
    words = (*family.stop, *turn_openers(template, markers(family)))
    return tuple(word for word in words if word != card.eos)


def compile_own_template(name: str, entry: ModelConfig, usual: Template, card: Card) -> Compiled | None:
    """The model's own template, where the usual one is its family's."""
    template = models_own_template(name, entry, usual.family, card) if usual.own else None
    if template is None:
        return None
    return template, Escaper(template, markers(usual.family), card.control_tokens)


def _rehearsal(template: Template) -> str:
    """A prompt for probing the backend. Cut before a marker of its last call, it leads a model to write that marker."""
    tool = Tool("look", "Looks.", {"type": "object", "properties": {"at": {"type": "string"}}})
    messages: list[Message] = []
    for call_id in ("probe0001", "probe0002", "probe0003"):
        messages.append(Message("user", ("Look at the sky again.",)))
        messages.append(Message("assistant", calls=(ToolCall(call_id, tool.name, {"at": "sky"}),)))
        messages.append(Message("tool", ("Blue.",), call_id=call_id, name=tool.name))
        messages.append(Message("assistant", ("It is blue.",)))
    try:
        return template.render(Request(model="", messages=tuple(messages[:-1]), tools=(tool,)))
    except InvalidRequest:  # it has no place for tools
        return ""
