"""No reply from a backend makes the gateway fail, or keeps it from serving once the backend is sound again."""

import itertools
import json
import re
from contextlib import ExitStack

import aiohttp
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from robustness.damage import ROUNDS, Damage, damages, places, seeded
from robustness.rig import ask, scripted
from robustness.samples import SAMPLES
from support.backend import FakeModel, listening
from support.chat import ASK, Client
from support.gateway import serving

ROUTES = {
    "ollama": ["/api/show", "/api/generate", "/api/tags", "/api/version", "/api/ps", "/api/embed"],
    "llama-server": ["/props", "/v1/models", "/completion", "/tokenize", "/v1/embeddings"],
    "vllm": ["/v1/models", "/v1/completions", "/tokenize"],
    "completions": ["/v1/models", "/v1/completions"],
}
DESCRIBING = {"ollama": "/api/show", "llama-server": "/v1/models", "vllm": "/v1/models", "completions": "/v1/models"}
MISFITS = ["x", -1] + [[{}], 0, 1e308, None, 2**64, "num_ctx []", "top_k 0.5"] * (ROUNDS > 1)
BODIES = [b"", b"null", b"[]", b"7", b"{}", b"<html><h1>Bad Gateway</h1></html>", b"\xff\xfe\0", b"[" * 5000]
BODIES += [b"data: null\n\n", b"data:\n\n", b'{"error": {"message": [7]}}', b'{"error": "\\ud800"}', b"error: 7\n\n"]
MODELFILE = 'FROM m\nSYSTEM """Be brief."""\nPARAMETER num_ctx 8192\nPARAMETER temperature 0.7\nPARAMETER stop "END"'
INFO = {"llama.block_count": 2, "llama.embedding_length": 64, "llama.attention.head_count": 4}
INFO |= {"llama.attention.head_count_kv": 2, "general.parameter_count": 1000, "tokenizer.ggml.eos_token_id": 258}
META = {"n_params": 1000, "n_embd": 64, "n_vocab": 300, "n_ctx_train": 8192}

replacements = st.tuples(st.sampled_from([200, 200, 200, 204, 400, 404, 500]), st.sampled_from(BODIES))
garbage = st.one_of(damages, replacements, st.floats(0, 1))


class Garbler:
    """Stands in front of a sound backend, and spoils the replies of one route."""

    def __init__(self, backend):
        self.backend, self.url, self.route, self.garbage = backend, "", None, None
        self.longest = b""  # of the sound replies on that route
        self._revisions = itertools.count()

    def replace_model(self):
        """So that the gateway asks again for all that it had learnt."""
        revision = str(next(self._revisions))
        shown = {"parameters": "num_ctx 8192\ntop_k 5", "capabilities": ["completion"], "chat_template": "x"}
        model = FakeModel(digest=revision, modelfile=MODELFILE, info=INFO, shown=shown, listed={"size": 1000})
        self.backend.models = {"m:latest": model}
        getattr(self.backend, "listed", {}).update(id=f"m{revision}", meta={"n_ctx": 8192})
        return f"m{revision}" if hasattr(self.backend, "listed") else "m:latest"

    def application(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._relay)
        return app

    async def _relay(self, request):
        async with aiohttp.request(request.method, self.backend.url + request.path, data=await request.read()) as reply:
            status, body = reply.status, await reply.read()
        if request.path == self.route:
            self.longest = max(self.longest, body, key=len)
            status, body = self._spoil(status, body)
        return web.Response(status=status, body=body)

    def _spoil(self, status, body):
        if isinstance(self.garbage, float):
            return status, body[: int(len(body) * self.garbage)]
        if isinstance(self.garbage, Damage):
            return status, re.sub(rb"\{.*\}", lambda m: json.dumps(self.garbage.to(json.loads(m[0]))).encode(), body)
        return self.garbage


@pytest.fixture(scope="module", params=list(ROUTES))
def gateway(request):
    with ExitStack() as stack:
        backend = scripted(request.param)
        backend._list = lambda _: {"data": [{"id": "m:latest", "meta": {"size": backend._lone.digest, **META}}]}
        garbler = stack.enter_context(listening(Garbler(stack.enter_context(listening(backend)))))
        upstream = {"kind": request.param, "url": garbler.url}
        upstream |= {"memory_budget": "8GB"} if request.param == "ollama" else {}
        config = {"backends": {"local": upstream}, "defaults": {"family": "qwen2.5"}}
        yield stack.enter_context(Client(stack.enter_context(serving(config)), garbler))


@seeded(20)
@given(st.data(), garbage, st.booleans(), st.sampled_from(["chat", "responses", "messages", "ollama", "completions"]))
def test_garbage_from_the_backend_is_an_error_of_the_backend_and_passes(gateway, data, spoiled, stream, name):
    garbler = gateway.backend
    garbler.route, garbler.garbage = data.draw(st.sampled_from(ROUTES[garbler.backend.kind])), spoiled
    model = garbler.replace_model()
    for path in (
        "/ready",
        data.draw(st.sampled_from(["/", "/metrics", "/api/ps", "/api/tags", f"/v1/models/{model}"])),
    ):
        ask(gateway, path)
    for path, body in (SAMPLES[name], SAMPLES["embeddings" if "embed" in garbler.route else "show"]):
        ask(gateway, path, body | {"model": model, "stream": stream})
    garbler.route, model = None, garbler.replace_model()
    assert ask(gateway, "/ready").status_code == 200
    assert gateway.chat(ASK, model).text == "Done."


def test_each_field_of_a_description_may_be_a_misfit(gateway):
    garbler = gateway.backend
    garbler.route, garbler.garbage, garbler.longest = DESCRIBING[garbler.backend.kind], 1.0, b""

    def status():
        model = garbler.replace_model()
        ask(gateway, "/ready")
        ask(gateway, "/api/show", {"model": model})
        return ask(gateway, "/v1/chat/completions", {"model": model, "messages": ASK}).status_code

    statuses = {status()}
    for place, misfit in itertools.product(range(len(list(places(json.loads(garbler.longest))))), MISFITS):
        garbler.garbage = Damage(place, "replace", misfit, "")
        statuses.add(status())
    assert statuses >= {200, 502}
