"""Chooses a model's window. Left to itself, Ollama may pick one whose cache drives the machine into swap."""

import os
from bisect import bisect_right
from typing import NamedTuple

from rawgate.backends.base import Card
from rawgate.core.errors import InvalidRequest
from rawgate.models.memory import Cache, cache_of, gigabytes

DEFAULT_WINDOW = 16_384
_GROWN = (65_536, 32_768)  # with no budget
_MACHINE_SHARE = 0.6
_STEP = 256
_SMALLEST = 2048
_LEAST_START = 4096


class Window(NamedTuple):
    start: int
    ceiling: int


def choose_windows(card: Card, configured: int | None, weights: int, budget: int | None, spare: int) -> Window:
    """Chooses the windows, for a backend that can change them. `spare` is the memory that it may take with no budget.

    It is 0 for a backend on another machine.
    """
    ceiling = choose_window(card, configured, weights, budget)
    if configured or card.preferred_window or card.fixed_window or card.embeds:
        return Window(ceiling, ceiling)
    start = min(ceiling, DEFAULT_WINDOW)
    cache = cache_of(card.shape)
    if cache is None and card.weights_format == "safetensors":  # on MLX, a window takes no memory until it is used
        return Window(start, min(card.trained_window or start, _GROWN[0]))
    if budget or cache is None:
        return Window(start, ceiling)
    for wanted in _GROWN:
        window = min(wanted, card.trained_window or start)
        if weights + cache.size(window) <= spare:
            return Window(start, window)
    if not spare:
        return Window(start, start)
    # The usual window is a tight fit at best. It begins smaller, and grows only as far as all of the memory allows.
    whole = int(spare / _MACHINE_SHARE)
    room = whole - weights if weights < whole else spare  # such weights are on a GPU, or are paged in
    ceiling = _largest(cache, start, room) or min(start, _SMALLEST)
    return Window(min(max(_largest(cache, start, spare - weights), _LEAST_START), ceiling), ceiling)


def widest_window(card: Card, weights: int, budget: int | None, spare: int) -> int:
    """The most that a caller may ask for: the trained length, as far as it is not known to exceed the memory."""
    trained = card.trained_window or _GROWN[0]
    cache = cache_of(card.shape)
    memory = budget or spare
    if cache is None or not memory:
        return trained
    return _largest(cache, trained, memory - weights)


def _largest(cache: Cache, wanted: int, room: int) -> int:
    """The largest window up to `wanted` whose cache fits the room, or 0."""
    windows = range(_SMALLEST, wanted, _STEP)
    if cache.size(wanted) <= room:
        return wanted
    fitting = bisect_right(windows, room, key=cache.size)
    return windows[fitting - 1] if fitting else 0


def machine_share() -> int:
    return int(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * _MACHINE_SHARE)


def choose_window(card: Card, configured: int | None, weights: int = 0, budget: int | None = None) -> int:
    """The configured window or else the usual one, within the budget."""
    if card.fixed_window:
        return min(card.fixed_window, configured or card.fixed_window)
    cache = cache_of(card.shape) if budget else None
    wanted = configured or card.preferred_window or (cache and card.trained_window) or DEFAULT_WINDOW
    wanted = min(wanted, card.trained_window or wanted)
    if budget is None:
        return wanted
    cache = cache or Cache()
    fitting = _largest(cache, wanted, budget - weights)
    if fitting:
        return fitting
    least = min(wanted, _SMALLEST)
    raise InvalidRequest(
        f"`{card.name}` needs {gigabytes(weights)} for its weights and {gigabytes(cache.size(least))} for a window of "
        f"{least} tokens, but its backend's `memory_budget` is {gigabytes(budget)}. Raise it or use a smaller model.",
        "model",
    )
