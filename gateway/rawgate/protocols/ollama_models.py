"""Models as Ollama's `/api/tags`, `/api/ps` and `/api/show` describe them."""

import hashlib

from msgspec import Struct

from rawgate.core.clues import Clues
from rawgate.core.request import Json
from rawgate.protocols.base import Name, typed

API_VERSION = "0.24.0"  # clients choose features by it, so it is that of the API and not rawgate's own
_NO_TIME = "0001-01-01T00:00:00Z"  # how Go writes a time that is not set


class Served(Struct, frozen=True, kw_only=True):
    name: str
    revision: str
    modified: str
    size: int
    clues: Clues
    weights_format: str
    quantization: str
    window: int

    @property
    def architecture(self) -> str:
        return self.clues.architecture or "unknown"


def asked_name(body: Json) -> str:
    """Older clients say `name`."""
    return typed(body.get("model") or body.get("name"), Name, "model")


def tag(model: Served) -> Json:
    return {
        "name": model.name,
        "model": model.name,
        "modified_at": model.modified or _NO_TIME,
        "size": model.size,
        "digest": hashlib.sha256(f"{model.clues.names[:1]} {model.revision}".encode()).hexdigest(),
        "details": _details(model),
    }


def running(model: Served, memory: Json) -> Json:
    known = {key: value for key, value in memory.items() if value}
    return tag(model) | {"size_vram": 0, "expires_at": _NO_TIME, "context_length": model.window} | known


def shown(model: Served, capabilities: list[str]) -> Json:
    info = {
        "general.architecture": model.architecture,
        "general.parameter_count": model.clues.parameters,
        f"{model.architecture}.context_length": model.window,
        f"{model.architecture}.embedding_length": model.clues.embedding_length,
    }
    # Clients older than `capabilities`, LiteLLM among them, look for these words in the template.
    words = "".join(f" .{word.title()}" for word in ("tools", "thinking") if word in capabilities)
    return {
        "modelfile": f"FROM {model.name}\n",
        "parameters": f"num_ctx {model.window}",
        "template": f"{{{{/* rawgate renders .Messages{words} itself */}}}}",
        "details": _details(model),
        "model_info": {key: value for key, value in info.items() if value is not None},
        "capabilities": capabilities,
        "modified_at": model.modified or _NO_TIME,
    }


def _details(model: Served) -> Json:
    count = model.clues.parameters or 0
    return {
        "parent_model": "",
        "format": model.weights_format,
        "family": model.architecture,
        "families": [model.architecture],
        "parameter_size": f"{count / 1e9:.1f}B" if count >= 1e9 else f"{count / 1e6:.0f}M" if count else "",
        "quantization_level": model.quantization,
    }
