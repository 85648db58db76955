"""Model servers, used only to complete raw text."""

from contextlib import suppress

from rawgate.backends.base import Backend
from rawgate.backends.completions import CompletionsServer
from rawgate.backends.http import Http
from rawgate.backends.llama_server import LlamaServer
from rawgate.backends.ollama import Ollama
from rawgate.backends.vllm import Vllm
from rawgate.core.errors import BackendError
from rawgate.core.request import Json

_KINDS: list[type[Backend]] = [LlamaServer, Ollama, Vllm, CompletionsServer]
# A route that only one kind has, and a key in its reply.
_SIGNS: list[tuple[type[Backend], str, str]] = [
    (LlamaServer, "/props", "default_generation_settings"),
    (Ollama, "/api/version", "version"),
]


async def connect(kind: str, http: Http) -> Backend:
    """The backend of this kind. For `auto`, asks the server what it is."""
    named = next((backend for backend in _KINDS if backend.kind == kind), None)
    return (named or await _recognise(http))(http)


async def _recognise(http: Http) -> type[Backend]:
    for backend, path, key in _SIGNS:
        if key in await _reply(http, path):
            return backend
    with suppress(BackendError):
        if models := await CompletionsServer(http).models():
            return Vllm if models[0].owned_by == "vllm" else CompletionsServer
    raise BackendError(f"{http.where} is not a model server that rawgate recognises. Check the URL, or set `kind`.")


async def _reply(http: Http, path: str) -> Json:
    try:
        return await http.fetch(dict, path)
    except BackendError:
        return {}
