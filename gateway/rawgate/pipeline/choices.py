"""Several replies to one request, one after the other. Each gets every check, and the prompt is cached for the next."""

from collections.abc import Awaitable, Callable

from msgspec import structs

from rawgate.core.events import Emit, Event, Finish, NextChoice, Retract, Usage
from rawgate.core.request import Request

_SEEDS = 2**31


async def each_choice(request: Request, answer: Callable[[Request, Emit], Awaitable[None]], emit: Emit) -> None:
    usages: list[Usage] = []

    async def relay(event: Event | Retract) -> None:
        if isinstance(event, Finish):
            usages.append(event.usage)
            finish = structs.replace(event, usage=_total(usages))
            event = finish if len(usages) == request.choices else NextChoice(finish)
        await emit(event)

    seed = request.sampling.seed
    for index in range(request.choices):
        if index and seed is not None:  # the same seed would give the same reply
            sampling = structs.replace(request.sampling, seed=(seed + index) % _SEEDS)
            request = structs.replace(request, sampling=sampling)
        await answer(request, relay if request.choices > 1 else emit)


def _total(usages: list[Usage]) -> Usage:
    """The prompt counts once."""
    return structs.replace(
        usages[0],
        output_tokens=sum(usage.output_tokens for usage in usages),
        reasoning_tokens=sum(usage.reasoning_tokens for usage in usages),
    )
