"""Completes a request with the model's own settings, and refuses what this model cannot be given."""

import re
from dataclasses import replace

from msgspec import structs

from rawgate.attempts.base import Prepared
from rawgate.backends.base import Card
from rawgate.config import ModelConfig
from rawgate.core.errors import InvalidRequest
from rawgate.core.offload import offload
from rawgate.core.record import Record
from rawgate.core.request import Constraints, Message, Request, Role, ToolCall, Tuning
from rawgate.families.spec import Family
from rawgate.guards.leftovers import Markup
from rawgate.guards.loss import unanswered_calls, with_missing_results
from rawgate.guards.places import place_of_call
from rawgate.guards.results import succeeded
from rawgate.guards.sources import Sources
from rawgate.models.model import Model
from rawgate.parsing.markup.forms import compile_forms
from rawgate.parsing.markup.markers import answer_markers, readable_without
from rawgate.parsing.writing import close_reasoning, write_calls
from rawgate.pipeline.policy import allow_tools, early_tools, limit_steps, note_rule_mistakes, unmet_must_call
from rawgate.pipeline.search import can_search, wants_search, with_search
from rawgate.prompt.history import normalise
from rawgate.prompt.instructions import with_instructions
from rawgate.prompt.media import showable
from rawgate.prompt.speakers import with_speakers
from rawgate.prompt.thinking import is_thinking, is_told_not_to_think, wants_thinking, with_defaults, without_thinking
from rawgate.protocols.fields import asks
from rawgate.schemas.contract import contract_for

# It fills its line, unless a proxy has joined the next block of text to it.
_HEADER = re.compile(r"\s*(x-anthropic-billing-header):(?: \w+=[^;\s]*;)+(?: *\r?\n\s*| *$|(?=\S))")


async def prepare_for_window(request: Request, model: Model, record: Record) -> Prepared:
    """Prepares a request, and adds tool search where the entry wants it for this window."""

    def work() -> Prepared:
        prepared = prepare(request, model, record)
        if can_search(prepared) and wants_search(prepared, model.engine.window):
            return with_search(prepared)
        return prepared

    return await offload(request.size, work)


def prepare(request: Request, model: Model, record: Record) -> Prepared:
    record.family = model.family.name
    record.note_window(model.engine.allotted, model.engine.window, request.asked_window)
    if model.narrowed:
        record.trips["memory_budget"] = f"the window is {model.engine.window} tokens"
    if model.engine.withheld and request.tools:
        raise InvalidRequest(model.engine.withheld, "tools")
    request = _with_known_samplers(request, model)
    stripped = model.engine.stripped
    if stripped and request.raw_prompt is None:
        request = with_defaults(model.family, request, model.entry.thinking, model.entry.keep_reasoning)
        request = _without_erased_markers(request, model, record)
    entry = _tuned(model.entry, request.tuning)
    prepared = complete(request, model.name, entry, model.card, model.family, record, model.engine.constraints)
    if prepared.weighs_calls and any(marker in _call_opener(model.family) for marker in stripped):
        raise InvalidRequest(
            f"`min_call_probability` needs the probability of the token that opens a call, and the backend of "
            f"`{model.name}` erases that token. Remove the setting, or {_remedy(model)}."
        )
    erased = bool(stripped) and _erases_calls(model)
    markup = replace(prepared.markup, markers=model.markers, erased=erased, turns_erased=model.engine.erases_control)
    reasoning_end_erased = _erases_reasoning_end(model) and _must_think(model.family, request)
    prepared = replace(prepared, markup=markup, reasoning_end_erased=reasoning_end_erased)
    if model.engine.unread and request.raw_prompt is None:
        prepared.lose(
            "tokens",
            f"The backend reads {' '.join(model.engine.unread)} as ordinary text, so {model.name} sees no turns.",
            f"Check that its family is `{model.family.name}`, and that its tokenizer has these as control tokens; "
            "llama-server and vLLM can be sent their ids. `on_context_loss: warn` serves it as it is.",
        )
    return prepared


