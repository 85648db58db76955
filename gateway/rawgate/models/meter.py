"""Our own count of a prompt's tokens, and how far it can be trusted on this backend."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Self

from rawgate.backends.base import Card, Engine
from rawgate.core import heap
from rawgate.core.errors import ConfigError
from rawgate.core.offload import offload
from rawgate.core.record import Counting
from rawgate.counting.estimate import estimate
from rawgate.counting.oddities import leeway, odd_samples, plain_samples
from rawgate.counting.tokenizer import CALIBRATION, Tokenizer

log = logging.getLogger(__name__)

_SLACK = 16  # tokens
_LEAST_SHARE = 0.7  # of an approximate count; ways of splitting differ by up to a fifth
_MOST_EXCESS = 0.02  # of an exact count
_IMAGE, _PLACEHOLDER = 256, 10  # tokens
_TELLING = 64  # tokens; on a shorter prompt, most ways of splitting agree
_MOST_REFITS = 8  # each one compiles tokenizers
_MOST_AGREED = 1024
_RATIOS = 9  # the latest, whose median corrects an estimate
_WELL_WITHIN = 0.8  # of the window
_PLAINLY_WITHIN = 0.5
_MANY_TOKENS = 100_000  # in a vocabulary


@dataclass(frozen=True, slots=True)
class Count:
    tokens: int
    floor: int  # a backend that reports fewer has lost some
    counting: Counting
    guess: int = 0  # the estimate before its correction, if the backend's count of this prompt may correct others
    is_provisional: bool = False  # the tokenizer was not ready, so count again before comparing

    @property
    def at_least(self) -> int:
        return self.tokens if self.counting == "exact" else self.floor


def is_slow_to_build(card: Card, path: str | None) -> bool:
    """Whether the backend's tokenizer takes seconds."""
    if path:
        return False
    return bool(card.tokenizer_file) or (card.vocabulary is not None and len(card.vocabulary.tokens) > _MANY_TOKENS)


async def build_tokenizer(card: Card, path: str | None) -> Tokenizer | None:
    if path:
        return await asyncio.to_thread(Tokenizer.from_file, Path(path))
    if card.tokenizer_file:
        try:
            return await asyncio.to_thread(Tokenizer.from_file, card.tokenizer_file)
        except ConfigError as error:  # the file is the backend's, and the model works without it
            log.info("The backend's tokenizer is not used: %s", error)
    if card.vocabulary is None:
        return None
    return await asyncio.to_thread(Tokenizer.rebuild, card.vocabulary)


