"""One model on Ollama as a raw completion engine (`/api/generate`)."""

import re
from collections import deque
from contextlib import aclosing
from typing import Any

from msgspec import Struct, structs

from rawgate.backends.allotment import Allotment, WindowNotLoaded
from rawgate.backends.base import Card, Chunk, Completion, End, Engine, EngineSetup, Output
from rawgate.backends.causes import quoting
from rawgate.backends.http import Http, Refusal, error_text
from rawgate.backends.overflow import overflow
from rawgate.core.errors import BackendError, BackendUnavailable, GatewayError, ModelNotFound, RepetitionLoop
from rawgate.core.logprobs import Logprobs
from rawgate.core.request import Json
from rawgate.core.vocabulary import CONTROL

# llama.cpp prints these whatever their type.
_ALWAYS_PRINTED = frozenset({"<|start|>", "<|channel|>", "<|message|>", "<|constrain|>", "<|end|>"})
_EQUAL_CHUNKS = 30  # what we have seen when Ollama silently ends a stream at 31
_REPEATED = "token repeat limit reached"  # what later releases say instead
_UNKNOWN_TOOL = re.compile(r"(?s)tool '.*' not found")


class _Interrupted(BackendError):
    """The model's PARSER ended the request at a complete call, since this route can offer it no tools."""


class _Line(Struct):
    response: str = ""
    thinking: str = ""
    logprobs: Logprobs | None = None
    done: bool = False
    done_reason: str = ""
    prompt_eval_count: int | None = None
    prompt_eval_cached_count: int | None = None
    prompt_eval_duration: int = 0  # nanoseconds
    eval_count: int | None = None
    error: Any = None


def stripped_markers(card: Card, markers: tuple[str, ...], version: tuple[int, ...]) -> frozenset[str]:
    """From 0.30 on, raw output of a GGUF model loses its CONTROL tokens."""
    if version < (0, 30) or card.weights_format != "gguf" or card.vocabulary is None:
        return frozenset()
    return card.vocabulary.of_type(CONTROL).intersection(markers) - _ALWAYS_PRINTED


def _cache_remedy(card: Card, version: tuple[int, ...]) -> str:
    if card.weights_format != "gguf":
        return "run fewer or shorter conversations at once, since the MLX runner's cache of 8 GiB has no setting"
    if version < (0, 30):  # on 0.24, `OLLAMA_NUM_PARALLEL` does not help, nor does `OLLAMA_MULTIUSER_CACHE`
        return "upgrade Ollama, whose current releases keep other conversations in RAM"
    return "start Ollama with `OLLAMA_NUM_PARALLEL=2` or more; each slot takes the memory of a whole window"


