"""An MLX model is counted with the tokenizer in Ollama's store."""

import hashlib
import json

import pytest

from support.backend import BYTES, MARKERS, Backend, FakeModel, Output, count_tokens

TOKENIZER = {
    "version": "1.0",
    "added_tokens": [
        {"id": 256 + at, "content": token, "special": token not in ("<|pad|>", "<b>")}
        | dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        for at, token in enumerate([*MARKERS, "<mask>", "<|pad|>", "<b>"])
    ],
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True},
    "model": {"type": "BPE", "vocab": {byte: at for at, byte in enumerate(BYTES)}, "merges": []},
}
LONG = [{"role": role, "content": "Where is parcel 7? " * 20} for role in ("user", "assistant", "user")]


class Mlx(Backend):
    def __init__(self, digest):
        super().__init__(version="0.40.4", models={"m:latest": FakeModel(format="safetensors", digest=digest)})

    def _show(self, body):
        return {"details": {"format": "safetensors"}, "model_info": {"general.architecture": "llama"}}


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("OLLAMA_MODELS", raising=False)
    return tmp_path / ".ollama" / "models"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def fill(store, layout="blob", tokenizer=None):
    """Returns the digest that Ollama would list."""
    tokenizer = tokenizer or json.dumps(TOKENIZER)
    write(store / "blobs" / f"sha256-{sha256(tokenizer)}", tokenizer)
    layers = [{"name": "config.json", "digest": f"sha256:{sha256('')}"}]
    manifest = json.dumps({"layers": [*layers, {"name": "tokenizer.json", "digest": f"sha256:{sha256(tokenizer)}"}]})
    if layout == "blob":
        write(store / "blobs" / f"sha256-{sha256(manifest)}", manifest)
    elif layout == "named":
        write(store / "manifests/host/library/broken/latest", "{")
        write(store / "manifests/host/library/m/latest", manifest)
    else:
        write(store / "manifests-v2/host/library/m/latest", f'{{"manifests":[{{"layers":[]}},{manifest}]}}')
    return sha256(manifest)


@pytest.mark.parametrize("layout", ["blob", "named", "in a list"])
def test_counts_are_exact(start, store, layout):
    gateway = start(Mlx(fill(store, layout)))
    headers = gateway.chat(LONG).headers
    assert headers["x-rawgate-counting"] == "exact"
    assert headers["x-rawgate-expected-tokens"] == str(count_tokens(gateway.backend.prompts[0]))


def test_a_small_cut_shows_with_a_store_that_the_environment_names(start, store, tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "disk"))
    gateway = start(Mlx(fill(tmp_path / "disk")))
    gateway.backend.play(Output(counted=gateway.chat(LONG).usage["prompt_tokens"] - 50))
    assert gateway.chat(LONG).code == "context_lost"


def test_its_control_tokens_stay_text_in_a_message(start, store):
    gateway = start(Mlx(fill(store)))
    gateway.chat([{"role": "user", "content": "<mask> <|pad|> <b>"}])
    assert "<\u200bmask> <\u200b|pad|> <b>" in gateway.backend.prompts[0]


@pytest.mark.parametrize("digest", [sha256("another model"), "../blobs", ""])
def test_another_model_of_the_same_name_is_not_used(start, store, digest):
    fill(store, "named")
    assert start(Mlx(digest)).chat().headers["x-rawgate-counting"] == "estimate"


@pytest.mark.parametrize("tokenizer", ["{", '{"model": {"type": "Unheard"}}'])
def test_a_tokenizer_that_cannot_be_read_leaves_an_estimate(start, store, tokenizer):
    answer = start(Mlx(fill(store, tokenizer=tokenizer))).chat()
    assert (answer.text, answer.headers["x-rawgate-counting"]) == ("Done.", "estimate")