class Meter:
    def __init__(self, engine: Engine, tokenizer: Tokenizer | None) -> None:
        self._engine = engine
        self._tokenizer = tokenizer
        self._adopting: asyncio.Task[None] | None = None  # until a tokenizer that is being built is ready
        self._asked = False
        self._matched = False  # on the calibration text
        self._confirmed = False  # on a prompt
        self._refuted = False
        self._is_off_on_odd_text = False
        self._agreed: set[int] = set()  # hashes of the samples that the backend counted as we do
        self._refits = _MOST_REFITS
        self._ratios = deque[float](maxlen=_RATIOS)  # of the backend's counts to our guesses

    @classmethod
    async def open(cls, engine: Engine, tokenizer: Tokenizer | None) -> Self:
        meter = cls(engine, tokenizer)
        await meter._calibrate()
        return meter

    @classmethod
    async def open_early(cls, engine: Engine, building: Awaitable[Tokenizer | None]) -> Self:
        """Opens a meter whose tokenizer is still being built.

        The backend is asked now, since later that would cost its cache.
        """
        meter = cls(engine, None)
        reported = await engine.recount(CALIBRATION)
        meter._adopting = asyncio.create_task(meter._adopt(building, reported))
        return meter

    async def _adopt(self, building: Awaitable[Tokenizer | None], reported: int | None) -> None:
        self._tokenizer = await building
        await self._calibrate_on(reported)
        self._adopting = None
        heap.release()

    async def count_soon(self, prompt: str, images: int = 0) -> Count:
        """A prompt that plainly fits does not wait for the tokenizer, and gets a provisional count."""
        if self._adopting and not images:
            guess = await self._estimate(prompt)
            if guess.tokens < self._engine.allotted * _PLAINLY_WITHIN:
                return replace(guess, is_provisional=True)
        return await self.count(prompt, images)

    def size(self, text: str) -> int:
        """Counts a piece of text without asking the backend."""
        if self._tokenizer:
            return self._tokenizer.count(text)
        return round(estimate(text)[0] * max(self._ratio, 1))

    async def count(self, prompt: str, images: int = 0) -> Count:
        if self._adopting:
            await asyncio.shield(self._adopting)
        count = await self._count_text(prompt)
        # What an image takes depends on its size and on the projector, so only the text can be vouched for.
        return (
            Count(count.tokens + images * _IMAGE, count.floor - images * _PLACEHOLDER, "estimate") if images else count
        )

    async def _count_text(self, prompt: str) -> Count:
        # Tokenizing what cannot possibly fit would only cost seconds.
        if (
            len(prompt) > 32 * self._engine.window
            and (guess := await self._estimate(prompt)).floor > self._engine.window
        ):
            return guess
        if not self._matched and (asked := await self._engine.tokenize(prompt)) is not None:
            return _within(asked, "exact")
        if self._tokenizer is None:
            return await self._estimate(prompt)
        tokens = await offload(len(prompt), partial(self._tokenizer.count, prompt)) + self._engine.adds_bos
        approximate = _within(tokens, "approximate")
        if not self._is_exact:
            return approximate
        if self._matched and not self._is_off_on_odd_text:
            return _within(tokens, "exact")
        odd = await offload(len(prompt), partial(leeway, prompt))
        return Count(tokens, max(tokens - _SLACK - odd, approximate.floor), "exact")

    @property
    def _is_exact(self) -> bool:
        return not self._refuted and (self._matched or self._confirmed)

    async def doubt(self, prompt: str, count: Count, reported: int) -> bool:
        """Before a shortfall is called a loss, has the backend count samples of the prompt.

        True if it splits one into fewer tokens than we do. The tokenizer is then trusted less, so count again.
        """
        if self._tokenizer is None or not self._is_exact or reported < count.floor * _LEAST_SHARE:
            return False
        is_strict = self._matched and not self._is_off_on_odd_text
        if is_strict and await self._counts_fewer(await asyncio.to_thread(odd_samples, prompt), reported):
            self._is_off_on_odd_text = True
            return True
        if await self._counts_fewer(await asyncio.to_thread(plain_samples, prompt), reported):
            self._refute()
            return True
        return False

    async def _counts_fewer(self, samples: list[str], received: int) -> bool:
        """A sample takes the prompt's place in the backend's cache, so none is sent twice."""
        if len(self._agreed) > _MOST_AGREED:
            self._agreed.clear()
        for sample in samples:
            ours = self.size(sample) + self._engine.adds_bos
            if hash(sample) in self._agreed or ours >= received:  # it might be cut as the prompt was
                continue
            reported = await self._engine.recount(sample)
            if reported and ours / 2 <= reported < ours:
                return True
            self._agreed.add(hash(sample))
        return False

    def _refute(self) -> None:
        self._matched = False
        self._refuted = True

    def confirm(self, count: Count) -> None:
        """Notes that the backend counted a prompt as we did."""
        if count.counting == "approximate" and count.tokens >= _TELLING:
            self._confirmed = True

    def learn(self, count: Count, reported: int) -> None:
        """Corrects later estimates by the backend's count of a prompt in which no loss was found."""
        if count.guess >= _TELLING and not self._engine.omits_cached:
            self._ratios.append(reported / count.guess)

    @property
    def _ratio(self) -> float:
        return median(self._ratios) if self._ratios else 1

    async def recalibrate(self, prompt: str, count: Count, reported: int) -> bool:
        """Looks for a way of splitting under which differing counts agree. True if one was found."""
        if self._tokenizer is None or not self._refits:
            return False
        self._refits -= 1
        if not self._asked:
            await self._calibrate()
        if await self._fit(prompt, reported):
            self.confirm(_within(reported, count.counting))
            return True
        # More is never a loss, but shows that we are not exact.
        if reported - count.tokens > max(count.tokens - count.floor, count.tokens * _MOST_EXCESS):
            self._refute()
        return False

    async def _calibrate(self) -> None:
        if self._tokenizer:
            await self._calibrate_on(await self._engine.recount(CALIBRATION))

    async def _calibrate_on(self, reported: int | None) -> None:
        if self._tokenizer is None or reported is None:
            return
        self._asked = True
        self._matched = await self._fit(CALIBRATION, reported)
        if reported < self._tokenizer.count(CALIBRATION) * _LEAST_SHARE:
            self._tokenizer = None  # it is another model's, and would raise false alarms

    async def _fit(self, text: str, reported: int) -> bool:
        if self._tokenizer is None:
            return False
        return await asyncio.to_thread(self._tokenizer.fit, text, reported - self._engine.adds_bos)

    async def _estimate(self, prompt: str) -> Count:
        """The floor decides on loss, so it is never corrected."""
        guess, floor = await offload(len(prompt), partial(estimate, prompt))
        tokens = max(round(guess * self._ratio), floor)
        highest = max(tokens, guess)
        if highest > _WELL_WITHIN * self._engine.window:
            # It may be cut, so it teaches nothing. And a ratio from other text must not make it seem to fit.
            return Count(highest, floor - _SLACK, "estimate")
        return Count(tokens, floor - _SLACK, "estimate", guess)


def _within(tokens: int, counting: Counting) -> Count:
    if counting == "exact":
        return Count(tokens, tokens - _SLACK, counting)
    return Count(tokens, min(tokens - _SLACK, int(tokens * _LEAST_SHARE)), counting)
