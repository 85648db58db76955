"""Generation through OpenAI's `/v1/completions`."""

import logging
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from msgspec import Struct, structs

from rawgate.backends.base import Chunk, Completion, End, Engine, EngineSetup, Output
from rawgate.backends.causes import quoting
from rawgate.backends.http import Http, Refusal, error_text
from rawgate.backends.overflow import overflow
from rawgate.backends.plausible import most_tokens, plausible
from rawgate.core.errors import ContextLengthExceeded, GatewayError, InvalidRequest
from rawgate.core.logprobs import Candidate, Logprob, Logprobs
from rawgate.core.request import Json
from rawgate.core.texts import Prefixes

log = logging.getLogger("rawgate")

_UNKNOWN = re.compile(
    "(?i)unexpected|unknown|unrecogni[sz]ed|unsupported|not supported|extra[ _](inputs|fields|forbidden)"
)
_DRAFT_ROOM = 64  # tokens that SGLang keeps for speculative decoding, without saying so
_LM_STUDIO_OVERFLOW = "Context size has been exceeded"  # on llama-server, these words mean a full shared cache
_CUT = {"stop": False, "eos": False, "eos_token": False, "stop_sequence": False, "length": True}


class _Logprobs(Struct):
    tokens: list[str] = []
    token_logprobs: list[float | None] = []
    top_logprobs: list[dict[str, float] | None] | None = None
    content: Logprobs | None = None  # llama-server gives the form of the chat API here too

    def read(self) -> Logprobs:
        if self.content:
            return self.content
        tops = self.top_logprobs or [None] * len(self.tokens)
        rows = zip(self.tokens, self.token_logprobs, tops, strict=False)
        return tuple(
            Logprob(token, logprob, list(token.encode()), _likeliest(top or {}))
            for token, logprob, top in rows
            if logprob is not None
        )


def _likeliest(top: dict[str, float]) -> list[Candidate]:
    ranked = sorted(top, key=top.__getitem__, reverse=True)
    return [Candidate(token, top[token], list(token.encode())) for token in ranked]


class _Choice(Struct):
    text: str | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None


