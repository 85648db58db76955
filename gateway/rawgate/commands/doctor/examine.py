"""Runs every check on every layer."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import NamedTuple

from msgspec import structs

from rawgate.commands.doctor import calls, context, control, ollama, parts, payloads
from rawgate.commands.doctor.client import Client
from rawgate.commands.doctor.probe import Probe
from rawgate.commands.doctor.remedies import remedy
from rawgate.commands.doctor.results import CannotTell, Layer, Result
from rawgate.commands.doctor.servers import read_window, recognise
from rawgate.commands.doctor.streaming import streaming
from rawgate.commands.doctor.targets import KEY_VARIABLE, Target
from rawgate.families.library import Library


class Check(NamedTuple):
    title: str
    run: Callable[[Probe], Awaitable[Result]]
    needs_tools: bool = False  # a model that never saw the tools must not be blamed for calling none


# Later checks use what earlier ones found. The over-long prompt is last, as the one most likely to time out.
CHECKS = {
    "counts": Check("Token counts", context.counts),
    "system_text": Check("System text", parts.system_text),
    "earlier_turns": Check("Earlier turns", parts.earlier_turns),
    "tool_definitions": Check("Tool definitions", context.tool_definitions),
    "tool_result": Check("Text as tool / as user", context.tool_result),
    "past_calls": Check("Past calls", parts.past_calls, needs_tools=True),
    "earlier_results": Check("Earlier results", parts.earlier_results, needs_tools=True),
    "one_tool": Check("Call, one tool", calls.one_tool, needs_tools=True),
    "many_tools": Check("Call, many tools", calls.many_tools, needs_tools=True),
    "required_call": Check("tool_choice: required", calls.required_call, needs_tools=True),
    "named_call": Check("tool_choice: named", calls.named_call, needs_tools=True),
    "no_call": Check("tool_choice: none", calls.no_call, needs_tools=True),
    "schema": Check("Response schema", calls.schema),
    "streaming": Check("Streaming", streaming),
    "reasoning": Check("Reasoning sent back", parts.reasoning, needs_tools=True),
    "image": Check("Image", parts.image),
    "overflow": Check("Over-long prompt", context.overflow),
}
_HINTS = {
    401: f" Give its key with --key or in {KEY_VARIABLE}.",
    403: f" Give its key with --key or in {KEY_VARIABLE}.",
    404: " Check the URL and --model.",
}


async def examine(
    targets: Sequence[Target],
    library: Library,
    *,
    seconds: float,
    window: int | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> list[Layer]:
    """One layer after another: they share a model server, which may reload the model for each."""
    layers: list[Layer] = []
    for target in targets:
        layer = Layer(url=target.url, model=target.model)
        async with aclosing(Client(target, seconds)) as client:
            progress(f"{target.url}: waiting for the model")
            await _greet(client, layer)
            if layer.checks:
                layer.kind = "rawgate"
            elif not layer.error:
                layer.kind = await recognise(client)
                layer.window = await read_window(client, layer.kind) or window
                await _run_checks(Probe(client, layer, library, layers), progress)
        for name, fault in layer.having("fault").items():
            layer.checks[name] = structs.replace(fault, remedy=remedy(name, layer, layers))
        layers.append(layer)
    return layers


async def _greet(client: Client, layer: Layer) -> None:
    """Loads the model as an agent's request would, and notes what makes further checks pointless."""
    try:
        reply = await client.count(payloads.asking(payloads.ASK_WORD))
    except CannotTell as failure:
        layer.error = str(failure)
        return
    if reply.garbled:
        layer.checks["control_tokens"] = control.reported_by_gateway(reply.error)
    elif reply.error:
        layer.error = reply.complaint + _HINTS.get(reply.status, "")


async def _run_checks(probe: Probe, progress: Callable[[str], None]) -> None:
    layer = probe.layer
    for name, check in CHECKS.items():
        progress(f"{layer.url}: {check.title}")
        try:
            blind = check.needs_tools and not probe.takes_tools
            layer.checks[name] = Result("skipped", "needs tools") if blind else await check.run(probe)
        except CannotTell as failure:
            layer.checks[name] = failure.result
    if layer.kind != "rawgate":
        tokens = await control.inspect(probe)
        if tokens:
            layer.checks["control_tokens"] = tokens
    if layer.kind == "ollama":
        layer.checks |= await ollama.inspect(probe)
