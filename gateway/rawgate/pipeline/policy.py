"""The guards that change a request before anything is generated. Each change is reported."""

from dataclasses import replace

from msgspec import structs

from rawgate.attempts.base import Attempt, Prepared
from rawgate.config import ModelConfig
from rawgate.core.errors import InvalidRequest, ToolLoop
from rawgate.core.record import Record
from rawgate.core.request import Message, Request, ToolChoice
from rawgate.guards.gates import is_named
from rawgate.guards.results import succeeded
from rawgate.guards.rules import as_rules, listed, undeclared_in
from rawgate.guards.sampling import is_greedy, lifted
from rawgate.guards.steps import Steps, matches
from rawgate.models.model import Model
from rawgate.parsing.writing import close_reasoning
from rawgate.pipeline.render import render_for
from rawgate.prompt.thinking import is_thinking, is_told_not_to_think, without_thinking
from rawgate.schemas.contract import Contract

_LAST_STEP = "You have no tool calls left. Answer in words with what you have, and say what is still undone."


def allow_tools(request: Request, entry: ModelConfig, record: Record) -> Request:
    if entry.tools is None:
        return request
    removed = [tool.name for tool in request.tools if not matches(tool.name, entry.tools)]
    if not removed:
        return request
    listed = " ".join(removed)[:300]
    record.trips["tool_allow_list"] = f"{len(removed)} of {len(request.tools)} tools left out: {listed}"
    tools = tuple(tool for tool in request.tools if tool.name not in removed)
    choice = request.tool_choice
    names = choice.names and tuple(name for name in choice.names if name not in removed)
    if choice.mode == "required" and (names == () or not tools):
        raise InvalidRequest(
            "`tool_choice` requires a tool that this model's `tools` setting leaves out.", "tool_choice"
        )
    return structs.replace(request, tools=tools, tool_choice=ToolChoice(choice.mode, names))


async def lift_greedy(prepared: Prepared, model: Model) -> Prepared:
    """Replaces greedy sampling on a turn in which the model thinks, since it can repeat one thought for ever."""
    request = prepared.request
    if prepared.entry.allow_greedy or not is_greedy(request.sampling) or not await _will_think(prepared, model):
        return prepared
    sampling = lifted(request.sampling, prepared.family.sampling)
    prepared.record.trips["greedy_thinking"] = f"temperature {sampling.temperature}; `allow_greedy` keeps the caller's"
    return replace(prepared, request=structs.replace(request, sampling=sampling))


async def _will_think(prepared: Prepared, model: Model) -> bool:
    """Whether the prompt opens a thought. A template may not do so on every turn that asks for one."""
    request = prepared.request
    family = prepared.family
    if request.raw_prompt is not None or not is_thinking(family, request) or is_told_not_to_think(family, request):
        return False
    if request.unfinished and request.unfinished.text:  # the answer has begun
        return False
    prompt = await render_for(model, prepared, Attempt("first", request))
    reasoning_end = close_reasoning(family).strip()
    if reasoning_end and prompt.text.rstrip().endswith(reasoning_end):
        return False
    if family.thinks != "on_request":
        return True
    unasked = await render_for(model, prepared, Attempt("first", without_thinking(family, request)))
    return prompt.text != unasked.text


def limit_steps(request: Request, entry: ModelConfig, record: Record) -> Request:
    if entry.max_steps is None or not request.tools or Steps(request.messages).count < entry.max_steps:
        return request
    record.trips["max_steps"] = f"{entry.max_steps} steps"
    tried = {message.name for message in request.messages}
    pending_calls = tuple(name for name in unmet_must_call(request, entry) if name not in tried)
    if pending_calls and entry.on_missing_call == "force":
        return structs.replace(request, tool_choice=ToolChoice("required", pending_calls))
    if request.tool_choice.mode == "required":
        raise ToolLoop(f"`max_steps` allows {entry.max_steps} steps, but `tool_choice` requires yet another call.")
    messages = (*request.messages, Message("user", (_LAST_STEP,)))
    return structs.replace(request, messages=messages, tool_choice=ToolChoice("none"))


def early_tools(request: Request, entry: ModelConfig, allowed: tuple[str, ...]) -> frozenset[str]:
    """The tools whose calls may be streamed.

    Those that a guard may hold are not, since a begun call cannot be withdrawn.
    """
    if not entry.stream_calls or not request.takes_pieces:
        return frozenset()
    if entry.min_call_probability and request.messages[-1].role != "tool":
        return frozenset()
    ruled = [rule.tool for rule in as_rules(entry.approve + entry.deny)]
    if any(is_named(name, ruled) for name in allowed):  # a later call can hold back the whole step
        return frozenset()
    early = frozenset(name for name in allowed if not is_named(name, entry.requires))
    cycle = Steps(request.messages).cycle((), entry.polling_tools, entry.max_polls)
    if cycle and entry.stop_tool_loops:
        return early.difference(cycle.names)
    return early


def note_rule_mistakes(entry: ModelConfig, contract: Contract, record: Record) -> None:
    """Reports a rule that names an argument which an offered tool lacks, whether that tool is called or not."""
    for rule in as_rules(entry.approve + entry.deny):
        for name, checker in contract.checkers.items() if rule.arguments else ():
            unknown = is_named(name, [rule.tool]) and undeclared_in(rule, checker.shape.properties.keys())
            if unknown:
                detail = f"a rule for `{rule.tool}` names {listed(unknown)}, which `{name[:100]}` does not declare"
                record.trips["rule_mismatch"] = detail


def unmet_must_call(request: Request, entry: ModelConfig) -> tuple[str, ...]:
    """The tools of `must_call` that are on offer and have not succeeded in this conversation."""
    choice = request.tool_choice
    if not entry.must_call or choice.mode == "none":
        return ()
    offered = {tool.name for tool in request.tools if choice.names is None or tool.name in choice.names}
    pending_calls = offered - succeeded(request.messages)
    return tuple(name for name in entry.must_call if name in pending_calls)