def complete(
    request: Request,
    name: str,
    entry: ModelConfig,
    card: Card,
    family: Family,
    record: Record,
    constraints: Constraints = "none",
) -> Prepared:
    """Applies the settings and checks that need no running model."""
    sent = request.messages
    # A setting comes from the request, else the config, else the user's Modelfile, else the family.
    sampling = request.sampling.over(entry.sampling.over(card.sampling.over(family.sampling)))
    asked = frozenset(name for name, value in request.sampling.given().items() if asks("request", name, value))
    request = structs.replace(request, sampling=sampling, asked_sampling=asked)
    if request.raw_prompt is None:
        request = with_defaults(family, request, entry.thinking, entry.keep_reasoning)
        request = _completed_chat(request, entry, card, family, record, constraints)
    if request.suffix is not None:
        request = _completed_gap(request, family)
    contract = contract_for(request)
    flaws = contract.flaws
    if flaws:
        record.notices["schema_keyword_ignored"] = "; ".join(flaws[:5])
    if request.response_format and request.response_format.schema is None:
        record.notices["bare_json_mode"] = "a schema gives better answers"
    if request.tools_left_out:
        record.notices["tools_left_out"] = " ".join(request.tools_left_out)[:200]
    note_rule_mistakes(entry, contract, record)
    pending_calls = unmet_must_call(request, entry)
    early = early_tools(request, entry, contract.callable)
    done = frozenset(succeeded(request.messages) if entry.requires else ())
    prepared = Prepared(
        name=name,
        request=request,
        contract=contract,
        pending_calls=pending_calls,
        entry=entry,
        family=family,
        constraints=constraints,
        record=record,
        markup=Markup(answer_markers(family), family.reasoning or "", request.tools, contract.callable),
        sources=Sources(sent),
        history=request.messages,
        early=early,
        done=done,
        sent=sent,
    )
    return _with_every_result(prepared)


def _tuned(entry: ModelConfig, tuning: Tuning | None) -> ModelConfig:
    if tuning is None:
        return entry
    given = {"min_call_probability": tuning.min_call_probability, "tool_search": tuning.tool_search}
    return structs.replace(entry, **{key: value for key, value in given.items() if value is not None})


def _call_opener(family: Family) -> str:
    """What a call has before its tool's name."""
    return write_calls(family, [ToolCall("call00000", "zqtool", {})]).partition("zqtool")[0]


def _with_known_samplers(request: Request, model: Model) -> Request:
    """Refuses a sampler that the backend would ignore, unless its value asks for nothing."""
    if not request.samplers:
        return request
    known = model.engine.samplers
    for name, value in request.samplers.items():
        if name not in known and asks("request", name, value):
            raise InvalidRequest(f"The backend of `{model.name}` does not take `{name}`. Leave it out.", name)
    return structs.replace(request, samplers={name: value for name, value in request.samplers.items() if name in known})


def _completed_chat(
    request: Request, entry: ModelConfig, card: Card, family: Family, record: Record, constraints: Constraints
) -> Request:
    shown, not_shown = showable(request.messages, request.model, sees=card.vision)
    if not_shown:
        record.notices["part_not_shown"] = f"{not_shown} parts became notes"
    request = allow_tools(request, entry, record)
    messages = normalise(with_speakers(_without_header(shown, record)))
    _note_odd_results(request.messages, messages, record)
    messages = _with_modelfile(messages, card)
    is_bound = constraints != "none" and not request.tools and not is_thinking(family, request)
    messages = with_instructions(messages, request, is_bound=is_bound)
    stop = request.stop or tuple(word for word in card.stop if word not in ("", card.eos, *family.stop))
    request = structs.replace(request, messages=messages, stop=stop)
    return limit_steps(request, entry, record)


def _completed_gap(request: Request, family: Family) -> Request:
    if family.suffix is None:
        raise InvalidRequest(
            f"`{request.model}` cannot be given a `suffix`: its family `{family.name}` has no markers for filling in "
            "the middle. Leave it out, use a model that was trained for it, or add the key `suffix` to the family.",
            "suffix",
        )
    return structs.replace(request, stop=request.stop + family.suffix.stop)


