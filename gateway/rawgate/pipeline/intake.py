"""Completes a request with the model's own settings, and refuses what this model cannot be given."""

from msgspec import structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Image, Message, Part, Request
from rawgate.parsing.markers import readable_without
from rawgate.pipeline.model import Model
from rawgate.prompt.history import normalise
from rawgate.prompt.instructions import with_instructions


def take_in(request: Request, model: Model) -> Request:
    """A setting comes from the request, else the config, else the user's Modelfile, else the family."""
    if request.tools:
        _require_readable_calls(model)
    messages = _with_modelfile(normalise(_without_media(request.messages, model)), model)
    return structs.replace(
        request,
        messages=with_instructions(messages, request),
        sampling=request.sampling.over(model.entry.sampling.over(model.card.sampling.over(model.family.sampling))),
        max_tokens=request.max_tokens or model.entry.max_tokens,
        stop=request.stop or tuple(word for word in model.card.stop if word and word not in model.family.stop),
    )


def _require_readable_calls(model: Model) -> None:
    family, stripped = model.family, model.engine.stripped
    if stripped and not readable_without(family, stripped):
        parser = f"add `PARSER {family.ollama_parsers[0]}` to its Modelfile, " if family.ollama_parsers else ""
        raise InvalidRequest(
            f"This Ollama erases {' '.join(sorted(stripped))} from the output of `{model.name}`, so its tool calls "
            f"cannot be read. To use tools, {parser}import a GGUF in which those tokens are USER_DEFINED "
            "rather than CONTROL, or serve the model with llama-server.",
            "tools",
        )


def _with_modelfile(messages: tuple[Message, ...], model: Model) -> tuple[Message, ...]:
    """Raw mode skips a Modelfile's SYSTEM and MESSAGE lines."""
    if not model.card.system and not model.card.examples:
        return messages
    leading = messages[:1] if messages and messages[0].role == "system" else ()
    has_system = any(message.role == "system" for message in messages)
    system = leading if has_system else (Message("system", (model.card.system,)),)
    return normalise((*system, *model.card.examples, *messages[len(leading) :]))


def _without_media(messages: tuple[Message, ...], model: Model) -> list[Message]:
    latest = max((index for index, message in enumerate(messages) if message.role == "user"), default=None)

    def as_text(part: Part, index: int) -> str:
        if isinstance(part, str):
            return part
        kind = "image" if isinstance(part, Image) else part.kind
        if index == latest:
            raise InvalidRequest(f"`{model.name}` cannot be given this {kind}.", f"messages[{index}].content")
        return f"[Not shown to you: {kind}]"

    return [
        message
        if all(isinstance(part, str) for part in message.parts)
        else structs.replace(message, parts=tuple(as_text(part, index) for part in message.parts))
        for index, message in enumerate(messages)
    ]
