"""What a model's KV cache takes in memory, estimated from its metadata."""

from typing import Any

from msgspec import Struct

from rawgate.core.request import Json

_F16 = 2  # bytes; a quantised cache is smaller
_MOST_LAYERS = 10_000  # more is damaged metadata, and would take for ever to add up
_BATCH = 512  # a sliding cache holds its window and one batch


class Cache(Struct, frozen=True):
    """The KV cache of one slot."""

    per_token: int = 0  # bytes, of the layers that see everything
    sliding_per_token: int = 0
    sliding_window: int = 0

    def size(self, window: int) -> int:
        return self.per_token * window + self.sliding_per_token * min(window, self.sliding_window + _BATCH)


def cache_of(shape: Json) -> Cache | None:
    """The KV cache that the metadata describes. Where it does not say which layers slide, all count in full."""
    layers = _number(shape, "block_count")
    if not 0 < layers <= _MOST_LAYERS or not shape.get("attention.head_count"):
        return None
    interval = _number(shape, "full_attention_interval") or 1
    full = 0
    sliding = 0
    for layer in range(layers - _number(shape, "attention.shared_kv_layers")):
        if (layer + 1) % interval:
            continue  # a recurrent layer, whose state does not grow
        if _slides(shape, layer):
            sliding += _bytes_per_token(shape, layer, "_swa")
        else:
            full += _bytes_per_token(shape, layer, "")
    return Cache(full, sliding, _number(shape, "attention.sliding_window"))


def lacks_layers(shape: Json) -> bool:
    """Whether figures that are given for each layer were left out, as they are from Ollama's short description."""
    return any(key.startswith("attention.") and value in (None, []) for key, value in shape.items())


def gigabytes(size: int) -> str:
    return f"{size / 10**9:.2f} GB"


def _slides(shape: Json, layer: int) -> bool:
    key = "attention.sliding_window_pattern"
    pattern = _number(shape, key, layer)
    if not pattern or not _number(shape, "attention.sliding_window"):
        return False
    return isinstance(shape[key], list) or (layer + 1) % pattern != 0


def _bytes_per_token(shape: Json, layer: int, suffix: str) -> int:
    heads = _number(shape, "attention.head_count", layer)
    usual = _number(shape, "embedding_length") // (heads or 1)
    length = 0
    for key in ("attention.key_length", "attention.value_length"):
        length += _number(shape, key + suffix) or _number(shape, key) or usual
    return _number(shape, "attention.head_count_kv", layer, default=heads) * length * _F16


def _number(shape: Json, key: str, layer: int = 0, default: int = 0) -> int:
    """A figure may be given once, or for each layer."""
    value: Any = shape.get(key)
    if isinstance(value, list) and value:
        value = value[layer % len(value)]
    if isinstance(value, int) and 0 <= value < 2**63:
        return int(value)
    return default
