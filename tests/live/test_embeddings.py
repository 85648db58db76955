"""A real embedding model, behind Ollama and llama-server."""

import math
from pathlib import Path

import httpx
import openai
import pytest
from huggingface_hub import hf_hub_download

from live.rig import Served, run_llama_server, run_ollama
from rawgate.commands.demo import programs
from rawgate.commands.demo.weights import FILES, upload

pytestmark = pytest.mark.full

REPOSITORY, NAME, LIMIT = "sentence-transformers/all-MiniLM-L6-v2", "minilm:latest", 512
TEXTS = ["A cat sleeps on the sofa.", "A kitten naps on the couch.", "Interest rates rose in March."]


@pytest.fixture(scope="module")
def minilm(ollama, tmp_path_factory):
    """Imports the model, and gives the path of its GGUF. The demo's Ollama converts it, since 0.40 cannot."""
    with (
        run_ollama(tmp_path_factory.mktemp("converter"), program=programs.ollama()) as converter,
        httpx.Client(base_url=converter.url, timeout=300, trust_env=False) as direct,
    ):
        names = (*FILES, "modules.json", "1_Pooling/config.json")
        files = {name: upload(direct, Path(hf_hub_download(REPOSITORY, name))) for name in names}
        direct.post("/api/create", json={"model": NAME, "files": files, "stream": False}).raise_for_status()
        modelfile = direct.post("/api/show", json={"model": NAME}).json()["modelfile"]
    gguf = next(Path(line[5:]) for line in modelfile.splitlines() if line.startswith("FROM "))
    ollama.create(NAME, gguf)
    return gguf


@pytest.fixture(scope="module", params=["ollama", "llama-server", "completions"])
def embedder(request, ollama, minilm):
    if request.param == "ollama":
        with Served("ollama", ollama.url, NAME).gateway() as client:
            yield client
    else:
        with (
            run_llama_server(minilm, "--embeddings") as served,
            Served(request.param, served.url, served.model).gateway() as client,
        ):
            yield client


def test_texts_that_mean_the_same_lie_closest(embedder):
    cat, kitten, rates = (row.embedding for row in embedder.embeddings.create(model="model", input=TEXTS).data)
    assert len(cat) == 384
    assert math.dist(cat, kitten) + 0.3 < math.dist(cat, rates)


def test_a_text_is_taken_whole_or_refused(embedder):
    assert embedder.embeddings.create(model="model", input="word " * (LIMIT - 8)).usage.prompt_tokens >= LIMIT - 8
    for words in (LIMIT - 1, LIMIT + 100):  # with its two framing tokens, the first is one too many
        with pytest.raises(openai.BadRequestError) as refusal:
            embedder.embeddings.create(model="model", input=["short", "word " * words])
        assert refusal.value.code == "context_length_exceeded"


@pytest.mark.parametrize(
    ("path", "field", "key"), [("embed", "input", "embeddings"), ("embeddings", "prompt", "embedding")]
)
def test_ollamas_routes_give_what_ollama_gives(ollama, minilm, path, field, key):
    with Served("ollama", ollama.url, NAME).gateway() as client:
        ours, theirs = (
            httpx.post(f"{url}/api/{path}", json={"model": NAME, field: TEXTS[0]}, timeout=60, trust_env=False)
            for url in (str(client.base_url).removesuffix("/v1/"), ollama.url)
        )
    assert ours.json()[key] == theirs.json()[key]
