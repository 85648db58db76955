"""llama-cpp-python's server. Any request that needs a model, even to list it, ends the generation that is running."""

import asyncio
from contextlib import aclosing
from typing import TypeVar

from msgspec import Struct, structs

from rawgate.backends.base import Card, Completion, Engine, EngineSetup, Listing, Output
from rawgate.backends.completions import CompletionsServer, Listed
from rawgate.backends.control import read_as_text
from rawgate.backends.embedding import Batch, Vectors
from rawgate.backends.http import Http, Refusal
from rawgate.backends.overflow import stated_window
from rawgate.backends.text_stream import TextEngine
from rawgate.core.errors import GatewayError
from rawgate.core.request import Json
from rawgate.families.syntax import Arguments
from rawgate.grammars.rules import Rules
from rawgate.grammars.values import Values

T = TypeVar("T")

_BEYOND_ANY_WINDOW = 2**20 + 1  # tokens


class _Tokens(Struct):
    tokens: list[int]


class _Text(Struct):
    text: str


class LlamaPython(CompletionsServer):
    window_flag = "--n_ctx"

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._turn = asyncio.Lock()
        self._listed: list[Listed] | None = None
        self._windows: dict[str, int | None] = {}
        self._restarts = 0

    async def models(self) -> list[Listed]:
        """They are asked for once, and again after the server was down."""
        try:
            await self.http.fetch(dict, "/openapi.json")
        except GatewayError:
            if self._listed is not None:
                self._restarts += 1
            self._listed = None
            raise
        if self._listed is None:
            async with self._turn:
                self._listed = await super().models()
        return self._listed

    async def list_models(self) -> list[Listing]:
        return [Listing(model.id, str(self._restarts)) for model in await self.models()]

    async def load(self, name: str) -> None:
        """Only its refusal of a long prompt shows the window. That comes before any computing."""
        body = {"model": name, "prompt": " a" * _BEYOND_ANY_WINDOW, "max_tokens": 1}
        try:
            async with self._turn:
                await self.http.patient().fetch(dict, "/v1/completions", body)
        except Refusal as refusal:
            self._windows[name] = stated_window(refusal.detail)

    async def describe(self, name: str, *, fully: bool = False) -> Card:
        card = await super().describe(name)
        return structs.replace(card, asleep=name not in self._windows, fixed_window=self._windows.get(name))

    async def open(self, card: Card, setup: EngineSetup) -> Engine:
        engine = _Engine(self.http.patient(), card.name, setup, self._turn)
        engine.adds_bos = bool(await engine.tokenize(""))
        unread = await read_as_text(engine.tokenize, setup.delimiters)
        if unread == setup.delimiters:
            engine.unread = unread
        engine.stripped = frozenset([marker for marker in setup.markers if await engine.erases(marker)])
        if setup.eos and await engine.erases(setup.eos):  # as a stop word it could match only ordinary text
            engine.eos = setup.eos
        return engine

    async def embed(self, batch: Batch) -> Vectors:
        async with self._turn:
            return await super().embed(batch)


class _Engine(TextEngine):
    constraints = "grammar"

    def __init__(self, http: Http, name: str, setup: EngineSetup, turn: asyncio.Lock) -> None:
        super().__init__(http, name, setup)
        self._turn = turn

    async def tokenize(self, prompt: str) -> int:
        return len((await self._ask(_Tokens, "tokenize", input=prompt)).tokens)

    async def recount(self, prompt: str, images: tuple[str, ...] = ()) -> None:
        """Its streams carry no count."""
        return

    async def erases(self, marker: str) -> bool:
        tokens = (await self._ask(_Tokens, "tokenize", input=marker)).tokens
        return not (await self._ask(_Text, "detokenize", tokens=tokens[self.adds_bos :])).text

    async def generate(self, completion: Completion) -> Output:
        async with self._turn, aclosing(super().generate(completion)) as output:
            async for item in output:
                yield item

    def _options(self, completion: Completion) -> Json:
        options = {"repeat_penalty": 1.0, "min_p": 0.0} | completion.sampling.given()
        if completion.grammar is not None:
            options["grammar"] = completion.grammar
        elif completion.schema is not None:  # this route takes no schema
            rules = Rules()
            options["grammar"] = rules.grammar(Values(rules, Arguments()).value(completion.schema))
        return options

    async def _ask(self, kind: type[T], route: str, **fields: object) -> T:
        async with self._turn:
            return await self._http.fetch(kind, f"/extras/{route}", {"model": self._name, **fields})
