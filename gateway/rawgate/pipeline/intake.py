"""Completes a request with the model's own settings, and refuses what this model cannot be given."""

import re

from msgspec import structs

from rawgate.backends.base import Card
from rawgate.config import ModelConfig
from rawgate.core.errors import InvalidRequest
from rawgate.core.record import Record
from rawgate.core.request import Message, Request, Sampling
from rawgate.families.spec import Family
from rawgate.parsing.markers import readable_without
from rawgate.parsing.writing import close_reasoning
from rawgate.pipeline.model import Model
from rawgate.pipeline.policy import allow_tools, lift_greedy, limit_steps
from rawgate.prompt.history import normalise
from rawgate.prompt.instructions import with_instructions
from rawgate.prompt.media import showable
from rawgate.prompt.thinking import is_thinking

_HEADER = re.compile(r"\s*(x-[a-z-]{1,40}-header):(?: *\w+=[^;\s]*;?)+\s*", re.IGNORECASE)


def take_in(request: Request, model: Model, record: Record) -> Request:
    if stripped := model.engine.stripped:
        if request.tools:
            _require_readable_calls(model)
        if any(marker in close_reasoning(model.family) for marker in stripped) and is_thinking(model.family, request):
            record.notices["thinking_off"] = "the backend erases the end of reasoning, which would run into the answer"
            switches = dict.fromkeys(("enable_thinking", model.family.thinking_switch), False)
            request = structs.replace(request, template_kwargs=request.template_kwargs | switches)
    return complete(request, model.entry, model.card, model.family, record)


def complete(request: Request, entry: ModelConfig, card: Card, family: Family, record: Record) -> Request:
    messages, not_shown = showable(request.messages, request.model, sees=card.vision)
    if not_shown:
        record.notices["part_not_shown"] = f"{not_shown} parts became notes"
    request = allow_tools(request, entry, record)
    request = structs.replace(
        request,
        messages=with_instructions(
            _with_modelfile(normalise(_without_header(messages, record)), card), request, entry.act_through_tools
        ),
        sampling=settle_sampling(request, entry, card, family),
        stop=request.stop or tuple(word for word in card.stop if word and word not in family.stop),
    )
    return limit_steps(lift_greedy(request, entry, family, record), entry, record)


def settle_sampling(request: Request, entry: ModelConfig, card: Card, family: Family) -> Sampling:
    """A setting comes from the request, else the config, else the user's Modelfile, else the family."""
    return request.sampling.over(entry.sampling.over(card.sampling.over(family.sampling)))


def _without_header(messages: list[Message], record: Record) -> list[Message]:
    """Claude Code opens its system text with a line that differs in every request, and so defeats the prefix cache."""
    if not messages or messages[0].role != "system" or not messages[0].parts:
        return messages
    first, *rest = messages[0].parts
    if not isinstance(first, str) or not (header := _HEADER.match(first)):
        return messages
    record.notices["header_removed"] = header[1]
    parts = tuple(part for part in (first[header.end() :], *rest) if part)
    return [structs.replace(messages[0], parts=parts), *messages[1:]]


def _require_readable_calls(model: Model) -> None:
    family, stripped = model.family, model.engine.stripped
    if not readable_without(family, stripped):
        parser = (
            f"add `PARSER {family.ollama_parsers[0]}` to its Modelfile, "
            if family.ollama_parsers and model.card.weights_format == "gguf"
            else ""
        )
        raise InvalidRequest(
            f"The backend erases {' '.join(sorted(stripped))} from the output of `{model.name}`, so its tool calls "
            f"cannot be read. To use tools, {parser}import a GGUF in which those tokens are USER_DEFINED "
            "rather than CONTROL, or serve the model with llama-server or vLLM.",
            "tools",
        )


def _with_modelfile(messages: tuple[Message, ...], card: Card) -> tuple[Message, ...]:
    """Raw mode skips a Modelfile's SYSTEM and MESSAGE lines."""
    if not card.system and not card.examples:
        return messages
    leading = messages[:1] if messages and messages[0].role == "system" else ()
    has_system = any(message.role == "system" for message in messages)
    system = leading if has_system else (Message("system", (card.system,)),)
    return normalise((*system, *card.examples, *messages[len(leading) :]))
