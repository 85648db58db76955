"""Finds an MLX model's `tokenizer.json` in Ollama's store on this machine. The API shows no vocabulary for it."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from rawgate.backends.base import Card
from rawgate.counting.added import read_added_tokens

_STORES = ("~/.ollama/models", "/usr/share/ollama/.ollama/models")  # a user's, and the Linux service's
_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{64})")


class _Layer(Struct):
    digest: str = ""
    name: str = ""


class _Manifest(Struct):
    layers: list[_Layer] | None = None
    manifests: list[msgspec.Raw] | None = None  # of a manifest list: one for each runner


def with_stored_tokenizer(card: Card, digest: str) -> Card:
    """The card is unchanged unless a store has a manifest with this digest, which proves that it is the same model."""
    for store in filter(None, (os.environ.get("OLLAMA_MODELS"), *_STORES)):
        with suppress(OSError, ValueError):
            path = _find_tokenizer(Path(os.path.expanduser(store)), digest)
            added = read_added_tokens(path)
            return structs.replace(
                card,
                tokenizer_file=path,
                control_tokens=frozenset(token.content for token in added if token.is_control),
                metadata=structs.replace(card.metadata, tokens=frozenset(token.content for token in added)),
            )
    return card


def _find_tokenizer(store: Path, digest: str) -> Path:
    """Raises ValueError if the store has none for this model."""
    for manifest in _manifests(store, digest):
        if hashlib.sha256(manifest).hexdigest() == _hex(digest):
            for layer in msgspec.json.decode(manifest, type=_Manifest).layers or ():
                if layer.name == "tokenizer.json":
                    return _blob(store, layer.digest)
    raise ValueError(f"{store} has no tokenizer for {digest}")


def _manifests(store: Path, digest: str) -> Iterator[bytes]:
    """The likeliest first. Older releases keep a manifest only under its name, and a list may hold its members."""
    with suppress(OSError):
        yield _blob(store, digest).read_bytes()
    for path in store.glob("manifests*/*/*/*/*"):
        with suppress(OSError, ValueError):
            manifest = path.read_bytes()
            yield manifest
            yield from map(bytes, msgspec.json.decode(manifest, type=_Manifest).manifests or ())


def _blob(store: Path, digest: str) -> Path:
    return store / "blobs" / f"sha256-{_hex(digest)}"


def _hex(digest: str) -> str:
    found = _DIGEST.fullmatch(digest)
    if found is None:
        raise ValueError(f"not a digest: {digest!r}")
    return found[1]
