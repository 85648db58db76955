"""Counts each prompt, and compares the backend's count with ours."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from rawgate.attempts.base import Attempt, Prepared
from rawgate.backends.base import End
from rawgate.core import jsontext
from rawgate.core.errors import ContextLengthExceeded
from rawgate.core.offload import offload
from rawgate.core.record import Cause, Place, PrefixBreak
from rawgate.core.request import Request, ToolCall
from rawgate.guards.conversations import Growth
from rawgate.guards.places import end_of_cut
from rawgate.guards.prefix import History, Overlap, history_of
from rawgate.guards.prompt_hashes import HashedPrompt
from rawgate.models.meter import Count
from rawgate.models.model import Model
from rawgate.pipeline.overflow import too_long
from rawgate.prompt.prompt import Prompt

_LARGE_TOOLS = 0.3  # of the window
_LEAST_EVICTED = 256  # tokens
_EVICTED_SHARE = 0.1  # of the unchanged prefix, whose size is only an estimate
_NEARLY_ALL = 0.85  # of the window


class Counts:
    """The token counts of one reply. They are those of the caller's prompt, however many generations it takes."""

    def __init__(self, prepared: Prepared, model: Model) -> None:
        self.expected = 0
        self.reported: int | None = None
        self.cached = 0
        self._prepared = prepared
        self._record = prepared.record
        self.model = model  # another backend's, once the request has failed over
        self._history: History | None = None
        self._hashed = HashedPrompt("")
        self._overlap: Overlap | None = None

    async def measure(self, prompt: Prompt, attempt: Attempt) -> Count:
        """Counts a prompt before it is sent. Raises ContextLengthExceeded if it cannot fit."""
        window = self.model.engine.window
        count = await self.model.meter.count_soon(prompt.text, len(prompt.images))
        if attempt.purpose == "first":
            self._expect(count.tokens)
            self._record.tokens.counting = count.counting
        if count.at_least >= window:
            raise too_long(self.model, count.tokens)
        if count.counting == "estimate" and count.tokens > _NEARLY_ALL * window:
            count = await self._as_backend_counts(prompt, attempt, count)
        if attempt.purpose == "first":
            length = len(prompt.text)
            shares = await offload(length, partial(_by_role, attempt.request, length, count.tokens))
            self._record.tokens.by_role = shares
            if shares.get("tools", 0) > _LARGE_TOOLS * window:
                notice = f"definitions take about {shares['tools']} tokens; `tool_search` shows fewer"
                self._record.notices["large_tools"] = notice
            await self._compare_prefixes(prompt)
        return count

    def note_reply(self, text: str, calls: Sequence[ToolCall]) -> None:
        if self._history:
            self.model.conversations.note_reply(self._history, text, calls)

    async def verify(self, prompt: Prompt, attempt: Attempt, count: Count, end: End) -> None:
        """Compares the backend's count with ours. Only a backend that counted fewer has lost something."""
        if count.is_provisional:
            count = await self.model.meter.count(prompt.text)
            if self.reported is None:
                self._expect(count.tokens if attempt.purpose == "first" else self.expected)
                self._record.tokens.counting = count.counting
        await self._compare(prompt, attempt, count, end)

    async def _compare(self, prompt: Prompt, attempt: Attempt, count: Count, end: End) -> None:
        reported = end.prompt_tokens
        if reported is None or (self.model.engine.omits_cached and reported < count.tokens):
            self._record.tokens.unverified = True
            if self.reported is None and count.counting != "exact":
                self._record.notices["usage_estimated"] = "the backend gave no count, so `usage` holds our own guess"
            return
        if reported != count.tokens and count.counting != "estimate":
            count = await self._recalibrated(prompt, attempt, count, reported)
        elif reported == count.tokens:
            self.model.meter.confirm(count)
        if reported < count.floor and await self.model.meter.doubt(prompt.text, count, reported):
            count = await self.model.meter.count(prompt.text, len(prompt.images))
        if count.floor <= reported != count.tokens and count.counting == "exact":
            self._record.notices["recalibrated"] = f"the backend counted {reported}, which is no loss"
        growth = None
        if self.reported is None:
            # A first generation that we cut short has no count, and then this one speaks for the caller's prompt.
            self.reported = max(self.expected + reported - count.tokens, 0)
            self.cached = min(end.cached_tokens or 0, self.reported)
            self._record.tokens.reported = self.reported
            self._record.tokens.cached = self.cached
            self._note_break()
            self._note_eviction(end)
            growth = self._compare_turns(prompt, count.tokens, reported)
        if reported < count.floor:
            cause: Cause = "backend"
            about = "" if count.counting == "exact" else "about "
            evidence = (
                f"{self.model.name} received {reported:,} of the {about}{count.tokens:,} prompt tokens sent to it."
            )
        elif growth and growth.stalled:
            cause = "turn"
            evidence = (
                f"The prompt of {self.model.name} grew by about {growth.ours:,} tokens, "
                f"but the backend's count by {growth.theirs:,}, to {reported:,}."
            )
        else:
            self.model.meter.learn(count, reported)
            return
        place = self._cut(prompt, reported, count.tokens) if attempt.purpose == "first" else None
        remedy = "The backend cut the prompt; run `rawgate doctor` against it."
        self._prepared.lose(cause, evidence + self._whereabouts(place), remedy, place)

    async def _as_backend_counts(self, prompt: Prompt, attempt: Attempt, guess: Count) -> Count:
        """Has the backend count the prompt.

        Near the window a guess cannot say what room is left, and some backends do not enforce the window. The backend
        must read the prompt anyway, and keeps it cached. The floor stays, since it may have cut the prompt.
        """
        engine = self.model.engine
        reported = None
        with suppress(ContextLengthExceeded):  # the generation will meet it too, and may grow the window
            reported = await engine.recount(prompt.text, prompt.images)
        if reported is None or reported < guess.floor or engine.omits_cached:
            return guess
        if attempt.purpose == "first":
            self._expect(reported)
        if reported >= engine.window:
            raise too_long(self.model, reported)
        return Count(reported, guess.floor, "estimate")

    def _expect(self, tokens: int) -> None:
        self.expected = tokens
        self._record.tokens.expected = tokens

    async def _recalibrated(self, prompt: Prompt, attempt: Attempt, count: Count, reported: int) -> Count:
        agrees = await self.model.meter.recalibrate(prompt.text, count, reported)
        if agrees:
            count = Count(reported, reported, count.counting)
        if agrees and attempt.purpose == "first":
            self._expect(reported)
        return count

    def _compare_turns(self, prompt: Prompt, tokens: int, reported: int) -> Growth | None:
        """Compares the count with the last request's, unless it depends on images or on what was cached."""
        if not self._history or prompt.images or self.model.engine.omits_cached:
            return None
        hashed = self._hashed if self._hashed.text == prompt.text else HashedPrompt(prompt.text)
        growth = self.model.conversations.compare_counts(self._history, hashed, tokens, reported)
        if growth:
            self._record.tokens.turn_delta = growth.theirs
        return growth

    async def _compare_prefixes(self, prompt: Prompt) -> None:
        prepared = self._prepared
        self.model.cache.requests += 1
        number = self.model.cache.requests
        if not prepared.sent:
            return
        self._hashed = await offload(len(prompt.text), partial(HashedPrompt, prompt.text))
        work = partial(history_of, prepared.sent, prepared.request, self._hashed, self.expected, self._record, number)
        self._history = await offload(len(prompt.text), work)
        self._overlap = self.model.conversations.compare_prefixes(self._history, prepared.sent, self._hashed)
        self._note_break()

    def _note_break(self) -> None:
        """What the backend says it had cached counts for more than our guess."""
        overlap = self._overlap
        if overlap and overlap.place:
            reread = overlap.known_tokens - (self.cached or overlap.kept_tokens)
            self._record.prefix_break = PrefixBreak(overlap.place, overlap.since, max(reread, 0))

    def _note_eviction(self, end: End) -> None:
        """Reports an unchanged prefix that the backend no longer had after another conversation used it."""
        cached = self.model.cache.cached_tokens(end)
        overlap = self._overlap
        remedy = self.model.engine.cache_remedy
        if cached is None or overlap is None or not overlap.is_interleaved or not remedy:
            return
        unchanged = min(overlap.known_tokens, overlap.kept_tokens)
        evicted = unchanged - cached
        was_reloaded = "window_grown" in self._record.notices
        if evicted < max(_LEAST_EVICTED, unchanged * _EVICTED_SHARE) or was_reloaded:
            return
        self._record.notices["cache_evicted"] = (
            f"another conversation used the model since {overlap.since}, so about {evicted:,} tokens were read again "
            f"and the first token took {self._record.first_token_seconds or 0:.1f} s; to keep both, {remedy}"
        )

    def _cut(self, prompt: Prompt, reported: int, tokens: int) -> Place | None:
        if reported >= tokens:
            return None
        return end_of_cut(self._prepared.sent, len(prompt.text) * reported // tokens)

    def _whereabouts(self, cut: Place | None) -> str:
        """Sentences to follow a loss's counts. No backend says which part it dropped."""
        words = ""
        if cut:
            words = f" If the backend kept the end, as Ollama does, the cut runs from the start to about {cut}."
        broken = self._record.prefix_break
        if broken:
            words += f" {broken.place.finding} since {broken.since}"
            words += f", and about {broken.reread_tokens:,} tokens had to be read again."
        return words


def _by_role(request: Request, prompt_length: int, tokens: int) -> dict[str, int]:
    """The prompt's tokens, shared out by length, which spares counting everything twice."""
    lengths: dict[str, int] = defaultdict(int)
    for message in request.messages:
        lengths[message.role] += len(message.text)
        for call in message.calls:
            lengths[message.role] += len(jsontext.encode(call.arguments))
    if request.tools:
        lengths["tools"] = len(jsontext.encode([tool for tool in request.tools if not tool.deferred]))
    whole = max(prompt_length, sum(lengths.values()))
    shares = {role: length * tokens // whole for role, length in lengths.items()}
    return shares | {"template": tokens - sum(shares.values())}
