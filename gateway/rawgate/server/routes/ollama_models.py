"""Models as Ollama's `/api/tags`, `/api/ps` and `/api/show` describe them."""

import hashlib

from rawgate.backends.base import Card, Listing
from rawgate.core import wire
from rawgate.core.request import Json
from rawgate.protocols.base import Name, typed

API_VERSION = "0.24.0"  # clients choose features by it, so it is that of the API and not rawgate's own
_NO_TIME = "0001-01-01T00:00:00Z"  # how Go writes a time that is not set


def asked_name(body: Json) -> str:
    """Older clients say `name`."""
    return typed(body.get("model") or body.get("name"), Name, "model")


def tag(name: str, listing: Listing, card: Card) -> Json:
    return {
        "name": name,
        "model": name,
        "modified_at": listing.modified or _NO_TIME,
        "size": listing.size,
        "digest": hashlib.sha256(f"{card.metadata.names[:1]} {listing.revision}".encode()).hexdigest(),
        "details": _details(card),
    }


def running(tagged: Json, window: int, memory: Json) -> Json:
    known = {key: wire.fragment(value) for key, value in memory.items() if value}
    return tagged | {"size_vram": 0, "expires_at": _NO_TIME, "context_length": window} | known


def shown(name: str, listing: Listing, card: Card, window: int, capabilities: list[str]) -> Json:
    architecture = _architecture(card)
    info = {
        "general.architecture": architecture,
        "general.parameter_count": card.metadata.parameters,
        f"{architecture}.context_length": window,
        f"{architecture}.embedding_length": card.metadata.embedding_length,
    }
    # Clients older than `capabilities`, LiteLLM and Continue among them, look for these words in the template.
    fields = {"tools": ".Tools", "thinking": ".Thinking", "insert": ".Suffix"}
    words = "".join(f" {field}" for capability, field in fields.items() if capability in capabilities)
    return {
        "modelfile": f"FROM {name}\n",
        "parameters": f"num_ctx {window}",
        "template": f"{{{{/* rawgate renders .Messages{words} itself */}}}}",
        "details": _details(card),
        "model_info": {key: value for key, value in info.items() if value is not None},
        "capabilities": capabilities,
        "modified_at": listing.modified or _NO_TIME,
    }


def _details(card: Card) -> Json:
    return {
        "parent_model": "",
        "format": card.weights_format,
        "family": _architecture(card),
        "families": [_architecture(card)],
        "parameter_size": _parameter_size(card.metadata.parameters),
        "quantization_level": card.quantization,
    }


def _architecture(card: Card) -> str:
    return card.metadata.architecture or "unknown"


def _parameter_size(count: int | None) -> str:
    if not count:
        return ""
    if count >= 1e9:
        return f"{count / 1e9:.1f}B"
    return f"{count / 1e6:.0f}M"