class OllamaEngine(Engine):
    samplers = frozenset({"repeat_last_n", "typical_p", "num_keep"})

    def __init__(self, http: Http, card: Card, setup: EngineSetup, version: tuple[int, ...]) -> None:
        self._http, self._name = http, card.name
        self._ceiling = setup.window
        self._widest = setup.widest
        self._allotment = setup.allotment or Allotment(setup.window)
        if card.weights_format == "gguf" or version > (0, 33, 0):  # until then, MLX ignores `format`
            self.constraints = "schema"
        self.bounds_strings = card.weights_format == "gguf"
        self.omits_cached = version == (0, 30, 0)
        self.keeps_checkpoints = version >= (0, 30)
        self.cache_remedy = _cache_remedy(card, version)
        self.stripped = stripped_markers(card, setup.markers, version)
        self.erases_control = bool(stripped_markers(card, setup.delimiters, version))
        self._options: Json = {"repeat_penalty": 1.0}
        self._body: Json = {"model": card.name, "stream": True, "think": False, "truncate": False, "shift": False}
        # Outside raw mode the model's PARSER keeps its markers alive, and the logprobs show what it swallows.
        self._reads_logprobs = bool(self.stripped) and card.metadata.parser in setup.ollama_parsers
        if self._reads_logprobs:
            self.stripped = frozenset()
            self._body |= {"template": "{{ .Prompt }}", "logprobs": True}
            self._options["draft_num_predict"] = 0  # drafted tokens have no logprobs
            if card.examples:
                self._body["context"] = []  # or Ollama puts the Modelfile's messages ahead of our prompt
        else:
            self._body["raw"] = True

    @property
    def window(self) -> int:
        window = max(self._ceiling, min(self._allotment.size, self._widest))
        shortage = self._allotment.shortage
        return min(window, shortage.window) if shortage else window

    @window.setter
    def window(self, tokens: int) -> None:
        self._ceiling = tokens
        self._widest = tokens

    @property
    def shortage(self) -> str:
        shortage = self._allotment.shortage
        return shortage.cause if shortage else ""

    @property
    def allotted(self) -> int:
        return min(self.window, self._allotment.size)

    def grow(self, tokens: int) -> bool:
        """Ollama lets running requests finish before it reloads."""
        before = self.allotted
        self._allotment.grow(tokens, self.window)
        return self.allotted > before

    async def find_bos(self, card: Card) -> None:
        """Ollama's engines disagree on when to add a BOS, so count a prompt of one token."""
        counted = await self.recount("a")
        declared = bool(card.vocabulary and card.vocabulary.adds_bos)
        self.adds_bos = counted == 2 if counted in (1, 2) and not self.omits_cached else declared

    async def probe_constraints(self) -> None:
        """An MLX runner that was built without xgrammar refuses every schema."""
        try:
            async for _ in self._generate(Completion(prompt="a", max_tokens=1, schema={"type": "object"})):
                pass
        except Refusal as refusal:
            if refusal.http_status == 501:
                self.constraints = "none"

    def generate(self, completion: Completion) -> Output:
        if self._reads_logprobs and completion.schema is None:
            return self._falling_back(self._generate_past_calls(completion))
        return self._falling_back(self._generate(completion))

    async def _falling_back(self, output: Output) -> Output:
        """A larger window counts only once the model has answered in it."""
        size = self.allotted
        has_answered = False
        try:
            async with aclosing(output):
                async for item in output:
                    if not has_answered:
                        self._allotment.note_working(size)
                        has_answered = True
                    yield item
        except (BackendError, BackendUnavailable) as error:
            if has_answered or (isinstance(error, Refusal) and error.http_status < 500):
                raise
            if isinstance(error, BackendUnavailable):  # the load may have killed it, or it may only be busy
                self._allotment.retreat(size)
                raise
            cause = (
                f"A window of {size} tokens could not be loaded, and is not tried again for five minutes. Free some "
                f"memory, or shorten the history. {error.public}"
            )
            if not self._allotment.retreat(size):
                raise
            self._allotment.note_shortage(cause)
            raise WindowNotLoaded(self.window, None, cause) from None

    async def _generate_past_calls(self, completion: Completion) -> Output:
        """Where the PARSER ends the request, the model goes on from what it wrote. The prompt is still cached."""
        texts: list[str] = []
        earlier = 0
        while True:
            prompt = completion.prompt + "".join(texts)
            rest = structs.replace(completion, prompt=prompt, max_tokens=max(completion.max_tokens - earlier, 1))
            try:
                async with aclosing(self._generate(rest)) as output:
                    async for item in output:
                        if isinstance(item, Chunk):
                            texts += item.pieces
                            yield item
                        else:
                            end = item
                break
            except _Interrupted:
                if len(texts) == earlier:
                    raise
                earlier = len(texts)
        if earlier:  # the last count is that of a longer prompt than the caller's
            counted = await self.recount(completion.prompt, completion.images)
            end = End(cut=end.cut, prompt_tokens=counted, output_tokens=earlier + (end.output_tokens or 0))
        yield end

    async def _generate(self, completion: Completion) -> Output:
        body = self._request(completion)
        last = None
        received = 0
        recent = deque[str](maxlen=_EQUAL_CHUNKS)
        try:
            async with aclosing(self._http.lines("/api/generate", body)) as batches:
                async for batch in batches:
                    lines = [self._http.decode(line, _Line) for line in batch if line.strip()]
                    texts = list(filter(None, map(self._text, lines)))
                    if texts:
                        received += len(texts)
                        recent.extend(texts)
                        yield Chunk(texts, len(texts), logprobs=self._logprobs(lines, completion))
                    for line in lines:
                        if line.error:
                            raise self._failure(error_text(line.error))
                        last = line
        except Refusal as refusal:
            if refusal.http_status == 404:
                raise missing_model(self._http, self._name) from None
            if _REPEATED in refusal.detail:
                raise self._repetition() from None
            raise overflow(refusal.detail, self.window) or refusal from None
        if last and last.done and not last.done_reason:  # Ollama's cloud gives none
            is_at_limit = (last.eval_count or received) >= completion.max_tokens
            last.done_reason = "length" if is_at_limit else "stop"
        yield self._end(last, recent)

    def _request(self, completion: Completion) -> Json:
        options = self._options | completion.sampling.given() | completion.samplers
        options["num_ctx"] = self.allotted  # Ollama reloads the model whenever it changes, so it is always sent
        options |= {"num_predict": completion.max_tokens, "stop": completion.stop}
        body = self._body | {"prompt": completion.prompt, "options": options}
        if completion.schema is not None and self.constraints != "none":
            body["format"] = completion.schema
        if completion.logprobs is not None:
            body |= {"logprobs": True, "top_logprobs": completion.logprobs}
            options["draft_num_predict"] = 0  # drafted tokens have none
        if completion.images:
            # From 0.30 on, the first tag gets the first image whatever its number.
            body["prompt"], body["images"] = completion.placed("[img-{}]".format)
        if completion.keep_alive is not None:
            body["keep_alive"] = completion.keep_alive
        return body

    def _end(self, last: _Line | None, recent: deque[str]) -> End:
        if last is None or not last.done:
            if len(recent) == _EQUAL_CHUNKS and len({text.strip() for text in recent}) == 1:
                raise self._repetition()
            raise self._http.ended_early()
        if last.done_reason not in ("stop", "length"):
            raise quoting(f"{self._http.where} ended the reply of {self._name} for this reason", str(last.done_reason))
        return End(
            cut=last.done_reason == "length",
            prompt_tokens=last.prompt_eval_count or None,
            cached_tokens=last.prompt_eval_cached_count,
            prefill_seconds=last.prompt_eval_duration / 1e9,
            output_tokens=last.eval_count,
        )

    def _text(self, line: _Line) -> str:
        if not self._reads_logprobs:
            return line.response
        # The last line repeats what the PARSER had held back.
        if (line.response or line.thinking) and not line.logprobs and not line.done:
            raise BackendError(
                f"{self._http.where} failed on {self._name}: "
                "it sent text without the logprobs from which rawgate reads this model's markers"
            )
        return "".join(logprob.token for logprob in line.logprobs or ())

    def _logprobs(self, lines: list[_Line], completion: Completion) -> list[Logprobs]:
        if completion.logprobs is None:
            return []
        return [line.logprobs or () for line in lines if self._text(line)]

    def _repetition(self) -> RepetitionLoop:
        return RepetitionLoop(
            f"Ollama aborted the generation because {self._name} kept repeating one token. It does so even "
            "where the repetition is meant, as in a long run of zeros; llama-server has no such limit."
        )

    def _failure(self, detail: str) -> GatewayError:
        if _REPEATED in detail:
            return self._repetition()
        lead = f"{self._http.where} failed on {self._name}"
        if _UNKNOWN_TOOL.fullmatch(detail):
            return quoting(lead, detail, _Interrupted)
        return overflow(detail, self.window) or quoting(lead, detail)


def missing_model(http: Http, name: str) -> ModelNotFound:
    return ModelNotFound(f"{http.where} has no model `{name}`. Run `ollama pull {name}`.", "model")
