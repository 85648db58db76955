"""A prompt that the caller rendered itself. It gets the same counts, limits and guards, and no parser."""

from msgspec import structs

from rawgate.core.events import Emit
from rawgate.core.record import Record
from rawgate.core.request import Request
from rawgate.pipeline.answer import finish
from rawgate.pipeline.generation import generate
from rawgate.pipeline.intake import settle_sampling
from rawgate.pipeline.model import Model
from rawgate.pipeline.outlet import Outlet
from rawgate.pipeline.settling import Ending
from rawgate.pipeline.stops import StopWords
from rawgate.pipeline.structured import structured_answer
from rawgate.pipeline.turn import Turn
from rawgate.schemas.contract import contract_for


async def complete_raw(request: Request, model: Model, record: Record, emit: Emit) -> None:
    request = structs.replace(request, sampling=settle_sampling(request, model.entry, model.card, model.family))
    turn = Turn(model, request, contract_for(request), record, Outlet(emit, request.stream))
    if turn.contract.answer:
        return await finish(turn, Ending(cut=await structured_answer(turn, turn.contract.answer, None)))
    relay = _Relay(turn)
    cut = await generate(turn, request.raw_prompt or "", relay)
    await turn.outlet.say(relay.stops.flush())
    return await finish(turn, Ending(cut=cut and relay.stops.found is None, stop_word=relay.stops.found))


class _Relay:
    discarded = False

    def __init__(self, turn: Turn) -> None:
        self._outlet, self.stops = turn.outlet, StopWords(turn.request.stop)

    async def read(self, text: str, tokens: int) -> bool:
        await self._outlet.say(self.stops.feed(text))
        return self.stops.found is not None
