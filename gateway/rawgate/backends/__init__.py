"""Model servers, used only to complete raw text."""

from rawgate.backends.base import Backend
from rawgate.backends.http import Http
from rawgate.backends.llama_server import LlamaServer
from rawgate.backends.ollama import Ollama
from rawgate.core.errors import BackendError
from rawgate.core.request import Json

# Each kind, with a route that only it has and a key in that route's reply.
_KINDS: list[tuple[type[Backend], str, str]] = [
    (LlamaServer, "/props", "default_generation_settings"),
    (Ollama, "/api/version", "version"),
]


async def connect(kind: str, http: Http) -> Backend:
    """The backend of this kind. For `auto`, asks the server what it is."""
    for backend, path, key in _KINDS:
        if kind == backend.kind or (kind == "auto" and key in await _reply(http, path)):
            return backend(http)
    raise BackendError(f"{http.where} is not a model server that rawgate recognises. Check the URL, or set `kind`.")


async def _reply(http: Http, path: str) -> Json:
    try:
        return await http.fetch(dict, path)
    except BackendError:
        return {}
