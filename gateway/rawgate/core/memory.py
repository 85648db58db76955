"""What a model takes in memory, estimated from its metadata."""

import re
from typing import Any

from msgspec import Struct

from rawgate.core.request import Json

_UNITS = {"": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12, "kib": 2**10, "mib": 2**20, "gib": 2**30}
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


def cache_of(info: Json) -> Cache | None:
    """From GGUF metadata. Where it does not say which layers slide, all count in full."""

    def get(key: str) -> Any:
        return info.get(f"{info.get('general.architecture')}.{key}")

    def at(value: Any, layer: int) -> Any:
        return value[layer % len(value)] if isinstance(value, list) and value else value

    if not 0 < (get("block_count") or 0) <= _MOST_LAYERS or not get("attention.head_count"):
        return None
    sliding_window, pattern = get("attention.sliding_window") or 0, get("attention.sliding_window_pattern")
    sizes = [0, 0]
    for layer in range(get("block_count") - (get("attention.shared_kv_layers") or 0)):
        if (layer + 1) % (get("full_attention_interval") or 1):
            continue  # a recurrent layer, whose state does not grow
        heads, kv_heads = at(get("attention.head_count"), layer), at(get("attention.head_count_kv"), layer)
        slides = bool(
            sliding_window and pattern and (at(pattern, layer) if isinstance(pattern, list) else (layer + 1) % pattern)
        )
        usual = (get("embedding_length") or 0) // (heads or 1)
        lengths = [
            (slides and get(f"attention.{k}_length_swa")) or get(f"attention.{k}_length") or usual
            for k in ("key", "value")
        ]
        sizes[slides] += (kv_heads if isinstance(kv_heads, int) else heads) * sum(lengths) * _F16
    return Cache(sizes[0], sizes[1], sliding_window)


def parse_size(text: str | int) -> int:
    """Raises ValueError."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]*)", str(text).strip().lower())
    unit = found and _UNITS.get(found[2], _UNITS.get(f"{found[2]}b"))
    if not found or not unit or float(found[1]) * unit < 10**6:
        raise ValueError(f"expected a size with its unit, such as 12GB or 11.5GiB, got `{text}`")
    return int(float(found[1]) * unit)


def gigabytes(size: int) -> str:
    return f"{size / 10**9:.2f} GB"