class _Event(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    object: str | None = None
    message: Any = None


class TextEngine(Engine):
    samplers = frozenset({"logit_bias"})

    def __init__(self, http: Http, name: str, setup: EngineSetup) -> None:
        self._http = http
        self._name = name
        self._markers = setup.markers
        self._refused: set[str] = set()  # fields that the server does not take
        self.window = setup.window

    async def generate(self, completion: Completion) -> Output:
        began = False
        try:
            async with aclosing(self._stream(completion)) as output:
                async for item in output:
                    began = True
                    yield item
            return
        except ContextLengthExceeded as error:
            # Some servers refuse a prompt that fits if the limit on the output does not fit beside it.
            if began or completion.max_tokens == 1:
                raise
            counted = await self.recount(completion.prompt)
            room = error.window - (counted or error.window) - 1
            room -= min(_DRAFT_ROOM, room // 2)
            if not 0 < room < completion.max_tokens:
                raise
        async with aclosing(self._stream(structs.replace(completion, max_tokens=room))) as output:
            async for item in output:
                yield item

    async def _spelled(self, prompt: str) -> str | list[int]:
        return prompt

    def _options(self, completion: Completion) -> Json:
        """The fields without which a completion is still possible."""
        sampling = completion.sampling.given()
        if "repeat_penalty" in sampling:
            sampling["repetition_penalty"] = sampling["repeat_penalty"]
        if sampling.get("top_k") == 0:  # servers disagree on how to say "off"
            del sampling["top_k"]
        if "logit_bias" in completion.samplers:
            sampling["logit_bias"] = completion.samplers["logit_bias"]
        return {
            "stream_options": {"include_usage": True},
            "skip_special_tokens": False,
            "preserved_tokens": (*self._markers, *completion.stop),
            **sampling,
        }

    def _taken_options(self, completion: Completion) -> Json:
        """Without those that the server has refused. What the caller asked for cannot be left out."""
        options = {key: value for key, value in self._options(completion).items() if key not in self._refused}
        lost = self._refused & {*completion.asked_sampling, *completion.samplers}
        if "repetition_penalty" in options:  # its other spelling
            lost.discard("repeat_penalty")
        elif "repeat_penalty" in completion.asked_sampling and "repeat_penalty" not in options:
            lost.add("repeat_penalty")
        if lost:
            raise InvalidRequest(f"{self._http.where} does not take `{min(lost)}`. Leave it out.", min(lost))
        return options

    async def _lines(self, completion: Completion) -> AsyncGenerator[list[bytes], None]:
        """Asks again without the options that the server says it does not know."""
        body: Json = {"model": self._name, "max_tokens": completion.max_tokens, "stream": True}
        body["prompt"] = await self._spelled(completion.prompt)
        if completion.logprobs is not None:
            body["logprobs"] = max(completion.logprobs, 1)  # some servers read 0 as none
        if completion.stop:
            body["stop"] = completion.stop[:4]  # vLLM takes no more, and the pipeline stops at the others
        while True:
            options = self._taken_options(completion)
            try:
                async with aclosing(self._http.lines("/v1/completions", body | options)) as batches:
                    async for batch in batches:
                        yield batch
                return
            except Refusal as refusal:
                named = _unknown_fields(refusal, options)
                if not named:
                    raise
            log.info("%s does not take %s, so `%s` goes without.", self._http.where, ", ".join(named), self._name)
            self._refused.update(named)

    async def _stream(self, completion: Completion) -> Output:
        eraser, usage, reason, written = _Eraser(self.stripped), _Usage(), None, 0
        try:
            async with aclosing(self._lines(completion)) as batches:
                async for batch in batches:
                    events = [event for line in batch if (event := self._event(line))]
                    choices = [choice for event in events for choice in event.choices or ()]
                    usage = next((event.usage for event in reversed(events) if event.usage), usage)
                    reason = next((choice.finish_reason for choice in choices if choice.finish_reason), reason)
                    choices = [choice for choice in choices if choice.text or not choice.finish_reason]
                    if texts := [choice.text or "" for choice in choices]:
                        so_far = plausible(usage.completion_tokens, most_tokens(completion.max_tokens)) or 0
                        tokens = max(so_far - written, len(texts))
                        written += tokens
                        logprobs = _logprobs(choices, completion)
                        yield Chunk(eraser.feed(texts), tokens, usage.prompt_tokens or None, logprobs)
        except Refusal as refusal:
            raise self._overflow(refusal.detail) or refusal from None
        end = self._end(reason, usage)
        if eraser.held:
            yield Chunk([eraser.held], 0)
        yield end

    def _end(self, reason: str | None, usage: _Usage) -> End:
        if reason is None:
            raise self._http.ended_early()
        if reason == "tool_calls":
            self.withheld = (
                f"{self._http.where} takes tool calls out of the text of /v1/completions. mlx_lm.server does so for "
                "the markers that it finds in the model's chat template: start it with `--chat-template raw`."
            )
            raise InvalidRequest(self.withheld, "tools")
        if reason not in _CUT:  # such as `abort`
            raise quoting(f"{self._http.where} ended the reply of {self._name} for this reason", reason[:40])
        return End(
            cut=_CUT[reason],
            prompt_tokens=usage.prompt_tokens or None,
            cached_tokens=(usage.prompt_tokens_details or _Details()).cached_tokens,
            output_tokens=usage.completion_tokens,
        )

    def _event(self, line: bytes) -> _Event | None:
        name, _, data = line.partition(b":")
        if line.startswith(b"{"):  # a server that answers without a stream, as some do with an error
            name, data = b"data", line
        if name not in (b"data", b"error") or data.strip() in (b"", b"[DONE]"):
            return None
        event = self._http.decode(data, _Event)
        if event.error or event.object == "error" or name == b"error":
            raise self._failure(error_text(event.error or event.message))
        return event

    def _failure(self, detail: str) -> GatewayError:
        return self._overflow(detail) or quoting(f"{self._http.where} failed on {self._name}", detail)

    def _overflow(self, detail: str) -> ContextLengthExceeded | None:
        if _LM_STUDIO_OVERFLOW in detail:
            return ContextLengthExceeded(self.window, None)
        return overflow(detail, self.window)


def _logprobs(choices: list[_Choice], completion: Completion) -> list[Logprobs]:
    if completion.logprobs is None:
        return []
    return [choice.logprobs.read() if choice.logprobs else () for choice in choices]


def _unknown_fields(refusal: Refusal, options: Json) -> list[str]:
    if refusal.http_status not in (400, 422) or not _UNKNOWN.search(refusal.detail):
        return []
    words = set(re.findall(r"\w+", refusal.detail))
    return [key for key in options if key in words]


class _Eraser:
    """The parser is told that erased markers never arrive. One that did would be left in the text."""

    def __init__(self, markers: frozenset[str]) -> None:
        self._pattern = re.compile("|".join(map(re.escape, sorted(markers, key=len, reverse=True))) or "(?!)")
        self._markers = markers
        self._prefixes = Prefixes(markers)
        self.held = ""

    def feed(self, pieces: list[str]) -> list[str]:
        if not self._markers:
            return pieces
        kept = []
        for piece in pieces:
            ready, self.held = self._prefixes.split(self._pattern.sub("", self.held + piece))
            kept.append(ready)
        return kept
