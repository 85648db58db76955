"""Finds out how an unknown server behaves, with generations of one token."""

from typing import Literal

from rawgate.backends.base import Chunk, Completion, End, Engine
from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Sampling

_Fate = Literal["text", "kept", "erased", "unknown"]
_REPEATS = 8
_FRAMING = 4  # the most tokens that a prompt of one letter takes, with a BOS, a space and an EOS


async def probe_counts(engine: Engine, where: str) -> None:
    """Whether the server adds a BOS, and whether it counts cached tokens."""
    counted = await engine.recount("a")
    if counted is None:
        return  # the template's BOS stays: two do a model less harm than none
    if counted > _FRAMING:
        raise InvalidRequest(
            f"{where} counted {counted} tokens in a prompt of one letter, so its /v1/completions applies a chat "
            "template, which would garble rawgate's prompts. Point rawgate at the model server itself, and set `kind`.",
            "model",
        )
    engine.adds_bos = counted > 1
    first, second = [await engine.recount("one two three four " * _REPEATS) for _ in range(2)]
    engine.omits_cached = min(first or 0, second or 0) < 3 * _REPEATS


async def doubtful_markers(engine: Engine, markers: tuple[str, ...]) -> frozenset[str]:
    """The markers that were not shown to survive in the output."""
    fates = {marker: await _fate(engine, marker, markers) for marker in markers}
    # A family's markers are special tokens all together or not at all, so those that were seen speak for the rest.
    trusted = "kept" in fates.values() and "erased" not in fates.values()
    return frozenset(
        marker for marker, fate in fates.items() if fate == "erased" or (fate == "unknown" and not trusted)
    )


async def _fate(engine: Engine, marker: str, markers: tuple[str, ...]) -> _Fate:
    """A model continues a pattern. If the token that it then writes has no text, the server erased it."""
    text, end = await _next_token(engine, f"a{marker}" * _REPEATS + "a")
    if (end.prompt_tokens or 0) > 2 * _REPEATS + _FRAMING:
        return "text"  # it is several tokens, so no special one
    if (fate := _judge(marker, text, end)) != "unknown":
        return fate
    # Some models write a closing marker only after the opening one.
    before = markers[: markers.index(marker)]
    return _judge(marker, *await _next_token(engine, "a".join(("", *markers * _REPEATS, *before, ""))))


def _judge(marker: str, text: str, end: End) -> _Fate:
    if marker in text:
        return "kept"
    if not text:
        return "erased" if end.cut else "unknown"
    return "text" if end.prompt_tokens is None and marker.startswith(text) else "unknown"


async def _next_token(engine: Engine, prompt: str) -> tuple[str, End]:
    probe = Completion(prompt=prompt, max_tokens=1, sampling=Sampling(temperature=0, repeat_penalty=1))
    items = [item async for item in engine.generate(probe)]
    text = "".join(item.text for item in items if isinstance(item, Chunk))
    return text, next(item for item in items if isinstance(item, End))
