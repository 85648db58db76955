"""Reads Ollama's description of a model (`/api/show`) into a card."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field, structs

from rawgate.backends.base import Card, figure
from rawgate.core.metadata import Metadata
from rawgate.core.request import Json, Message, Role, Sampling
from rawgate.core.vocabulary import CONTROL, USER_DEFINED, Vocabulary

_ANY_IMPORTED_QWEN3 = ("qwen3-coder", "qwen3")  # the renderer and parser that `ollama create` gives coders and others
_STUB = re.compile(r"\s*(\{\{-?\s*\.Prompt\s*-?\}\})?\s*")


class _Example(Struct):
    role: Role
    content: str = ""


class _Details(Struct):
    family: str | None = None
    parent_model: str | None = None
    format: str | None = None
    quantization_level: str | None = None


class _Manifest(Struct):
    runner: str = ""
    format: str = ""


class Shown(Struct):
    modelfile: str = ""
    template: str = ""
    system: str = ""
    parameters: str = ""
    messages: list[_Example] | None = None
    details: Json = field(default_factory=dict)
    model_info: Json | None = None
    capabilities: list[str] | None = None
    remote_host: str = ""
    renderer: str = ""
    parser: str = ""
    manifests: list[_Manifest] | None = None  # one for each runner

    @property
    def gguf_runner(self) -> str:
        """Another runner under the same name, where this one's weights are no GGUF."""
        if self.details.get("format") == "gguf":
            return ""
        return next((manifest.runner for manifest in self.manifests or () if manifest.format == "gguf"), "")

    def with_vocabulary_of(self, other: "Shown") -> "Shown":
        vocabulary = {key: value for key, value in (other.model_info or {}).items() if key.startswith("tokenizer.")}
        return structs.replace(self, model_info=(self.model_info or {}) | vocabulary)


def read_card(name: str, shown: Shown) -> Card:
    """Raises TypeError or ValueError where the metadata has the wrong types."""
    info, details = shown.model_info or {}, msgspec.convert(shown.details, _Details)
    architecture = str(info.get("general.architecture") or details.family or "")
    own = f"{architecture}."
    vocabulary = _vocabulary(info, architecture)
    parameters = _parameters(shown.parameters)
    renderer = shown.renderer or _line(shown.modelfile, "RENDERER")
    parser = shown.parser or _line(shown.modelfile, "PARSER")
    is_telling = (renderer, parser) != _ANY_IMPORTED_QWEN3
    described = (info.get(f"general.{key}") for key in ("basename", "base_model.0.name"))
    names = [f"{base} {info.get('general.finetune') or ''}".strip() for base in described if base]
    return Card(
        name=name,
        metadata=Metadata(
            names=(name, *filter(None, [details.parent_model]), *names),
            architecture=architecture,
            renderer=renderer if is_telling else "",
            parser=parser,
            template=shown.template,
            tokens=vocabulary.of_type(CONTROL, USER_DEFINED) if vocabulary else None,
            parameters=figure(info.get("general.parameter_count")),
            embedding_length=figure(info.get(f"{architecture}.embedding_length")),
            vocabulary_size=len(vocabulary.tokens) if vocabulary else figure(info.get(f"{architecture}.vocab_size")),
        ),
        remote=bool(shown.remote_host),
        trained_window=figure(info.get(f"{architecture}.context_length")),
        shape={key.removeprefix(own): value for key, value in info.items() if key.startswith(own)},
        vision="vision" in (shown.capabilities or ()),
        embeds="embedding" in (shown.capabilities or ()),
        chat_template=shown.template if "{%" in shown.template else "",
        untemplated=not renderer and bool(_STUB.fullmatch(shown.template)),
        thinks="thinking" in (shown.capabilities or ()),
        bos=vocabulary.token(vocabulary.bos_id) if vocabulary else "",
        eos=vocabulary.token(vocabulary.eos_id) if vocabulary else "",
        vocabulary=vocabulary,
        control_tokens=vocabulary.of_type(CONTROL) if vocabulary else None,
        weights_format=details.format or "gguf",
        quantization=details.quantization_level or "",
        preferred_window=next((int(size) for size in parameters.get("num_ctx", ()) if size > 0), None),
        system=shown.system,
        examples=tuple(Message(example.role, (example.content,)) for example in shown.messages or ()),
        sampling=msgspec.convert(
            {key: values[-1] for key, values in parameters.items() if key in Sampling.__struct_fields__},
            Sampling,
            strict=False,
        ),
        stop=tuple(str(word) for word in parameters.get("stop", ())),
    )


def _line(modelfile: str, command: str) -> str:
    found = re.search(rf"^{command} +(\S+) *$", modelfile, re.MULTILINE)
    return found[1] if found else ""


def _parameters(text: str) -> dict[str, list[Any]]:
    """Lines of a name and a Go literal. `stop` repeats."""
    parameters: dict[str, list[Any]] = {}
    for name, literal in re.findall(r"^(\w+) +(.+)$", text, re.MULTILINE):
        with suppress(ValueError):  # Go escapes that JSON lacks
            parameters.setdefault(name, []).append(json.loads(literal))
    return {name: values for name, values in parameters.items() if values}


def _vocabulary(info: Json, architecture: str) -> Vocabulary | None:
    def get(key: str) -> Any:
        return info.get(f"tokenizer.ggml.{key}")

    if not get("tokens"):
        return None
    unchecked = Vocabulary(
        kind=get("model") or "",
        pre=get("pre") or "",
        architecture=architecture,
        tokens=get("tokens"),
        types=get("token_type") or (),
        merges=get("merges") or (),
        scores=get("scores") or (),
        bos_id=get("bos_token_id"),
        eos_id=get("eos_token_id"),
        adds_bos=get("add_bos_token"),
        adds_space=get("add_space_prefix"),
    )
    return msgspec.convert(structs.asdict(unchecked), Vocabulary)
