"""vLLM as a raw completion engine (`/v1/completions` and `/tokenize`)."""

from contextlib import suppress

from msgspec import Struct, structs

from rawgate.backends.base import Card, Completion, Engine, Plan
from rawgate.backends.completions import CompletionsServer
from rawgate.backends.http import Http, Refusal
from rawgate.backends.text_stream import TextEngine
from rawgate.core.request import Json


class _Tokens(Struct):
    tokens: list[int]
    token_strs: list[str] | None = None


class _TokenizerInfo(Struct):
    chat_template: object = None  # a list where a model has several


class Vllm(CompletionsServer):
    kind = "vllm"
    may_cut_input = False

    async def describe(self, name: str, *, fully: bool = False) -> Card:
        model, card = await self._find(name), await super().describe(name)
        if model.window is None and model.parent:  # a LoRA adapter, which has the window and family of its base
            base = await super().describe(model.parent)
            clues = structs.replace(card.clues, names=card.clues.names + base.clues.names)
            card = structs.replace(base, name=name, clues=clues)
        if template := await self._template():
            card = structs.replace(card, chat_template=template, clues=structs.replace(card.clues, template=template))
        return structs.replace(card, bos=await self._added_bos(name) or "") if fully else card

    async def open(self, card: Card, plan: Plan) -> Engine:
        engine = VllmEngine(self.http, card.name, plan)
        engine.adds_bos = await self._added_bos(card.name) is not None
        return engine

    async def _template(self) -> str:
        """vLLM shows it only if started with --enable-tokenizer-info-endpoint."""
        with suppress(Refusal):
            template = (await self.http.fetch(_TokenizerInfo, "/tokenizer_info")).chat_template
            return template if isinstance(template, str) else ""
        return ""

    async def _added_bos(self, name: str) -> str | None:
        """The token that the tokenizer puts first. None if it adds nothing, or an EOS too, which a prompt must lack."""
        plain = await _tokenize(self.http, name, "a", add_special_tokens=False)
        framed = await _tokenize(self.http, name, "a", add_special_tokens=True, return_token_strs=True)
        return (framed.token_strs or [""])[0] if framed.tokens[1:] == plain.tokens else None


class VllmEngine(TextEngine):
    constraints = "grammar"

    async def tokenize(self, prompt: str) -> int:
        return len((await _tokenize(self._http, self._name, prompt, add_special_tokens=self.adds_bos)).tokens)

    def _body(self, completion: Completion) -> Json:
        # vLLM logs a warning for each field that it does not know.
        body = {k: v for k, v in super()._body(completion).items() if k not in ("preserved_tokens", "repeat_penalty")}
        body |= {"add_special_tokens": self.adds_bos, "spaces_between_special_tokens": False}
        body["stream_options"] |= {"continuous_usage_stats": True}  # so that the count comes with the first token
        if completion.sampling.top_k == 0:
            body["top_k"] = -1
        if completion.grammar is not None:
            body["structured_outputs"] = {"grammar": completion.grammar}
        elif completion.schema is not None:
            body["structured_outputs"] = {"json": completion.schema}
        return body


async def _tokenize(http: Http, name: str, prompt: str, **switches: bool) -> _Tokens:
    return await http.fetch(_Tokens, "/tokenize", {"model": name, "prompt": prompt, **switches})
