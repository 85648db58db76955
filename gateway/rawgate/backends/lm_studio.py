"""LM Studio, which shows a model's window only while it is loaded, and loads it when it is asked for."""

from msgspec import structs

from rawgate.backends.base import ANY_WINDOW, Card, EngineSetup, Listing, Revisions
from rawgate.backends.completions import CompletionsServer
from rawgate.backends.http import Http
from rawgate.backends.text_stream import TextEngine


class LmStudio(CompletionsServer):
    models_route = "/api/v0/models"
    window_flag = "lms load --context-length"

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._revisions = Revisions()

    async def list_models(self) -> list[Listing]:
        return [Listing(model.id, self._revisions.of(model.id, model.window)) for model in await self.models()]

    async def load(self, name: str) -> None:
        if (await self._find(name)).is_unloaded:
            await TextEngine(self.http, name, EngineSetup(window=ANY_WINDOW, markers=())).recount("a")

    async def describe(self, name: str, *, fully: bool = False) -> Card:
        card = await super().describe(name)
        return structs.replace(card, asleep=card.fixed_window is None)
