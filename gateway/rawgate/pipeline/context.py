"""Sees to it that the whole history reaches the model, or that the caller hears what did not."""

from collections import defaultdict
from functools import partial

from msgspec import structs

from rawgate.backends.base import End
from rawgate.core import jsontext
from rawgate.core.errors import ContextLengthExceeded
from rawgate.guards.loss import unanswered_calls, with_missing_results
from rawgate.pipeline.meter import Count
from rawgate.pipeline.model import Model
from rawgate.pipeline.offload import offload
from rawgate.pipeline.turn import Turn
from rawgate.prompt.history import normalise
from rawgate.prompt.trimming import framing_of, trim

_MOST_TRIMS = 6
_LARGE_TOOLS = 0.3  # of the window


def check_results(turn: Turn) -> None:
    if missing := unanswered_calls(turn.request.messages):
        ids = ", ".join(call.id[:64] for call in missing[:5])
        turn.lose(
            "upstream",
            f"The history holds no result for the tool call {ids}.",
            "The agent or a proxy in front of rawgate dropped it; run `rawgate doctor` against each layer.",
        )
        turn.request = structs.replace(turn.request, messages=normalise(with_missing_results(turn.request.messages)))


async def trim_to_fit(turn: Turn) -> None:
    """Leaves some of the window for the reply. What still does not fit is refused later, like any overflow."""
    meter, window, whole = turn.model.meter, turn.model.engine.window, turn.request
    room, excess = window - min(turn.output_limit, window // 8), 0
    for _ in range(_MOST_TRIMS):
        if (over := (await meter.count(await turn.render(turn.request), len(turn.images))).tokens - room) <= 0:
            return
        excess += over + (room // 50 if excess else 0)
        framing = framing_of(turn.model.template, meter.size)
        trimmed = await offload(turn.record.size, partial(trim, whole.messages, excess, room, meter.size, framing))
        turn.request = structs.replace(whole, messages=trimmed.messages)
        if trimmed.shortened or trimmed.dropped:
            turn.record.notices["trimmed"] = (
                f"{trimmed.shortened} results shortened, {trimmed.dropped} messages dropped"
            )


async def count_and_fit(turn: Turn, prompt: str) -> Count:
    model, record = turn.model, turn.record
    count = await model.meter.count(prompt, len(turn.images))
    first = record.expected_tokens is None
    if first:
        record.expected_tokens, record.counting = count.tokens, count.counting
    if count.at_least >= model.engine.window:
        raise ContextLengthExceeded(model.engine.window, count.tokens, _how_to_widen(model, count.tokens))
    if first:
        record.tokens_by_role = await offload(len(prompt), lambda: _by_role(turn, prompt, count.tokens))
        if (tools := record.tokens_by_role.get("tools", 0)) > _LARGE_TOOLS * model.engine.window:
            record.notices["large_tools"] = f"definitions take about {tools} tokens; `tools` in the entry offers fewer"
    return count


async def verify(turn: Turn, prompt: str, count: Count, end: End) -> None:
    """Compares the backend's count with ours. Only a backend that counted fewer has lost something."""
    model, record, reported = turn.model, turn.record, end.prompt_tokens
    if reported is None or (model.engine.omits_cached and reported < count.tokens):
        record.unverified = True
        return
    if reported != count.tokens and count.counting != "estimate":
        if await model.meter.recalibrate(prompt, count, reported):
            record.expected_tokens = (record.expected_tokens or 0) + (reported - count.tokens) * (
                record.generations == 1
            )
            count = Count(reported, reported, count.counting)
        if reported >= count.floor and count.counting == "exact":
            record.notices["recalibrated"] = f"the backend counted {reported}, which is no loss"
    if record.reported_tokens is None:
        # A first generation that we cut short has no count, and then this one speaks for the caller's prompt.
        record.reported_tokens = max((record.expected_tokens or 0) + reported - count.tokens, 0)
        record.cached_tokens = min(end.cached_tokens, record.reported_tokens)
        if turn.request.messages and not turn.images:
            _compare_turns(turn, prompt)
    if reported < count.floor:
        sent = f"{'' if count.counting == 'exact' else 'about '}{count.tokens:,}"
        turn.lose(
            "backend",
            f"{model.name} received {reported:,} of the {sent} prompt tokens sent to it.",
            "The backend cut the prompt; run `rawgate doctor` against it.",
        )


def _compare_turns(turn: Turn, prompt: str) -> None:
    record = turn.record
    counts = record.expected_tokens or 0, record.reported_tokens or 0
    if growth := turn.model.conversations.observe(turn.request.messages, prompt, *counts):
        record.turn_delta = growth.theirs
        if growth.stalled:  # it rests on a guess at which requests form one conversation, so it only warns
            record.losses["turn"] = (
                f"The prompt grew by {growth.ours:,} tokens, the backend's count by {growth.theirs:,}."
            )


def _by_role(turn: Turn, prompt: str, tokens: int) -> dict[str, int]:
    """The prompt's tokens, shared out by length, which spares counting everything twice."""
    lengths: dict[str, int] = defaultdict(int)
    for message in turn.request.messages:
        lengths[message.role] += len(message.text)
        for call in message.calls:
            lengths[message.role] += len(jsontext.encode(call.arguments))
    if turn.request.tools:
        lengths["tools"] = len(jsontext.encode(turn.request.tools))
    whole = max(len(prompt), sum(lengths.values()))
    shares = {role: length * tokens // whole for role, length in lengths.items()}
    return shares | {"template": tokens - sum(shares.values())}


def _how_to_widen(model: Model, tokens: int) -> str:
    card = model.card
    wider = min(1 << (tokens + tokens // 8).bit_length(), card.trained_window or 2**31)
    if wider <= tokens:
        return "That is beyond what the model was trained for. Shorten the history, or set `on_overflow: trim`."
    if model.narrowed:
        return f"To raise the limit, raise the backend's `memory_budget` and set `context: {wider}`."
    if card.fixed_window and card.fixed_window <= tokens:
        also = f", and set `context: {wider}`" if model.entry.context else ""
        return f"To raise the limit, restart the backend with a window of {wider} (`-c {wider}`){also}."
    return f"To raise the limit, set `context: {wider}` for `{model.name}` under `models` in the config."