def _note_odd_results(sent: tuple[Message, ...], normalised: tuple[Message, ...], record: Record) -> None:
    """Notes results that have no call or no content. A proxy may have dropped the rest of the step."""
    orphans = _count(normalised, "user") - _count(sent, "user")
    if orphans > 0:
        record.notices["result_without_call"] = f"{orphans} results answer no call, and are shown as user messages"
    nulls = sum([message.role == "tool" and not message.parts for message in sent])
    if nulls:
        record.notices["null_result"] = f"{nulls} results have no content"


def _count(messages: tuple[Message, ...], role: Role) -> int:
    return sum([message.role == role for message in messages])


def _with_every_result(prepared: Prepared) -> Prepared:
    request = prepared.request
    missing = unanswered_calls(request.messages)
    if not missing:
        return prepared
    ids = ", ".join(call.id[:64] for call in missing[:5])
    place = place_of_call(prepared.sent, request.messages, missing[0])
    where = f" The first gap follows {place}." if place else ""
    prepared.lose(
        "upstream",
        f"The history holds no result for the tool call {ids}.{where}",
        "The agent or a proxy in front of rawgate dropped it; run `rawgate doctor` against each layer.",
        place,
    )
    messages = normalise(with_missing_results(request.messages))
    return replace(prepared, request=structs.replace(request, messages=messages), history=messages)


def _without_erased_markers(request: Request, model: Model, record: Record) -> Request:
    family = model.family
    if request.tools:
        _require_readable_calls(model)
    if not _erases_reasoning_end(model) or not is_thinking(family, request) or _must_think(family, request):
        return request
    record.notices["thinking_off"] = "the backend erases the end of reasoning, which would run into the answer"
    return without_thinking(family, request)


def _must_think(family: Family, request: Request) -> bool:
    """Whether the model has no switch, or the caller or the entry has asked for reasoning."""
    if family.thinks == "always":
        return True
    is_asked = is_thinking(family, request) and wants_thinking(family, request) is True
    return is_asked and not is_told_not_to_think(family, request)


def _erases_calls(model: Model) -> bool:
    return compile_forms(model.family, model.engine.stripped).erased


def _erases_reasoning_end(model: Model) -> bool:
    return any(marker in close_reasoning(model.family) for marker in model.engine.stripped)


def _without_header(messages: list[Message], record: Record) -> list[Message]:
    """Removes Claude Code's billing line. It differs in every request, and so defeats the prefix cache."""
    if not messages or messages[0].role != "system" or not messages[0].parts:
        return messages
    first, *rest = messages[0].parts
    if not isinstance(first, str):
        return messages
    header = _HEADER.match(first)
    if not header:
        return messages
    record.notices["header_removed"] = header[1]
    parts = tuple(part for part in (first[header.end() :], *rest) if part)
    return [structs.replace(messages[0], parts=parts), *messages[1:]]


def _require_readable_calls(model: Model) -> None:
    family = model.family
    stripped = model.engine.stripped
    if readable_without(family, stripped):
        return
    raise InvalidRequest(
        f"The backend erases {' '.join(sorted(stripped))} from the output of `{model.name}`, so its tool calls "
        f"cannot be read. To use tools, {_remedy(model)}.",
        "tools",
    )


def _remedy(model: Model) -> str:
    """What the user can do about markers that the backend erases."""
    if model.card.weights_format != "gguf":
        return "serve the model with llama-server, vLLM or SGLang, which can be told to keep them"
    parsers = model.family.ollama_parsers
    by_parser = ""
    if parsers:
        by_parser = f"add `PARSER {parsers[0]}` to its Modelfile, "
    return (
        f"{by_parser}import a GGUF in which those tokens are USER_DEFINED rather than CONTROL, "
        "or serve the model with llama-server or vLLM"
    )


def _with_modelfile(messages: tuple[Message, ...], card: Card) -> tuple[Message, ...]:
    """Adds a Modelfile's SYSTEM and MESSAGE lines, which Ollama skips in raw mode."""
    if not card.system and not card.examples:
        return messages
    leading = messages[:1] if messages and messages[0].role == "system" else ()
    has_system = any(message.role == "system" for message in messages)
    system = leading if has_system else (Message("system", (card.system,)),)
    return normalise((*system, *card.examples, *messages[len(leading) :]))
