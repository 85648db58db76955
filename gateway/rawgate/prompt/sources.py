"""Reads a model's own chat template from wherever its publisher put it."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct, field, structs

from rawgate.core.documents import read_text
from rawgate.core.errors import ConfigError
from rawgate.core.request import Json, Request
from rawgate.families.spec import Family
from rawgate.prompt.gguf import MAGIC, read_gguf
from rawgate.prompt.template import Template

_MAX_TEXT_BYTES = 32 * 2**20  # anything larger is weights, and must not be read into memory
_KINDS = "Name a Jinja file, a tokenizer_config.json, a model folder or a GGUF file."


class Text(Struct, frozen=True):
    jinja: str
    origin: str


class Source(Struct, frozen=True):
    default: Text
    tool_use: Text | None = None
    tokens: dict[str, str] = field(default_factory=dict)  # bos_token, eos_token, pad_token and so on

    def bind(self, family: Family, bos: str = "", eos: str = "") -> Template:
        """The source's own tokens come first, then those given here, then the family's."""
        bos, eos = self.tokens.get("bos_token") or bos, self.tokens.get("eos_token") or eos
        family = structs.replace(family, variables=self.tokens | family.variables)
        if self.tool_use is None:
            return Template.from_source(family, self.default.jinja, self.default.origin, bos, eos)
        pair = _Pair.from_source(family, self.default.jinja, self.default.origin, bos, eos)
        pair.tool_use = Template.from_source(family, self.tool_use.jinja, self.tool_use.origin, bos, eos)
        return pair


class _Pair(Template):
    """Chooses as transformers does: `tool_use` whenever tools are offered."""

    tool_use: Template

    def render(self, request: Request) -> str:
        return self.tool_use.render(request) if request.tools else super().render(request)


def read_source(path: Path) -> Source:
    """The content decides what a file is, because the blobs of Ollama and of the Hugging Face cache have no suffix."""
    try:
        return _folder(path) if path.is_dir() else _file(path)
    except OSError as error:
        raise ConfigError(f"{error.filename or path}: cannot be read: {error.strerror}.") from None


def _file(path: Path) -> Source:
    size = path.stat().st_size
    if not path.is_file():
        raise ConfigError(f"{path}: not a regular file. {_KINDS}")
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(MAGIC):
        templates, tokens = read_gguf(path)
        return _source(path, _named(templates, path), tokens)
    if start.startswith(b"version https://git-lfs"):
        raise ConfigError(f"{path}: a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    if path.suffix.lower() == ".gguf":
        raise ConfigError(f"{path}: not a GGUF file: it does not begin with `GGUF`.")
    if size > _MAX_TEXT_BYTES:
        raise ConfigError(f"{path}: too large for a template, and not a GGUF file. {_KINDS}")
    text = read_text(path)
    if path.suffix.lower() != ".json" and not re.match(r'\s*\{\s*"', text):
        return _source(path, {"default": Text(text, str(path))}, {})
    config = _json(path)
    if not config.get("chat_template") and path.name == "tokenizer_config.json":
        return _folder(path.parent)  # newer models keep the template in a file beside it
    return _source(path, _in_config(config, path), _tokens(config))


def _folder(folder: Path) -> Source:
    """Jinja files come before chat_template.json, and that before tokenizer_config.json."""
    files = {path.stem: path for path in sorted(folder.glob("additional_chat_templates/*.jinja"))}
    if (folder / "chat_template.jinja").exists():
        files["default"] = folder / "chat_template.jinja"
    templates = {name: Text(read_text(path), str(path)) for name, path in files.items()}
    tokens: dict[str, str] = {}
    for path in (folder / name for name in ("chat_template.json", "tokenizer_config.json", "special_tokens_map.json")):
        if path.exists():
            config = _json(path)
            tokens = _tokens(config) | tokens
            if "default" not in templates:
                templates = _in_config(config, path) | templates
    if not templates:
        raise ConfigError(
            f"{folder}: no chat template in chat_template.jinja, chat_template.json or tokenizer_config.json. {_KINDS}"
        )
    return _source(folder, templates, tokens)


def _source(path: Path, templates: Mapping[str, Text], tokens: dict[str, str]) -> Source:
    if not templates:
        raise ConfigError(f"{path}: holds no chat template. Base models often have none. {_KINDS}")
    if "default" not in templates:
        raise ConfigError(f"{path}: has no template named `default`, only: {', '.join(templates)}.")
    source = Source(templates["default"], templates.get("tool_use"), tokens)
    for text in filter(None, (source.default, source.tool_use)):
        if "{{" not in text.jinja and "{%" not in text.jinja:
            raise ConfigError(f"{text.origin}: not a chat template: it holds no Jinja. {_KINDS}")
        if "{%" not in text.jinja and re.search(r"\{\{-? *(if |range )?\.[A-Z]", text.jinja):
            raise ConfigError(f"{text.origin}: a Go template, as in a Modelfile, and not Jinja. {_KINDS}")
    return source


def _json(path: Path) -> Json:
    try:
        config = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid JSON: {error}.") from None
    if not isinstance(config, dict):
        raise ConfigError(f"{path}: expected a JSON object with the key `chat_template`.")
    return config


def _in_config(config: Json, path: Path) -> dict[str, Text]:
    found: Any = config.get("chat_template") or {}
    if isinstance(found, str):
        found = {"default": found}
    elif isinstance(found, list) and all(isinstance(item, dict) and "name" in item for item in found):
        found = {str(item["name"]): item.get("template") for item in found}
    if not isinstance(found, dict) or not all(isinstance(jinja, str) for jinja in found.values()):
        raise ConfigError(f"{path}: `chat_template`: expected a string, or a list of `name` and `template` pairs.")
    return _named(found, path)


def _named(templates: Mapping[str, str], path: Path) -> dict[str, Text]:
    return {
        name: Text(text, str(path) if name == "default" else f"{path} ({name})") for name, text in templates.items()
    }


def _tokens(config: Json) -> dict[str, str]:
    """A token is a string, or an object with its text under `content`."""
    given = {key: value.get("content") if isinstance(value, dict) else value for key, value in config.items()}
    return {key: value for key, value in given.items() if key.endswith("_token") and isinstance(value, str)}
