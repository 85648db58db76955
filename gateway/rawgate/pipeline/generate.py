"""An attempt's calls to the backend, with the checks that every generation gets."""

import time
from contextlib import aclosing
from dataclasses import replace
from itertools import zip_longest

from msgspec import structs

from rawgate.attempts.base import Attempt, Draft, Ended, Prepared
from rawgate.backends.allotment import WindowNotLoaded
from rawgate.backends.base import Chunk, Completion, End
from rawgate.backends.plausible import most_tokens, plausible
from rawgate.config.keys import DEFAULT_MAX_TOKENS
from rawgate.core.errors import ContextLengthExceeded, InvalidRequest, RepetitionLoop
from rawgate.core.record import Generation
from rawgate.core.stops import StopWords
from rawgate.guards.confidence import Piece, confidence_in_call
from rawgate.guards.repetition import Repetition
from rawgate.models.meter import Count
from rawgate.models.model import Model
from rawgate.pipeline.budget import Budget
from rawgate.pipeline.logprobs import TokenTrail
from rawgate.pipeline.outlet import Outlet
from rawgate.pipeline.overflow import too_long
from rawgate.pipeline.read import Reader, reader_for
from rawgate.pipeline.stall import watching
from rawgate.prompt.prompt import Prompt
from rawgate.schemas.reduce import without_lengths

# Hanging up forfeits Ollama's token count, so after a family's stop word the end gets a moment to arrive.
_GRACE_TOKENS = 4
_FIRST_ROOM = 2048  # tokens for a reply, short of which the window grows before it begins
_ROOM_PARTS = 8  # one of which is room enough in a small window
_FREE = ("first", "conclude", "repetition", "empty")  # attempts that the model makes with no note of ours
_OTHER_TOKENS = 5  # the likeliest, among which a word is looked for to stand in for a call
_NEARLY_FULL = 8  # tokens; engines stop a little short of the window's end


async def generate(
    prompt: Prompt, attempt: Attempt, prepared: Prepared, model: Model, budget: Budget, outlet: Outlet
) -> Draft:
    if budget.is_spent:
        draft = Draft("no_room", f"`max_generations` allows only {prepared.entry.max_generations} generations")
    else:
        try:
            draft = await _draft(prompt, attempt, prepared, model, budget, outlet)
        except RepetitionLoop as error:
            draft = Draft("repetition", error.message)
        except ContextLengthExceeded:
            if attempt.purpose == "first":  # any other prompt is ours, and the caller cannot shorten it
                raise
            draft = Draft("no_room", f"the window of {model.engine.window} tokens has no room for another attempt")
    if draft.ended == "no_room":
        prepared.record.trips["no_room"] = f"{attempt.purpose}: {draft.problem}"
    return replace(draft, said=outlet.said, seen=outlet.seen, begun=outlet.begun)


