"""vLLM as a raw completion engine (`/v1/completions` and `/tokenize`), behind its Python or its Rust front end."""

from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar

from msgspec import Struct, structs

from rawgate.backends.base import Card, Completion, Engine, EngineSetup
from rawgate.backends.completions import CompletionsServer
from rawgate.backends.control import find_ids, read_as_text, spliced
from rawgate.backends.http import Http, Refusal
from rawgate.backends.probes import probe_counts, probe_delimiters
from rawgate.backends.text_stream import TextEngine
from rawgate.core.request import Json

_CONTROL_IDS = 1024  # Mistral's own tokenizers, which read no control token from text, keep theirs below this
_REMEMBERED = 2**22  # characters


class _Tokens(Struct):
    tokens: list[int]
    token_strs: list[str] | None = None


class _Text(Struct):
    prompt: str = ""
    text: str = ""  # SGLang's name for it


class _TokenizerInfo(Struct):
    chat_template: object = None  # a list where a model has several


class VllmEngine(TextEngine):
    constraints = "grammar"
    bounds_strings = False
    samplers = frozenset({"logit_bias", "min_tokens", "stop_token_ids"})
    cache_remedy = "give the server more memory for its KV cache, and leave its prefix caching on"

    def __init__(self, http: Http, name: str, setup: EngineSetup) -> None:
        super().__init__(http, name, setup)
        self._tokenizes = True
        self._start: list[int] = []  # the BOS, where the server adds one to a text
        self._end_ids: list[int] = []
        self._adds_space = False
        self._spans: dict[str, list[int]] = {}

    async def probe(self, setup: EngineSetup) -> None:
        try:
            plain = await self._encode("a")
        except Refusal:  # a release without /tokenize
            self._tokenizes = False
            await probe_counts(self, self._http.where)
            await probe_delimiters(self, setup.delimiters)
            return
        framed = await self._encode("a", framed=True)
        self.adds_bos = framed[1:] == plain  # not if it adds an EOS too, which a prompt must lack
        self._start = framed[: self.adds_bos]
        self._adds_space = len(await self._encode(" a")) > len(plain)
        await self._prove_control_tokens(setup)
        if setup.eos:
            await self._find_end(setup.eos)

    async def tokenize(self, prompt: str) -> int | None:
        if not self._tokenizes:
            return None
        if self.ids:
            return len(await self._spelled(prompt))
        return len(await self._encode(prompt, framed=self.adds_bos))

    async def _prove_control_tokens(self, setup: EngineSetup) -> None:
        unread = await read_as_text(self.tokenize, setup.delimiters)
        if not unread:
            return
        with suppress(Refusal):
            self.ids = await find_ids(self._decode, await read_as_text(self.tokenize, setup.tokens), _CONTROL_IDS)
        # Where it reads some, the others are text that the model was trained on.
        if unread == setup.delimiters and self.ids.keys().isdisjoint(unread):
            self.unread = unread

    async def _find_end(self, eos: str) -> None:
        """Stopping at its id leaves the same characters alone where they are text, as `</s>` is in HTML."""
        ids = [self.ids[eos]] if eos in self.ids else await self._encode(eos)
        if len(ids) == 1:
            self.eos = eos
            self._end_ids = ids

    async def _spelled(self, prompt: str) -> str | list[int]:
        if not self.ids:
            return prompt
        # A conversation's earlier turns come again with every request.
        if sum(map(len, self._spans)) > _REMEMBERED:
            self._spans.clear()
        ids = list(self._start)
        for part in spliced(prompt, self.ids):
            if isinstance(part, int):
                ids.append(part)
            elif part:
                ids += await self._span(part)
        return ids

    async def _span(self, text: str) -> list[int]:
        ids = self._spans.get(text)
        if ids is None:
            ids = await self._encode(text.removeprefix(" ") if self._adds_space else text)
            self._spans[text] = ids
        return ids

    def _options(self, completion: Completion) -> Json:
        # vLLM logs a warning for each field that it does not know.
        options = super()._options(completion)
        del options["preserved_tokens"]
        options.pop("repeat_penalty", None)
        options["stream_options"] |= {"continuous_usage_stats": True}  # so that the count comes with the first token
        if completion.sampling.top_k == 0:
            options["top_k"] = -1
        stop_ids = [*self._end_ids, *completion.samplers.get("stop_token_ids", ())]
        if stop_ids:
            options["stop_token_ids"] = stop_ids
        if completion.samplers.get("min_tokens"):  # vLLM refuses more than the limit
            options["min_tokens"] = min(completion.samplers["min_tokens"], completion.max_tokens)
        return options | self._own_options(completion)

    def _own_options(self, completion: Completion) -> Json:
        options: Json = {"spaces_between_special_tokens": False}
        if self._tokenizes:
            options["add_special_tokens"] = self.adds_bos
        if completion.grammar is not None:
            options["structured_outputs"] = {"grammar": completion.grammar}
        elif completion.schema is not None:
            options["structured_outputs"] = {"json": completion.schema}
        return options

    async def _encode(self, text: str, *, framed: bool = False) -> list[int]:
        return (await _tokenize(self._http, self._name, text, add_special_tokens=framed)).tokens

    async def _decode(self, ids: Sequence[int]) -> str:
        body = {"model": self._name, "tokens": list(ids), "skip_special_tokens": False}
        reply = await self._http.fetch(_Text, "/detokenize", body)
        return reply.prompt or reply.text


class Vllm(CompletionsServer):
    kind = "vllm"
    may_cut_input = False
    window_flag = "--max-model-len"
    engine: ClassVar[type[VllmEngine]] = VllmEngine

    async def describe(self, name: str, *, fully: bool = False) -> Card:
        model = await self._find(name)
        card = await super().describe(name)
        if model.window is None and model.parent:  # a LoRA adapter, which has the window and family of its base
            base = await super().describe(model.parent)
            metadata = structs.replace(card.metadata, names=card.metadata.names + base.metadata.names)
            card = structs.replace(base, name=name, metadata=metadata)
        template = await self._template()
        if template:
            card = structs.replace(
                card, chat_template=template, metadata=structs.replace(card.metadata, template=template)
            )
        if fully:
            card = structs.replace(card, bos=await self._added_bos(name))
        return card

    async def open(self, card: Card, setup: EngineSetup) -> Engine:
        engine = self.engine(self.http, card.name, setup)
        await engine.probe(setup)
        return engine

    async def _template(self) -> str:
        """vLLM shows it only if started with --enable-tokenizer-info-endpoint."""
        with suppress(Refusal):
            template = (await self.http.fetch(_TokenizerInfo, "/tokenizer_info")).chat_template
            return template if isinstance(template, str) else ""
        return ""

    async def _added_bos(self, name: str) -> str:
        """The token that the tokenizer puts first, if it adds that one alone."""
        with suppress(Refusal):
            plain = await _tokenize(self.http, name, "a", add_special_tokens=False)
            framed = await _tokenize(self.http, name, "a", add_special_tokens=True, return_token_strs=True)
            if framed.token_strs and framed.tokens[1:] == plain.tokens:
                return framed.token_strs[0]
        return ""


async def _tokenize(http: Http, name: str, prompt: str, **switches: bool) -> _Tokens:
    return await http.fetch(_Tokens, "/tokenize", {"model": name, "prompt": prompt, **switches})
