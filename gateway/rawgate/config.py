"""The config file: its keys, their defaults, and loading it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field, structs

from rawgate.core.addresses import base_url, host_and_port, is_loopback
from rawgate.core.documents import convert, nearest, read_yaml
from rawgate.core.errors import ConfigError
from rawgate.core.memory import parse_size
from rawgate.core.request import Json, Sampling

DEFAULT_OLLAMA = "http://127.0.0.1:11434"
BACKEND_TEMPLATE = "backend"  # as a `template`: the one that the server shows
Count = Annotated[int, Meta(ge=1)]
Duration = Annotated[str, Meta(pattern=r"^-?(\d+(\.\d+)?(ms|s|m|h))+$")]
Key = Annotated[str, Meta(pattern=r"^\s*[!-~]+\s*$")]  # a secret read from a file often ends in a line break
Seconds = Annotated[float, Meta(gt=0)]


class BackendConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: str
    kind: Literal["auto", "ollama", "llama-server", "vllm", "completions"] = "auto"
    memory_budget: int | str | None = None  # bytes once loaded
    api_key: Key | None = None
    ca_file: str | None = None
    max_in_flight: Count = 256
    max_queue: Annotated[int, Meta(ge=0)] = 256


class ModelConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    backend: str | None = None
    model: str | None = None
    aliases: tuple[str, ...] = ()
    family: str | None = None
    template: str | None = None
    tokenizer: str | None = None
    allow_cloud: bool = False
    context: Count | None = None
    max_tokens: Count = 8192
    sampling: Sampling = Sampling()
    on_context_loss: Literal["error", "warn"] = "error"
    on_overflow: Literal["error", "trim"] = "error"
    on_invalid_call: Literal["error", "pass"] = "error"
    keep_alive: int | Duration | None = None
    allow_greedy: bool = False
    max_reasoning_tokens: Count | None = None
    stop_repetition: bool = True
    stop_tool_loops: bool = True
    polling_tools: tuple[str, ...] = ("*wait*", "*poll*", "*status*", "*output*", "*sleep*", "write_stdin")
    max_steps: Count | None = None
    must_call: tuple[str, ...] = ()
    tools: tuple[str, ...] | None = None
    act_through_tools: bool = False
    timeout_seconds: Seconds = 600
    stall_seconds: Seconds = 120
    heartbeat_seconds: Seconds = 10


class AuditConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    path: str
    max_megabytes: Annotated[float, Meta(gt=0)] = 100
    keep: Count = 5  # rotated files


class Limits(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    body_megabytes: Annotated[float, Meta(gt=0)] = 32
    messages: Count = 10_000
    tools: Count = 512

    @property
    def body_bytes(self) -> int:
        return int(self.body_megabytes * 2**20)


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    listen: str = "127.0.0.1:11500"
    api_keys: tuple[Key, ...] = ()
    allow_unauthenticated: bool = False
    allowed_hosts: tuple[str, ...] = ()
    limits: Limits = Limits()
    family_dirs: tuple[str, ...] = ()
    audit_log: AuditConfig | None = None
    capture: bool = False
    backends: dict[str, BackendConfig] = field(default_factory=dict)
    defaults: ModelConfig = ModelConfig()
    models: dict[str, ModelConfig] = field(default_factory=dict)

    def entry(self, name: str) -> ModelConfig:
        return self.models.get(name) or self.models.get(self.aliased(name) or name, self.defaults)

    def aliased(self, name: str) -> str | None:
        """The first entry that has this name among its aliases."""
        return next((key for key, e in self.models.items() if any(fnmatchcase(name, glob) for glob in e.aliases)), None)


def ollama_url() -> str:
    try:
        return base_url(os.environ.get("OLLAMA_HOST", "").strip() or DEFAULT_OLLAMA, 11434)
    except ValueError as error:
        raise ConfigError(f"OLLAMA_HOST: {error}.") from None


def load(
    path: Path | None = None, listen: str | None = None, backend: str | None = None, *, open_to_all: bool = False
) -> Config:
    """The file's config, or the default one, with the command line's values over it."""
    data = (read_yaml(path) if path else None) or {}
    source = path or "the command line"
    if not isinstance(data, dict):
        raise ConfigError(f"{source}: a config is a mapping with keys such as `backends` and `models`.")
    if listen:
        data["listen"] = listen
    if open_to_all:
        data["allow_unauthenticated"] = True
    if backend:
        if (
            len(
                names := list(
                    convert(data.get("backends") or {"local": {}}, dict[str, Json | None], source, "backends")
                )
            )
            > 1
        ):
            raise ConfigError(f"--backend replaces one backend, but {source} has several. Edit the file instead.")
        kept = (data.get("backends") or {}).get(names[0]) or {}
        data["backends"] = {names[0]: kept | {"url": backend, "kind": "auto"}}
    return parse(data, source, path.parent if path else Path())


def parse(data: Json, source: object = "config", folder: Path = Path()) -> Config:
    """`folder` is where relative paths start."""
    data = _expand(data, source)
    if isinstance(data.get("listen"), int):
        data["listen"] = str(data["listen"])
    if isinstance(data.get("audit_log"), str):
        data["audit_log"] = {"path": data["audit_log"]}
    backends, entries = _section(data, "backends", source), _section(data, "models", source)
    config = convert(data, Config, source)
    with _at(source, "listen"):
        port = host_and_port(config.listen)[1]
    audit = config.audit_log
    config = structs.replace(
        config,
        family_dirs=tuple(_path(folder, name) for name in config.family_dirs),
        audit_log=audit and structs.replace(audit, path=_path(folder, audit.path)),
        api_keys=tuple(key.strip() for key in config.api_keys),
        backends=_backends(backends, port, source, folder),
    )
    defaults = data.get("defaults", {})
    return structs.replace(
        config,
        defaults=_entry(defaults, config, source, folder, "defaults"),
        models={
            name: _entry(_merge(defaults, entry), config, source, folder, f"models.{name}")
            for name, entry in entries.items()
        },
    )


@contextmanager
def _at(source: object, key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ConfigError(f"{source}: `{key}`: {error}.") from None


def _expand(value: Any, source: object, at: str = "") -> Any:
    """Fills in `${NAME}`, and drops keys left empty, as they are when the lines below them are commented out."""

    def look_up(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise ConfigError(f"{source}: `{at[1:]}`: the environment variable {match[1]} is not set.")
        return os.environ[match[1]]

    if isinstance(value, dict):
        kept = {key: item for key, item in value.items() if item is not None or at == ".models"}
        return {str(key): _expand(item, source, f"{at}.{key}") for key, item in kept.items()}
    if isinstance(value, list):
        return [_expand(item, source, at) for item in value]
    return re.sub(r"\$\{(\w+)\}", look_up, value) if isinstance(value, str) else value


def _section(data: Json, key: str, source: object) -> dict[str, Json]:
    """Taken out and converted entry by entry, so that an error can name the entry."""
    section = convert(data.pop(key, {}), dict[str, Any], source, key)
    return {name: convert(entry or {}, dict[str, Any], source, f"{key}.{name}") for name, entry in section.items()}


def _merge(defaults: Json, entry: Json) -> Json:
    nested = {
        key: defaults[key] | entry[key] for key in defaults if type(defaults[key]) is dict is type(entry.get(key))
    }
    return defaults | entry | nested


def _backends(section: dict[str, Json], own_port: int, source: object, folder: Path) -> dict[str, BackendConfig]:
    if not section:
        # People set OLLAMA_HOST to the gateway so that their clients use it.
        url = DEFAULT_OLLAMA if _is_own(ollama_url(), own_port) else ollama_url()
        section = {"local": {"kind": "ollama", "url": url}}
    backends = {}
    for name, entry in section.items():
        backend = convert(entry, BackendConfig, source, f"backends.{name}")
        with _at(source, f"backends.{name}.url"):
            url = base_url(backend.url, 11434 if backend.kind == "ollama" else None)
        if _is_own(url, own_port):
            raise ConfigError(f"{source}: `backends.{name}.url`: {url} is rawgate's own address. Name a model server.")
        with _at(source, f"backends.{name}.memory_budget"):
            budget = None if backend.memory_budget is None else parse_size(backend.memory_budget)
        backends[name] = structs.replace(
            backend, url=url, memory_budget=budget, ca_file=backend.ca_file and _path(folder, backend.ca_file)
        )
    return backends


def _is_own(url: str, own_port: int) -> bool:
    parts = urlsplit(url)
    return parts.port == own_port and is_loopback(parts.hostname or "")


def _entry(data: Json, config: Config, source: object, folder: Path, at: str) -> ModelConfig:
    entry = convert(data, ModelConfig, source, at)
    if entry.backend is not None and entry.backend not in config.backends:
        hint = nearest(entry.backend, config.backends)
        raise ConfigError(f"{source}: `{at}.backend`: no backend is named `{entry.backend}`. {hint}")
    if entry.tokenizer:
        entry = structs.replace(entry, tokenizer=_path(folder, entry.tokenizer))
    if entry.template and entry.template != BACKEND_TEMPLATE:
        return structs.replace(entry, template=_path(folder, entry.template))
    return entry


def _path(folder: Path, name: str) -> str:
    return str((folder / Path(name).expanduser()).absolute())