async def _draft(
    prompt: Prompt, attempt: Attempt, prepared: Prepared, model: Model, budget: Budget, outlet: Outlet
) -> Draft:
    """Generates and reads one draft. It takes a further generation only where a limit of ours cut the first."""
    engine = model.engine
    count = await budget.counts.measure(prompt, attempt)
    taken = count.tokens if count.tokens < engine.window else count.at_least  # a guess may be too high
    reader = reader_for(prompt, attempt, prepared, model, engine.window - taken, outlet)
    left = max(prepared.output_limit - attempt.spent, 1)
    is_constrained = attempt.schema is not None or attempt.grammar is not None
    pieces: list[Piece] | None = [] if prepared.weighs_calls and attempt.purpose in _FREE else None
    while True:
        # Constrained output cannot go on in a larger window. Other output can, so a small window stays small.
        room = _FIRST_ROOM if is_constrained else min(_FIRST_ROOM, engine.allotted // _ROOM_PARTS)
        _grow(model, prepared, count.tokens + min(left, room))
        prepared.record.tokens.window = engine.allotted
        generation = _Generation(prompt, attempt, prepared, model, budget, count, reader, left, outlet.trail, pieces)
        try:
            ended = await generation.run()
        except WindowNotLoaded:
            prepared.record.tokens.window = engine.allotted
            prepared.record.notices.pop("window_grown", None)
            if generation.written or attempt.purpose == "continue":
                return await reader.close("length")
            if count.at_least >= engine.allotted:
                raise too_long(model, count.tokens) from None
            continue  # it grew only for the reply, or for another request
        except ContextLengthExceeded:  # our count was too low
            if generation.written or not _grow(model, prepared, engine.allotted + 1):
                raise
            continue
        left -= generation.tokens
        if left <= 0 and reader.in_call and _has_default_limit(prepared):
            left = engine.window
        elif not generation.filled_window:
            break
        has_room = generation.end + _NEARLY_FULL < engine.window
        if ended != "length" or reader.ended or left <= 0 or is_constrained or not has_room or budget.is_spent:
            break
        prompt = prompt.framed(prompt.text + generation.written)
        attempt = replace(attempt, purpose="continue")
        count = await model.meter.count(prompt.text, len(prompt.images))
    draft = await reader.close(ended)
    return draft if pieces is None else _weighed(draft, pieces, prepared)


def _weighed(draft: Draft, pieces: list[Piece], prepared: Prepared) -> Draft:
    """Adds the model's confidence to a draft that begins with a call."""
    if not draft.calls or not draft.begins_with_call:
        return draft
    confidence = confidence_in_call(prepared.family, pieces, draft.calls[0].raw, bool(draft.reasoning))
    if confidence is None:
        raise _no_logprobs(prepared.name)
    prepared.record.call_probability = confidence.probability
    return replace(draft, confidence=confidence)


def _no_logprobs(name: str) -> InvalidRequest:
    return InvalidRequest(
        f"`min_call_probability` needs logprobs, and the backend of `{name}` gives none. Remove the setting, or serve "
        "the model with Ollama, llama-server or vLLM."
    )


def _grow(model: Model, prepared: Prepared, tokens: int) -> bool:
    before = model.engine.allotted
    has_grown = model.engine.grow(tokens)
    if has_grown:
        prepared.record.notices["window_grown"] = f"from {before} to {model.engine.allotted} tokens"
    return has_grown


def _has_default_limit(prepared: Prepared) -> bool:
    return prepared.request.max_tokens is None and prepared.entry.max_tokens == DEFAULT_MAX_TOKENS


def _after_checkpoint(end: End, checkpoint: End | None) -> End:
    """Adds a checkpoint's cost to the end's figures. What it read is not cached, since the caller waited for it."""
    if checkpoint is None:
        return end
    cached = end.cached_tokens
    if cached and checkpoint.cached_tokens is not None:
        cached = min(cached, checkpoint.cached_tokens)
    return structs.replace(end, cached_tokens=cached, prefill_seconds=end.prefill_seconds + checkpoint.prefill_seconds)


class _Generation:
    def __init__(
        self,
        prompt: Prompt,
        attempt: Attempt,
        prepared: Prepared,
        model: Model,
        budget: Budget,
        count: Count,
        reader: Reader,
        limit: int,
        trail: TokenTrail | None,
        scored: list[Piece] | None,
    ) -> None:
        self.tokens = 0
        self.end = 0  # the place in the window that it came to
        self._prompt = prompt
        self._attempt = attempt
        self._record = prepared.record
        self._model = model
        self._budget = budget
        self._count = count
        self._reader = reader
        self._trail = trail
        self._scored = scored  # gets each piece with its tokens
        self._has_logprobs = False
        self._window = model.engine.allotted
        self._limit = max(min(limit, self._window - max(count.at_least, 0)), 1)
        self._stop_words = model.stop_words
        if attempt.request.raw_prompt is not None:  # the caller may want further turns
            self._stop_words = tuple(word for word in model.stop_words if word in model.family.stop)
        self._stops = StopWords(self._stop_words)  # some backends ignore them
        self._repetition = Repetition() if model.entry.stop_repetition else None
        self._written: list[str] = []
        self._tokens = 0
        self._pieces = 0
        self._tokens_after_stop = 0
        self._overran = False
        self._counted: int | None = None  # the backend's count of the prompt, where it comes with the first token

    @property
    def written(self) -> str:
        return "".join(self._written)

    @property
    def filled_window(self) -> bool:
        return self.end + _NEARLY_FULL >= self._window

    async def run(self) -> Ended:
        end = None
        began = time.monotonic()
        thought_before = self._reader.reasoning_tokens
        try:
            end = await self._stream()
        except RepetitionLoop:
            self._record.trips["repetition"] = f"after {self._tokens} tokens"
            raise
        finally:
            self.tokens = (end and end.output_tokens) or self._tokens
            self.end = self.tokens + ((end and end.prompt_tokens) or self._count.tokens)
            reasoning_tokens = self._reader.reasoning_tokens - thought_before
            self._budget.spend(self._prompt.text, self._written, self._as_recorded(began, end), reasoning_tokens)
        await self._reader.read(self._stops.flush(), 0)
        if end is None and self._reader.ended in ("overthought", "abandoned"):
            return "stop"  # the generation that takes its place is verified
        if end is None:
            counted = self._counted or await self._model.engine.recount(self._prompt.text, self._prompt.images)
            end = End(cut=self._overran, prompt_tokens=counted)
        if not self.written and (end.prompt_tokens or 0) >= self._model.engine.window:  # LM Studio's way to refuse
            raise too_long(self._model, end.prompt_tokens or 0)
        await self._verify(structs.replace(end, prompt_tokens=end.prompt_tokens or self._counted))
        is_cut = end.cut and self._stops.found is None
        return "length" if is_cut else "stop"

    def _as_recorded(self, began: float, end: End | None) -> Generation:
        return Generation(
            purpose=self._attempt.purpose,
            started=round(began - self._record.started, 4),
            seconds=round(time.monotonic() - began, 4),
            prompt_tokens=self.end - self.tokens,
            cached_tokens=(end and end.cached_tokens) or 0,
            output_tokens=self.tokens,
        )

    async def _stream(self) -> End | None:
        """Passes the backend's output to the reader. Gives its last event, or None if we hung up first."""
        model = self._model
        keep_alive = self._attempt.request.keep_alive
        logprobs = self._attempt.request.logprobs
        schema = self._attempt.schema
        completion = Completion(
            prompt=self._prompt.text,
            max_tokens=self._limit,
            sampling=self._attempt.request.sampling,
            asked_sampling=self._attempt.request.asked_sampling,
            samplers=self._attempt.request.samplers,
            logprobs=logprobs if self._scored is None else max(logprobs or 0, _OTHER_TOKENS),
            stop=self._stop_words,
            schema=without_lengths(schema) if schema and not model.engine.bounds_strings else schema,
            grammar=self._attempt.grammar,
            images=self._prompt.images,
            keep_alive=model.entry.keep_alive if keep_alive is None else keep_alive,
        )
        async with (
            watching(self._record, model.entry.stall_seconds, self._count.tokens) as watch,
            aclosing(model.engine.generate(completion)) as output,
        ):
            checkpoint = await self._keep_checkpoint()
            async for item in output:
                if isinstance(item, End):
                    return _after_checkpoint(item.believed(completion), checkpoint)
                watch.pause()
                if self._scored is not None:
                    self._keep_scores(item, self._scored)
                await (self._take_each(item, self._trail) if self._trail else self._take(item))
                if self._reader.ended or self._overran or self._tokens_after_stop > _GRACE_TOKENS:
                    break
                watch.resume()
        return None

    async def _keep_checkpoint(self) -> End | None:
        messages = self._attempt.request.messages
        opens_turn = self._attempt.purpose == "first" and bool(messages) and messages[-1].role == "user"
        if not opens_turn or self._prompt.images:
            return None
        return await self._model.cache.keep_checkpoint(self._model.before_user_turn(self._prompt.text))

    def _keep_scores(self, chunk: Chunk, scored: list[Piece]) -> None:
        self._has_logprobs = self._has_logprobs or any(chunk.logprobs)
        if chunk.text and not self._has_logprobs:
            raise _no_logprobs(self._model.name)
        scored += [(piece or "", tokens or ()) for piece, tokens in zip_longest(chunk.pieces, chunk.logprobs)]

    async def _take_each(self, chunk: Chunk, trail: TokenTrail) -> None:
        """Takes a chunk piece by piece, so that words go out with their own logprobs."""
        self._has_logprobs = self._has_logprobs or any(chunk.logprobs)
        if chunk.text and not self._has_logprobs:
            raise InvalidRequest(f"The backend of `{self._model.name}` gives no `logprobs`. Leave it out.", "logprobs")
        left = chunk.tokens
        for place, (piece, logprobs) in enumerate(zip_longest(chunk.pieces, chunk.logprobs, fillvalue=None), 1):
            tokens = left if place == len(chunk.pieces) else min(left, 1)
            left -= tokens
            trail.add(piece or "", logprobs or ())
            await self._take(Chunk([piece or ""], tokens, chunk.prompt_tokens))

    async def _take(self, chunk: Chunk) -> None:
        if not self._written:
            await self._begin(chunk)
        if self._stops.found is not None:
            self._written.append(chunk.text)
            self._tokens_after_stop += chunk.tokens
            return
        chunk = self._within_limit(chunk)
        written = chunk.text
        self._written.append(written)
        self._tokens += chunk.tokens
        text = self._stops.feed(written)
        period = self._repetition and self._repetition.feed(text)
        if period:
            raise RepetitionLoop(
                f"{self._model.name} kept repeating the same {period} characters, and was stopped. "
                "A higher temperature may help. If the repetition is meant, set `stop_repetition: false`."
            )
        await self._reader.read(text, chunk.tokens)

    def _within_limit(self, chunk: Chunk) -> Chunk:
        """Cuts a chunk at the token limit, which some backends ignore. Empty pieces only keep a connection alive."""
        left = self._limit - self._pieces
        self._pieces += len(chunk.pieces) - chunk.pieces.count("")
        if self._pieces <= self._limit:
            return chunk
        self._overran = True
        pieces = [piece for piece in chunk.pieces if piece]
        return Chunk(pieces[:left], left)

    async def _begin(self, chunk: Chunk) -> None:
        self._record.note_first_token()
        self._counted = plausible(chunk.prompt_tokens, most_tokens(len(self._prompt.text), len(self._prompt.images)))
        if self._counted and self._counted < self._count.floor:  # found before any text has gone out
            await self._verify(End(prompt_tokens=self._counted))

    async def _verify(self, end: End) -> None:
        await self._budget.counts.verify(self._prompt, self._attempt, self._count, end)
